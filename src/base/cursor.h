/*
 * The bounds-checked reader for all binary parsing. A read past the end gives zeros or NULL and
 * sets `overrun`, so a parser reads a whole record and checks once.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/macros.h"

struct cursor {
	const uint8_t *at;
	size_t left;
	bool swap; /* the data has the other byte order */
	bool overrun;
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
	return (struct cursor){ .at = bytes, .left = size };
}

static inline const void *cursor_bytes(struct cursor *cursor, size_t size)
{
	const uint8_t *bytes = cursor->at;

	if (unlikely(size > cursor->left || !bytes)) {
		cursor->overrun = true;
		cursor->left = 0;
		return NULL;
	}
	cursor->at += size;
	cursor->left -= size;
	return bytes;
}

/* A text that ends in a NUL inside the data. */
static inline const char *cursor_string(struct cursor *cursor)
{
	size_t length = cursor->left ? strnlen((const char *)cursor->at, cursor->left) : 0;

	return cursor_bytes(cursor, length + 1);
}

static inline uint8_t cursor_u8(struct cursor *cursor)
{
	const uint8_t *byte = cursor_bytes(cursor, 1);

	return byte ? *byte : 0;
}

#define DEFINE_CURSOR_READ(bits)                                                                   \
	static inline uint##bits##_t cursor_u##bits(struct cursor *cursor)                         \
	{                                                                                          \
		uint##bits##_t number = 0;                                                         \
		const void *bytes = cursor_bytes(cursor, sizeof(number));                          \
                                                                                                   \
		if (bytes)                                                                         \
			memcpy(&number, bytes, sizeof(number));                                    \
		return cursor->swap ? __builtin_bswap##bits(number) : number;                      \
	}

DEFINE_CURSOR_READ(16)
DEFINE_CURSOR_READ(32)
DEFINE_CURSOR_READ(64)

/* DWARF's unsigned number of 7 bits to a byte. */
static inline uint64_t cursor_leb128(struct cursor *in)
{
	uint64_t number = 0;

	for (unsigned int shift = 0; shift < 64; shift += 7) {
		uint8_t byte = cursor_u8(in);

		number |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return number;
	}
	in->overrun = true;
	return 0;
}
