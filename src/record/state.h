/*
 * What the target's threads are doing when a recording begins: the system calls that they sleep
 * in, and the calls that "state" lines of signatures find under way.
 *
 * It is read once the probes are armed, and nothing is stopped for that. So a thread that has had a
 * hit by the time that it is read gets no state: its hits tell what it does.
 */
#pragma once

#include "record/sites.h"
#include "record/target.h"

struct state_event {
	struct trace_event event;      /* a wait that goes on, or a hit with the values as read */
	const struct shown_site *site; /* of the hit */
};

struct state_site {
	struct wanted_site wanted;
	const struct rule *rule;
	const struct bound_filter *when;
	struct shown_site *shown;
};

/* All zeros is one with nothing to tell. */
struct state {
	struct sites *armed;
	const struct target *target;
	VEC(struct state_site) sites;
	VEC(struct state_event) events; /* in the order of time */
	size_t next;
	struct intmap moved; /* the threads that have had a hit, by their tid */
	struct arena arena;
};

/* Finds what to read, before anything is armed. A command that sdt starts has no past. */
struct sdt_error *state_plan(struct state *state, struct sites *armed, const struct target *target,
			     const struct notifier *notifier);
/* Without waits nothing would tell when a thread wakes up, so it is not asked where it sleeps. */
struct sdt_error *state_read(struct state *state, uint32_t max_string, bool has_waits);
void state_release(struct state *state);

/* UINT64_MAX once all is taken. */
static inline uint64_t state_next_time(const struct state *state)
{
	return state->next < state->events.count ? state->events.items[state->next].event.time_ns
						 : UINT64_MAX;
}

/* Takes the next event. NULL if its thread has moved on. */
struct state_event *state_take(struct state *state);

static inline struct sdt_error *state_notice_hit(struct state *state, int32_t tid)
{
	return likely(state->next == state->events.count)
		       ? NULL
		       : intmap_put(&state->moved, (uint32_t)tid, state);
}
