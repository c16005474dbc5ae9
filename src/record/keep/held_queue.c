/*
 * Two kinds of event may be wanted after they have left the queue, and are parked in their call:
 * those of a thread's last calls, which matter if it turns out to hold up a slow call, and those of
 * an open call that a full queue has pushed out. They reach the trace late, with their true times.
 */
#include "record/keep/held_queue.h"

#include "base/units.h"

static uint64_t take_count(uint64_t *count)
{
	uint64_t taken = *count;

	*count = 0;
	return taken;
}

static bool is_about_the_recording(const struct trace_event *event)
{
	return event->type == TRACE_LOST || event->type == TRACE_NOTE ||
	       event->type == TRACE_RESTART || event->type == TRACE_OMITTED ||
	       event->type == TRACE_END;
}

/* Once the trace is full, what should have gone into it is counted as lost. */
struct sdt_error *held_queue_write(struct held_queue *queue, const struct trace_event *event)
{
	struct thread_history *history = history_of(&queue->held, event->thread.tid);
	struct sdt_error *error = NULL;

	if (!queue->is_full || is_about_the_recording(event))
		error = queue->next.put(queue->next.context, event);
	if (error && error->kind == ERROR_LIMIT && !queue->is_full) {
		queue->full = TAKE(error);
		queue->is_full = true;
		queue->refused_ns = event->time_ns;
	}
	if (event->type == TRACE_HIT)
		++*(queue->is_full ? &queue->refused_hits : &queue->kept_hits);
	if (history)
		history->written_ns = MAX(history->written_ns, event->time_ns);
	queue->written_ns = MAX(queue->written_ns, event->time_ns);
	return error;
}

static struct sdt_error *write_loss(struct held_queue *queue, uint64_t count, uint64_t since_ns,
				    uint64_t until_ns, const char *reason)
{
	const struct trace_event loss = { TRACE_LOST, -1, since_ns, NO_THREAD,
					  .loss = { LOSS_HITS, count, until_ns, reason } };

	queue->lost_hits += count;
	return count ? held_queue_write(queue, &loss) : NULL;
}

/* With a thread, it also says that the call which that thread has just begun is left out. */
static struct sdt_error *write_omitted(struct held_queue *queue, struct omitted_pair *omitted,
				       const struct trace_thread *thread)
{
	const struct trace_event event = {
		TRACE_OMITTED,
		-1,
		queue->written_ns,
		{ thread->pid, thread->tid, "" },
		.omitted = { omitted->pair->name, queue->options->slower_than_ns, omitted->calls,
			     omitted->total_ns },
	};

	omitted->calls = omitted->total_ns = 0;
	return held_queue_write(queue, &event);
}

struct sdt_error *held_queue_write_omitted(struct held_queue *queue)
{
	vec_each(omitted, &queue->held.omitted)
		if (omitted->calls)
			TRY(write_omitted(queue, omitted, &NO_THREAD));
	return NULL;
}

struct sdt_error *held_queue_keep(struct held_queue *queue, struct held_call *call)
{
	call->is_kept = true;
	for (struct held_event *held; (held = held_call_unpark(&queue->held, call));) {
		struct sdt_error *error = held_queue_write(queue, &held->event);

		free(held);
		TRY(error);
	}
	return write_loss(queue, take_count(&call->dropped_hits), call->begin_ns, queue->now_ns,
			  "the memory of --slower-than was full");
}

/*
 * A later call of the blocker's thread whose begin is in the trace, and not yet its end; or NULL.
 */
static struct held_call *half_written(const struct held_queue *queue, const struct held_call *call,
				      const struct held_call *blocker)
{
	const struct thread_history *history = history_of(&queue->held, blocker->tid);

	for (size_t i = 0; history && i < call->blockers.count; i++) {
		struct held_call *later = call->blockers.items[i];

		if (later->tid == blocker->tid && later->is_kept &&
		    later->begin_ns > blocker->begin_ns && later->begin_ns <= history->written_ns &&
		    (later->is_open || history->written_ns < later->begin_ns + later->duration_ns))
			return later;
	}
	return NULL;
}

/* An old call may follow a later one in the trace, but must not seem to lie inside it. So it waits
 * among the blockers of that call, which has ended and needs its list no more. */
struct sdt_error *held_queue_keep_blockers(struct held_queue *queue, struct held_call *call)
{
	vec_each(blocker, &call->blockers) {
		struct held_call *later = half_written(queue, call, *blocker);

		if ((*blocker)->dropped_hits || (*blocker)->is_kept)
			continue;
		if (!later)
			TRY(held_queue_keep(queue, *blocker));
		else if (!later->is_open)
			TRY(held_call_add_blocker(later, *blocker));
	}
	held_call_forget_blockers(&queue->held, call);
	return NULL;
}

static bool is_wanted(const struct held_queue *queue, struct held_event *held)
{
	const struct trace_event *event = &held->event;
	bool is_before_slow = queue->options->before_ns && event->time_ns <= queue->window_end_ns;
	bool wanted = is_about_the_recording(event) || (is_before_slow && !held->call_count) ||
		      (event->type == TRACE_EXIT && event->exit.kind == EXIT_SIGNAL);

	for (uint32_t i = 0; i < held->call_count; i++) {
		struct held_call *call = held->calls[i];

		call->is_kept |= is_before_slow && call->begin_ns == event->time_ns &&
				 !held_call_parent(call);
		wanted |= held_call_is_wanted(call);
	}
	return wanted;
}

