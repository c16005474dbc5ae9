/*
 * The ways in which a call ends: by its end, by a failing end, or by being given up.
 *
 * A loss can hide begins and ends, and so join two hits that are not partners. Any such false pair
 * overlaps the loss, and a loss is announced at its start: the latest end of one is all to keep.
 *
 * A failing end fails the calls inside its own call at once. Of the calls around it, nothing is
 * sure yet: PostgreSQL aborts a transaction inside a query that failed, and inside a ROLLBACK that
 * will end well. Such a call is marked. It is whole if its own end comes, and has failed if its
 * thread begins another call of its pair first, or ends.
 */
#include "calls/tracker.h"

/* No site is an end of more pairs than there are rules, unless a trace declares that many. */
#define ENDS_AT_ONCE_MAX 16

static inline struct sdt_error *tell_end(struct calls *calls, struct call *call)
{
	if (calls->options->filter || calls->options->slower_than_ns)
		TRY(call_select(calls, call));
	return calls->consumer.end ? calls->consumer.end(calls->consumer.context, call) : NULL;
}

static inline void leave_thread(struct tracked_call *call)
{
	TAILQ_REMOVE(&call->thread->open, call, in_thread);
	TAILQ_REMOVE(&call->begins->calls, call, in_begins);
	call->begins->count--;
	call->thread = NULL;
	call->begins = NULL;
}

/* Whether a waker's last calls should list it: see describe_waker(). */
static bool is_outermost_kind(const struct tracked_call *call)
{
	return call->thread && (!call->call.parent || call->thread->bottom->begins == call->begins);
}

static struct sdt_error *finish(struct calls *calls, struct tracked_call *call,
				enum call_outcome outcome, const struct trace_event *end)
{
	uint64_t began_ns = call->stored_begin.event.time_ns;
	uint64_t until_ns = end			? end->time_ns
			    : call->outlived_ns ? call->outlived_ns
						: calls->now_ns;
	bool spans_loss = began_ns < calls->clean_from_ns && call->failure == FAILURE_NONE;

	if (unlikely(spans_loss && end)) {
		end = outcome == CALL_WHOLE ? end : NULL;
		outcome = end ? CALL_SPANS_LOSS : CALL_NO_END;
	}
	call->call.outcome = outcome;
	call->call.end = end;
	call->call.duration_ns = spans_loss ? 0 : until_ns - MIN(began_ns, until_ns);
	TRY(nesting_leave(call));
	TRY(tell_end(calls, &call->call));
	if (calls->tracks_waits && call_is_timed(&call->call) && is_outermost_kind(call))
		waits_remember_call(call->thread, &call->call);
	if (end && end != &call->stored_end.event && call->holds + call->references > 2) {
		TRY(store_hit(&call->stored_end, end));
		call->call.end = &call->stored_end.event;
	}
	if (call->thread)
		leave_thread(call);
	if (call->buckets[BUCKET_OWN])
		partner_withdraw(calls, call);
	TAILQ_REMOVE(&calls->open, call, by_age);
	calls->open_bytes -= call_memory(call);
	call->call.parent = call->call.outer = NULL;
	call_drop(&call->call);
	return NULL;
}

/* Fails the calls above one on the stack: at the hit, or at the failing end that marked them. */
static struct sdt_error *fail_inside(struct calls *calls, const struct tracked_call *call,
				     const struct trace_event *hit)
{
	while (call->child) {
		struct tracked_call *top = call->thread->top;
		bool is_marked = top->failure != FAILURE_NONE;

		TRY(finish(calls, top, CALL_FAILED, is_marked ? &top->stored_end.event : hit));
	}
	return NULL;
}

struct sdt_error *call_give_up(struct calls *calls, struct tracked_call *call)
{
	if (call->failure == FAILURE_NONE)
		return finish(calls, call, CALL_NO_END, NULL);
	if (call->failure == FAILURE_LIKELY)
		TRY(fail_inside(calls, call, &call->stored_end.event));
	return finish(calls, call, CALL_FAILED, &call->stored_end.event);
}

