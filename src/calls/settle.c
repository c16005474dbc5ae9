/*
 * Ends a call: settles its facts, tells the consumer and frees it. Wherever its own parts come
 * from, the call around it gets what the stack has, which is what its thread did.
 */
#include "calls/facts.h"
#include "calls/identity.h"

static struct sdt_error *leave_thread(struct tracked_call *call)
{
	struct lane *lane = call->lane;

	if (call->home)
		TAILQ_REMOVE(call->home, call, in_thread);
	call->home = NULL;
	if (!lane)
		return NULL;
	TRY(route_leave_lane(call));
	TAILQ_REMOVE(&lane->calls, call, in_lane);
	if (!--lane->count)
		LIST_REMOVE(lane, in_busy);
	call->lane = NULL;
	call->thread = NULL;
	return NULL;
}

static void note_habits(struct tracked_call *call)
{
	const struct call *facts = &call->open.call;
	struct pair_habits *habits = &call->role->entry->habits;

	if (!call_is_timed(facts)) {
		habits->unended += facts->outcome != CALL_SPANS_LOSS;
		return;
	}
	habits->timed++;
	habits->moved += has_moved(call, facts);
	habits->has_parts |= call->route.has_moved;
	if (!facts->selected)
		return;
	vec_each(share, &facts->parts.shares)
		if (share->calls && share->pair != facts->pair)
			((struct pair *)share->pair)->is_part = true;
	vec_each(share, &facts->parts.helpers)
		((struct pair *)share->pair)->is_part |= share->calls && share->pair != facts->pair;
}

/* The stack pointer tells which coroutine a call of a recursive pair is of, and so its parent. */
static void nest_by_stack(struct tracked_call *call)
{
	struct tracked_call *caller = TAILQ_NEXT(call, in_lane);
	struct call *facts = &call->open.call;
	size_t depth = 0;

	while (caller && !is_recursion(caller, &call->begin))
		caller = ++depth < SEARCH_DEPTH_MAX ? TAILQ_NEXT(caller, in_lane) : NULL;
	if (caller)
		caller->callees_ns += facts->duration_ns;
	if (!facts->overlaps)
		return;
	facts->overlaps = false;
	facts->self_ns = facts->unnested_ns =
		facts->duration_ns - MIN(call->callees_ns, facts->duration_ns);
	caller = caller ? caller : call_enclosing(call);
	call->open.around = caller ? &caller->open : NULL;
}

/* For a call that has all its facts, and has left the stack. */
static struct sdt_error *tell(struct tracked_call *call, bool is_remembered)
{
	struct calls *calls = call->owner;
	struct call *facts = &call->open.call;

	if (nests_by_stack(call) && call_is_timed(facts) && call->lane)
		nest_by_stack(call);
	if (unlikely(facts->overlaps || !call_is_timed(facts))) {
		struct tracked_call *around = has_moved(call, facts) ? NULL : call_enclosing(call);

		TRY(stack_pass_on(call));
		call->open.around = around ? &around->open : NULL;
	} else if (call->lane) {
		call->lane->covered_ns += facts->unnested_ns;
	}
	note_habits(call);
	if (calls->consumer.end)
		TRY(calls->consumer.end(calls->consumer.context, &call->open));
	call->open.user = NULL;
	if (is_remembered && call_is_timed(facts) && !has_moved(call, facts))
		TRY(blame_remember(call->thread, facts));
	if (call->request)
		TRY(route_end_part(call));
	if (call->route.has_parts || call->has_helpers)
		route_end(call);
	TRY(leave_thread(call));
	identity_withdraw(call);
	TAILQ_REMOVE(&calls->open, call, by_age);
	calls->open_bytes -= tracked_memory(call);
	tracked_free(call);
	return NULL;
}

/* Whether its thread's history should have it. */
static bool is_main_call(const struct tracked_call *call)
{
	const struct calls *calls = call->owner;

	return (calls->tracks_waits || (calls->pairs.has_holders && calls->options->wants_parts)) &&
	       call->thread && (!call->thread->root || call->thread->root->lane == call->lane);
}

/* The calls that are open above it have missed their ends, or overlap it. */
static struct sdt_error *lift_inner(struct tracked_call *call, bool *is_crossing)
{
	while (call->above) {
		struct tracked_call *top = call->thread->top;

		if (top->lane == call->lane && !is_recursion(call, &top->begin))
			*is_crossing = true;
		else if (!top->outlived_ns && !top->is_crossed &&
			 !top->role->entry->has_given_identity && !top->role->entry->habits.moved)
			top->outlived_ns = call->open.call.end->time_ns;
		top->is_crossed |= top->lane == call->lane;
		TRY(stack_lift(top, &call->open.call));
	}
	return NULL;
}

