/* The perf events that attach the program to uprobe events, and that say who gets breakpoints. */
#pragma once

#include "engine/bpf/members.h"
#include "engine/bpf/perf_batch.h"
#include "engine/bpf/program.h"
#include "reconcile/lease/perf_events.h"

/* One of the lease's events. Its index is the cookie by which the program knows it. */
struct perf_armed_event {
	const char *name, *probe;
	uint16_t id;
	int binary; /* the descriptor of its sites' file */
	/* The holder, its link to the program, and the armers. None while it is disarmed. */
	VEC(int) descriptors;
	size_t outdated; /* so many of the first armers are being replaced */
};

struct arming {
	/* The caller sets these, and leaves the rest all zeros. */
	const struct engine_options *options;
	struct program *program;
	struct tracefs *tracefs;
	struct lease *lease;
	int latch;

	struct members members;
	VEC(struct perf_armed_event) events;
	bool is_for_all; /* every process that maps an armed file gets its breakpoints */
	/* The threads that were last armed together, and those that came after them. */
	size_t first_threads, later_threads;
	bool needs_renewal;
	uint64_t next_repair_ns;
	uint64_t unfollowed, told_unfollowed, repaired_unfollowed; /* forks, execs and moves */
	uint64_t told_escapes;
};

/* Makes the target's threads members, and gives what the engine covers. Nothing is armed yet. */
struct sdt_error *arming_set_target(struct arming *arming, const struct engine_target *target,
				    struct family *family);

/* Gives the index of the lease's event, which is added disarmed if it is new. */
struct sdt_error *arming_find_event(struct arming *arming, const struct site_binding *binding,
				    const struct wanted_site *site, uint32_t *index);

/* Each is for `count` events from `first`, and passes over those that are in that state already. */
struct sdt_error *arming_arm(struct arming *arming, size_t first, size_t count);
void arming_disarm(struct arming *arming, size_t first, size_t count);

/* Call it often: it arms those that have entered the target, and disarms those that have left. */
struct sdt_error *arming_keep_up(struct arming *arming);
/* Gives a loss at that time if arming_keep_up() has learnt of forks or execs that were missed. */
bool arming_next_loss(struct arming *arming, uint64_t time_ns, struct engine_item *item);
/* Disarms all, and warns of members that were not armed all the time. */
void arming_stop(struct arming *arming);
void arming_release(struct arming *arming);
