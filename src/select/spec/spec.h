/* What the user asks for with -e: a pattern of probes, perhaps with names and types. */
#pragma once

#include "base/arena.h"
#include "base/buf.h"
#include "base/map.h"
#include "base/value.h"
#include "base/vec.h"
#include "base/word.h"
#include "select/spec/expression.h"

#define SPEC_SIZE_MAX 4096
#define ARGUMENT_NAME_MAX 63

struct spec_argument {
	const char *name; /* NULL drops the argument */
	bool has_type;
	enum value_type type;
	int8_t length_position; /* of the argument that holds the buffer's length, or -1 */
	uint32_t count;		/* of the buffer's elements, if it is fixed; else 0 */
	const struct spec_argument *counter; /* an expression that gives the count, or NULL */

	/* Of a further argument: what follows its "=", and the further argument before it. */
	const struct expression *expression;
	const struct spec_argument *previous;
};

struct spec {
	const char *text;    /* this item of the list, as typed */
	const char *pattern; /* the same without the arguments */
	const char *probe;   /* the pattern without the binary */
	const char *binary;  /* what follows its "@", or NULL */
	const char *key;     /* the probe in the form of probe_key() */
	bool is_glob;
	bool is_bare;	    /* it is a name without a provider */
	bool perf_spelling; /* it starts with "sdt_" */
	bool has_arguments;
	/* In a preset: once one of its specs has matched, all of them count as matched. */
	bool goes_with_previous;
	bool is_implied; /* by stacks, which its hits give names to; nobody asked for it */
	/* In a preset: if any of its sites lie in this function, it means only those. Or NULL. */
	const char *function;
	struct spec_argument arguments[OPERANDS_MAX]; /* by position */
	struct spec_argument *further;		      /* the items with "=" */
	uint8_t argument_count, further_count;
};

struct specs {
	struct spec *items;
	size_t count, capacity;
	struct arena arena;
};

/* Appends the comma-separated specs of one -e. Fails with ERROR_USAGE. */
struct sdt_error *specs_parse(struct specs *specs, const char *text);
void specs_release(struct specs *specs);

/* By the probe alone, whatever binary the spec names. */
bool spec_matches(const struct spec *spec, const char *provider, const char *name);
/* Whether any of them does. */
bool specs_match(const struct specs *specs, const char *provider, const char *name);
/* The same for "provider:name". A pattern in its place is taken as plain text. */
bool specs_match_probe(const struct specs *specs, const char *probe);

/* Whether the spec names no binary, or the one at this absolute path. */
bool spec_allows_binary(const struct spec *spec, const char *path);
/* By both. */
bool spec_matches_in(const struct spec *spec, const char *path, const char *provider,
		     const char *name);

/*
 * Call it for each probe that a spec matches, with one table that starts empty. Fails once a bare
 * name has matched the probes of two providers.
 */
struct sdt_error *spec_check_provider(const struct spec *spec, const char *provider,
				      struct strmap *providers);

/* The item with "=" that has this name, or NULL. */
const struct spec_argument *spec_find_further(const struct spec *spec, struct word name);

/* Appends "provider:name" with every "-" as "__", so that both spellings compare equal. */
void probe_key(struct buf *out, const char *provider, const char *name);
/* N for the name "argN", else -1. */
int argument_position(struct word name);
