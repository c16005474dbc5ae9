/*
 * The ways in which a call ends: by its end, by a failing end, or by being given up.
 *
 * A loss can hide begins and ends, and so join two hits that are not partners. Any such false pair
 * overlaps the loss, and a loss is announced at its start: the latest end of one is all to keep.
 *
 * A failing end fails its own call, and the calls of other pairs inside that. Of the calls around
 * it, nothing is sure yet: PostgreSQL aborts a transaction inside a query that failed, and inside a
 * ROLLBACK that will end well. So the innermost of each other pair is marked. It is whole if its
 * own end comes, and has failed if its thread begins another call of its pair first, or ends.
 */
#include "calls/facts.h"
#include "calls/threads.h"

/* No site is an end of more pairs than there are rules, unless a trace declares that many. */
#define ENDS_AT_ONCE_MAX 16

/* The marked calls inside a call have failed. With a hit, all of other pairs fail there. */
static struct sdt_error *fail_inside(const struct tracked_call *call, const struct trace_event *hit)
{
	if (likely(!call->above) || call->open.call.overlaps)
		return NULL;
	for (struct tracked_call *inner = call->thread->top, *next; inner != call; inner = next) {
		next = tracked(inner->open.around);
		if (inner->failure)
			TRY(settle_failure(inner));
		else if (hit && inner->lane != call->lane && !inner->open.call.overlaps)
			TRY(settle_call(inner, CALL_FAILED, hit));
	}
	return NULL;
}

/* Those marked inside it fail first. Only the newest of each pair is looked at. */
static struct sdt_error *fail_marked(struct tracked_call *call)
{
	for (const struct lane *lane = LIST_FIRST(&call->thread->busy_lanes); lane;) {
		struct tracked_call *inner = TAILQ_FIRST(&lane->calls);

		if (inner->failure && inner->open.call.id > call->open.call.id) {
			TRY(fail_marked(inner));
			lane = LIST_FIRST(&call->thread->busy_lanes);
		} else {
			lane = LIST_NEXT(lane, in_busy);
		}
	}
	return settle_failure(call);
}

struct sdt_error *ends_give_up(struct tracked_call *call, enum call_outcome outcome)
{
	if (call->failure && call->begin.time_ns < call->owner->clean_from_ns)
		call_drop(TAKE(call->failure));
	if (call->failure)
		return fail_marked(call);
	return settle_call(call, call->outlived_ns ? CALL_NO_END : outcome, NULL);
}

/* The marked call has been left, unless the stack pointer or a call begun in it since says not. */
struct sdt_error *ends_put_next_begin(struct tracked_call *call, const struct trace_event *hit)
{
	const struct tracked_call *top = call->thread->top;
	bool has_gone_on =
		top && !top->open.call.overlaps && top->begin.time_ns > call->failure->end->time_ns;

	return (hit->hit.stack_pointer ? is_recursion(call, hit) : has_gone_on)
		       ? NULL
		       : ends_give_up(call, CALL_NO_END);
}

/* The call has ended well, so an error in it was handled, also for the calls around it. */
static void unmark(struct tracked_call *call)
{
	struct thread *thread = call->thread;

	call_drop(TAKE(call->failure));
	thread->has_marks = false;
	for (struct lane *lane = LIST_FIRST(&thread->busy_lanes); lane;
	     lane = LIST_NEXT(lane, in_busy)) {
		struct tracked_call *marked = TAILQ_FIRST(&lane->calls);

		if (marked->failure && marked->open.call.id < call->open.call.id &&
		    marked->failure->end->time_ns >= call->begin.time_ns)
			call_drop(TAKE(marked->failure));
		thread->has_marks |= marked->failure != NULL;
	}
}

static inline struct sdt_error *end_call(struct tracked_call *call, enum call_outcome outcome,
					 const struct trace_event *hit)
{
	if (call->thread && call->thread->tid == hit->thread.tid)
		TRY(fail_inside(call, outcome == CALL_FAILED ? hit : NULL));
	if (outcome == CALL_WHOLE && call->thread &&
	    unlikely(call->failure || call->thread->has_marks))
		unmark(call);
	else if (unlikely(call->failure))
		call_drop(TAKE(call->failure));
	return settle_call(call, outcome, hit);
}

