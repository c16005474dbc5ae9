/* From a wanted site to the fields that tracefs must fetch there. */
#pragma once

#include "engine/uprobes.h"

/* tracefs has no index registers, so this many elements are fetched and sdt picks one. */
#define WINDOW_ELEMENTS 64
#define NO_FIELD (-1)

struct capture_options {
	uint32_t max_string;
	bool stack;
};

/* Consecutive fields that together hold one run of memory. */
struct field_run {
	uint8_t first, count;
	uint16_t size;
};

struct captured_operand {
	const struct operand *operand;
	int8_t field;		 /* the value, or the index of an indexed operand */
	uint8_t width;		 /* of that field */
	int8_t base_field;	 /* the base register, if `checks_address`; or NO_FIELD */
	struct field_run window; /* where an indexed operand is looked up */
};

/*
 * tracefs reads unreadable memory as zeros. The bytes around a value are fetched too: one that is
 * not zero shows that its page could be read.
 */
struct surroundings {
	int8_t field; /* or NO_FIELD */
	uint8_t size;
	int64_t offset; /* from the pointer that leads to the value */
};

#define SURROUNDINGS_SIZE 128U /* at most */

struct captured_access {
	struct access access;
	struct captured_operand start;
	/* What lies where each step leads: the next pointer, or the number. None for a buffer. */
	int8_t fields[ACCESS_DEPTH_MAX];
	struct surroundings around; /* the last of those */
};

enum capture_form {
	FORM_UNAVAILABLE,
	FORM_PLAIN, /* an integer that is exactly its field, unless its address is wrong */
	FORM_NUMBER,
	FORM_NUMBER_BYTES, /* the bytes of a number */
	FORM_INLINE,	   /* a buffer that lies where the operand does */
	FORM_POINTED,	   /* a buffer behind one pointer or more */
};

struct captured_argument {
	enum capture_form form;
	enum value_type type;
	const char *unavailable; /* why it is null in every hit */
	const char *caveat;	 /* why it may be null or cut early in some, or NULL */
	bool checks_address;	 /* of its operand or of its length's */
	struct reading reading;
	struct captured_access at, length; /* the second only if the reading has a counter */
	struct field_run buffer;
	struct surroundings around_buffer;
	uint16_t limit; /* the most bytes of the buffer that are kept */
};

struct capture {
	struct site_request request;
	struct captured_argument arguments[ARGS_MAX];
	uint8_t argument_count;
	uint8_t pointer_size;
	const struct register_set *registers; /* NULL without a stack */
	int8_t register_fields[REGISTERS_MAX];
	struct field_run stack;
};

/* A pure function. What the capture points to lives in `arena` or in the wanted site. */
struct sdt_error *capture_make(const struct wanted_site *wanted,
			       const struct capture_options *options, struct arena *arena,
			       struct capture *capture);
