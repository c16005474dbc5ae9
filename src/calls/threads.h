/* The threads that have begun or ended calls, and their processes. Private to this folder. */
#pragma once

#include "calls/tracker.h"

/* Returns NULL if the thread is not known. */
static inline struct thread *thread_find(struct calls *calls, int32_t tid)
{
	if (!calls->last_thread || calls->last_thread->tid != tid)
		calls->last_thread = intmap_get(&calls->threads, (uint32_t)tid);
	return calls->last_thread;
}

struct sdt_error *thread_add(struct calls *calls, const struct trace_thread *ids,
			     struct thread **thread);
struct sdt_error *thread_get_lane(struct thread *thread, struct pair_entry *entry,
				  struct lane **lane);

static inline struct sdt_error *thread_lane(struct thread *thread, struct pair_entry *entry,
					    struct lane **lane)
{
	*lane = thread->recent_lanes[entry->pair.index % RECENT_LANES];
	return likely(*lane && (*lane)->entry == entry) ? NULL
							: thread_get_lane(thread, entry, lane);
}

/* Takes what the hit tells of its thread, and of the calls that are open there. */
struct sdt_error *thread_note(struct thread *thread, const struct site_roles *roles,
			      const struct trace_event *hit);
/* Takes the holder that the hit names, if the call's pair has holders. */
void call_note_holder(struct tracked_call *call, const struct site_roles *roles,
		      const struct trace_event *hit);
/* Of the holders that the call has named, one that is not seen to have let go since; or 0. */
int32_t call_present_holder(const struct tracked_call *call);
/* It must have no open calls. */
void thread_remove(struct calls *calls, struct thread *thread);
/* It must have no threads and no orphans. */
void process_remove(struct calls *calls, struct process *process);
void threads_release(struct calls *calls);