static struct sdt_error *end_status(struct tracked_call *call, const struct trace_event *hit)
{
	if (!call->is_done)
		call->open.call.pair = &call->role->entry->undone->pair;
	return end_call(call, CALL_WHOLE, hit);
}

static bool ends_pair(const struct site_roles *roles, const struct pair_entry *entry)
{
	const struct role *role = roles->first;

	while (role && !(role->entry == entry && role->ends))
		role = role->next;
	return role;
}

/* So that what lies in a call that overlaps is in the marked call around it. */
static struct sdt_error *lift_overlapping(struct thread *thread)
{
	struct tracked_call *call = thread->top, *next;

	for (size_t depth = 0; call && depth < SEARCH_DEPTH_MAX; call = next, depth++) {
		next = tracked(call->open.around);
		TRY(call->open.call.overlaps ? stack_lift(call, NULL) : NULL);
	}
	return NULL;
}

/* A status call fails at once, unless its work is done, nothing is open in it and no error is told.
 */
static struct sdt_error *put_failing_end(struct thread *thread, const struct site_roles *roles,
					 const struct trace_event *hit)
{
	struct tracked_call *status = thread_status_call(thread);
	bool has_error =
		roles->error != NO_ARGUMENT && hit->hit.values[roles->error].state == VALUE_PRESENT;

	if (status)
		return status->is_done && !status->above && !has_error
			       ? NULL
			       : end_call(status, CALL_FAILED, hit);
	TRY(lift_overlapping(thread));
	for (struct lane *lane = LIST_FIRST(&thread->busy_lanes); lane;
	     lane = LIST_NEXT(lane, in_busy)) {
		struct tracked_call *call = TAILQ_FIRST(&lane->calls);

		thread->has_marks = true;
		if (!call->failure && !call->open.call.overlaps && !ends_pair(roles, lane->entry))
			TRY(facts_copy(call, CALL_FAILED, hit, hit->time_ns, &call->failure));
	}
	return NULL;
}

/* The rule is that of struct trace_pair. A call that is open afterwards goes on. */
static struct sdt_error *put_status(struct calls *calls, struct thread *thread,
				    const struct role *role, const struct trace_event *hit)
{
	struct tracked_call *call;
	struct sdt_error *error;
	struct trace_event renewed;
	struct lane *lane;

	TRY(thread_lane(thread, role->entry, &lane));
	call = TAILQ_FIRST(&lane->calls);
	if (!call)
		return NULL;
	call->is_done |= role->marks_done;
	if (!role->ends)
		return NULL;
	if (call->is_done || !role->begins || role->ends_if_open || is_idle_status(hit))
		return end_status(call, hit);
	renewed = call->begin;
	renewed.hit = hit->hit;
	if (renewed.selection != EVENT_OUT_OF_SCOPE && hit->selection != EVENT_OUT_OF_SCOPE)
		renewed.selection = hit->selection;
	calls->open_bytes -= tracked_memory(call);
	error = tracked_set_begin(call, &renewed);
	calls->open_bytes += tracked_memory(call);
	return error;
}

/* A hit that ends several calls ends the newest first, so that they nest. */
static inline struct sdt_error *end_partners(struct calls *calls, struct thread *thread,
					     const struct site_roles *roles,
					     const struct trace_event *hit)
{
	struct tracked_call *partners[ENDS_AT_ONCE_MAX], *partner = NULL;
	size_t count = 0, at;

	for (struct role *role = roles->first; role; role = role->next) {
		if (!role->ends || role->entry->undone)
			continue;
		if (thread)
			TRY(partner_find(calls, thread, role, hit, &partner));
		if (!partner || count == ENDS_AT_ONCE_MAX) {
			if (thread && !role->ends_if_open)
				thread->history.known_from_ns = hit->time_ns;
			TRY(role->ends_if_open ? NULL : settle_lone_end(calls, role, hit));
			continue;
		}
		partner->open.call.has_own_end = !role->ends_if_open || roles->fails;
		for (at = count++; at && partners[at - 1]->open.call.id < partner->open.call.id;
		     at--)
			partners[at] = partners[at - 1];
		partners[at] = partner;
	}
	for (at = 0; at < count; at++)
		TRY(end_call(partners[at], roles->fails ? CALL_FAILED : CALL_WHOLE, hit));
	return NULL;
}

