/* sdt diff: compares the calls of two traces, key by key. */
#pragma once

#include "sum/sums.h"
#include "views/print/writer.h"

/* With fewer calls of a key in a trace, a change may be chance and p99 is the slowest call. */
#define DIFF_CALLS_MIN 20
#define DIFF_P99_CALLS_MIN 100

enum diff_side {
	DIFF_BEFORE,
	DIFF_AFTER,
	DIFF_SIDES,
};

/* A number of both traces. NAN where a trace has none. */
struct both {
	double sides[DIFF_SIDES];
};

struct diff_row {
	const struct name *name;	/* as the later trace has it, if it does */
	struct node *sides[DIFF_SIDES]; /* NULL if that trace lacks the key */
	/*
	 * What the rows are ranked by: the time in calls, for each second of recording, that the
	 * change of the mean makes, plus that which the change of the rate makes. The two do not
	 * cancel, since a client that waits for slower calls makes fewer of them.
	 */
	double change_ns;
	size_t order; /* in which the keys were met */
};

struct diff {
	const char *names[DIFF_SIDES]; /* of the files */
	struct sums *sums[DIFF_SIDES]; /* finished, with parts and percentiles */
	VEC(struct diff_row) rows;     /* the greatest change first */
};

/* Fills in the rows. */
struct sdt_error *diff_make(struct diff *diff);
struct sdt_error *diff_print(struct writer *writer, const struct diff *diff);

/* Whether a trace that has the key has fewer calls of it than that. */
bool diff_has_fewer(const struct diff_row *row, uint64_t calls);
/* The rate is 0, and the others are NAN, where a trace has no calls of the key. */
struct both diff_rates(const struct diff *diff, const struct diff_row *row);
struct both diff_means(const struct diff_row *row);
struct both diff_percentiles(const struct diff_row *row, unsigned int percent);
/* 50 or 99 if that percentile has enough calls in both traces and rose by more; else 0. */
unsigned int diff_rose(const struct diff_row *row, double percent);
