/* Holds events until --slower-than has decided on their calls, and writes those that are kept. */
#pragma once

#include <sys/queue.h>

#include "base/map.h"
#include "record/keep/slow_filter.h"

/* A slow call keeps so many events of the calls and waits in it. */
#define SLOW_CALL_EVENTS_MAX 100000

struct held_call {
	const struct pair *pair;
	uint32_t references;
	int32_t tid, holder_tid;
	uint64_t begin_ns, duration_ns, transaction;
	struct open_call *open;	  /* NULL once it has ended */
	struct held_call *parent; /* see calls_parent_of() */
	struct held_call *unit;	  /* the slow call for whose sake it is kept, or NULL */
	/* A call that it outlived is kept if it is, or a reader would take it for a parent. */
	struct held_call *outlived;
	uint32_t undecided_survivors;
	bool has_kept_survivor;
	bool holds_survivor;  /* it or a call in it has ended before a begin in that */
	bool places_failure;  /* it shows which calls a failing end ends */
	uint32_t kept_events; /* for its own sake */
	bool is_outermost, is_undecided, is_slow, is_timed, is_kept;
	bool is_parked;		       /* with its begin */
	const struct call *unreported; /* it is slow, but so may be its parent */
	TAILQ_ENTRY(held_call) undecided;
};

/* The calls of one pair. */
struct pair_count {
	const struct pair *pair;
	uint64_t outermost, inner, slow;
	bool reports_inner;
	uint64_t omitted, omitted_ns; /* outermost ones, since the trace was last told */
};

TAILQ_HEAD(held_events, held_event);

struct held_queue {
	const struct slow_filter_options *options;
	struct trace_sink next;
	struct held_events events;
	struct intmap threads; /* by tid */
	VEC(struct pair_count) pairs;
	size_t bytes, parked_bytes;
	bool parks; /* the trace can tell who held up a call */
	bool has_said_limit;
	uint64_t now_ns, written_ns;
	uint64_t window_end_ns; /* with --before: the begin of the last slow call */
	uint64_t kept_hits, lost_hits;
	uint64_t pushed_out_hits, pushed_out_ns; /* before their time, for want of memory */

	bool is_full;		/* the trace takes no more hits */
	struct sdt_error *full; /* why, until that is passed on */
	uint64_t refused_hits, refused_ns;
};

void held_queue_init(struct held_queue *queue, const struct slow_filter_options *options,
		     struct trace_sink next);
void held_queue_release(struct held_queue *queue);

/* Both accept NULL. With its last reference, an outermost call that was not kept is counted. */
struct held_call *held_call_ref(struct held_call *call);
void held_call_unref(struct held_queue *queue, struct held_call *call);

/* What an event has to do with a call. */
struct touch {
	struct held_call *call;
	enum {
		TOUCH_ENDS,
		TOUCH_BEGINS,
		TOUCH_LIES_IN,
	} how;
};

/* Adds an event that will be written if one of these calls is kept. It takes their references. */
struct sdt_error *held_queue_push(struct held_queue *queue, const struct trace_event *event,
				  const struct touch *touches, size_t count);
/* Writes or drops the events that lie more than `age_ns` before a time. */
struct sdt_error *held_queue_release_before(struct held_queue *queue, uint64_t time_ns,
					    uint64_t age_ns);
/* Keeps all that --before adds to a call. */
struct sdt_error *held_queue_keep_before(struct held_queue *queue, const struct held_call *call);

/* Both write at once, ahead of the events that wait. */
struct sdt_error *held_queue_write(struct held_queue *queue, const struct trace_event *event);
struct sdt_error *held_queue_write_omitted(struct held_queue *queue);
/* Empties the queue, and ends the trace. */
struct sdt_error *held_queue_finish(struct held_queue *queue, const struct trace_event *end);
