/* The begins that wait for their ends. Each lies in one or two lanes, the newest on top. */
#pragma once

#include "analyze/calls/pair_kinds.h"

#define BEGIN_LANES 2

struct lane {
	uint64_t key;
	struct begin *top;
	struct lane *next; /* of the same process */
	bool lasting;	   /* it stays while it is empty */
};

struct begin {
	struct place {
		struct lane *lane; /* or NULL */
		struct begin *above, *below;
	} places[BEGIN_LANES];
	struct begin *older, *newer;
	size_t size;
	const struct role *role;
	bool in_scope, selected;
	struct trace_event event;
	struct value values[];
};

/* All zeros is an empty set. */
struct begins {
	struct intmap lanes;
	struct lane *recent; /* the last one found, or NULL */
	struct begin *oldest, *newest;
	size_t bytes;
	struct begin *spare; /* the last one removed: the next is likely of its size */
};

static inline struct lane *begins_find_lane(struct begins *begins, uint64_t key)
{
	if (!begins->recent || begins->recent->key != key)
		begins->recent = intmap_get(&begins->lanes, key);
	return begins->recent;
}

/* The key must be new. Unless it is made lasting, the lane goes with its last begin. */
struct sdt_error *begins_add_lane(struct begins *begins, uint64_t key, struct lane **lane);
/* It must be empty. */
void begins_remove_lane(struct begins *begins, struct lane *lane);

/* Puts a copy of the hit on top of the lanes; the second may be NULL. */
struct sdt_error *begins_push(struct begins *begins, const struct trace_event *hit,
			      struct lane *const lanes[BEGIN_LANES], struct begin **begin);
void begins_remove(struct begins *begins, struct begin *begin);
void begins_release(struct begins *begins);
