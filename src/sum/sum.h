/* The sums of a trace or of one interval, and what the views pick from them. */
#pragma once

#include "sum/tree.h"

struct sum {
	struct tree tree;
	/*
	 * NAME_PAIR, in the order of the pairs, and below each NAME_KEY (also without a key) and
	 * NAME_ERROR. A pair has the figures of all its keys, and its slowest and open calls. This
	 * root has the one list of blockers.
	 */
	struct node *calls;
	struct node *hits; /* NAME_KEY; with `unpaired`, NAME_TEXT for each probe and those below */
	struct node *values;  /* NAME_KEY, whose `hits` also counts those without a number */
	struct node *paths;   /* NAME_KEY below NAME_KEY */
	struct node *threads; /* NAME_THREAD, with the samples that fell in no call */

	struct nodes pairs; /* by index; the `mark` of one is set once a call of it has counted */
	/* For the limit of keys. */
	size_t key_count, key_bytes;
	uint64_t call_count;
	double total_ns;
};

struct sdt_error *sum_new(struct sum **sum);
/* Before the tracker whose calls it keeps. */
void sum_free(struct sum *sum);
DEFINE_AUTO_PTR(sum, sum_free)

/* Once, after the last call: adds the keys of each pair up. */
struct sdt_error *sum_settle(struct sum *sum);

/*
 * Appends the keys of a pair that get rows in why, top, the metrics and the page: those with calls
 * that count or run, unless they mostly lay inside calls of another pair, whose parts they are.
 */
struct sdt_error *sum_rows(const struct sum *sum, const struct node *pair, struct nodes *rows);
bool sum_may_be_part(const struct sum *sum, const struct pair *pair);
bool sum_is_part(const struct sum *sum, const struct node *node);
/* Whether any call counts or runs. */
bool sum_has_calls(const struct sum *sum);

/*
 * The longest calls of all pairs in one of their lists, without those that are parts. Of the
 * slowest, that of each key is chosen first, if it took a hundredth of the time of the very
 * slowest.
 */
struct sdt_error *sum_longest(const struct sum *sum, enum call_list list, size_t most,
			      struct slow_calls *calls);
/* Whether a pair is worth a word: the user named it, or it had a hit. */
bool pair_is_shown(const struct node *pair);

/* A bit for each part of the key that is not absent everywhere. */
uint8_t sum_present_parts(const struct sum *sum, const struct key *key);
