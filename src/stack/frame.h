/* One step of unwinding: from a frame's registers to its caller's, by call frame information. */
#pragma once

#include <elfutils/libdw.h>

#include "stack/registers.h"

/* How to get one value. "Base" is the frame's canonical address: the caller's stack pointer. */
struct rule {
	enum rule_kind {
		RULE_UNKNOWN,
		RULE_REGISTER, /* register `number` + offset */
		RULE_SAVED,    /* in memory at base + offset */
		RULE_EXPRESSION,
		RULE_SAVED_AT_EXPRESSION,
	} kind;
	uint16_t number; /* or the count of `ops` */
	union {
		int64_t offset;
		const Dwarf_Op *ops;
	};
};

/* The rules at one address, taken from libdw once so that a hit need not ask it. */
struct frame_rules {
	bool is_outermost, is_signal;
	struct rule base, return_address;
	struct rule registers[]; /* in the order of the set */
};

/* Sets `rules` to NULL if the information does not cover the address. */
struct sdt_error *frame_rules_find(Dwarf_CFI *cfi, uint64_t address, const struct register_set *set,
				   struct arena *arena, const struct frame_rules **rules);

struct frame_state {
	const struct register_set *set;
	uint64_t values[REGISTER_NUMBERS]; /* by DWARF's number */
	uint64_t known;			   /* a bit for each */

	/* The copy of the stack, and where it was. */
	const uint8_t *bytes;
	size_t size;
	uint64_t start;
	bool ran_out; /* something past the copy was needed */
};

static inline void frame_state_set(struct frame_state *state, unsigned int number, uint64_t value)
{
	state->values[number] = state->set->word_size == 4 ? (uint32_t)value : value;
	state->known |= UINT64_C(1) << number;
}

static inline bool frame_state_get(const struct frame_state *state, uint64_t number,
				   uint64_t *value)
{
	if (number >= REGISTER_NUMBERS || !(state->known >> number & 1))
		return false;
	*value = state->values[number];
	return true;
}

/* Reads one word of the stack. */
static inline bool frame_state_load(struct frame_state *state, uint64_t address, uint64_t *value)
{
	size_t word = state->set->word_size;
	uint64_t at = (word == 4 ? (uint32_t)address : address) - state->start;
	uint32_t narrow;

	if (at > state->size || state->size - at < word) {
		state->ran_out |= (int64_t)at >= 0;
		return false;
	}
	if (word == 8) {
		memcpy(value, state->bytes + at, sizeof(*value));
	} else {
		memcpy(&narrow, state->bytes + at, sizeof(narrow));
		*value = narrow;
	}
	return true;
}

#define NO_CALLER "a frame does not lead to a caller"

/* Moves to the caller, or returns why it cannot. */
const char *frame_step(struct frame_state *state, const struct frame_rules *rules);
/* The same for code without rules, by its frame pointer. False if that cannot be one. */
bool frame_follow_pointer(struct frame_state *state);
