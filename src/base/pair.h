/* A pair that a signature declares. A recording copies it into its trace, for the readers. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Lists have commas between their items. What a pair does not declare is "". */
struct trace_pair {
	uint32_t id;	  /* counts up from 0 in a trace */
	bool normalize;	  /* the key */
	bool recursive;	  /* calls that are open together in one thread lie inside each other */
	const char *name; /* such as "postgresql:transaction" */
	const char *begin, *ends; /* probes, as for --latency */
	const char *failing_ends; /* those of the ends that also fail the calls open inside */
	const char *identity;	  /* the arguments that tell which call an end belongs to */
	const char *key;	  /* as for --by */
	/*
	 * With `done` set, the begin is a probe that tells what a thread does now, and a NULL first
	 * argument means nothing. The probe repeats while a call lasts, so only once `done` has
	 * fired does its next hit end the call and begin another. A call that goes idle before
	 * `done` is of the pair `undone_name`.
	 */
	const char *done, *undone_name;

	/* The details. */
	const char *hint;	/* why calls may have no end */
	const char *undone_key; /* the key of the calls of `undone_name` */
	const char *until;	/* probes that end an open call, and else mean nothing to it */
	const char *context;	/* arguments whose latest values describe the thread */
	/* Each of the rest names one argument. */
	const char *words; /* of the begin or the end: a text that stands for all the others */
	const char *error; /* of a failing end: why the call failed */
	const char *transaction; /* of a status: not 0 while the thread is in a transaction */
	const char *serves;	 /* of the begin: the thread whose call this one helps */
	/* Of any hit in the call: the thread that holds what the call waits for, or that may. */
	const char *holder, *may_hold;
	/* Beside those: it has a value if that lock can outlast a transaction. */
	const char *lasting;
};

/* A text of a pair, by its name in a signature file. */
struct pair_item {
	const char *name;
	enum pair_item_kind {
		ITEM_PROBES,
		ITEM_ARGUMENTS,
		ITEM_ARGUMENT,
		ITEM_NAME,
		ITEM_TEXT,
	} kind;
	bool is_detail; /* a trace stores it in a record of its own, under this name */
	size_t offset;
};

/* Each item in turn; NULL after the last. */
const struct pair_item *pair_item_at(size_t index);

static inline const char **pair_item_in(struct trace_pair *pair, const struct pair_item *item)
{
	return (const char **)((char *)pair + item->offset);
}

static inline const char *pair_item_of(const struct trace_pair *pair, const struct pair_item *item)
{
	return *(const char *const *)((const char *)pair + item->offset);
}

/* A pair that declares nothing. */
struct trace_pair pair_empty(void);
