/* What the user asks for with -e: a pattern of probes, perhaps with names and types. */
#pragma once

#include "base/arena.h"
#include "base/buf.h"
#include "base/value.h"
#include "base/vec.h"
#include "base/word.h"

#define SPEC_SIZE_MAX 4096
#define ARGUMENT_NAME_MAX 63

struct spec_argument {
	const char *name; /* NULL drops the argument */
	bool has_type;
	enum value_type type;
	int8_t length_position; /* of the argument that holds the buffer's length, or -1 */
};

struct spec {
	const char *text;    /* this item of the list, as typed */
	const char *pattern; /* the same without the arguments */
	const char *key;     /* the pattern in the form of probe_key() */
	bool is_glob;
	bool perf_spelling; /* it starts with "sdt_" */
	bool has_arguments;
	bool goes_with_previous; /* in a preset: if one of its specs is matched, all count as such
				  */
	struct spec_argument arguments[ARGS_MAX];
	uint8_t argument_count;
};

struct specs {
	struct spec *items;
	size_t count, capacity;
	struct arena arena;
};

/* Appends the comma-separated specs of one -e. Fails with ERROR_USAGE. */
struct sdt_error *specs_parse(struct specs *specs, const char *text);
void specs_release(struct specs *specs);

bool spec_matches(const struct spec *spec, const char *provider, const char *name);
/* Whether any of them does. */
bool specs_match(const struct specs *specs, const char *provider, const char *name);

/* Appends "provider:name" with every "-" as "__", so that both spellings compare equal. */
void probe_key(struct buf *out, const char *provider, const char *name);
/* N for the name "argN", else -1. */
int argument_position(struct word name);
