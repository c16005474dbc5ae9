/* Joins an engine's hits with task events and exit reports, as events in the order of time. */
#pragma once

#include "record/declared_pairs.h"
#include "record/state.h"

struct merge_options {
	struct engine *engine;
	struct sites *sites;
	struct target *target;
	const struct notifier *notifier;
	struct trace_sink sink;
	uint64_t start_ns;	      /* what happened before is replayed, but not put out */
	uint64_t max_rate;	      /* hits in a second, or 0 */
	struct declared_pairs *pairs; /* or NULL */
	struct state *state;
	const struct trace_header *header;
};

struct merge_status {
	struct trace_totals totals;
	uint64_t last_ns;  /* the latest time put out */
	uint64_t nameless; /* hits whose process is not known */
	/* Hits that are left out, since their process may be outside the cgroup. */
	uint64_t unplaced;
	bool too_fast;	   /* until the next gap begins */
	bool gap_is_ahead; /* of what has been merged */
	/* Why the sink takes no more (ERROR_LIMIT), or NULL. What follows is counted as lost. */
	struct sdt_error *full;
};

struct merge;

/* It becomes the sink of the target's process table. */
struct sdt_error *merge_new(const struct merge_options *options, struct merge **merge);
void merge_free(struct merge *merge);
DEFINE_AUTO_PTR(merge, merge_free)

/* It stays up to date. */
const struct merge_status *merge_status(const struct merge *merge);

/* Hits in that span are dropped, and a loss without a count stands at its start. */
void merge_set_gap(struct merge *merge, uint64_t since_ns, uint64_t until_ns);
/* Puts out the sites that the recording starts with. */
struct sdt_error *merge_announce(struct merge *merge);
/* Merges up to that time, or for a bounded while. Says whether it got there. */
struct sdt_error *merge_advance(struct merge *merge, uint64_t until_ns, bool *arrived);
/* Once all is merged: puts out the exits and losses that are still untold. */
struct sdt_error *merge_finish(struct merge *merge, uint64_t stop_ns);