struct sdt_error *ends_put_hit(struct calls *calls, struct thread *thread,
			       const struct site_roles *roles, const struct trace_event *hit)
{
	TRY(end_partners(calls, thread, roles, hit));
	if (!thread)
		return NULL;
	for (const struct role *role = roles->first; unlikely(roles->has_status) && role;
	     role = role->next)
		if (role->entry->undone)
			TRY(put_status(calls, thread, role, hit));
	return unlikely(roles->fails) ? put_failing_end(thread, roles, hit) : NULL;
}

struct sdt_error *ends_put_loss(struct calls *calls, struct thread *thread)
{
	thread->clean_from_ns = calls->clean_from_ns;
	thread->doubtful_id = calls->last_id;
	for (struct lane *lane = LIST_FIRST(&thread->busy_lanes); lane;
	     lane = LIST_NEXT(lane, in_busy))
		lane->doubtful = lane->count;
	thread->history.known_from_ns = MAX(thread->history.known_from_ns, calls->clean_from_ns);
	for (struct tracked_call *call = thread->top, *next; call; call = next) {
		next = tracked(call->open.around);
		if (call->begin.time_ns >= calls->clean_from_ns)
			continue;
		call_drop(TAKE(call->failure));
		TRY(stack_lift(call, NULL));
	}
	return NULL;
}

/* A request may yet be ended by another thread. */
struct sdt_error *ends_put_thread_end(struct calls *calls, struct thread *thread)
{
	for (struct tracked_call *call; (call = TAILQ_LAST(&thread->open, call_queue));) {
		const struct pair_entry *entry = call->role->entry;

		TRY(entry->identity && (entry->has_given_identity || entry->habits.moved) &&
				    !call->failure
			    ? settle_orphan(call)
			    : ends_give_up(call, CALL_NO_END));
	}
	thread_remove(calls, thread);
	return NULL;
}

/* The thread has no status any more. No hit says so, and so the begin stands in for the end. */
static struct sdt_error *end_status_at_exit(struct calls *calls, struct thread *thread,
					    uint64_t time_ns)
{
	struct tracked_call *call = thread_status_call(thread);
	struct trace_event end;

	if (!call)
		return NULL;
	end = call->begin;
	end.time_ns = MAX(time_ns, end.time_ns);
	TRY(stack_advance(calls, thread, end.time_ns));
	return end_status(call, &end);
}

struct sdt_error *ends_put_process_end(struct calls *calls, const struct trace_event *event)
{
	bool has_exited = event->type == TRACE_EXIT && event->exit.kind != EXIT_SIGNAL;

	for (struct process *process;
	     (process = intmap_get(&calls->processes, (uint32_t)event->thread.pid));) {
		struct thread *thread = LIST_FIRST(&process->threads);
		struct tracked_call *orphan = TAILQ_FIRST(&process->orphans);

		if (thread) {
			TRY(has_exited ? end_status_at_exit(calls, thread, event->time_ns) : NULL);
			TRY(ends_put_thread_end(calls, thread));
		} else if (orphan && orphan->role->entry->crosses_processes) {
			TAILQ_REMOVE(&process->orphans, orphan, in_thread);
			orphan->home = NULL;
		} else if (orphan) {
			TRY(ends_give_up(orphan, CALL_NO_END));
		} else {
			process_remove(calls, process);
		}
	}
	return NULL;
}

static bool is_named(const struct pair_entry *entry, const char *name)
{
	return strcmp(entry->pair.name, name) == 0 ||
	       (entry->undone && strcmp(entry->undone->pair.name, name) == 0);
}

struct sdt_error *ends_put_omitted(struct thread *thread, const char *pair)
{
	for (struct lane *lane = LIST_FIRST(&thread->busy_lanes); lane;
	     lane = LIST_NEXT(lane, in_busy)) {
		struct tracked_call *call = TAILQ_FIRST(&lane->calls);

		if (call->begin.time_ns == thread->clock_ns && is_named(lane->entry, pair)) {
			call->begin.selection = EVENT_OUT_OF_SCOPE;
			call->outlived_ns = call->begin.time_ns;
			return ends_give_up(call, CALL_NO_END);
		}
	}
	return NULL;
}
