/* Which probes begin and end a call: as the user names them, as declared, or by their names. */
#pragma once

#include "analyze/aggregate/key.h"
#include "select/spec/spec.h"

#define PAIR_RULES_MAX 8

/* All zeros names no pair. */
struct pair_rules {
	struct specs lists[PAIR_RULES_MAX]; /* each a begin, and then its ends */
	uint8_t count;
	bool adds_others; /* also take the pairs that the other probes make without rules */
};

/* Adds "BEGIN,END", perhaps with more ends. Fails with ERROR_USAGE. */
struct sdt_error *pair_rules_add(struct pair_rules *rules, const char *text);
void pair_rules_release(struct pair_rules *rules);

struct pair {
	uint32_t index;		 /* counts up from 0 */
	const char *name;	 /* such as "postgresql:query" */
	const char *begin, *end; /* probes, or patterns with commas */
	const struct key *key;	 /* what its calls are grouped by; it may have no parts */
	bool has_rule;		 /* the user named it */
};
