/* The memory of calls that have ended, and of what they refer to. */
#include "calls/call.h"

#include "calls/hit_copy.h"

const struct pair queued_part = { .index = UINT32_MAX - 1, .name = "queued" };
const struct pair shared_part = { .index = UINT32_MAX, .name = "shared" };

static size_t event_size(const struct trace_event *hit)
{
	return hit ? sizeof(*hit) + hit_copy_size(&hit->hit) : 0;
}

static const struct trace_event *place_hit(char *room, const struct trace_event *hit)
{
	struct trace_event *copy = (struct trace_event *)room;

	if (!hit)
		return NULL;
	hit_copy(copy, (struct value *)(copy + 1), hit);
	return copy;
}

/* The copy is followed by `spare` bytes. */
static struct call *copy_bare(const struct call *call, size_t spare)
{
	size_t begin_size = event_size(call->begin);
	struct call *copy = malloc(sizeof(*copy) + spare + begin_size + event_size(call->end));
	char *hits;

	if (!copy)
		return NULL;
	hits = (char *)(copy + 1) + spare;
	*copy = *call;
	copy->references = 1;
	copy->parts = (struct breakdown){ 0 };
	copy->longest_wait = NULL;
	copy->begin = place_hit(hits, call->begin);
	copy->end = place_hit(hits + begin_size, call->end);
	if (call->error && copy->end)
		copy->error = copy->end->hit.values + (call->error - call->end->hit.values);
	context_hold(copy->context);
	return copy;
}

struct sdt_error *call_keep_bare(const struct call *call, const struct call **kept)
{
	TRY_ALLOC(*kept = copy_bare(call, 0));
	return NULL;
}

#define BYTES_OF(list) ((list).count * sizeof(*(list).items))
#define PLACE_LIST(room, to, from)                                                                 \
	do {                                                                                       \
		(to).items = (void *)(room);                                                       \
		(to).count = (from).count;                                                         \
		if ((from).count)                                                                  \
			(room) = mempcpy(room, (from).items, BYTES_OF(from));                      \
	} while (0)

struct sdt_error *call_keep(const struct call *call, const struct call **kept)
{
	const struct breakdown *parts = &call->parts;
	struct call *copy;
	char *room;

	if (call->references) {
		*kept = call_hold(call);
		return NULL;
	}
	TRY_ALLOC(copy = copy_bare(call, BYTES_OF(parts->shares) + BYTES_OF(parts->helpers) +
						 BYTES_OF(parts->blockers) + BYTES_OF(parts->hot)));
	room = (char *)(copy + 1);
	PLACE_LIST(room, copy->parts.shares, parts->shares);
	PLACE_LIST(room, copy->parts.helpers, parts->helpers);
	PLACE_LIST(room, copy->parts.blockers, parts->blockers);
	PLACE_LIST(room, copy->parts.hot, parts->hot);
	vec_each(share, &parts->shares)
		call_hold(share->longest);
	vec_each(share, &parts->helpers)
		call_hold(share->longest);
	vec_each(blocker, &parts->blockers)
		woken_wait_hold(blocker->longest);
	copy->longest_wait = woken_wait_hold(call->longest_wait);
	*kept = copy;
	return NULL;
}

const struct call *call_hold(const struct call *kept)
{
	if (kept)
		((struct call *)kept)->references++;
	return kept;
}

void call_drop(const struct call *kept)
{
	struct call *owned = (struct call *)kept;

	if (!owned || --owned->references)
		return;
	breakdown_clear(&owned->parts);
	woken_wait_drop(owned->longest_wait);
	context_drop(owned->context);
	free(owned);
}

const struct woken_wait *woken_wait_hold(const struct woken_wait *wait)
{
	if (wait)
		((struct woken_wait *)wait)->references++;
	return wait;
}

void woken_wait_drop(const struct woken_wait *wait)
{
	struct woken_wait *owned = (struct woken_wait *)wait;

	if (!owned || --owned->references)
		return;
	for (struct waker *waker = owned->wakers; waker < owned->wakers + owned->waker_count;
	     waker++) {
		context_drop(waker->context);
		call_drop(waker->call);
		while (waker->before_count)
			call_drop(waker->before[--waker->before_count]);
	}
	free(owned);
}

const struct context *context_hold(const struct context *context)
{
	if (context)
		((struct context *)context)->references++;
	return context;
}

void context_drop(const struct context *context)
{
	struct context *owned = (struct context *)context;

	if (owned && !--owned->references)
		free(owned);
}

void breakdown_clear(struct breakdown *breakdown)
{
	vec_each(share, &breakdown->shares)
		call_drop(share->longest);
	vec_each(share, &breakdown->helpers)
		call_drop(share->longest);
	vec_each(blocker, &breakdown->blockers)
		woken_wait_drop(blocker->longest);
	breakdown->shares.count = breakdown->helpers.count = 0;
	breakdown->blockers.count = breakdown->hot.count = 0;
}

void breakdown_release(struct breakdown *breakdown)
{
	breakdown_clear(breakdown);
	vec_free(&breakdown->shares);
	vec_free(&breakdown->helpers);
	vec_free(&breakdown->blockers);
	vec_free(&breakdown->hot);
}
