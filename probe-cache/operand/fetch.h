/* An operand with its symbols resolved: where its value is at a hit, or why that is not known.
 * Whether and how to read it there is an engine's matter. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum fetch_kind {
	FETCH_UNAVAILABLE, /* see `reason` */
	FETCH_CONSTANT,	   /* `constant`; nothing need be fetched */
	FETCH_REGISTER,	   /* `base`, shifted right by `shift` bits */
	FETCH_MEMORY,	   /* the memory at anchor + offset */
	FETCH_INDEXED,	   /* the memory at anchor + offset + index * scale */
};

enum fetch_anchor {
	ANCHOR_REGISTER, /* `base` */
	ANCHOR_FILE,	 /* the site's address in the process, less its offset in the file */
	ANCHOR_ABSOLUTE, /* address 0 */
};

struct fetch {
	enum fetch_kind kind;
	enum fetch_anchor anchor;
	const char *base, *index; /* as the kernel names them: "ax", "r8", "x3" */
	int64_t offset;
	uint64_t constant; /* the bits; of a float, its encoding */
	uint8_t shift;
	uint8_t scale;
	uint8_t index_size; /* the bytes of the index register that count */
	bool index_signed;
	/* The offset is an address, so the sum may well wrap at 32 bits, as the CPU lets it. */
	bool may_wrap;
	const char *reason; /* a clause such as "a probe cannot read vector registers" */
};
