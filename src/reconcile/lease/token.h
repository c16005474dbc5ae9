/*
 * Who owns what. A recording's random token names its instance and its group of events, and
 * whoever holds flock on the instance's folder owns both. The kernel shows that lock in every
 * namespace and drops it at death, so no pid is ever trusted.
 *
 * Twice in its life a live lease has no lock to show: between mkdir and flock, and between rmdir
 * and the deletion of its events. The gate, a lock on the folder of all instances, covers those
 * moments. Owners share it; a judge takes it alone, and so never sees one.
 */
#pragma once

#include "reconcile/uprobe_table.h"

#define TOKEN_PREFIX "sdtrec_"
#define TOKEN_DIGITS 16
#define SCRATCH_SUFFIX "_proof"

struct token {
	char name[sizeof(TOKEN_PREFIX) + TOKEN_DIGITS];
	/* The instance in which the lease proves a reuse. */
	char scratch[sizeof(TOKEN_PREFIX SCRATCH_SUFFIX) + TOKEN_DIGITS];
};

struct tokens {
	struct token *items;
	size_t count, capacity;
};

static inline void tokens_release(struct tokens *tokens)
{
	vec_free(tokens);
}

struct sdt_error *token_draw(struct token *token);
/* From the name of a recorder's group or instance; false for any other. */
bool token_parse(const char *name, struct token *token);
/* Each token that has an instance or an event, once, in order. */
struct sdt_error *tokens_find(const struct tracefs *tracefs, const struct uprobe_table *table,
			      struct tokens *tokens);

enum gate_role {
	GATE_OWNER,
	GATE_JUDGE,
};

/* Waits for some seconds at most. Closing `gate` leaves it. */
struct sdt_error *gate_enter(const struct tracefs *tracefs, enum gate_role role, int *gate);

enum token_state {
	TOKEN_TAKEN,	   /* the caller now owns it, until it closes the lock */
	TOKEN_LIVE,	   /* another process owns it */
	TOKEN_NO_INSTANCE, /* nobody can own it */
};

/* Both are for callers inside the gate. The second makes the instance and takes it. */
struct sdt_error *token_take(const struct tracefs *tracefs, const struct token *token,
			     enum token_state *state, int *lock);
struct sdt_error *token_create(struct tracefs *tracefs, const struct token *token, int *lock);