/* The thread goes on after a failing end, so the time since belongs to the marked calls. */
static struct sdt_error *go_on(struct thread *thread)
{
	struct tracked_call *call = thread->top;

	TRY(waits_add_between(thread, &call->waits_at_failure, NULL, &call->call.parts.shares));
	for (; call && call->failure == FAILURE_LIKELY; call = tracked(call->call.parent))
		call->failure = FAILURE_POSSIBLE;
	return NULL;
}

static struct sdt_error *end_status(struct calls *calls, struct tracked_call *call,
				    enum call_outcome outcome, const struct trace_event *hit)
{
	TRY(fail_inside(calls, call, hit));
	if (outcome == CALL_WHOLE && !call->is_done)
		call->call.pair = &call->role->entry->undone->pair;
	return finish(calls, call, outcome, hit);
}

/* A status call is not marked. It has failed unless its work is done, and nothing is open in it. */
static struct sdt_error *put_failing_end(struct calls *calls, struct thread *thread,
					 const struct trace_event *hit)
{
	for (struct tracked_call *call = thread->top; call && call->failure == FAILURE_NONE;
	     call = tracked(call->call.parent)) {
		if (call->role->entry->undone)
			return call->is_done && !call->child
				       ? NULL
				       : end_status(calls, call, CALL_FAILED, hit);
		TRY(store_hit(&call->stored_end, hit));
		TRY(waits_snapshot(thread, &call->waits_at_failure));
		call->failure = FAILURE_LIKELY;
		thread->has_failing_end = true;
	}
	return NULL;
}

/* It gets no parent, or the arguments of the calls around it would stand in for its begin's. */
static struct sdt_error *put_lone_end(struct calls *calls, const struct role *role,
				      const struct trace_event *hit)
{
	struct sdt_error *error;
	struct tracked_call *call;

	TRY(call_new(calls, hit, &call));
	call->call.pair = &role->entry->pair;
	call->call.outcome = CALL_NO_BEGIN;
	call->call.end = TAKE(call->call.begin);
	error = tell_end(calls, &call->call);
	call_drop(&call->call);
	return error;
}

static inline struct sdt_error *end_call(struct calls *calls, struct tracked_call *call,
					 const struct trace_event *hit, bool fails)
{
	if (unlikely(fails || call->failure == FAILURE_LIKELY))
		TRY(fail_inside(calls, call, hit));
	if (unlikely(call->failure == FAILURE_LIKELY))
		TRY(go_on(call->thread));
	call->failure = FAILURE_NONE;
	return finish(calls, call, CALL_WHOLE, hit);
}

static inline struct sdt_error *find_partner(struct calls *calls, struct thread *thread,
					     const struct role *role, const struct trace_event *hit,
					     struct tracked_call **partner)
{
	struct open_begins *begins = NULL;

	*partner = NULL;
	if (!role->entry->match && thread)
		TRY(thread_begins(thread, role->entry, &begins));
	if (role->entry->match || thread)
		TRY(partner_find(calls, begins, role, hit, partner));
	if (*partner && (*partner)->stored_begin.event.time_ns > hit->time_ns)
		*partner = NULL;
	return NULL;
}

/* The rule is that of struct trace_pair. A call that is open afterwards goes on. */
static struct sdt_error *put_status(struct calls *calls, struct thread *thread,
				    const struct role *role, const struct trace_event *hit)
{
	struct open_begins *begins;
	struct tracked_call *call;
	struct sdt_error *error;
	struct trace_event renewed;

	TRY(thread_begins(thread, role->entry, &begins));
	call = TAILQ_FIRST(&begins->calls);
	if (!call)
		return NULL;
	call->is_done |= role->marks_done;
	if (!role->ends)
		return NULL;
	if (call->is_done || !role->begins || is_idle_status(hit))
		return end_status(calls, call, CALL_WHOLE, hit);
	renewed = call->stored_begin.event;
	renewed.hit = hit->hit;
	if (renewed.selection != EVENT_OUT_OF_SCOPE && hit->selection != EVENT_OUT_OF_SCOPE)
		renewed.selection = hit->selection;
	calls->open_bytes -= call_memory(call);
	error = store_hit(&call->stored_begin, &renewed);
	calls->open_bytes += call_memory(call);
	return error;
}

