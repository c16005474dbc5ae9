/* What follows the "=" in a spec: a name, and the way from it to a value. */
#pragma once

#include <stdint.h>

#include "base/arena.h"
#include "base/error.h"
#include "base/word.h"

#define EXPRESSION_STEPS_MAX 32

struct step {
	enum step_kind {
		STEP_MEMBER,  /* "->name" or ".name" */
		STEP_ELEMENT, /* "[number]" */
		STEP_TARGET,  /* "*" */
		STEP_ADDRESS, /* "&" */
		STEP_OFFSET,  /* "+number" in bytes, or "+name" of an offset in a signature file */
		STEP_CAST,    /* "(name *)", with `number` stars */
	} kind;
	const char *name;
	int64_t number;
};

struct expression {
	const char *text;
	const char *root;
	struct step steps[EXPRESSION_STEPS_MAX]; /* in the order in which they apply */
	uint8_t step_count;
};

/* Takes an expression from the start of `text`, and leaves the rest there. */
struct sdt_error *expression_parse(struct word *text, struct arena *arena,
				   const struct expression **expression);

/* Takes a whole number in decimal or hex from the start of `text`, if one below 2^40 is there. */
bool expression_take_number(struct word *text, int64_t *number);
