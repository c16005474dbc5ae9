/*
 * The facts of a call. Its parts come from its thread's stack if it nests there, and else from its
 * route. Either way the call around it gets what the stack has, which is what its thread did.
 */
#include "calls/tracker.h"

/* An open part's own open parts are followed so deep. */
#define PARTS_DEPTH_MAX 4
/* A wait that goes on is told within this time. Until then, nobody knows of it. */
#define WAIT_NOTICE_NS (250 * 1000 * 1000)

static bool is_mostly_handed_over(const struct pair_entry *entry)
{
	return entry->habits.moved * 2 > entry->habits.timed;
}

/* The thread in which its time ends, or 0 if that is not known. */
static int32_t last_thread(const struct tracked_call *call, const struct call *facts)
{
	if (facts->end)
		return facts->end->thread.tid;
	return is_mostly_handed_over(call->role->entry) ? 0 : call->route.tid;
}

static inline bool has_moved(const struct tracked_call *call, const struct call *facts)
{
	return !call->thread || last_thread(call, facts) != call->thread->tid;
}

static inline bool goes_by_route(const struct tracked_call *call, const struct call *facts)
{
	const struct pair_entry *entry = call->role->entry;

	return facts->overlaps || has_moved(call, facts) ||
	       (call->route.has_company && entry->habits.interleaves &&
		!entry->declared->recursive) ||
	       (call->route.has_moved && entry->has_given_identity);
}

/* All facts but the time inside it. */
static inline void set_outcome(const struct tracked_call *call, struct call *facts,
			       enum call_outcome outcome, const struct trace_event *end,
			       uint64_t now_ns)
{
	const struct thread *thread = call->thread;
	uint64_t until_ns = end ? end->time_ns : call->outlived_ns ? call->outlived_ns : now_ns;
	uint8_t error =
		end ? call->owner->pairs.sites.items[end->hit.site->id]->error : NO_ARGUMENT;

	if (unlikely(call->begin.time_ns < call->owner->clean_from_ns)) {
		end = facts->has_own_end ? end : NULL;
		outcome = CALL_SPANS_LOSS;
		until_ns = 0;
	}
	facts->outcome = outcome;
	facts->end = end;
	facts->duration_ns = until_ns - MIN(call->begin.time_ns, until_ns);
	if (unlikely(error != NO_ARGUMENT) && outcome == CALL_FAILED &&
	    end->hit.site->arguments[error].type == TYPE_STR &&
	    end->hit.values[error].state == VALUE_PRESENT)
		facts->error = &end->hit.values[error];
	facts->context = thread ? thread->context : NULL;
	facts->is_enclosed = call_is_enclosed(call) && (call->request || !has_moved(call, facts));
}

static void set_self_time(struct call *facts, uint64_t inner_ns)
{
	/* Only events out of the order of their times can make the inner calls too long. */
	if (unlikely(inner_ns > facts->duration_ns)) {
		inner_ns = 0;
		breakdown_clear(&facts->parts);
	}
	facts->self_ns = facts->duration_ns - inner_ns;
}

/* The time since its thread's last begin or end, which no call has got yet. */
static struct sdt_error *add_pending(const struct tracked_call *call, struct call *facts,
				     uint64_t now_ns, uint64_t *own_ns)
{
	const struct thread *thread = call->thread;
	uint64_t known_ns = MAX(thread->clock_ns, thread->waited_until_ns);

	*own_ns += now_ns - MIN(thread->clock_ns, now_ns);
	if (!call->owner->tracks_waits || now_ns <= known_ns ||
	    (now_ns - known_ns > WAIT_NOTICE_NS && known_ns >= call->owner->waits_clean_from_ns))
		return NULL;
	return shares_add(&facts->parts.shares,
			  &(struct share){ .state = SHARE_UNKNOWN, .ns = now_ns - known_ns });
}

static void facts_release(struct call *facts)
{
	breakdown_release(&facts->parts);
	woken_wait_drop(facts->longest_wait);
}

#define AUTO_FACTS __attribute__((cleanup(facts_release))) struct call

/* The call's facts as they stand, with parts of their own that are empty. */
static struct call facts_of(const struct tracked_call *call)
{
	struct call facts = call->open.call;

	facts.parts = (struct breakdown){ 0 };
	facts.longest_wait = NULL;
	facts.selected = false;
	return facts;
}

/* Adds to `facts` what one call on the stack has got, as its own. */
static struct sdt_error *add_own(struct tracked_call *call, struct call *facts, uint64_t now_ns,
				 uint64_t *own_ns)
{
	*own_ns = call->own_ns;
	TRY(parts_add(facts, &call->open.call.parts, call->open.call.longest_wait));
	if (call->holder_tid && call->owner->options->wants_parts)
		TRY(blame_holder(call, now_ns, facts->outcome == CALL_RUNNING, facts));
	return call->above ? NULL : add_pending(call, facts, now_ns, own_ns);
}

