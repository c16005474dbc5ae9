/* Where the time of calls went, and which functions were hot: as a few words, and as JSON. */
#pragma once

#include "calls/calls.h"

/* Fewer samples, in all and of a function, say too little to be shown as text. */
#define HOT_SAMPLES_MIN 10
#define HOT_FUNCTION_SAMPLES_MIN 5

/* What time is put down to: an inner pair, or the call's own time or one state of it. */
struct cause {
	const struct pair *pair; /* or NULL */
	uint64_t ns, calls;
	const struct call *longest; /* or NULL */
	const struct share *first, *last, *greatest;
};

struct causes {
	struct cause *items; /* the greatest first */
	size_t count, capacity;
	struct shares shares; /* that they point to */
};

/* Replaces the list. With `by_state`, each state of the own time is a cause. */
struct sdt_error *causes_find(const struct shares *shares, bool by_state, struct causes *causes);
void causes_release(struct causes *causes);
/* The pair's name; else "self" or, with `by_state`, that of the state. Not escaped. */
const char *cause_name(const struct cause *cause, bool by_state);
/* The same for a person, and escaped. */
void cause_words(struct buf *out, const struct cause *cause, bool by_state);
/* "on CPU", "runnable", "unknown", the system call, or "blocked" without one. Not escaped. */
const char *share_state_name(const struct share *share);
uint64_t shares_total_ns(const struct shares *shares);

/* Such as "lock wait 91%, on CPU 7%": as much as fits into `width` columns, or all if that is 0. */
void parts_text(struct buf *out, const struct shares *shares, bool has_waits, size_t width);
/* Appends a comma and the member "parts"; and "helpers" and "hot" where they apply. */
struct sdt_error *parts_json(struct buf *out, const struct breakdown *parts,
			     const struct trace_header *header);

uint64_t hot_samples(const struct breakdown *parts);
/* Whether it has enough to name a function. */
bool hot_tells(const struct breakdown *parts);
void hot_name(struct buf *out, const struct hot_function *function);
/* Such as "md5_calc 62%, memcpy 11%", with at most so many functions; nothing for few samples. */
void hot_text(struct buf *out, const struct breakdown *parts, size_t most);
/* Appends a comma and the member "hot". */
struct sdt_error *hot_json(struct buf *out, const struct breakdown *parts);