/* One hit can end a call that is kept and begin one that is not, which must not look open. */
static struct sdt_error *write_held(struct held_queue *queue, const struct held_event *held)
{
	TRY(held_queue_write(queue, &held->event));
	for (uint32_t i = 0; i < held->call_count; i++) {
		const struct held_call *call = held->calls[i];

		if (call->begin_ns == held->event.time_ns && !call->is_open &&
		    !held_call_is_wanted(call))
			TRY(write_omitted(queue, &queue->held.omitted.items[call->pair->index],
					  &held->event.thread));
	}
	for (uint32_t i = 0; i < held->call_count; i++) {
		struct held_call *call = held->calls[i];

		if (call->is_open || held->event.time_ns < call->begin_ns + call->duration_ns ||
		    !call->blockers.count)
			continue;
		for (size_t k = 0; k < call->blockers.count && i + 1 == held->call_count; k++)
			TRY(held_queue_keep(queue, call->blockers.items[k]));
		held_call_forget_blockers(&queue->held, call);
	}
	return NULL;
}

/* The innermost open call around an event, or else the outermost; or NULL. */
static struct held_call *parking_for(const struct held_event *held)
{
	struct held_call *call = held->call_count ? held->calls[held->call_count - 1] : NULL;

	while (call && !call->is_open && held_call_parent(call))
		call = held_call_parent(call);
	return call;
}

static struct sdt_error *release_oldest(struct held_queue *queue)
{
	struct held_event *held = STAILQ_FIRST(&queue->events);
	struct held_call *parking = parking_for(held);
	struct sdt_error *error = NULL;

	STAILQ_REMOVE_HEAD(&queue->events, link);
	queue->bytes -= held->size;
	if (is_wanted(queue, held)) {
		error = write_held(queue, held);
	} else if (parking && queue->held.parked_bytes < queue->options->memory_max / 2) {
		held_event_park(&queue->held, held, parking);
		return NULL;
	} else if (parking) {
		parking->dropped_hits += held->event.type == TRACE_HIT;
	}
	held_event_free(&queue->held, held);
	return error;
}

/* Releases the events that lie more than `age_ns` before a time. */
struct sdt_error *held_queue_release_before(struct held_queue *queue, uint64_t time_ns,
					    uint64_t age_ns)
{
	while (!STAILQ_EMPTY(&queue->events) && time_ns > age_ns &&
	       STAILQ_FIRST(&queue->events)->event.time_ns < time_ns - age_ns)
		TRY(release_oldest(queue));
	return NULL;
}

static struct sdt_error *make_room(struct held_queue *queue)
{
	while (!STAILQ_EMPTY(&queue->events) &&
	       queue->bytes + queue->held.parked_bytes > queue->options->memory_max) {
		struct held_event *oldest = STAILQ_FIRST(&queue->events);

		if (oldest->event.type == TRACE_HIT && !is_wanted(queue, oldest)) {
			queue->pushed_out_hits++;
			queue->pushed_out_ns = oldest->event.time_ns;
		}
		TRY(release_oldest(queue));
	}
	return NULL;
}

static void warn_of_short_window(struct held_queue *queue, const struct held_call *call)
{
	uint64_t held_ns = call->begin_ns - MIN(queue->pushed_out_ns, call->begin_ns);

	if (queue->pushed_out_hits && held_ns < queue->options->before_ns)
		notify(queue->options->notifier, NOTICE_WARNING,
		       "--before got only %s of its %s: %s of memory was full, and %s hits have "
		       "left it early since the last such warning",
		       format_duration(held_ns).text,
		       format_duration(queue->options->before_ns).text,
		       format_size(queue->options->memory_max).text,
		       format_count(take_count(&queue->pushed_out_hits)).text);
}

struct sdt_error *held_queue_keep_before(struct held_queue *queue, const struct held_call *call)
{
	TRY(held_queue_release_before(queue, call->begin_ns, queue->options->before_ns));
	warn_of_short_window(queue, call);
	queue->window_end_ns = MAX(queue->window_end_ns, call->begin_ns);
	return NULL;
}

struct sdt_error *held_queue_push(struct held_queue *queue, const struct trace_event *event,
				  struct held_call *const *calls, size_t count)
{
	struct held_event *held = held_event_new(event, calls, count);

	TRY_ALLOC(held);
	STAILQ_INSERT_TAIL(&queue->events, held, link);
	queue->bytes += held->size;
	return make_room(queue);
}

struct sdt_error *held_queue_finish(struct held_queue *queue, const struct trace_event *end)
{
	TRY(held_queue_release_before(queue, UINT64_MAX, 0));
	histories_release(&queue->held);
	TRY(held_queue_write_omitted(queue));
	TRY(write_loss(queue, queue->refused_hits, queue->refused_ns, end->time_ns,
		       "the trace was full"));
	return held_queue_write(queue, end);
}

void held_queue_init(struct held_queue *queue, const struct slow_filter_options *options,
		     struct trace_sink next)
{
	*queue = (struct held_queue){ .options = options, .next = next };
	STAILQ_INIT(&queue->events);
}

void held_queue_release(struct held_queue *queue)
{
	for (struct held_event *held; (held = STAILQ_FIRST(&queue->events));) {
		STAILQ_REMOVE_HEAD(&queue->events, link);
		held_event_free(&queue->held, held);
	}
	histories_release(&queue->held);
	vec_free(&queue->held.omitted);
	error_free(queue->full);
}
