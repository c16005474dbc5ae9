/* The pairs of one trace, and what each site does in them. Private to this folder. */
#pragma once

#include "base/map.h"
#include "base/notice.h"
#include "calls/pairs.h"

/* How many names of arguments the probes of one pair can be compared by. */
#define PAIR_ARGUMENTS_MAX 32

/* A bit for each of a pair's names of arguments. */
typedef uint32_t argument_set;

struct pair_entry {
	struct pair pair;
	const struct key *match; /* if not NULL, equal values of it pair hits across threads */
	struct key declared_key, identity;
	size_t bound_sites;	   /* how many sites those two keys know */
	bool is_transparent;	   /* see OTHERS_FOR_ARGUMENTS */
	struct pair_entry *undone; /* only a status pair has it: see struct trace_pair */

	const char *argument_names[PAIR_ARGUMENTS_MAX];
	uint8_t argument_count;
	argument_set buffers, named; /* `named` by more than a position */
	argument_set decisive;	     /* a begin that differs in one of these is not the partner */
	argument_set common;	     /* to all of its sites */
};

/* What one site does in one pair. */
struct role {
	struct pair_entry *entry;
	bool begins, ends;
	bool marks_done; /* of a status pair */
	argument_set arguments;
	uint8_t argument_at[PAIR_ARGUMENTS_MAX]; /* the site's index of each of those */
	struct role *next;
};

struct probe_entry {
	struct site_roles *sites;
	bool is_taken, has_rule;
	struct pair_entry *by_name; /* or NULL */
	bool begins;		    /* that pair */
};

struct site_roles {
	const struct trace_site *site;
	struct role *first;
	struct probe_entry *probe;
	struct site_roles *next_of_probe;
	bool fails;	 /* it is a failing end of some declared pair */
	bool begins;	 /* some pair */
	bool has_status; /* one of its roles is in a status pair */
	bool may_begin;	 /* it would begin a pair if the trace had a site for the end */
};

struct pair_table {
	const struct pair_rules *rules;
	const struct key *by, *match;
	VEC(struct pair_entry *) entries;
	VEC(struct site_roles *) sites; /* by id */
	VEC(struct declared_pair) declared;
	size_t settled_sites;
	bool is_settled;
	struct strmap probes; /* to struct probe_entry */
	struct arena arena;
};

struct sdt_error *pair_table_add_site(struct pair_table *table, const struct trace_site *site);
struct sdt_error *pair_table_declare(struct pair_table *table, const struct trace_pair *pair);
/* Makes pairs of what was added. Call it only when a hit comes, so that the partners are in. */
struct sdt_error *pair_table_settle(struct pair_table *table);
/* Fails with ERROR_USAGE if --latency or --match names something that the trace does not have. */
struct sdt_error *pair_table_check(const struct pair_table *table, const struct notifier *notifier);
void pair_table_release(struct pair_table *table);

/* Shared by pair_table.c and pair_by_name.c. */
struct sdt_error *pair_table_add_entry(struct pair_table *table, struct pair_entry **added);
struct sdt_error *pair_table_add_role(struct pair_table *table, struct site_roles *roles,
				      struct role wanted);
struct sdt_error *pair_table_settle_by_name(struct pair_table *table);
