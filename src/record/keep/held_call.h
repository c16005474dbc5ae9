/* What --slower-than knows of a call while its events wait for the decision to keep them. */
#pragma once

#include <sys/queue.h>

#include "base/map.h"
#include "calls/calls.h"

#define HELD_BLOCKERS_MAX 64

struct held_event {
	STAILQ_ENTRY(held_event) link;
	size_t size;
	struct trace_event event;
	/* The calls that it ends and begins, or else the one that it lies in. */
	uint32_t call_count;
	struct held_call *calls[];
};

STAILQ_HEAD(held_events, held_event);

struct held_call {
	const struct pair *pair;
	struct held_call *parent;
	uint32_t references;
	int32_t tid;
	uint64_t begin_ns, duration_ns;
	bool is_open;
	bool is_undecided; /* open, and not slow yet */
	bool is_kept;	   /* with all that lies in it */
	bool overlaps;	   /* so nothing lies in it after all */
	TAILQ_ENTRY(held_call) undecided;

	/* Its events that have left the queue, in case it is wanted after all. */
	struct held_events parked;
	uint64_t dropped_hits; /* for which there was no room there */
	/* Calls of the threads that ended its long waits. They are kept if it is. */
	VEC(struct held_call *) blockers;
};

/* The calls that were left out of the trace, by their pair's index. */
struct omitted_pair {
	const struct pair *pair;
	uint64_t calls, total_ns;
};

/* A thread's last calls, in case it wakes another. */
struct thread_history {
	struct held_call *calls[WAKER_CALLS_MAX]; /* outermost ones, newest first */
	uint64_t written_ns;			  /* the time of its last event in the trace */
};

/* What all held calls share. All zeros is the start. */
struct held_calls {
	VEC(struct omitted_pair) omitted;
	struct intmap histories; /* by tid */
	size_t parked_bytes;
};

/* Before a call of the pair is let go of. */
struct sdt_error *held_calls_add_pair(struct held_calls *all, const struct pair *pair);

/* For a call that has just begun. The caller has the first reference. */
struct sdt_error *held_call_new(const struct call *call, struct held_call **held);
/* Both accept NULL. With its last reference, an outermost call that was not kept is counted. */
struct held_call *held_call_ref(struct held_call *call);
void held_call_unref(struct held_calls *all, struct held_call *call);
/* The blocker may be NULL. Past HELD_BLOCKERS_MAX it is not added. */
struct sdt_error *held_call_add_blocker(struct held_call *call, struct held_call *blocker);
void held_call_forget_blockers(struct held_calls *all, struct held_call *call);

/* The call that it really lies in, or NULL. */
struct held_call *held_call_parent(const struct held_call *call);
/* Whether it, or a call around it, is kept. */
bool held_call_is_wanted(const struct held_call *call);

/* Copies an event, with a reference to each of the calls. NULL without memory. */
struct held_event *held_event_new(const struct trace_event *event, struct held_call *const *calls,
				  size_t count);
void held_event_free(struct held_calls *all, struct held_event *event);
/* Moves the event into a call, and lets go of its own references. */
void held_event_park(struct held_calls *all, struct held_event *event, struct held_call *call);
/* The oldest parked event, which the caller frees; or NULL. */
struct held_event *held_call_unpark(struct held_calls *all, struct held_call *call);

/* NULL until the thread has ended a call. */
struct thread_history *history_of(const struct held_calls *all, int32_t tid);
struct sdt_error *history_add(struct held_calls *all, struct held_call *call);
void history_remove(struct held_calls *all, int32_t tid);
void histories_release(struct held_calls *all);
