#include "views/report/outermost.h"

struct group_time {
	struct group *group;
	uint64_t ns;
};

/* A group may be listed several times, until the list is full. */
struct waiting_times {
	size_t count, capacity;
	struct group_time items[];
};

static int compare_groups(const void *left, const void *right)
{
	uintptr_t a = (uintptr_t)((const struct group_time *)left)->group;
	uintptr_t b = (uintptr_t)((const struct group_time *)right)->group;

	return (a > b) - (a < b);
}

static void join_equal_groups(struct waiting_times *times)
{
	size_t last = 0;

	qsort(times->items, times->count, sizeof(*times->items), compare_groups);
	for (size_t i = 1; i < times->count; i++) {
		if (times->items[i].group == times->items[last].group)
			times->items[last].ns += times->items[i].ns;
		else
			times->items[++last] = times->items[i];
	}
	times->count = last + 1;
}

static struct sdt_error *make_room(struct call *outer)
{
	struct waiting_times *times = outer->user;
	size_t count, capacity;

	if (times)
		join_equal_groups(times);
	count = times ? times->count : 0;
	capacity = 2 * count + 16;
	TRY_ALLOC(times = realloc(times, sizeof(*times) + capacity * sizeof(*times->items)));
	times->count = count;
	times->capacity = capacity;
	outer->user = times;
	return NULL;
}

static struct sdt_error *add_time(struct call *outer, struct group_time time)
{
	struct waiting_times *times = outer ? outer->user : NULL;

	if (!outer) {
		time.group->outermost_ns += time.ns;
	} else if (times && times->items[times->count - 1].group == time.group) {
		times->items[times->count - 1].ns += time.ns;
	} else {
		if (!times || times->count == times->capacity)
			TRY(make_room(outer));
		times = outer->user;
		times->items[times->count++] = time;
	}
	return NULL;
}

struct sdt_error *outermost_add(struct call *call, struct group *group)
{
	if (call->user)
		free(TAKE(call->user));
	return add_time(call->outer, (struct group_time){ group, call->duration_ns });
}

struct sdt_error *outermost_pass_on(struct call *call)
{
	AUTO_FREE struct waiting_times *times = TAKE(call->user);

	for (size_t i = 0; times && i < times->count; i++)
		TRY(add_time(call->outer, times->items[i]));
	return NULL;
}
