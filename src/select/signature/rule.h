/* What the pragmas "derive", "skip" and "state" declare. The recorder carries them out. */
#pragma once

#include "select/signature/declaration.h"
#include "select/spec/spec.h"

#define TEMPLATE_PIECES_MAX 16

/* A part of a template such as "a row of {table}". */
struct piece {
	enum piece_kind {
		PIECE_LITERAL,
		/* An argument of the hit itself: */
		PIECE_PLAIN,
		PIECE_ENUM,
		PIECE_SIXBIT,
		PIECE_SIZE,
		PIECE_PID,
		/* An argument of the thread's last hit of `probe`: */
		PIECE_LATEST,
		PIECE_ONCE,
		PIECE_STATEMENT,
	} kind;
	const char *text; /* the literal, or the argument's name */
	const char *probe;
	uint64_t factor; /* of PIECE_SIZE */
	const struct enumeration *enumeration;
};

static inline bool piece_is_remembered(const struct piece *piece)
{
	return piece->kind >= PIECE_LATEST;
}

struct rule {
	enum rule_kind {
		RULE_DERIVE, /* gives the hits of a probe another argument */
		RULE_SKIP,   /* keeps them out of the trace */
		RULE_STATE,  /* makes up a hit for each process, from its variables at the start */
	} kind;
	struct specs probes; /* of RULE_STATE: one, with the arguments to read */
	const char *name;    /* of the derived argument */
	const struct piece *pieces;
	uint8_t piece_count;
	const char *symbol; /* that the binary must have, or NULL */
	const char *when;   /* a filter, or NULL */
	const char *file;
	uint32_t line;
};

/* An argument whose name starts with '_' serves rules, and is not recorded. */
static inline bool argument_is_hidden(const char *name)
{
	return name[0] == '_';
}
