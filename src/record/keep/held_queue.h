/* Holds events until --slower-than has decided on them, and writes those that are kept. */
#pragma once

#include "record/keep/held_call.h"
#include "record/keep/slow_filter.h"

struct held_queue {
	const struct slow_filter_options *options;
	struct trace_sink next;
	struct held_calls held;
	struct held_events events;
	size_t bytes;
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

/* Adds an event that will be written if one of these calls is kept. */
struct sdt_error *held_queue_push(struct held_queue *queue, const struct trace_event *event,
				  struct held_call *const *calls, size_t count);
/* Writes or drops the events that lie more than `age_ns` before a time. */
struct sdt_error *held_queue_release_before(struct held_queue *queue, uint64_t time_ns,
					    uint64_t age_ns);

/* These keep a call, the calls that have held it up, and all that --before adds to it. */
struct sdt_error *held_queue_keep(struct held_queue *queue, struct held_call *call);
struct sdt_error *held_queue_keep_blockers(struct held_queue *queue, struct held_call *call);
struct sdt_error *held_queue_keep_before(struct held_queue *queue, const struct held_call *call);

/* Both write at once, ahead of the events that wait. */
struct sdt_error *held_queue_write(struct held_queue *queue, const struct trace_event *event);
struct sdt_error *held_queue_write_omitted(struct held_queue *queue);
/* Empties the queue, and ends the trace. */
struct sdt_error *held_queue_finish(struct held_queue *queue, const struct trace_event *end);
