#include "record/keep/held_queue.h"

#include "base/units.h"
#include "record/keep/event_copy.h"
#include "record/keep/held_event.h"

/* Whether one more event may be kept for the sake of the slow call that this one is or lies in. */
static bool takes_event(struct held_queue *queue, struct held_call *call)
{
	struct held_call *unit = call->unit ? call->unit : call;

	if (!call->is_kept || unit->kept_events++ < SLOW_CALL_EVENTS_MAX)
		return call->is_kept;
	unit->kept_events = SLOW_CALL_EVENTS_MAX;
	if (!queue->has_said_limit)
		notify(queue->options->notifier, NOTICE_WARNING,
		       "a slow call of %s has over %s events in it; of the rest only slow calls "
		       "are kept, and the "
		       "time of the others is unknown",
		       unit->pair->name, format_count(SLOW_CALL_EVENTS_MAX).text);
	queue->has_said_limit = true;
	return false;
}

/* A call whose begin is pushed out before it is decided on may yet be slow, so it is kept. */
static void decide(struct held_queue *queue, struct held_call *call)
{
	struct held_call *parent = call->parent;

	call->is_kept =
		call->is_slow || call->is_undecided || call->has_kept_survivor ||
		call->places_failure ||
		(queue->options->before_ns && call->begin_ns <= queue->window_end_ns && !parent);
	if (!call->is_kept && parent && takes_event(queue, parent)) {
		call->is_kept = true;
		call->unit = held_call_ref(parent->unit ? parent->unit : parent);
		call->unit->kept_events++;
	}
}

/* A slow part goes without a line of its own, if its parent has had one by now. */
static void report_part(struct held_queue *queue, struct held_call *call)
{
	struct pair_count *count = &queue->pairs.items[call->pair->index];

	if (call->parent && call->parent->is_slow && call->parent->is_timed)
		return;
	count->slow++;
	count->reports_inner = true;
	queue->options->report(queue->options->context, call->unreported);
}

static bool is_wanted(struct held_queue *queue, struct held_thread *thread,
		      const struct held_event *held)
{
	const struct trace_event *event = &held->event;
	bool is_before_slow = queue->options->before_ns && event->time_ns <= queue->window_end_ns;
	bool wanted = is_about_the_recording(event) || (is_before_slow && !held->touch_count) ||
		      (event->type == TRACE_EXIT && event->exit.kind == EXIT_SIGNAL) ||
		      (event->type == TRACE_THREAD_END && thread && thread->kept_open);

	touches_each(touch, held)
	{
		struct held_call *call = touch->call;

		if (touch->how == TOUCH_BEGINS)
			decide(queue, call);
		if (touch->how == TOUCH_ENDS && call->unreported)
			report_part(queue, call);
		if (touch->how == TOUCH_ENDS && call->is_outermost && thread)
			thread->transaction = call->transaction;
		wanted |= touch->how == TOUCH_LIES_IN ? takes_event(queue, call) : call->is_kept;
	}
	return wanted;
}

/* The end of a process ends its calls, which a reader must know if one of them is kept. */
static bool ends_kept_call(const struct held_thread *thread, const struct trace_event *event)
{
	return thread && thread->kept_open &&
	       (event->type == TRACE_EXIT || event->type == TRACE_EXEC);
}

/* Else calls that interleave would each keep the one before, back to the start. */
static void forget_parents(struct held_queue *queue, const struct held_event *held)
{
	touches_each(touch, held)
	{
		struct held_call *call = touch->call;

		if (touch->how == TOUCH_ENDS ||
		    !(call->unreported || (call->open && call->is_kept)))
			held_call_unref(queue, TAKE(call->parent));
	}
}

static struct sdt_error *release_oldest(struct held_queue *queue)
{
	struct held_event *held = TAILQ_FIRST(&queue->events);
	const struct trace_event *event = &held->event;
	struct held_thread *thread = held_thread_of(queue, event->thread.tid);
	struct sdt_error *error = NULL;
	/* The first thread's id lasts until its process exits. */
	bool wanted,
		is_last = event->type ==
			  (event->thread.tid == event->thread.pid ? TRACE_EXIT : TRACE_THREAD_END);

	if (!thread && held->touch_count && event->thread.tid >= 0)
		TRY(held_thread_add(queue, &event->thread, &thread));
	TAILQ_REMOVE(&queue->events, held, link);
	queue->bytes -= held->size;
	wanted = is_wanted(queue, thread, held) || ends_kept_call(thread, event);
	forget_parents(queue, held);
	if (wanted) {
		error = held_event_write(queue, thread, held);
		held_event_free(queue, held);
	} else {
		held_event_park(queue, thread, held);
	}
	if (thread && is_last) {
		held_thread_drop(queue, thread);
		free(intmap_remove(&queue->threads, (uint32_t)thread->ids.tid));
	}
	return error;
}

