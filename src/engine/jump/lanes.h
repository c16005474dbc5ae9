/*
 * Reads a set of lanes in the order of time. The traced processes can write anything there at any
 * moment, so each word is read once, and each record is copied before it is looked at.
 */
#pragma once

#include "base/error.h"
#include "engine/jump/shared.h"
#include "engine/time_heap.h"

struct lane_record {
	uint64_t time_ns; /* never before that of the last one */
	int32_t cpu;
	uint32_t size; /* at least a word */
	void *bytes;
};

struct lanes {
	struct jump_state *state;
	enum lane_use use;
	struct lane_set set;
	struct lane_cursor *cursors;
	struct time_heap heap;
	uint64_t now_ns;
	struct lane_record record;
	uint64_t damages; /* how often the rest of a lane was skipped; the caller may clear it */
};

struct sdt_error *lanes_init(struct lanes *lanes, struct jump_state *state, enum lane_use use,
			     const struct lane_set *set);
void lanes_release(struct lanes *lanes);

/* Frees the room of what was read, and looks at what has been written. */
void lanes_refill(struct lanes *lanes);
/* The oldest record up to that time, or NULL. It is valid until the next call. */
const struct lane_record *lanes_next(struct lanes *lanes, uint64_t until_ns);
/* Whether an eighth of the room is in use. */
bool lanes_are_filling(const struct lanes *lanes);
/* Frees the lanes of threads that ended in the middle of a record. */
void lanes_reclaim(struct lanes *lanes);

/* Takes the count of one cause. If it is not known when the first was lost, `since_ns` is 0. */
struct shared_loss lanes_take_loss(struct jump_state *state, enum loss_cause cause);
