/*
 * A request is a call whose identity other calls carry: those are its parts, in whichever thread
 * they run. A gap between them that ends in another thread than it began in was spent queued. In
 * one thread, a gap is the request's own time while it is alone there, and else shared.
 *
 * Whether a call is a request is known only at its end, so every call keeps a route. That costs
 * nothing until a part begins, or a second call of its pair does.
 */
#include "calls/threads.h"

static struct sdt_error *mark(struct route *route, const struct thread *thread, uint64_t now_ns)
{
	route->marked_ns = now_ns;
	route->totals.count = 0;
	vec_each(total, &thread->wait_totals)
		TRY(vec_push(&route->totals, total->ns));
	return NULL;
}

/* Adds the thread's time since the route's mark, by its states. */
static struct sdt_error *add_since_mark(struct shares *shares, const struct route *route,
					const struct thread *thread, uint64_t now_ns,
					bool is_shared)
{
	const struct pair *pair = is_shared ? &shared_part : NULL;
	uint64_t left_ns = now_ns - MIN(route->marked_ns, now_ns);

	for (size_t i = 0; i < thread->wait_totals.count; i++) {
		struct share share = thread->wait_totals.items[i];

		share.pair = pair;
		share.ns -= i < route->totals.count ? route->totals.items[i] : 0;
		share.ns = MIN(share.ns, left_ns);
		left_ns -= share.ns;
		TRY(share.ns ? shares_add(shares, &share) : NULL);
	}
	return left_ns ? shares_add(shares, &(struct share){ .pair = pair, .ns = left_ns }) : NULL;
}

/* The call is about to get company in its thread, or to lose the last of it. */
static struct sdt_error *change_company(struct tracked_call *call, bool had_company)
{
	struct route *route = &call->route;
	const struct thread *thread = call->thread;

	if (!call->owner->options->wants_parts || route->tid != thread->tid ||
	    !LIST_EMPTY(&route->open_parts))
		return NULL;
	TRY(add_since_mark(&route->gap, route, thread, thread->clock_ns, had_company));
	return mark(route, thread, thread->clock_ns);
}

struct sdt_error *route_begin(struct tracked_call *call)
{
	struct tracked_call *other = TAILQ_NEXT(call, in_lane);

	call->route.tid = call->thread->tid;
	call->route.gap_since_ns = call->begin.time_ns;
	if (lane_company(call->lane) > 1) {
		call->route.has_company = other->route.has_company = true;
		TRY(lane_company(call->lane) == 2 ? change_company(other, false) : NULL);
	}
	return mark(&call->route, call->thread, call->begin.time_ns);
}

struct sdt_error *route_leave_lane(struct tracked_call *call)
{
	struct tracked_call *first = TAILQ_FIRST(&call->lane->calls);

	if (call->open.call.id <= call->thread->doubtful_id) {
		call->lane->doubtful--;
		return NULL;
	}
	if (lane_company(call->lane) != 2)
		return NULL;
	return change_company(first == call ? TAILQ_NEXT(first, in_lane) : first, true);
}

/* Adds the gap up to an event in the thread, which is NULL if it is not the route's. */
static struct sdt_error *add_gap(struct shares *shares, const struct tracked_call *call,
				 const struct thread *thread, uint64_t now_ns)
{
	const struct route *route = &call->route;
	uint64_t ns = now_ns - MIN(route->gap_since_ns, now_ns);

	if (!thread)
		return ns ? shares_add(shares,
				       &(struct share){ &queued_part, SHARE_RUNNABLE, .ns = ns })
			  : NULL;
	vec_each(share, &route->gap)
		TRY(shares_add(shares, share));
	return add_since_mark(shares, route, thread, now_ns,
			      thread == call->thread ? lane_company(call->lane) > 1
						     : thread->request_id != call->open.call.id);
}

/* For the gap that ends now in the thread. */
static struct sdt_error *blame_gap(const struct tracked_call *call, const struct thread *thread,
				   uint64_t now_ns, struct breakdown *parts,
				   const struct woken_wait **longest_wait)
{
	const struct route *route = &call->route;

	if (!thread || thread->occupation.until_ns <= route->gap_since_ns ||
	    now_ns < route->gap_since_ns)
		return NULL;
	return blame_request(
		thread, &call->open.call,
		&(struct woken_wait){ route->gap_since_ns, now_ns - route->gap_since_ns,
				      .pair = thread->tid == route->tid ? &shared_part
									: &queued_part },
		parts, longest_wait);
}

static void leave_thread(const struct tracked_call *request)
{
	struct thread *thread = thread_find(request->owner, request->route.tid);

	if (thread && thread->request_id == request->open.call.id)
		thread->request_id = 0;
}

struct sdt_error *route_begin_part(struct tracked_call *request, struct tracked_call *part)
{
	struct route *route = &request->route;
	struct thread *thread = part->thread;
	bool is_in_gap = LIST_EMPTY(&route->open_parts);

	part->request = request;
	LIST_INSERT_HEAD(&route->open_parts, part, in_request);
	route->has_parts = true;
	route->has_moved |= thread != request->thread;
	/* It works for an older call of its thread than the newest, which therefore lies in none.
	 */
	if (thread == request->thread && TAILQ_FIRST(&request->lane->calls) != request)
		request->role->entry->habits.interleaves = true;
	if (is_in_gap && request->owner->options->wants_parts)
		TRY(add_gap(&route->gaps, request, thread->tid == route->tid ? thread : NULL,
			    part->begin.time_ns));
	if (is_in_gap) {
		TRY(blame_gap(request, thread, part->begin.time_ns, &route->parts,
			      &route->longest_wait));
		route->gap.count = 0;
		route->gap_since_ns = part->begin.time_ns;
	}
	if (route->has_moved)
		leave_thread(request);
	route->tid = thread->tid;
	thread->request_id = thread == request->thread ? 0 : request->open.call.id;
	return NULL;
}

