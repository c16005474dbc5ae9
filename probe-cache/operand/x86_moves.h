/*
 * The moves that x86-64 code makes just before a site. clang copies every operand to the stack
 * first, so only they tell which variable an operand is.
 */
#pragma once

#include "base/cursor.h"
#include "base/value.h"
#include "probe-cache/operand/fetch.h"

#define MOVES_MAX 64

struct move {
	uint64_t address; /* of the instruction */
	/*
	 * `from` is unavailable unless the move is a plain copy. ANCHOR_FILE counts from address 0.
	 */
	struct fetch from, to;
	uint8_t size;
	bool takes_address; /* lea: it gives the address of `from` */
};

struct moves {
	struct move items[MOVES_MAX];
	size_t count;
};

/* `code` starts at `address`. False unless all of it is moves and simple arithmetic. */
bool x86_moves_decode(struct cursor code, uint64_t address, struct moves *moves);

/*
 * Steps back from the move at `*position` to the last one that changed these `size` bytes, and
 * gives it if it copied exactly them. Else NULL.
 */
const struct move *moves_find_source(const struct moves *moves, size_t *position,
				     const struct fetch *fetch, uint32_t size);
