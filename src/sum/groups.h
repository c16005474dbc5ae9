/* Totals for each value of a key. */
#pragma once

#include "base/map.h"
#include "calls/key/key.h"
#include "sum/distribution.h"

/* What the groups of one report may take together. */
#define GROUPS_MEMORY_MAX ((size_t)1 << 30)

struct group {
	struct distribution numbers;
	uint64_t count;
	uint64_t self_ns, outermost_ns;
	uint64_t unmatched_begins, unmatched_ends, spanning_loss;
	uint64_t failed;  /* of the unmatched begins */
	uint64_t guessed; /* of `count` */
	void *details;	  /* the owner's; NULL at first */
	struct group *same_hash;
	uint32_t key_size;
	char key[];
};

DEFINE_LIST(group_list, struct group *)

/* All zeros is an empty table. */
struct groups {
	struct group_list list; /* in the order of their first hits */
	struct intmap by_hash;
	struct arena arena;
};

/* Finds or adds the key's group. Adds what it allocates to *spent, and refuses past the limit. */
struct sdt_error *groups_get(struct groups *groups, const char *key, size_t size, size_t *spent,
			     struct group **group);
void groups_release(struct groups *groups);

/* A bit for each part of the key that is not absent in all of the groups. */
uint8_t groups_present_parts(const struct groups *groups, const struct key *key);

enum group_order {
	ORDER_TOTAL,
	ORDER_COUNT,
	ORDER_P50,
	ORDER_P99,
	ORDER_MAX,
};

/* Replaces the list with the `most` greatest groups, in descending order. */
struct sdt_error *groups_rank(const struct groups *groups, enum group_order order, size_t most,
			      struct group_list *ranked);

/* For a walk over a ranked list, whose groups lie all over memory. */
static inline void group_list_prefetch(const struct group_list *list, struct group *const *at)
{
	if (list->items + list->count - at > 4) {
		__builtin_prefetch(at[4]);
		__builtin_prefetch(at[4]->key + 32);
	}
}