static bool awaits_survivor(const struct held_event *held)
{
	touches_each(touch, held) if (touch->how == TOUCH_BEGINS &&
				      touch->call->undecided_survivors) return true;
	return false;
}

struct sdt_error *held_queue_release_before(struct held_queue *queue, uint64_t time_ns,
					    uint64_t age_ns)
{
	while (!TAILQ_EMPTY(&queue->events) && time_ns > age_ns &&
	       TAILQ_FIRST(&queue->events)->event.time_ns < time_ns - age_ns &&
	       !awaits_survivor(TAILQ_FIRST(&queue->events)))
		TRY(release_oldest(queue));
	return NULL;
}

static struct sdt_error *make_room(struct held_queue *queue)
{
	while (!TAILQ_EMPTY(&queue->events) &&
	       queue->bytes + queue->parked_bytes > queue->options->memory_max) {
		const struct trace_event *oldest = &TAILQ_FIRST(&queue->events)->event;
		uint64_t kept_hits = queue->kept_hits, time_ns = oldest->time_ns;
		bool is_hit = oldest->type == TRACE_HIT;

		TRY(release_oldest(queue));
		if (is_hit && queue->kept_hits == kept_hits) {
			queue->pushed_out_hits++;
			queue->pushed_out_ns = time_ns;
		}
	}
	return NULL;
}

struct sdt_error *held_queue_keep_before(struct held_queue *queue, const struct held_call *call)
{
	uint64_t held_ns = call->begin_ns - MIN(queue->pushed_out_ns, call->begin_ns);

	TRY(held_queue_release_before(queue, call->begin_ns, queue->options->before_ns));
	queue->window_end_ns = MAX(queue->window_end_ns, call->begin_ns);
	if (!queue->pushed_out_hits || held_ns >= queue->options->before_ns)
		return NULL;
	notify(queue->options->notifier, NOTICE_WARNING,
	       "--before got only %s of its %s: %s of memory was full, and %s hits have "
	       "left it early since the last such warning",
	       format_duration(held_ns).text, format_duration(queue->options->before_ns).text,
	       format_size(queue->options->memory_max).text,
	       format_count(queue->pushed_out_hits).text);
	queue->pushed_out_hits = 0;
	return NULL;
}

struct sdt_error *held_queue_push(struct held_queue *queue, const struct trace_event *event,
				  const struct touch *touches, size_t count)
{
	size_t size = sizeof(struct held_event) + count * sizeof(*touches) + event_copy_size(event);
	struct held_event *held = malloc(size);

	if (!held) {
		while (count)
			held_call_unref(queue, touches[--count].call);
		return error_memory();
	}
	/* An event may be all that keeps its calls in memory. */
	held->size = size + count * sizeof(struct held_call);
	held->touch_count = (uint32_t)count;
	for (size_t i = 0; i < count; i++)
		held->touches[i] = touches[i];
	event_copy(&held->event, held->touches + count, event);
	TAILQ_INSERT_TAIL(&queue->events, held, link);
	queue->bytes += held->size;
	return make_room(queue);
}

struct sdt_error *held_queue_finish(struct held_queue *queue, const struct trace_event *end)
{
	struct trace_event loss = { TRACE_LOST, -1, 0, NO_THREAD,
				    .loss = { LOSS_HITS, 0, end->time_ns, "the trace was full" } };
	size_t at = 0;

	TRY(held_queue_release_before(queue, UINT64_MAX, 0));
	for (struct held_thread *thread; (thread = intmap_next(&queue->threads, &at));) {
		held_thread_drop(queue, thread);
		TRY(held_thread_write_gap(queue, thread, UINT64_MAX));
	}
	held_threads_release(queue);
	TRY(held_queue_write_omitted(queue));
	loss.time_ns = queue->refused_ns;
	loss.loss.count = queue->lost_hits = queue->refused_hits;
	TRY(loss.loss.count ? held_queue_write(queue, &loss) : NULL);
	return held_queue_write(queue, end);
}

void held_queue_init(struct held_queue *queue, const struct slow_filter_options *options,
		     struct trace_sink next)
{
	*queue = (struct held_queue){ .options = options, .next = next };
	TAILQ_INIT(&queue->events);
}

void held_queue_release(struct held_queue *queue)
{
	for (struct held_event *held; (held = TAILQ_FIRST(&queue->events));) {
		TAILQ_REMOVE(&queue->events, held, link);
		held_event_free(queue, held);
	}
	held_threads_release(queue);
	error_free(TAKE(queue->full));
}
