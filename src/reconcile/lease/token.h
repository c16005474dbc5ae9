/*
 * Who owns what. A recording's random token names its instance and its group of events, and
 * whoever holds flock on the instance's folder owns both. The kernel shows that lock in every
 * namespace and drops it at death, so no pid is ever trusted.
 *
 * A live lease is without that lock twice: between mkdir and flock, and between rmdir and the
 * deletion of its events. During both, its owner holds a shared lock on the folder `instances`.
 * Whoever looks for abandoned leases takes that lock exclusively, and so cannot mistake a lease
 * that is just being made or removed for an abandoned one.
 */
#pragma once

#include "kernel/tracefs.h"

#define TOKEN_PREFIX "sdtrec_"
#define TOKEN_DIGITS 16
/* Earlier releases use this name too, and what they left behind must still be found. */
#define CHECK_INSTANCE_SUFFIX "_proof"

struct token {
	char name[sizeof(TOKEN_PREFIX) + TOKEN_DIGITS];
	/* The instance in which an event is checked before it is reused: see inode_check.h. */
	char check_instance[sizeof(TOKEN_PREFIX CHECK_INSTANCE_SUFFIX) + TOKEN_DIGITS];
};

DEFINE_LIST(tokens, struct token)

struct sdt_error *token_generate(struct token *token);
/* From the name of a recorder's group or instance; false for any other. */
bool token_parse(const char *name, struct token *token);
/* Each token that has an instance or an event, once, in order. */
struct sdt_error *tokens_find(const struct tracefs *tracefs, const struct uprobe_table *table,
			      struct tokens *tokens);

enum lock_mode {
	LOCK_MODE_SHARED,
	LOCK_MODE_EXCLUSIVE,
};

/* Waits for some seconds at most. Closing `lock` releases it. */
struct sdt_error *instances_lock(const struct tracefs *tracefs, enum lock_mode mode, int *lock);

enum token_state {
	TOKEN_TAKEN,	   /* the caller now owns it, until it closes the lock */
	TOKEN_LIVE,	   /* another process owns it */
	TOKEN_NO_INSTANCE, /* nobody can own it */
};

/* Both are for callers that hold that lock. The second makes the instance and takes it. */
struct sdt_error *token_take(const struct tracefs *tracefs, const struct token *token,
			     enum token_state *state, int *lock);
struct sdt_error *token_create(struct tracefs *tracefs, const struct token *token, int *lock);
