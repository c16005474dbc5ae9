/*
 * The facts of a call at some moment. Its parts come from its thread's stack if it nests there, and
 * else from its route. Private to this folder.
 */
#pragma once

#include "calls/tracker.h"

static inline bool is_mostly_handed_over(const struct pair_entry *entry)
{
	return entry->habits.moved * 2 > entry->habits.timed;
}

/* The thread in which its time ends, or 0 if that is not known. */
static inline int32_t last_thread(const struct tracked_call *call, const struct call *facts)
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

static inline void set_self_time(struct call *facts, uint64_t inner_ns)
{
	/* Only events out of the order of their times can make the inner calls too long. */
	if (unlikely(inner_ns > facts->duration_ns)) {
		inner_ns = 0;
		breakdown_clear(&facts->parts);
	}
	facts->self_ns = facts->duration_ns - inner_ns;
}

static inline void set_unnested_time(const struct tracked_call *call, struct call *facts)
{
	uint64_t nested_ns =
		facts->overlaps ? 0 : call->lane->covered_ns - call->covered_at_begin_ns;

	facts->unnested_ns = facts->duration_ns - MIN(nested_ns, facts->duration_ns);
}

static inline void facts_release(struct call *facts)
{
	breakdown_release(&facts->parts);
	woken_wait_drop(facts->longest_wait);
}

#define AUTO_FACTS __attribute__((cleanup(facts_release))) struct call

/* The call's facts as they stand, with parts of their own that are empty. */
static inline struct call facts_of(const struct tracked_call *call)
{
	struct call facts = call->open.call;

	facts.parts = (struct breakdown){ 0 };
	facts.longest_wait = NULL;
	facts.selected = false;
	return facts;
}

/* Fills in the parts and the self time of `facts`, and leaves the call as it is. `depth` is 0. */
struct sdt_error *facts_fill(struct tracked_call *call, struct call *facts, unsigned int depth);
/* A kept copy of an open call, as if it ended so. `end` may be NULL. */
struct sdt_error *facts_copy(struct tracked_call *call, enum call_outcome outcome,
			     const struct trace_event *end, uint64_t now_ns,
			     const struct call **kept);
