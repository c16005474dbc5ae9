/*
 * Turns hits into calls. This is the one place that pairs begins with ends and works out how calls
 * nest. It takes a trace from a file or a live recording, and holds only the calls that are open.
 *
 * While a call is open, nobody knows whether its end will come. So `parent` and `depth` say what a
 * call lies in so far. If that parent then turns out to have no end, or to overlap another call
 * without nesting, `unnest` says so, and what lay directly in it now lies in its own parent.
 */
#pragma once

#include "base/notice.h"
#include "calls/breakdown.h"
#include "calls/pairs.h"
#include "filter/filter.h"

/* What the open calls may take by default. Past it, the oldest is given up. */
#define CALLS_MEMORY_MAX ((size_t)128 << 20)
#define LIVE_CALLS_MEMORY_MAX ((size_t)16 << 20)

/* All zeros takes the pairs that the trace declares, and finds others by their probes' names. */
struct calls_options {
	struct pair_rules rules; /* --latency */
	struct key match;	 /* --match */
	struct key by;		 /* --by; without parts, each pair's declared key */
	struct filter *filter;	 /* or NULL; it stays the caller's */
	uint64_t slower_than_ns; /* if not 0, only longer calls are selected */
	size_t memory_max;	 /* 0 for CALLS_MEMORY_MAX */
	bool wants_parts;	 /* fill in `parts` and `longest_wait` */
	const struct notifier *notifier;
};

void calls_options_release(struct calls_options *options);

enum call_outcome {
	CALL_OPEN,
	CALL_WHOLE,
	CALL_FAILED, /* a failing end cut it short: `end` is that hit, of another pair's probe */
	CALL_SPANS_LOSS, /* hits were lost meanwhile, so the two may not belong together */
	CALL_NO_END,	 /* its thread or the trace ended first, or memory ran short */
	CALL_NO_BEGIN,
};

/* A hit of a begin or an end is in exactly one call of each of its pairs. */
struct call {
	const struct pair *pair;
	enum call_outcome outcome;
	uint64_t id;			       /* counts up from 1 in the order of the begins */
	const struct trace_event *begin, *end; /* one may be NULL; the begin has no stack */
	/* Of CALL_NO_END: how long no end came for certain, or 0. Else 0 unless it is timed. */
	uint64_t duration_ns;
	uint64_t self_ns; /* the duration less that of the calls inside it */

	/*
	 * The call of the same thread that it lies in, or NULL if it is outermost; and the nearest
	 * around it that is of its own pair. They are valid during a callback or a walk only.
	 */
	struct call *parent, *outer;
	uint32_t depth; /* the number of calls around it when it began */
	bool overlaps;	/* it does not nest with others, or changed threads: nothing lies in it */
	bool guessed;	/* the arguments left doubt whether the end is its own */
	bool selected;	/* until it ends, by all but --filter and --slower-than */

	/* With `wants_parts`, of a timed call. The parts add up to its duration exactly. */
	struct breakdown parts;
	const struct woken_wait *longest_wait; /* in it or in the calls inside it; or NULL */

	void *user; /* the consumer's; NULL at first */
};

/* Whether its duration is known. Only such calls are parents in the end. */
static inline bool call_is_timed(const struct call *call)
{
	return call->outcome == CALL_WHOLE || call->outcome == CALL_FAILED;
}

/* Its end, or NULL if that tells nothing of it: a failing end, or the status that comes next. */
static inline const struct trace_event *call_own_end(const struct call *call)
{
	return call->outcome == CALL_FAILED || call->pair->is_status ? NULL : call->end;
}

/* Each may be NULL. They are told of all calls, selected or not. */
struct calls_consumer {
	/* `hit` is the begin as it came, with its stack. */
	struct sdt_error *(*begin)(void *context, struct call *call, const struct trace_event *hit);
	/* Once for each call, and after the calls inside it. CALL_NO_BEGIN had no `begin`. */
	struct sdt_error *(*end)(void *context, struct call *call);
	/*
	 * The open call is a parent no more: the calls that have ended directly in it now lie in
	 * `heir`, or are outermost if that is NULL. It comes at most once, before the call's `end`,
	 * and always if the call has had calls inside it and will not be timed or `overlaps`.
	 */
	struct sdt_error *(*unnest)(void *context, struct call *call, struct call *heir);
	/*
	 * For each hit, between the calls that it ends and those it begins. `around` may be NULL.
	 */
	struct sdt_error *(*hit)(void *context, const struct trace_event *hit, struct call *around);
	/* In place of `end` for a call that is open at calls_free(): releases its `user`. */
	void (*discard)(struct call *call);
	void *context;
};

struct calls;

/* The options must outlive it, and so must the trace's sites and pairs. */
struct sdt_error *calls_new(struct calls_options *options, struct calls_consumer consumer,
			    struct calls **calls);
/* Held calls and breakdowns must be released before. */
void calls_free(struct calls *calls);
DEFINE_AUTO_PTR(calls, calls_free)

/* Takes every event, also those that are not selected. */
struct sdt_error *calls_put(struct calls *calls, const struct trace_event *event);
/* Ends the calls that are open. Fails with ERROR_USAGE if the options do not fit the trace. */
struct sdt_error *calls_finish(struct calls *calls);

/* The pairs by their index, then NULL. More may appear as sites do. */
const struct pair *calls_pair(const struct calls *calls, size_t index);

enum hit_use {
	HIT_UNUSED,
	HIT_MARKS_DONE,	 /* it only tells that the work of a status was done */
	HIT_BOUNDS_CALL, /* it is a begin or an end */
};

/* For a hit that was put. */
enum hit_use calls_use_of(const struct calls *calls, const struct trace_hit *hit);

/*
 * The call that a hit or a wait of the thread falls in now, or the one around all those; or NULL.
 */
struct call *calls_innermost(struct calls *calls, const struct trace_thread *ids);
struct call *calls_outermost(struct calls *calls, const struct trace_thread *ids);
/* Whether the thread has any call open, also one that overlaps. */
bool calls_any_open(struct calls *calls, const struct trace_thread *ids);
/* Walks the calls that are running, oldest first: from NULL until NULL, with no event between. */
struct call *calls_next_open(const struct calls *calls, const struct call *previous);

/* From `end`: keeps the call, with both hits and its parts, until call_drop(). */
void call_hold(struct call *call);
void call_drop(struct call *call);

/*
 * Replaces `out` with the call's value of `call->pair->key`. Each part comes from the begin, else
 * from the end, else from the nearest call around it. Returns whether every part has a value.
 */
bool call_key(const struct call *call, struct buf *out);
/* The same for any key, of a hit that lies in `around`. */
bool hit_key(const struct key *key, const struct trace_event *hit, const struct call *around,
	     struct buf *out);
/* Whether a hit is selected, once the filter sees the arguments of the calls around it too. */
struct sdt_error *calls_select_hit(struct calls *calls, const struct trace_event *hit,
				   const struct call *around, bool *selected);
