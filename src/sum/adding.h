/* Finds the node of a call, and adds the call there. Private to sums.c. */
#pragma once

#include "sum/sums.h"

/* Makes the nodes of all pairs that are known by now. */
struct sdt_error *sums_add_pairs(struct sums *sums);
/* Moves *node to its child for the key that was encoded last. */
struct sdt_error *sums_descend_to_key(struct sums *sums, const struct key *key,
				      const struct call *call, struct node **node);
struct sdt_error *sums_add_call(struct sums *sums, struct open_call *open);
/* Beside the tree, only each pair is summed. */
struct sdt_error *sums_add_to_paths(struct sums *sums, struct open_call *open);
/* Only the calls that may be shown are looked at, which takes longer than to count them. */
struct sdt_error *sums_add_running(struct sums *sums, struct open_call *open, uint64_t now_ns,
				   size_t *left);
