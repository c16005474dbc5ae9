/* Which probes begin and end a call: as the user names them, or found by their names. */
#pragma once

#include "base/map.h"
#include "select/spec/spec.h"
#include "trace/event.h"

#define PAIR_RULES_MAX 8

/* All zeros finds the pairs by name. */
struct pair_rules {
	struct specs lists[PAIR_RULES_MAX]; /* each a begin, and then its ends */
	uint8_t count;
};

/* Adds "BEGIN,END", perhaps with more ends. Fails with ERROR_USAGE. */
struct sdt_error *pair_rules_add(struct pair_rules *rules, const char *text);
void pair_rules_release(struct pair_rules *rules);

/* An argument of the begin that an end may repeat, and how well it has told calls apart. */
struct clue {
	const char *name;
	bool is_buffer;
	bool is_named; /* by more than its position */
	uint64_t agreements, misses, last_number;
};

struct pair_kind {
	uint32_t index;	  /* counts up from 0 */
	const char *name; /* such as "postgresql:query" */
	const char *begin, *end;
	bool has_begin, has_end; /* whether the trace has such a site */
	struct clue clues[ARGS_MAX];
	uint8_t clue_count;
};

/* What one site does in one kind of pair. */
struct role {
	struct pair_kind *kind;
	bool begins, ends;
	uint8_t clue_at[ARGS_MAX]; /* the index of each clue's argument, or ARGS_MAX */
	struct role *next;
};

struct site_roles {
	const struct trace_site *site;
	struct role *first;
};

struct pair_kinds {
	const struct pair_rules *rules;
	VEC(struct pair_kind *) list;
	VEC(struct site_roles) sites; /* by id */
	size_t settled;		      /* how many sites have their roles */
	struct strmap probes;	      /* to struct named_probe */
	struct arena arena;
};

struct sdt_error *pair_kinds_add_site(struct pair_kinds *kinds, const struct trace_site *site);
/* Gives the new sites their roles. Call it only when they are needed, so that partners are in. */
struct sdt_error *pair_kinds_settle(struct pair_kinds *kinds);
/* Fails with ERROR_USAGE if a rule names a probe that the trace does not have. */
struct sdt_error *pair_kinds_check(const struct pair_kinds *kinds);
void pair_kinds_release(struct pair_kinds *kinds);