/* The calls that are open in it count as its parts, but for those that have outlived another. */
static struct sdt_error *fill_from_stack(struct tracked_call *call, struct call *facts)
{
	uint64_t now_ns = call->begin.time_ns + facts->duration_ns, inner_ns = call->inner_ns,
		 own_ns;

	TRY(add_own(call, facts, now_ns, &own_ns));
	for (struct tracked_call *open = call->above; open; open = open->above) {
		AUTO_FACTS inner = facts_of(open);

		set_outcome(open, &inner, facts->outcome, facts->end, now_ns);
		TRY(add_own(open, &inner, now_ns, &own_ns));
		TRY(shares_complete(&inner.parts.shares, own_ns + open->inner_ns));
		inner_ns += open->inner_ns;
		if (open->outlived_ns || open->role->entry->is_transparent) {
			TRY(parts_add(facts, &inner.parts, inner.longest_wait));
			continue;
		}
		inner_ns += own_ns;
		/* It fails too, and tells of its own waits. */
		inner.selected = facts->outcome == CALL_FAILED;
		TRY(parts_give(&facts->parts, &facts->longest_wait, &inner, inner.pair));
	}
	set_self_time(facts, inner_ns);
	return shares_complete(&facts->parts.shares, facts->duration_ns);
}

static bool has_few_above(const struct tracked_call *call)
{
	for (size_t depth = 0; call && depth <= SEARCH_DEPTH_MAX; depth++)
		call = call->above;
	return !call;
}

static struct sdt_error *fill_open(struct tracked_call *call, struct call *facts,
				   unsigned int depth);

/* Who held up its thread stays known, and what was hot if the call was alone there. */
static struct sdt_error *fill_from_route(struct tracked_call *call, struct call *facts,
					 unsigned int depth)
{
	uint64_t now_ns = call->begin.time_ns + facts->duration_ns;
	struct tracked_call *part = LIST_FIRST(&call->route.open_parts);
	struct breakdown kept = { .helpers = call->open.call.parts.helpers };
	bool has_stayed = !has_moved(call, facts) && !call->route.has_moved;
	AUTO_FACTS open_parts = { 0 };

	for (size_t i = 0; part && i < SEARCH_DEPTH_MAX >> depth && depth < PARTS_DEPTH_MAX;
	     part = LIST_NEXT(part, in_request), i++) {
		AUTO_FACTS inner = facts_of(part);

		set_outcome(part, &inner, CALL_RUNNING, NULL, now_ns);
		TRY(fill_open(part, &inner, depth + 1));
		TRY(parts_give(&open_parts.parts, &open_parts.longest_wait, &inner, inner.pair));
	}
	TRY(route_fill(call, last_thread(call, facts), &open_parts, facts));
	if (has_stayed)
		kept.blockers = call->open.call.parts.blockers;
	if (has_stayed && !call->route.has_company && !call->route.has_parts)
		kept.hot = call->open.call.parts.hot;
	TRY(parts_add(facts, &kept, NULL));
	for (size_t i = 0; has_stayed && i < RECENT_WAITS_MAX; i++) {
		const struct woken_wait *wait = call->thread->longest_waits[i];

		if (wait && wait->since_ns >= call->begin.time_ns && wait->since_ns < now_ns)
			wait_offer(&facts->longest_wait, wait);
	}
	return NULL;
}

/* Leaves the call as it is. */
static struct sdt_error *fill_open(struct tracked_call *call, struct call *facts,
				   unsigned int depth)
{
	if (facts->outcome == CALL_SPANS_LOSS)
		return NULL;
	TRY(waits_catch_up(call->owner, call->thread, call->begin.time_ns + facts->duration_ns));
	facts->overlaps = goes_by_route(call, facts);
	return facts->overlaps || !has_few_above(call) ? fill_from_route(call, facts, depth)
						       : fill_from_stack(call, facts);
}

static void set_unnested_time(const struct tracked_call *call, struct call *facts)
{
	uint64_t nested_ns =
		facts->overlaps ? 0 : call->lane->covered_ns - call->covered_at_begin_ns;

	facts->unnested_ns = facts->duration_ns - MIN(nested_ns, facts->duration_ns);
}

struct sdt_error *settle_copy(struct tracked_call *call, enum call_outcome outcome,
			      const struct trace_event *end, uint64_t now_ns,
			      const struct call **kept)
{
	AUTO_FACTS facts = facts_of(call);

	set_outcome(call, &facts, outcome, end, now_ns);
	TRY(fill_open(call, &facts, 0));
	set_unnested_time(call, &facts);
	TRY(call_select(call, &facts));
	return call_keep(&facts, kept);
}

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
	partner_withdraw(call);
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
	TRY(fill_open(call, &facts, 0));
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
