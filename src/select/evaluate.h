/* Follows an expression through a site's debug data, to where its value will lie at a hit. */
#pragma once

#include "probe-cache/dwarf/c_type.h"
#include "select/wanted.h"

/* What an expression, or the first part of one, stands for. */
struct term {
	struct access at;   /* its `size` is left to term_as_number() */
	struct c_type type; /* unknown without debug data */
	uint64_t size;	    /* in bytes; 0 if not known */
	/* It is not what lies at `at` but the address of that, as "&x" and "p+8" are. */
	bool is_address;
	int8_t position; /* if it is still just an operand; else -1 */
};

/* The site's own arguments have their names by now. Errors are ERROR_USAGE, and say what to write
 * instead. */
struct sdt_error *evaluate(const struct wanted_site *wanted, const struct spec_argument *item,
			   struct term *term);
/* The operand has a type only if the debug data leaves no doubt of it. */
struct sdt_error *evaluate_operand(const struct wanted_site *wanted, uint8_t position,
				   struct term *term);

/* From a pointer or an address to what lies there, and from an array to its first element. */
struct sdt_error *term_follow(const struct wanted_site *wanted, struct term *term);
/* How to read the term as a number of this size. */
struct sdt_error *term_as_number(const struct wanted_site *wanted, const struct term *term,
				 uint32_t size, struct access *access);
/* Whether it is a register or a constant, or a part of one. */
bool term_lacks_address(const struct term *term);

/* The error for a term whose type is needed and not known. */
ERROR_RESULT error_of_unknown_type(const struct wanted_site *wanted);
