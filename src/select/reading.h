/*
 * How an argument is read at a hit, whatever the engine, and how the bytes become a value. For
 * "r->conn->path", an engine takes the pointer r from its operand, adds the offset of conn, reads
 * the pointer there, adds the offset of path, reads the pointer there, and finds a text.
 */
#pragma once

#include <iconv.h>

#include "probe-cache/binary.h"

/* The most pointers that are followed for one argument. */
#define ACCESS_DEPTH_MAX 8

#define REASON_NULL_POINTER "a pointer on the way to it is NULL"
#define REASON_UNREADABLE "its memory cannot be read"

/*
 * Where something lies. With a depth of 0 that is where the operand itself does. Each step takes
 * the pointer that lies there and leads to the memory at that pointer plus an offset. The first
 * pointer has the operand's size, and the others have the binary's pointer size.
 */
struct access {
	const struct operand *operand; /* of the site, or one that stands for a global variable */
	const int64_t *offsets;	       /* one for each step */
	uint8_t depth;

	/* If it is a number: */
	uint32_t size; /* the bytes to read */
	bool is_signed, is_float;
	uint8_t bit_offset, bit_size; /* of a bit field within those bytes; else 0 */
};

enum reading_kind {
	READ_NUMBER,
	READ_RUN,  /* `count` elements, or as many as `counter` says */
	READ_TEXT, /* elements up to one that is 0, and at most `count` unless that is 0 */
};

struct reading {
	enum reading_kind kind;
	/* At a depth of 0, a run or text may also be the bytes of a register or a constant. */
	struct access at;
	uint8_t unit; /* the bytes of an element */
	uint32_t count;
	const struct access *counter; /* or NULL */
	/* The last step follows the buffer's own pointer: if that is NULL, so is the value. */
	bool is_nullable;
	bool is_fixed; /* its count is kept whole, whatever --max-string says */
};

/* The type that the note alone gives an operand. */
enum value_type type_in_note(const struct operand *operand);
/* The operand's own value, as a number. */
struct access access_of_operand(const struct operand *operand);
/* Adds a step. The caller keeps to ACCESS_DEPTH_MAX. */
struct sdt_error *access_follow(struct access *access, int64_t offset, struct arena *arena);
/* From the bytes that were read to the number: a bit field is cut out, and the sign extended. */
uint64_t access_number(const struct access *access, uint64_t bits);

/*
 * The most bytes of a run or a text that are kept: whole elements, and at most TEXT_MAX. Of a
 * text, an engine reads one element more, to tell a whole one from a cut one.
 */
uint32_t reading_limit(const struct reading *reading, uint32_t max_string);
/* The bytes of a run, given the bytes read for its counter if it has one. False if negative. */
bool reading_run_size(const struct reading *reading, uint64_t counter_bits, uint64_t *size);
/* The bytes of a text before its end, among the `fetched` bytes; all of them if it has none. */
uint32_t reading_text_size(const struct reading *reading, const char *bytes, uint32_t fetched);

/* Holds the UTF-8 form of one hit's wide texts and IP addresses. All zeros is a new one. */
struct wide_texts {
	iconv_t from_utf16, from_utf32;
	size_t used; /* set it to 0 before each hit */
	char bytes[ARGS_MAX * TEXT_MAX];
};

void wide_texts_release(struct wide_texts *texts);

/* `bits` are the bytes that were read, the first of them lowest. */
void value_from_number(const struct access *access, enum value_type type, uint64_t bits,
		       struct value *value);
/*
 * The run or text has `size` bytes, of which `bytes` holds at least the first `limit`. The value
 * points into `bytes` or `texts`.
 */
void value_from_buffer(const struct reading *reading, enum value_type type, const char *bytes,
		       uint64_t size, uint32_t limit, struct wide_texts *texts,
		       struct value *value);
