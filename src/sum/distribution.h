/*
 * Many numbers, in bounded memory. Count, total, least and most are exact. So are percentiles,
 * up to DISTRIBUTION_EXACT_MAX numbers; past that they are within 1/128 of the true value.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vec.h"

#define DISTRIBUTION_EXACT_MAX 1024

/* All zeros is an empty one. */
struct distribution {
	uint64_t count;
	double total, least, most;
	/* Nothing is allocated for two numbers or fewer: they are the least and the most. */
	double *numbers;
	struct octaves *octaves; /* in place of `numbers`, once they are many */
	bool is_brief;		 /* it has no percentiles or bars */
};

/*
 * The number must be finite. Adds the bytes that it allocates to *spent. If that is NULL, as it
 * must then be for all its numbers, it allocates nothing and is brief.
 */
struct sdt_error *distribution_add(struct distribution *distribution, double number, size_t *spent);
/* Both must be brief, or neither, unless they are empty. */
struct sdt_error *distribution_merge(struct distribution *sum, const struct distribution *more,
				     size_t *spent);
void distribution_release(struct distribution *distribution);

/* The smallest number that `percent` of all are at or below. There must be one. */
double distribution_percentile(struct distribution *distribution, unsigned int percent);

/* Past DISTRIBUTION_EXACT_MAX numbers, it also counts those up to 1/64 over the bound. */
uint64_t distribution_count_up_to(const struct distribution *distribution, double bound);

/* The numbers of one sign whose magnitude is from a power of two up to the next; or zero. */
struct bar {
	double from, to; /* `from` is nearer to zero, and inside */
	uint64_t count;
};

DEFINE_LIST(bars, struct bar)

/* Replaces the list with the bars that are not empty, in ascending order. Counts are exact. */
struct sdt_error *distribution_bars(struct distribution *distribution, struct bars *bars);
