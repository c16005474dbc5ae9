/* Compares the calls of two traces, key by key. */
#pragma once

#include "views/report/report.h"

/* With fewer calls of a key in a trace, a change may be chance and p99 is the slowest call. */
#define DIFF_CALLS_MIN 20
#define DIFF_P99_CALLS_MIN 100

enum diff_side {
	DIFF_BEFORE,
	DIFF_AFTER,
	DIFF_SIDES,
};

/* The calls of one key in one trace. All zeros if the trace lacks the key. */
struct diff_calls {
	const struct latencies *latencies;
	struct group *group;
	double per_second, mean_ns; /* of its whole calls */
};

struct diff_row {
	struct diff_calls sides[DIFF_SIDES];
	/*
	 * What the rows are ranked by: the time in calls, for each second of recording, that the
	 * change of the mean makes, plus that which the change of the rate makes. The two do not
	 * cancel, since a client that waits for slower calls makes fewer of them.
	 */
	double change_ns;
	size_t order; /* in which the keys were met */
};

struct diff {
	struct report *reports[DIFF_SIDES];
	VEC(struct diff_row) rows; /* the greatest change first */
};

/* The reports must be finished, have the option `parts`, and outlive it. *diff is all zeros. */
struct sdt_error *diff_make(struct diff *diff, struct report *before, struct report *after);
void diff_release(struct diff *diff);

/* Whether a trace that has the key has fewer whole calls of it than that. */
bool diff_has_fewer(const struct diff_row *row, uint64_t calls);

/* The side that gives the row its pair and key. */
static inline const struct diff_calls *diff_named_side(const struct diff_row *row)
{
	return &row->sides[row->sides[DIFF_AFTER].group ? DIFF_AFTER : DIFF_BEFORE];
}
