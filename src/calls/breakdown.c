#include "calls/breakdown.h"

struct sdt_error *shares_add(struct shares *shares, const struct share *more)
{
	struct share *share = shares_find(shares, more);

	if (!share) {
		TRY(vec_push(shares, *more));
		call_hold(more->longest);
		return NULL;
	}
	share->ns += more->ns;
	share->calls += more->calls;
	if (more->longest &&
	    (!share->longest || more->longest->duration_ns > share->longest->duration_ns)) {
		call_drop(share->longest);
		share->longest = call_hold(more->longest);
	}
	return NULL;
}

struct sdt_error *breakdown_add_hot(struct breakdown *sum, const struct hot *more)
{
	vec_each(hot, &sum->hot) {
		if (hot->function == more->function) {
			hot->samples += more->samples;
			return NULL;
		}
	}
	return vec_push(&sum->hot, *more);
}

struct sdt_error *breakdown_add(struct breakdown *sum, const struct breakdown *more)
{
	vec_each(share, &more->shares)
		TRY(shares_add(&sum->shares, share));
	vec_each(share, &more->helpers)
		TRY(shares_add(&sum->helpers, share));
	vec_each(hot, &more->hot)
		TRY(breakdown_add_hot(sum, hot));
	return NULL;
}

static void blocker_add(struct blocker *sum, const struct blocker *more)
{
	sum->waits += more->waits;
	sum->ns += more->ns;
	sum->new_waits += more->new_waits;
	sum->new_ns += more->new_ns;
	if (!sum->longest || more->longest->duration_ns > sum->longest->duration_ns) {
		woken_wait_drop(sum->longest);
		sum->longest = woken_wait_hold(more->longest);
	}
}

static struct blocker *find_blocker(const struct breakdown *breakdown,
				    const struct trace_thread *thread)
{
	vec_each(blocker, &breakdown->blockers)
		if (blocker->thread.tid == thread->tid && blocker->thread.pid == thread->pid)
			return blocker;
	return NULL;
}

static struct blocker *least_blocker(const struct breakdown *breakdown)
{
	struct blocker *least = NULL;

	vec_each(blocker, &breakdown->blockers)
		if (blocker->thread.tid >= 0 && (!least || blocker->ns < least->ns))
			least = blocker;
	return least;
}

static struct sdt_error *get_blocker(struct breakdown *sum, const struct trace_thread *thread,
				     struct blocker **blocker)
{
	*blocker = find_blocker(sum, thread);
	if (*blocker)
		return NULL;
	TRY(vec_push(&sum->blockers, (struct blocker){ .thread = *thread }));
	*blocker = &sum->blockers.items[sum->blockers.count - 1];
	return NULL;
}

/*
 * Past the limit a new blocker replaces the one with the least time, so that a large one is named
 * even if it comes late.
 */
struct sdt_error *breakdown_add_blocker(struct breakdown *sum, const struct blocker *more)
{
	struct blocker *blocker, *others;

	TRY(get_blocker(sum, &more->thread, &blocker));
	blocker_add(blocker, more);
	if (sum->blockers.count <= BLOCKERS_MAX)
		return NULL;
	TRY(get_blocker(sum, &NO_THREAD, &others));
	while (sum->blockers.count > BLOCKERS_MAX && (blocker = least_blocker(sum))) {
		blocker_add(find_blocker(sum, &NO_THREAD), blocker);
		woken_wait_drop(blocker->longest);
		*blocker = sum->blockers.items[--sum->blockers.count];
	}
	return NULL;
}

static int compare_blockers(const void *left, const void *right)
{
	const struct blocker *a = left, *b = right;

	if (a->ns != b->ns)
		return a->ns > b->ns ? -1 : 1;
	return (a->thread.tid > b->thread.tid) - (a->thread.tid < b->thread.tid);
}

void breakdown_sort_blockers(struct breakdown *breakdown)
{
	if (breakdown->blockers.count)
		qsort(breakdown->blockers.items, breakdown->blockers.count, sizeof(struct blocker),
		      compare_blockers);
}