/* Gives the call other parts than its stack has, once the call around it has got those. */
static struct sdt_error *replace_parts(struct tracked_call *call, const struct call *facts,
				       bool is_part)
{
	struct call *own = &call->open.call;

	if (call->thread)
		TRY(stack_leave(call, is_part));
	own->overlaps = facts->overlaps;
	own->self_ns = facts->self_ns;
	own->unnested_ns = facts->unnested_ns;
	breakdown_clear(&own->parts);
	woken_wait_drop(TAKE(own->longest_wait));
	return parts_add(own, &facts->parts, facts->longest_wait);
}

static struct sdt_error *settle_apart(struct tracked_call *call, bool is_crossing)
{
	const struct call *own = &call->open.call;
	AUTO_FACTS facts = facts_of(call);
	bool is_part = own->outcome == CALL_RUNNING ? !own->overlaps : call_is_timed(own);

	facts.overlaps |= is_crossing;
	TRY(facts_fill(call, &facts, 0));
	facts.overlaps |= !call->thread;
	set_unnested_time(call, &facts);
	return replace_parts(call, &facts, is_part && !has_moved(call, own));
}

struct sdt_error *settle_call(struct tracked_call *call, enum call_outcome outcome,
			      const struct trace_event *end)
{
	struct call *facts = &call->open.call;
	bool is_remembered = is_main_call(call), is_crossing = false, is_at_home;

	set_outcome(call, facts, outcome, end, call->owner->now_ns);
	is_at_home = call_is_timed(facts) && !has_moved(call, facts);
	if (unlikely(call->is_crossed || call->has_twin) && is_at_home && facts->has_own_end)
		call->role->entry->habits.interleaves = true;
	if (unlikely(call->above) && is_at_home && !facts->overlaps)
		TRY(lift_inner(call, &is_crossing));
	TRY(call_select(call, facts));
	/* The state at the start also tells of calls that had ended by then. */
	facts->selected &= !(facts->began_before && end && end->hit.site->is_state);
	if (unlikely(!is_at_home || is_crossing || goes_by_route(call, facts))) {
		TRY(settle_apart(call, is_crossing));
		return tell(call, is_remembered);
	}
	set_self_time(facts, call->inner_ns);
	set_unnested_time(call, facts);
	call->own_ns = facts->self_ns;
	call->inner_ns = facts->duration_ns - facts->self_ns;
	if (unlikely(call->holder_tid) && call->owner->options->wants_parts)
		TRY(blame_holder(call, end->time_ns, false, facts));
	TRY(stack_leave(call, true));
	if (call->owner->options->wants_parts)
		TRY(shares_complete(&facts->parts.shares, facts->duration_ns));
	return tell(call, is_remembered);
}

struct sdt_error *settle_failure(struct tracked_call *call)
{
	const struct call *failure = call->failure;
	struct call *facts = &call->open.call;
	bool is_remembered = is_main_call(call);

	while (call->above && !call->above->failure &&
	       call->above->begin.time_ns < failure->end->time_ns &&
	       !call->above->open.call.overlaps)
		TRY(stack_lift(call->above, NULL));
	facts->outcome = failure->outcome;
	facts->end = failure->end;
	facts->error = failure->error;
	facts->context = failure->context;
	facts->duration_ns = failure->duration_ns;
	facts->is_enclosed = failure->is_enclosed;
	facts->selected = failure->selected;
	TRY(replace_parts(call, failure, true));
	return tell(call, is_remembered);
}

/* It gets no thread, or the arguments of the calls around it would stand in for its begin's. */
struct sdt_error *settle_lone_end(struct calls *calls, struct role *role,
				  const struct trace_event *hit)
{
	const struct calls_consumer *consumer = &calls->consumer;
	struct sdt_error *error;
	struct tracked_call *call;
	struct call *facts;

	TRY(tracked_new(calls, hit, &call));
	call->role = role;
	role->entry->habits.lone_ends++;
	facts = &call->open.call;
	facts->pair = &role->entry->pair;
	facts->outcome = CALL_NO_BEGIN;
	facts->end = TAKE(facts->begin);
	facts->has_own_end = true;
	error = call_select(call, facts);
	if (!error && consumer->end)
		error = consumer->end(consumer->context, &call->open);
	tracked_free(call);
	return error;
}

struct sdt_error *settle_orphan(struct tracked_call *call)
{
	struct process *process = call->thread->process;

	if (call->is_on_stack)
		TRY(stack_lift(call, NULL));
	TRY(leave_thread(call));
	call->home = &process->orphans;
	TAILQ_INSERT_TAIL(call->home, call, in_thread);
	return NULL;
}
