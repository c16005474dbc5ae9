/* Where the time of a call went, and who ended its waits. Those of many calls can be summed. */
#pragma once

#include "base/vec.h"
#include "trace/event.h"

#define WAKER_CALLS_MAX 5
#define WAKERS_MAX 8
#define BLOCKERS_MAX 256

/* In place of a system call, for the time of a call that another thread ended. */
#define WAIT_IN_OTHER_THREAD "(another thread)"

struct call;
struct pair;

/* Of the calls that these types point to, only the pair, outcome, hits and duration are valid. */

/* A thread at the moment when it woke another. */
struct waker {
	struct trace_thread thread;
	uint64_t time_ns;
	struct call *call;		      /* that it was in, or NULL */
	struct call *before[WAKER_CALLS_MAX]; /* its last ones, newest first; then NULL */
};

static inline bool waker_has_calls(const struct waker *waker)
{
	return waker->call || waker->before[0];
}

/*
 * A time that a thread was blocked. The first waker ended it. Each further one ended a wait of the
 * one before that covered most of this wait, so the last is the head of the chain.
 */
struct woken_wait {
	uint64_t since_ns, duration_ns;
	const char *syscall;	 /* or NULL */
	const struct pair *pair; /* of the innermost call that it fell in */
	uint32_t references;
	uint32_t left_out;   /* wakers just before the last that did not fit */
	uint8_t waker_count; /* 0 if a timer or an interrupt ended it */
	struct waker wakers[];
};

/* Of a wait that a thread ended. */
static inline const struct waker *woken_wait_head(const struct woken_wait *wait)
{
	return &wait->wakers[wait->waker_count - 1];
}

/* Both accept NULL. The first returns its argument. */
const struct woken_wait *woken_wait_hold(const struct woken_wait *wait);
void woken_wait_drop(const struct woken_wait *wait);

enum share_state {
	SHARE_ON_CPU, /* in a trace without waits: all of the time */
	SHARE_RUNNABLE,
	SHARE_BLOCKED,
};

/* The time spent in one state in the calls of one inner pair, less that of the calls in those. */
struct share {
	const struct pair *pair; /* NULL for the call's own time */
	enum share_state state;
	const char *syscall; /* of SHARE_BLOCKED, or NULL; equal names are at one address */
	uint64_t ns;
	/* Of SHARE_ON_CPU, which each inner pair has. */
	uint64_t calls;
	struct call *longest;
};

/* The head of chains of wakers, with the time of the waits that it held up. */
struct blocker {
	struct trace_thread thread; /* NO_THREAD for the sum of those past BLOCKERS_MAX */
	uint64_t waits, ns;
	const struct woken_wait *longest; /* it is held */
};

struct shares {
	struct share *items;
	size_t count, capacity;
};

/* The share of the same pair and state, or NULL. */
struct share *shares_find(const struct shares *shares, const struct share *like);
/* Adds a share to the one of its pair and state. */
struct sdt_error *shares_add(struct shares *shares, const struct share *more);

/* All zeros is an empty one. */
struct breakdown {
	struct shares shares;
	VEC(struct blocker) blockers;
};

/* Adds the shares. The blockers are many, and are summed separately. */
struct sdt_error *breakdown_add(struct breakdown *sum, const struct breakdown *more);
struct sdt_error *breakdown_add_blocker(struct breakdown *sum, const struct blocker *more);
/* By pair and state, and then the longest first. */
void breakdown_sort(struct breakdown *breakdown);
/* The greatest time first. */
void breakdown_sort_blockers(struct breakdown *breakdown);
/* Empties it, and keeps its memory. */
void breakdown_clear(struct breakdown *breakdown);
void breakdown_release(struct breakdown *breakdown);

/* The shares of one inner pair together. */
struct part {
	const struct pair *pair; /* NULL for "self" */
	uint64_t total_ns, on_cpu_ns, runnable_ns, blocked_ns;
	uint64_t calls;
	const struct call *longest; /* or NULL */
	const struct share *waits;  /* its shares of SHARE_BLOCKED, the longest first */
	size_t wait_count;
};

DEFINE_LIST(parts, struct part)

/* Replaces the list with the parts, the longest first. It sorts the shares, and points to them. */
struct sdt_error *breakdown_parts(struct breakdown *breakdown, struct parts *parts);
/* The pair's, or "self". */
const char *part_name(const struct part *part);
