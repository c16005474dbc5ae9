/* Which probes begin and end a call: as the user names them, as declared, or by their names. */
#pragma once

#include "calls/key/key.h"
#include "select/spec/spec.h"

#define PAIR_RULES_MAX 8

/* All zeros names no pair. */
struct pair_rules {
	struct specs lists[PAIR_RULES_MAX]; /* each a begin, and then its ends */
	uint8_t count;
	/* What becomes of the pairs that the other probes would make without rules. */
	enum other_pairs {
		OTHERS_IGNORED,
		OTHERS_FOR_ARGUMENTS, /* they make calls, whose time stays their parents' own */
		OTHERS_TIMED,
	} others;
};

/* Adds "BEGIN,END", perhaps with more ends. Fails with ERROR_USAGE. */
struct sdt_error *pair_rules_add(struct pair_rules *rules, const char *text);
void pair_rules_release(struct pair_rules *rules);

struct pair {
	uint32_t index;		 /* counts up from 0 */
	const char *name;	 /* such as "postgresql:query" */
	const char *begin, *end; /* probes, or patterns with commas */
	const struct key *key;	 /* what its calls are grouped by; it may have no parts */
	const char *words;	 /* the argument that tells of a call in one line; or NULL or "" */
	bool is_status;		 /* its calls follow a status: see struct trace_pair */
	bool has_rule;		 /* the user named it */
	bool is_part; /* with `wants_parts`: a selected call of another pair has had one as a part
		       */
	bool sees_earlier; /* a signature told of its calls that were under way at the start */
};

/* What went wrong in pairing its hits and what to type, in whole lines; or nothing. */
void pair_advice(struct buf *out, const struct pair *pair);

/* Appends a list of probes with commas, which may leave out the provider. */
struct sdt_error *pair_probes_parse(struct specs *specs, const char *text);
const char *pair_probe_as_typed(const struct spec *spec);
/* "postgresql:query" for query__start and query__done; else both names. NULL without memory. */
const char *pair_name(struct arena *arena, const char *begin, const char *end);
