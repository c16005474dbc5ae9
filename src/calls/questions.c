/* What a consumer may ask of the tracker between events. */
#include "calls/facts.h"
#include "calls/threads.h"

const struct pair *calls_pair(const struct calls *calls, size_t index)
{
	return index < calls->pairs.entries.count ? &calls->pairs.entries.items[index]->pair : NULL;
}

enum hit_use calls_use_of(const struct calls *calls, const struct trace_hit *hit)
{
	const struct site_roles *roles = calls->pairs.sites.items[hit->site->id];

	for (const struct role *role = roles->first; role; role = role->next)
		if (role->begins || role->ends)
			return HIT_BOUNDS_CALL;
	return roles->first || roles->tells ? HIT_MARKS_DONE : HIT_UNUSED;
}

bool calls_lost_since(const struct calls *calls, uint64_t time_ns)
{
	return time_ns < calls->clean_from_ns;
}

struct open_call *calls_innermost(struct calls *calls, const struct trace_thread *ids)
{
	struct thread *thread = thread_find(calls, ids->tid);
	struct tracked_call *call = thread ? stack_owner(thread) : NULL;

	return call ? &call->open : NULL;
}

bool calls_any_open(struct calls *calls, const struct trace_thread *ids)
{
	const struct thread *thread = thread_find(calls, ids->tid);

	return thread && (!TAILQ_EMPTY(&thread->open) || thread->early || thread->request_id);
}

struct open_call *calls_parent_of(const struct open_call *open)
{
	const struct tracked_call *call = tracked(open), *around = tracked(open->around);

	if (call->request)
		return &call->request->open;
	return around && (call_is_enclosed(call) ||
			  (around->lane == call->lane && is_recursion(around, &call->begin)))
		       ? open->around
		       : NULL;
}

int32_t calls_holder_of(const struct open_call *open)
{
	return call_present_holder(tracked(open)) ?: tracked(open)->holder_tid;
}

uint64_t calls_transaction_of(struct calls *calls, const struct trace_thread *ids)
{
	const struct thread *thread = thread_find(calls, ids->tid);

	return thread ? thread->transaction : 0;
}

struct open_call *calls_next_running(const struct calls *calls, const struct open_call *previous)
{
	struct tracked_call *call =
		previous ? TAILQ_NEXT(tracked(previous), by_age) : TAILQ_FIRST(&calls->open);

	while (call &&
	       (call->failure || call->outlived_ns || calls_lost_since(calls, call->begin.time_ns)))
		call = TAILQ_NEXT(call, by_age);
	if (!call)
		return NULL;
	call->open.call.is_enclosed = call_is_enclosed(call);
	call->open.call.selected =
		!call->role->entry->is_ignored && call->begin.selection == EVENT_SELECTED;
	return &call->open;
}

struct sdt_error *calls_look_at(struct open_call *open, uint64_t now_ns, const struct call **kept)
{
	return facts_copy(tracked(open), CALL_RUNNING, NULL, now_ns, kept);
}
