/* A filter's insides, shared by its parser, its test and its translation. */
#pragma once

#include "base/arena.h"
#include "base/labels.h"
#include "filter/filter.h"
#include "filter/network.h"

enum relation {
	RELATION_EQUAL,
	RELATION_UNEQUAL,
	RELATION_LESS,
	RELATION_AT_MOST,
	RELATION_GREATER,
	RELATION_AT_LEAST,
	RELATION_MASK,
	RELATION_MATCH,
	RELATION_NO_MATCH,
	RELATION_TRUE, /* a name alone: not zero, and not empty */
};

struct literal {
	enum literal_kind {
		LITERAL_NUMBER,
		LITERAL_TEXT,
		LITERAL_NULL,
		LITERAL_NAME, /* of a value, without quotes; it is in `text` */
	} kind;
	struct word text;
	bool is_network; /* the text is an IP address or a network */
	struct network network;
	double real;
	/* The number rounded down, as a sign and a magnitude, so that no integer loses a digit. */
	bool negative, has_fraction, too_large;
	uint64_t magnitude;
};

struct comparison {
	const char *name;
	bool has_index; /* NAME[INDEX] */
	uint32_t index;
	enum relation relation;
	struct literal literal;
	bool was_bound; /* some site has the name */
	/* If the literal is to be the name of a value: a few such names, and whether it is one. */
	const char *some_labels;
	bool has_label;
};

struct node {
	enum node_kind {
		NODE_COMPARISON,
		NODE_NOT,
		NODE_AND,
		NODE_OR,
	} kind;
	size_t comparison;
	struct node *child, *next; /* the first child, and the next of the same parent */
};

struct filter {
	struct node root;
	VEC(struct comparison) comparisons;
	struct strings seen_names; /* a few of the bound sites' arguments, for a hint */
	uint64_t undecided;	   /* hits that were kept because a value was cut */
	struct arena arena;
};

/*
 * An integer's rank is its place among the 64-bit integers of its signedness, from 0. A comparison
 * of integers comes down to whether the rank is in a range.
 */
#define SIGN_BIT (UINT64_C(1) << 63)

/* A comparison, for one site. */
struct test {
	enum test_kind {
		TEST_FALSE,
		TEST_NULL,
		TEST_RANGE, /* empty if first > last */
		TEST_MASK,
		TEST_FLOAT,
		TEST_TEXT,
		TEST_NETWORK,
		TEST_LABEL, /* a glob over the name of the value */
	} kind;
	enum operand_source {
		FROM_ARGUMENT,
		FROM_PID,
		FROM_TID,
		FROM_CPU,
		FROM_COMM,
		FROM_ELEMENT, /* of an argument */
	} source;
	uint8_t argument;
	enum value_type type;
	bool inverted; /* of TEST_NULL and TEST_RANGE */
	uint64_t first, last, mask;
	bool has_twin; /* a rank that is in the range too: errno has both signs */
	uint64_t twin;
	const struct labels *labels;
	double real;
};

struct bound_filter {
	struct filter *filter;
	bool lacks_argument;
	struct test tests[]; /* one for each comparison */
};
