#include "calls/tracker.h"

struct share *shares_find(const struct shares *shares, const struct share *like)
{
	vec_each(share, shares)
		if (share->pair == like->pair && share->state == like->state &&
		    share->syscall == like->syscall)
			return share;
	return NULL;
}

struct sdt_error *shares_add(struct shares *shares, const struct share *more)
{
	struct share *share = shares_find(shares, more);

	if (!share) {
		TRY(vec_push(shares, *more));
		call_reference(more->longest);
		return NULL;
	}
	share->ns += more->ns;
	share->calls += more->calls;
	if (more->longest &&
	    (!share->longest || more->longest->duration_ns > share->longest->duration_ns)) {
		call_unreference(share->longest);
		share->longest = call_reference(more->longest);
	}
	return NULL;
}

struct sdt_error *breakdown_add(struct breakdown *sum, const struct breakdown *more)
{
	vec_each(share, &more->shares)
		TRY(shares_add(&sum->shares, share));
	return NULL;
}

static void blocker_add(struct blocker *sum, const struct blocker *more)
{
	sum->waits += more->waits;
	sum->ns += more->ns;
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

void breakdown_clear(struct breakdown *breakdown)
{
	vec_each(share, &breakdown->shares)
		call_unreference(share->longest);
	vec_each(blocker, &breakdown->blockers)
		woken_wait_drop(blocker->longest);
	breakdown->shares.count = breakdown->blockers.count = 0;
}

void breakdown_release(struct breakdown *breakdown)
{
	breakdown_clear(breakdown);
	vec_free(&breakdown->shares);
	vec_free(&breakdown->blockers);
}

static int64_t pair_order(const struct pair *pair)
{
	return pair ? (int64_t)pair->index : -1;
}

static int compare_shares(const void *left, const void *right)
{
	const struct share *a = left, *b = right;

	if (a->pair != b->pair)
		return pair_order(a->pair) < pair_order(b->pair) ? -1 : 1;
	if (a->state != b->state)
		return a->state < b->state ? -1 : 1;
	if (a->ns != b->ns)
		return a->ns > b->ns ? -1 : 1;
	return strcmp(a->syscall ? a->syscall : "", b->syscall ? b->syscall : "");
}

void breakdown_sort(struct breakdown *breakdown)
{
	if (breakdown->shares.count)
		qsort(breakdown->shares.items, breakdown->shares.count, sizeof(struct share),
		      compare_shares);
}

static int compare_parts(const void *left, const void *right)
{
	const struct part *a = left, *b = right;

	if (a->total_ns != b->total_ns)
		return a->total_ns > b->total_ns ? -1 : 1;
	return pair_order(a->pair) < pair_order(b->pair) ? -1 : 1;
}

static void add_to_part(struct part *part, const struct share *share)
{
	part->total_ns += share->ns;
	switch (share->state) {
	case SHARE_ON_CPU:
		part->on_cpu_ns = share->ns;
		part->calls = share->calls;
		part->longest = share->longest;
		break;
	case SHARE_RUNNABLE:
		part->runnable_ns = share->ns;
		break;
	case SHARE_BLOCKED:
		part->blocked_ns += share->ns;
		if (!part->wait_count++)
			part->waits = share;
		break;
	}
}

struct sdt_error *breakdown_parts(struct breakdown *breakdown, struct parts *parts)
{
	struct shares *shares = &breakdown->shares;

	parts->count = 0;
	if (!shares->count)
		return NULL;
	breakdown_sort(breakdown);
	vec_each(share, shares) {
		if (share == shares->items || share->pair != share[-1].pair)
			TRY(vec_push(parts, (struct part){ .pair = share->pair }));
		add_to_part(&parts->items[parts->count - 1], share);
	}
	qsort(parts->items, parts->count, sizeof(*parts->items), compare_parts);
	return NULL;
}

const char *part_name(const struct part *part)
{
	return part->pair ? part->pair->name : "self";
}
