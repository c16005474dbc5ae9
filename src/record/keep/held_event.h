/* What becomes of an event that leaves the queue of --slower-than: it is written, parked or
 * dropped. */
#pragma once

#include "record/keep/held_queue.h"

struct held_event {
	TAILQ_ENTRY(held_event) link;
	size_t size;
	struct trace_event event;
	uint32_t touch_count;
	struct touch touches[];
};

struct held_thread {
	struct trace_thread ids;
	struct held_events parked;
	uint32_t parked_calls; /* outermost ones */
	uint32_t kept_open;    /* calls whose begins are in the trace, and not their ends */
	uint64_t transaction;  /* of its last call that is out */
	uint64_t written_ns, dropped_since_ns, dropped_until_ns;
	bool is_unparking;
};

#define touches_each(touch, held)                                                                  \
	for (const struct touch *(touch) = (held)->touches;                                        \
	     (touch) < (held)->touches + (held)->touch_count; (touch)++)

bool is_about_the_recording(const struct trace_event *event);

/* In these `thread` may be NULL. The first leaves the event to its caller, and the second takes it.
 */
struct sdt_error *held_event_write(struct held_queue *queue, struct held_thread *thread,
				   const struct held_event *held);
void held_event_park(struct held_queue *queue, struct held_thread *thread, struct held_event *held);
void held_event_free(struct held_queue *queue, struct held_event *held);

/* NULL until an event of one of its calls has left the queue. */
struct held_thread *held_thread_of(const struct held_queue *queue, int32_t tid);
struct sdt_error *held_thread_add(struct held_queue *queue, const struct trace_thread *ids,
				  struct held_thread **thread);
/* Drops the events that are parked with it. */
void held_thread_drop(struct held_queue *queue, struct held_thread *thread);
struct sdt_error *held_thread_write_gap(struct held_queue *queue, struct held_thread *thread,
					uint64_t before_ns);
void held_threads_release(struct held_queue *queue);