/* What it has waited for so far, outside its inner calls, was the start of its helpers. */
void route_begin_helper(struct tracked_call *served, struct tracked_call *helper)
{
	struct breakdown *parts = &served->open.call.parts;
	const struct woken_wait **longest = &served->open.call.longest_wait;

	helper->request = served;
	helper->is_helper = served->has_helpers = true;
	LIST_INSERT_HEAD(&served->helpers, helper, in_request);
	for (size_t i = parts->blockers.count; i--;) {
		if (parts->blockers.items[i].longest->pair != served->open.call.pair)
			continue;
		woken_wait_drop(parts->blockers.items[i].longest);
		parts->blockers.items[i] = parts->blockers.items[--parts->blockers.count];
	}
	if (*longest && (*longest)->waker_count && (*longest)->pair == served->open.call.pair)
		woken_wait_drop(TAKE(*longest));
}

static struct sdt_error *add_helper(struct call *served, const struct call *helper)
{
	AUTO(breakdown) sum = { 0 };
	const struct woken_wait *longest = NULL;
	struct sdt_error *error = parts_give(&sum, &longest, helper, helper->pair);

	woken_wait_drop(longest);
	TRY(error);
	vec_each(share, &sum.shares)
		TRY(shares_add(&served->parts.helpers, share));
	vec_each(hot, &sum.hot)
		TRY(breakdown_add_hot(&served->parts, hot));
	return NULL;
}

struct sdt_error *route_end_part(struct tracked_call *part)
{
	struct tracked_call *request = TAKE(part->request);
	struct route *route = &request->route;
	const struct call *facts = &part->open.call;
	uint64_t end_ns = MAX(part->begin.time_ns + facts->duration_ns, route->gap_since_ns);
	bool wants_parts = part->owner->options->wants_parts;
	struct thread *thread =
		facts->end ? thread_find(part->owner, facts->end->thread.tid) : NULL;

	LIST_REMOVE(part, in_request);
	if (part->is_helper)
		return wants_parts ? add_helper(&request->open.call, facts) : NULL;
	if (wants_parts)
		TRY(parts_give(&route->parts, &route->longest_wait, facts, facts->pair));
	if (wants_parts && thread && (route->has_moved || route->has_company))
		TRY(blame_note_part(thread, facts, &request->open.call));
	if (!LIST_EMPTY(&route->open_parts))
		return NULL;
	route->covered_ns += end_ns - route->gap_since_ns;
	route->gap_since_ns = end_ns;
	if (!thread || thread->tid != route->tid)
		leave_thread(request);
	route->tid = thread ? thread->tid : 0;
	return thread ? mark(route, thread, end_ns) : NULL;
}

void route_end(struct tracked_call *request)
{
	struct call_list *lists[] = { &request->route.open_parts, &request->helpers };

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		for (struct tracked_call *part = LIST_FIRST(lists[i]); part;
		     part = LIST_NEXT(part, in_request))
			part->request = NULL;
	if (request->route.has_moved)
		leave_thread(request);
}

/* Parts that ran at the same time are scaled, so that each moment counts once. */
static void scale_shares(struct shares *shares, uint64_t wanted_ns)
{
	uint64_t total_ns = 0;

	vec_each(share, shares)
		total_ns += share->ns;
	if (total_ns > wanted_ns)
		vec_each(share, shares)
			share->ns = (uint64_t)((unsigned __int128)share->ns * wanted_ns / total_ns);
}

struct sdt_error *route_fill(const struct tracked_call *call, int32_t tid,
			     const struct call *open_parts, struct call *facts)
{
	const struct route *route = &call->route;
	struct shares *shares = &facts->parts.shares;
	uint64_t now_ns = call->begin.time_ns + facts->duration_ns;
	bool is_in_gap = LIST_EMPTY(&route->open_parts);
	const struct thread *thread = tid == route->tid ? thread_find(call->owner, tid) : NULL;
	uint64_t covered_ns =
		route->covered_ns + (is_in_gap ? 0 : now_ns - MIN(route->gap_since_ns, now_ns));

	facts->self_ns = facts->duration_ns - MIN(covered_ns, facts->duration_ns);
	if (!call->owner->options->wants_parts)
		return NULL;
	TRY(parts_add(facts, &route->parts, route->longest_wait));
	TRY(parts_add(facts, &open_parts->parts, open_parts->longest_wait));
	scale_shares(shares, covered_ns);
	vec_each(share, &route->gaps)
		TRY(shares_add(shares, share));
	/* Without any part, nothing tells waiting in a queue from being worked on. */
	if (is_in_gap && !thread && !route->has_parts && !call->role->entry->habits.has_parts)
		TRY(shares_add(shares, &(struct share){ .state = SHARE_UNKNOWN,
							.ns = facts->duration_ns }));
	else if (is_in_gap)
		TRY(add_gap(shares, call, thread, now_ns));
	if (is_in_gap)
		TRY(blame_gap(call, thread_find(call->owner, tid), now_ns, &facts->parts,
			      &facts->longest_wait));
	return shares_complete(shares, facts->duration_ns);
}
