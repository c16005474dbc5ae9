/* The perf events that attach the program to uprobe events, and that say who gets breakpoints. */
#pragma once

#include "engine/bpf/perf_batch.h"
#include "engine/bpf/program.h"
#include "engine/engine.h"
#include "reconcile/lease/perf_events.h"

/* One of the lease's events. Its index is the cookie by which the program knows it. */
struct perf_armed_event {
	const char *name, *probe;
	uint16_t id;
	/* The holder, its link to the program, and the armers. None while it is disarmed. */
	VEC(int) descriptors;
};

struct arming {
	/* The caller sets these, and leaves the rest all zeros. */
	const struct engine_options *options;
	struct program *program;
	struct tracefs *tracefs;
	struct lease *lease;
	int latch;
	struct engine_target target;

	VEC(struct perf_armed_event) events;
	bool is_for_all; /* every process that maps an armed file gets its breakpoints */
	uint64_t for_all_ns;
	const char *for_all_reason; /* unless the whole system is recorded */
	size_t descriptor_count;    /* of all events */
	uint64_t births_at_count, next_count_ns;
	size_t other_threads;		      /* at the last count */
	uint64_t unfollowed, told_unfollowed; /* forks and execs */
};

/* Makes the target's threads members, and gives them. Nothing is armed yet. */
struct sdt_error *arming_set_target(struct arming *arming, struct family *family);
/* The living members; without roots, all threads. */
struct sdt_error *arming_list_threads(const struct arming *arming, struct family *family);

/* Gives the index of the lease's event, which is added disarmed if it is new. */
struct sdt_error *arming_find_event(struct arming *arming, const struct site_binding *binding,
				    const char *probe, uint32_t *index);
/* Call it before a binary is armed: with some, arming the target alone cannot work. */
struct sdt_error *arming_check_binary(struct arming *arming, const struct binary *binary);

/* Each is for `count` events from `first`, and passes over those that are in that state already. */
struct sdt_error *arming_arm(struct arming *arming, size_t first, size_t count);
void arming_disarm(struct arming *arming, size_t first, size_t count);

/*
 * Warns if other processes are armed too. Call it once hits are taken, since scripts take sdt's
 * first line as the sign of that. A later change is told at once.
 */
void arming_warn(const struct arming *arming);

/* Call it often: it arms the whole files once arming the target alone has stopped working well. */
struct sdt_error *arming_keep_up(struct arming *arming);
/* Gives a loss at that time if arming_keep_up() has learnt of forks or execs that were missed. */
bool arming_next_loss(struct arming *arming, uint64_t time_ns, struct engine_item *item);
void arming_release(struct arming *arming);