/* A hit that ends several calls ends the newest first, so that they nest. */
struct sdt_error *ends_put_hit(struct calls *calls, struct thread *thread,
			       const struct site_roles *roles, const struct trace_event *hit)
{
	struct tracked_call *partners[ENDS_AT_ONCE_MAX], *partner;
	size_t count = 0, at;

	for (const struct role *role = roles->first; role; role = role->next) {
		if (!role->ends || role->entry->undone)
			continue;
		TRY(find_partner(calls, thread, role, hit, &partner));
		if (!partner || count == ENDS_AT_ONCE_MAX) {
			TRY(put_lone_end(calls, role, hit));
			continue;
		}
		for (at = count++; at && partners[at - 1]->call.id < partner->call.id; at--)
			partners[at] = partners[at - 1];
		partners[at] = partner;
	}
	for (at = 0; at < count; at++)
		TRY(end_call(calls, partners[at], hit, roles->fails));
	if (unlikely(roles->has_status && thread))
		for (const struct role *role = roles->first; role; role = role->next)
			if (role->entry->undone)
				TRY(put_status(calls, thread, role, hit));
	return unlikely(roles->fails && thread) ? put_failing_end(calls, thread, hit) : NULL;
}

struct sdt_error *ends_settle_failure(struct calls *calls, struct thread *thread,
				      const struct site_roles *roles)
{
	for (const struct role *role = roles->first; role; role = role->next) {
		struct open_begins *begins;

		if (!role->begins)
			continue;
		TRY(thread_begins(thread, role->entry, &begins));
		if (begins->innermost && begins->innermost->failure != FAILURE_NONE)
			TRY(call_give_up(calls, begins->innermost));
	}
	return thread->top && thread->top->failure == FAILURE_LIKELY ? go_on(thread) : NULL;
}

/* A call with --match may yet be ended by another thread. */
struct sdt_error *ends_put_thread_end(struct calls *calls, struct thread *thread)
{
	for (struct tracked_call *call; (call = TAILQ_FIRST(&thread->open));) {
		if (!call->role->entry->match || call->failure != FAILURE_NONE) {
			TRY(call_give_up(calls, call));
			continue;
		}
		if (!call->call.overlaps)
			TRY(nesting_unnest(call));
		leave_thread(call);
	}
	thread_remove(calls, thread);
	return NULL;
}

/* The thread has no status any more. No hit says so, and so the begin stands in for the end. */
struct sdt_error *ends_put_exit(struct calls *calls, struct thread *thread, uint64_t time_ns)
{
	struct trace_event end;

	if (!is_in_status_call(thread))
		return NULL;
	end = thread->top->stored_begin.event;
	end.time_ns = MAX(time_ns, end.time_ns);
	nesting_advance(thread, end.time_ns);
	return end_status(calls, thread->top, CALL_WHOLE, &end);
}

static bool is_named(const struct pair_entry *entry, const char *name)
{
	return strcmp(entry->pair.name, name) == 0 ||
	       (entry->undone && strcmp(entry->undone->pair.name, name) == 0);
}

struct sdt_error *ends_put_omitted(struct calls *calls, struct thread *thread, const char *pair)
{
	for (struct tracked_call *call = TAILQ_LAST(&thread->open, call_queue);
	     call && call->stored_begin.event.time_ns == thread->clock_ns;
	     call = TAILQ_PREV(call, call_queue, in_thread)) {
		if (is_named(call->role->entry, pair)) {
			call->call.selected = false;
			return call_give_up(calls, call);
		}
	}
	return NULL;
}
