/* How tracefs can get at an operand's value, or why it cannot. */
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
	ANCHOR_REGISTER, /* `base`: +OFFSET(%BASE) */
	ANCHOR_FILE,	 /* @+OFFSET: address - site's address + site's file offset */
	ANCHOR_ABSOLUTE, /* @OFFSET */
};

struct fetch {
	enum fetch_kind kind;
	enum fetch_anchor anchor;
	const char *base, *index; /* as tracefs names them, without the %: "ax", "r8", "x3" */
	int64_t offset;
	uint64_t constant; /* the bits; of a float, its encoding */
	uint8_t shift;
	uint8_t scale;
	uint8_t index_size; /* the bytes of the index register that count */
	bool index_signed;
	/* The CPU adds base and offset in 32 bits, tracefs in 64: they differ if the sum wraps. */
	bool may_wrap;
	const char *reason; /* a clause such as "tracefs cannot read vector registers" */
};
