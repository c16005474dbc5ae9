/* The end of a lease, whoever brings it about: its recorder, the guardian or `sdt cleanup`. */
#pragma once

#include "reconcile/lease/token.h"

/* What became of a token's things. */
struct teardown {
	bool had_instance;
	size_t events, sites; /* that were deleted */
	bool in_use;	      /* the error tells of an event that another tracer has enabled */
	bool may_be_ours;     /* or one without fields, which sdt itself arms through perf */
};

/*
 * For the owner of the token's lock. With `ask_perf` it first makes sure that perf holds none of
 * the events, which costs a wait for each that is not enabled. After a failure, what is left is
 * an orphan.
 */
struct sdt_error *teardown_owned(struct tracefs *tracefs, const struct token *token, bool ask_perf,
				 struct teardown *done);

/*
 * Takes a token over and tears it down, unless it is live. The mode is LOCK_MODE_SHARED only for
 * one who knows that the token's recorder has let go of it.
 */
struct sdt_error *teardown_orphan(struct tracefs *tracefs, const struct token *token,
				  enum lock_mode mode, bool *live, struct teardown *done);
