#include "calls/facts.h"

/* An open part's own open parts are followed so deep. */
#define PARTS_DEPTH_MAX 4
/* A wait that goes on is told within this time. Until then, nobody knows of it. */
#define WAIT_NOTICE_NS (250 * 1000 * 1000)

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
		TRY(facts_fill(part, &inner, depth + 1));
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

struct sdt_error *facts_fill(struct tracked_call *call, struct call *facts, unsigned int depth)
{
	if (facts->outcome == CALL_SPANS_LOSS)
		return NULL;
	TRY(waits_catch_up(call->owner, call->thread, call->begin.time_ns + facts->duration_ns));
	facts->overlaps = goes_by_route(call, facts);
	return facts->overlaps || !has_few_above(call) ? fill_from_route(call, facts, depth)
						       : fill_from_stack(call, facts);
}

struct sdt_error *facts_copy(struct tracked_call *call, enum call_outcome outcome,
			     const struct trace_event *end, uint64_t now_ns,
			     const struct call **kept)
{
	AUTO_FACTS facts = facts_of(call);

	set_outcome(call, &facts, outcome, end, now_ns);
	TRY(facts_fill(call, &facts, 0));
	set_unnested_time(call, &facts);
	TRY(call_select(call, &facts));
	return call_keep(&facts, kept);
}
