/* A call, and where its time went. Its facts are settled by the time that a consumer gets it. */
#pragma once

#include "base/vec.h"
#include "calls/pairs.h"

#define WAKERS_MAX 8
#define BLOCKERS_MAX 256

enum call_outcome {
	CALL_WHOLE,
	CALL_FAILED,	 /* the program said so; `end` is the hit that did */
	CALL_RUNNING,	 /* when the trace ended, or when it was looked at */
	CALL_NO_END,	 /* its thread or the call around it ended first, or memory ran short */
	CALL_SPANS_LOSS, /* hits were lost meanwhile, so nothing is sure of its end */
	CALL_NO_BEGIN,
};

/* What a signature says of a thread, such as its database and user. */
struct context {
	uint32_t references;
	uint8_t count;
	struct context_value {
		const struct argument *argument;
		struct value value;
	} values[];
};

/* A thread that held up another, at the moment when the wait ended or was looked at. */
struct waker {
	struct trace_thread thread;
	enum blame {
		BLAME_WOKE,	/* the kernel saw that */
		BLAME_HOLDS,	/* the program said that it holds what the other waits for */
		BLAME_MAY_HOLD, /* likewise, but as a guess */
	} how;
	bool in_transaction; /* `before` is its open transaction, not only its last calls */
	uint16_t before_count;
	uint32_t before_left_out; /* from the middle of a long transaction */
	uint64_t time_ns;
	uint64_t idle_ns;	       /* how much of the wait it spent in no call */
	const struct context *context; /* or NULL */
	const struct call *call;       /* that it was in, or NULL */
	const struct call **before;    /* newest first */
};

/*
 * A time that a thread was blocked. The first waker held it up. Each further one held up the one
 * before for most of that time, so the last is the head of the chain.
 */
struct woken_wait {
	uint64_t since_ns, duration_ns;
	const char *syscall;	 /* or NULL */
	const struct pair *pair; /* of the innermost call that it fell in */
	enum wake_source source; /* if there is no waker */
	bool goes_on;		 /* it had not ended */
	bool is_deadlock;	 /* the head of the chain waited for this thread in turn */
	uint8_t waker_count;
	uint32_t left_out; /* wakers just before the last that did not fit */
	uint32_t references;
	struct waker wakers[];
};

static inline const struct waker *woken_wait_head(const struct woken_wait *wait)
{
	return &wait->wakers[wait->waker_count - 1];
}

enum share_state {
	SHARE_ON_CPU, /* in a trace without waits: all of the time */
	SHARE_RUNNABLE,
	SHARE_BLOCKED,
	SHARE_UNKNOWN, /* its waits were lost or left out, or it passed in a thread not known */
};

/*
 * They stand in a share for a pair. A request is queued between a hand-over and its next part,
 * which counts as runnable. Shared is the time that calls of one thread had in common.
 */
extern const struct pair queued_part, shared_part;

/* The time spent in one state in the calls of one inner pair, less that of the calls in those. */
struct share {
	const struct pair *pair; /* NULL for the call's own time */
	enum share_state state;
	const char *syscall; /* of SHARE_BLOCKED, or NULL; equal names are at one address */
	uint64_t ns;
	/* Of SHARE_ON_CPU, which each inner pair has. */
	uint64_t calls;
	const struct call *longest;
};

struct shares {
	struct share *items;
	size_t count, capacity;
};

/* The head of chains of wakers, with the time of the waits that it held up. */
struct blocker {
	struct trace_thread thread; /* NO_THREAD for the sum of those past BLOCKERS_MAX */
	uint64_t waits, ns;
	/* Less the waits that were told with a selected call inside. Their sum counts each once. */
	uint64_t new_waits, new_ns;
	const struct woken_wait *longest;
};

/* Equal ones are at one address, until the tracker is freed. */
struct hot_function {
	struct trace_frame frame; /* innermost, at the start of its function */
	const char *named_caller; /* the nearest one, if the frame has no name; or NULL */
	bool in_kernel;
};

struct hot {
	const struct hot_function *function;
	uint64_t samples;
};

/* That of one call, or the sum of many. All zeros is an empty one. */
struct breakdown {
	struct shares shares;
	VEC(struct blocker) blockers;
	VEC(struct hot) hot; /* also of its helpers */
	/* Of the calls in other threads that served it meanwhile. They are beside its own time. */
	struct shares helpers;
};

/*
 * A hit of a begin or an end is in exactly one call of each of its pairs. Of a call that a share
 * or a waker points to, `parts` and `longest_wait` are empty.
 */
struct call {
	const struct pair *pair;
	enum call_outcome outcome;
	bool guessed;	   /* its begin and its end may not belong together */
	bool began_before; /* it was under way when the recording began, so its time is a least one
			    */
	bool overlaps;	  /* it does not nest with others, or changed threads: nothing lies in it */
	bool is_enclosed; /* it lay in an open call of another pair, or was a part or helper of one
			   */
	bool has_own_end;
	bool selected;			       /* by the selection and the options */
	uint32_t depth;			       /* the number of calls around it when it began */
	uint32_t references;		       /* of a kept call; else 0 */
	uint64_t id;			       /* counts up from 1 in the order of the begins */
	const struct trace_event *begin, *end; /* either may be NULL; they have no stacks */

	/* Also of a call that runs or has no end: for how long no end came, for certain. Else 0. */
	uint64_t duration_ns;
	uint64_t self_ns;     /* the duration less that of the calls inside it */
	uint64_t unnested_ns; /* less that of those of its own pair only, so that sums count once */

	const struct value *error;     /* the text with which it failed, or NULL */
	const struct context *context; /* or NULL */

	/* With `wants_parts`. The shares add up to the duration exactly. */
	struct breakdown parts;
	const struct woken_wait *longest_wait; /* in it or in the calls inside it; or NULL */
};

/* Whether it counts: in numbers, totals and percentiles. */
static inline bool call_is_timed(const struct call *call)
{
	return call->outcome == CALL_WHOLE || call->outcome == CALL_FAILED;
}

/* Its end, or NULL if that tells nothing of it: another pair's failing end, or the next status. */
static inline const struct trace_event *call_own_end(const struct call *call)
{
	return call->has_own_end ? call->end : NULL;
}

/*
 * A compact copy that lasts until call_drop(), which must come before the tracker is freed. Of a
 * call that is kept already, it is one more reference.
 */
struct sdt_error *call_keep(const struct call *call, const struct call **kept);
/* The same without its parts. With them, each waker's call would keep its own wakers alive. */
struct sdt_error *call_keep_bare(const struct call *call, const struct call **kept);

/* These all accept NULL. Each hold is one more reference, and returns its argument. */
const struct call *call_hold(const struct call *kept);
void call_drop(const struct call *kept);
const struct woken_wait *woken_wait_hold(const struct woken_wait *wait);
void woken_wait_drop(const struct woken_wait *wait);
const struct context *context_hold(const struct context *context);
void context_drop(const struct context *context);

/* Empties it, and keeps its memory. */
void breakdown_clear(struct breakdown *breakdown);
void breakdown_release(struct breakdown *breakdown);
