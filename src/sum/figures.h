/* What is known of a set of calls. Every view takes its numbers from here. */
#pragma once

#include "calls/calls.h"
#include "sum/distribution.h"

#define SLOWEST_MAX 1000

/* The few longest of many calls: the longest first, and of equal ones the earliest. */
struct slow_calls {
	struct slow_call {
		const struct call *call; /* it is kept */
		struct node *row;	 /* of its key */
	} * items;
	size_t count;
};

static inline bool slow_calls_want(const struct slow_calls *calls, size_t most,
				   const struct call *call)
{
	return calls->count < most ||
	       (most && call->duration_ns > calls->items[most - 1].call->duration_ns);
}

/* Keeps the call if it is among the `most` longest. */
struct sdt_error *slow_calls_offer(struct slow_calls *calls, size_t most, const struct call *call,
				   struct node *row);
void slow_calls_release(struct slow_calls *calls);

enum call_list {
	LIST_SLOWEST,
	LIST_RUNNING,
	LIST_NO_END,
	LIST_ROWS, /* the slowest call of each of the slowest keys */
	CALL_LISTS,
};

/* All zeros is an empty set. */
struct figures {
	struct distribution
		times; /* of the calls that count: whole and failed; or of --hist's values */
	uint64_t failed, guessed, began_before; /* among those */
	uint64_t self_ns, unnested_ns;
	uint64_t running, no_end, no_begin, spanning_loss; /* the calls that do not count */
	uint64_t running_ns, sampled_ns;
	int64_t enclosed_ns; /* the time inside calls of other pairs, less that outside them */
	uint64_t hits;	     /* where hits or samples are counted, not calls */
	struct breakdown parts;
	struct slow_calls lists[CALL_LISTS];
};

/* Adds its outcome and its times. `spent` is as for distribution_add(). */
struct sdt_error *figures_add(struct figures *figures, const struct call *call, size_t *spent);
/* Adds the parts, samples and helpers. The longest call of each part takes memory, if it is kept.
 */
struct sdt_error *figures_add_parts(struct figures *figures, const struct breakdown *parts,
				    bool keeps_longest);
/* Adds all but the blockers and the kept calls. */
struct sdt_error *figures_merge(struct figures *sum, const struct figures *more, size_t *spent);
void figures_release(struct figures *figures);

/* The begins and ends that found no partner. */
static inline uint64_t figures_unmatched(const struct figures *figures)
{
	return figures->running + figures->no_end + figures->no_begin;
}

/* The calls that are over, and whose time is not known. */
static inline uint64_t figures_untimed(const struct figures *figures)
{
	return figures->no_end + figures->no_begin + figures->spanning_loss;
}
