/* The names of an integer argument's values: an enum, a set of flags, or errno. */
#pragma once

#include "base/arena.h"
#include "base/buf.h"
#include "base/value.h"
#include "base/word.h"

/* The most names in one table. */
#define LABELS_MAX 4096

struct label {
	uint64_t value; /* only the bytes that the argument's type has are compared */
	const char *name;
};

struct labels {
	const struct label *items; /* of several with one value, the first is shown */
	uint32_t count;
	bool are_flags; /* a value is the sum of several, and is shown as "READ|WRITE" */
};

/* This machine's errno names, for both signs. NULL without memory. */
const struct labels *labels_of_errno(struct arena *arena);

/*
 * Appends the name of an argument's value, not escaped. Bits that no flag names follow in hex.
 * Returns false and appends nothing if the value has no name, is not present, or the argument has
 * no labels.
 */
bool label_put(struct buf *out, const struct argument *argument, const struct value *value);

/*
 * Gives the numbers that a name stands for, extended as a value of the argument is, and returns
 * how many: none, one, or two as for errno. Flags may be joined by '|'.
 */
size_t label_find(const struct argument *argument, struct word name, uint64_t numbers[2]);
