/* The pairs of one trace, and what each site does in them. Private to src/calls. */
#pragma once

#include <sys/queue.h>

#include "base/map.h"
#include "base/notice.h"
#include "calls/pairs.h"

/* How many names of arguments the probes of one pair can be compared by. */
#define PAIR_ARGUMENTS_MAX 32
#define NO_ARGUMENT UINT8_MAX

/* A bit for each of a pair's names of arguments. */
typedef uint32_t argument_set;

TAILQ_HEAD(call_queue, tracked_call);

/* What the calls of a pair have shown so far. */
struct pair_habits {
	uint64_t timed, moved; /* `moved` are those that another thread ended */
	uint64_t unended, lone_ends;
	uint64_t strays;   /* lone ends while only other threads had a begin open */
	uint64_t refusals; /* lone ends that differed from an open begin in a text */
	const char *refused_text, *agreeing_argument;
	bool has_parts;	  /* in other threads */
	bool interleaves; /* calls that were open together in one thread did not nest */
	bool has_twins, has_cut_twins; /* an end could have belonged to another begin as well */
};

struct pair_entry {
	struct pair pair;
	const struct trace_pair *declared; /* or an empty one */
	struct key declared_key, declared_identity;
	size_t bound_sites;	   /* how many sites the key knows */
	bool is_transparent;	   /* see OTHERS_FOR_ARGUMENTS */
	bool is_ignored;	   /* the user named other pairs */
	struct pair_entry *undone; /* only a status pair has it: see struct trace_pair */
	struct role *roles;
	bool has_new_roles;

	const char *argument_names[PAIR_ARGUMENTS_MAX];
	uint8_t argument_count;
	argument_set buffers, named; /* `named` by more than a position */
	argument_set decisive;	     /* a begin that differs in one of these is not the partner */
	argument_set identity;	     /* equal values pair hits across threads */
	bool has_given_identity;     /* by --match, a declaration or the name "id" */
	bool is_matched;	     /* by --match */
	bool crosses_processes;

	struct pair_habits habits;
	size_t open_count;
	struct call_queue unhashed; /* its open calls that no bucket has yet, oldest first */
};

/* Whether enough of its ends came in another thread than their begins to doubt the rest. */
static inline bool pair_has_strays(const struct pair_entry *entry)
{
	return entry->habits.strays * 10 > entry->habits.timed;
}

/* Where a site has the arguments of a pair. */
struct role_arguments {
	struct pair_entry *entry;
	argument_set set;
	uint8_t at[PAIR_ARGUMENTS_MAX];
	struct role_arguments *next;
};

/* What one site does in one pair. */
struct role {
	struct pair_entry *entry;
	bool begins, ends;
	bool ends_if_open; /* without a begin, its end means nothing */
	bool marks_done;   /* of a status pair */
	const struct trace_site *site;
	struct role_arguments arguments;
	struct role *next, *next_of_entry;

	/* The other pairs whose identity it carries, as of so many sites. */
	struct role_arguments *carried;
	size_t carried_sites;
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

	/* The arguments to which declarations give a meaning, or NO_ARGUMENT. */
	bool tells;
	uint8_t error, transaction, serves, holder, may_hold, lasting;
	uint32_t context; /* a bit for each */
};

struct pair_table {
	const struct pair_rules *rules;
	const struct key *by, *match;
	VEC(struct pair_entry *) entries;
	VEC(struct site_roles *) sites; /* by id */
	VEC(struct declared_pair) declared;
	size_t settled_sites;
	bool is_settled, has_holders;
	struct strmap probes; /* to struct probe_entry */
	struct arena arena;
};

struct sdt_error *pair_table_add_site(struct pair_table *table, const struct trace_site *site);
struct sdt_error *pair_table_declare(struct pair_table *table, const struct trace_pair *pair);
/* Makes pairs of what was added. Call it only when a hit comes, so that the partners are in. */
struct sdt_error *pair_table_settle(struct pair_table *table);
void pair_table_release(struct pair_table *table);

/* pair_check.c: fails with ERROR_USAGE if --latency or --match names what the trace lacks. Only
 * its end can tell, since sites may come late. */
struct sdt_error *pair_table_check(const struct pair_table *table);

/* pair_by_name.c */
struct sdt_error *pair_table_settle_by_name(struct pair_table *table);

/* pair_roles.c */
struct sdt_error *pair_table_add_entry(struct pair_table *table, struct pair_entry **added);
struct sdt_error *pair_table_add_role(struct pair_table *table, struct site_roles *roles,
				      struct role wanted);
/* Decides by which arguments the pair's hits are compared. */
void pair_choose_identity(const struct pair_table *table, struct pair_entry *entry);
/* Fills in `carried`. */
struct sdt_error *role_find_carried(struct pair_table *table, struct role *role);
/* The first part of the key that the site lacks, or NULL. */
const char *site_lacks_part(const struct trace_site *site, const struct key *key);
