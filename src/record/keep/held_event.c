/*
 * An event that leaves the queue unwanted is parked with its thread, as long as it is of that
 * thread's last calls or its open transaction. If the thread turns out to hold up a kept call, they
 * reach the trace late, with their true times. Each thread's events still keep their order.
 */
#include "record/keep/held_event.h"

/* A wait that is shorter than this share of the threshold does not explain a slow call. */
#define LONG_WAIT_SHARE 20

struct held_call *held_call_ref(struct held_call *call)
{
	if (call)
		call->references++;
	return call;
}

void held_call_unref(struct held_queue *queue, struct held_call *call)
{
	while (call && !--call->references) {
		struct held_call *parent = call->parent;

		if (call->is_outermost && !call->is_kept && call->duration_ns) {
			queue->pairs.items[call->pair->index].omitted++;
			queue->pairs.items[call->pair->index].omitted_ns += call->duration_ns;
		}
		held_call_unref(queue, call->unit);
		call_drop(call->unreported);
		free(call);
		call = parent;
	}
}

void held_event_free(struct held_queue *queue, struct held_event *held)
{
	touches_each(touch, held) held_call_unref(queue, touch->call);
	free(held);
}

bool is_about_the_recording(const struct trace_event *event)
{
	return event->type == TRACE_LOST || event->type == TRACE_NOTE ||
	       event->type == TRACE_RESTART || event->type == TRACE_OMITTED ||
	       event->type == TRACE_END;
}

/* Once the trace is full, what should have gone into it is counted as lost. */
struct sdt_error *held_queue_write(struct held_queue *queue, const struct trace_event *event)
{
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
	queue->written_ns = MAX(queue->written_ns, event->time_ns);
	return error;
}

/* With a thread, it also says that the call which that thread has just begun is left out. */
static struct sdt_error *write_omitted(struct held_queue *queue, struct pair_count *count,
				       const struct trace_thread *thread)
{
	const struct trace_event event = {
		TRACE_OMITTED,
		-1,
		queue->written_ns,
		{ thread->pid, thread->tid, "" },
		.omitted = { count->pair->name, queue->options->slower_than_ns, count->omitted,
			     count->omitted_ns },
	};

	count->omitted = count->omitted_ns = 0;
	return held_queue_write(queue, &event);
}

struct sdt_error *held_queue_write_omitted(struct held_queue *queue)
{
	vec_each(count, &queue->pairs)
		if (count->omitted)
			TRY(write_omitted(queue, count, &NO_THREAD));
	return NULL;
}

struct held_thread *held_thread_of(const struct held_queue *queue, int32_t tid)
{
	return intmap_get(&queue->threads, (uint32_t)tid);
}

struct sdt_error *held_thread_add(struct held_queue *queue, const struct trace_thread *ids,
				  struct held_thread **thread)
{
	AUTO_FREE struct held_thread *made = calloc(1, sizeof(*made));

	TRY_ALLOC(made);
	made->ids = *ids;
	TAILQ_INIT(&made->parked);
	TRY(intmap_put(&queue->threads, (uint32_t)ids->tid, made));
	*thread = TAKE(made);
	return NULL;
}

static void drop(struct held_queue *queue, struct held_thread *thread, struct held_event *held)
{
	const struct trace_event *event = &held->event;

	touches_each(touch, held) touch->call->is_parked &= touch->how != TOUCH_BEGINS;
	if (thread && held->touch_count) {
		if (!thread->dropped_until_ns)
			thread->dropped_since_ns =
				event->type == TRACE_WAIT ? event->wait.since_ns : event->time_ns;
		thread->dropped_until_ns = MAX(thread->dropped_until_ns, event->time_ns);
	}
	held_event_free(queue, held);
}

/* The outermost call that the event begins, or NULL. */
static const struct held_call *main_call_of(const struct held_event *held)
{
	touches_each(touch, held) if (touch->how == TOUCH_BEGINS &&
				      touch->call->is_outermost) return touch->call;
	return NULL;
}

static struct held_event *unpark(struct held_queue *queue, struct held_thread *thread,
				 struct held_event *held)
{
	TAILQ_REMOVE(&thread->parked, held, link);
	queue->parked_bytes -= held->size;
	thread->parked_calls -= main_call_of(held) != NULL;
	return held;
}

void held_thread_drop(struct held_queue *queue, struct held_thread *thread)
{
	while (!TAILQ_EMPTY(&thread->parked))
		drop(queue, thread, unpark(queue, thread, TAILQ_FIRST(&thread->parked)));
}

/* Before a new call is parked. Of a long transaction the first calls stay, since they took its
 * locks. */
static void trim_parked(struct held_queue *queue, struct held_thread *thread)
{
	uint32_t count = thread->parked_calls;

	for (struct held_event *first; (first = TAILQ_FIRST(&thread->parked));) {
		const struct held_call *call = main_call_of(first);

		if (call && (thread->parked_calls <= LAST_CALLS_MAX ||
			     (call->transaction && call->transaction == thread->transaction)))
			break;
		drop(queue, thread, unpark(queue, thread, first));
	}
	while (thread->parked_calls == count && count >= TRANSACTION_CALLS_MAX)
		drop(queue, thread,
		     unpark(queue, thread, TAILQ_LAST(&thread->parked, held_events)));
}

void held_event_park(struct held_queue *queue, struct held_thread *thread, struct held_event *held)
{
	bool belongs = false;

	if (thread && queue->parked_bytes > queue->options->memory_max / 2)
		held_thread_drop(queue, thread);
	else if (thread && main_call_of(held))
		trim_parked(queue, thread);
	touches_each(touch, held)
	{
		if (touch->how == TOUCH_BEGINS)
			touch->call->is_parked =
				touch->call->is_outermost || belongs ||
				(touch->call->parent && touch->call->parent->is_parked);
		belongs |= touch->call->is_parked;
	}
	if (!thread || !belongs || !queue->parks ||
	    queue->parked_bytes > queue->options->memory_max / 2) {
		drop(queue, thread, held);
		return;
	}
	TAILQ_INSERT_TAIL(&thread->parked, held, link);
	queue->parked_bytes += held->size;
	thread->parked_calls += main_call_of(held) != NULL;
}

/* Says what was left out of a call that is kept, or between calls that explain a wait. */
struct sdt_error *held_thread_write_gap(struct held_queue *queue, struct held_thread *thread,
					uint64_t before_ns)
{
	const struct trace_event gap = {
		TRACE_WAIT, -1, thread->dropped_until_ns, thread->ids,
		.wait = { WAIT_UNKNOWN, MAX(thread->dropped_since_ns, thread->written_ns),
			  .waker = NO_THREAD }
	};

	if (!gap.time_ns || gap.time_ns > before_ns)
		return NULL;
	thread->dropped_until_ns = 0;
	return gap.time_ns > gap.wait.since_ns && (thread->kept_open || thread->is_unparking)
		       ? held_queue_write(queue, &gap)
		       : NULL;
}

static struct sdt_error *write_held(struct held_queue *queue, struct held_thread *thread,
				    const struct held_event *held, unsigned int depth);

/* Writes what the thread was doing, as it holds up a kept call. */
static struct sdt_error *write_parked(struct held_queue *queue, struct held_thread *thread,
				      unsigned int depth)
{
	struct sdt_error *error = NULL;

	if (!thread || thread->is_unparking || depth == WAKERS_MAX)
		return NULL;
	thread->is_unparking = true;
	while (!error && !TAILQ_EMPTY(&thread->parked)) {
		struct held_event *held = unpark(queue, thread, TAILQ_FIRST(&thread->parked));

		touches_each(touch, held) touch->call->is_kept |= touch->call->is_parked;
		error = write_held(queue, thread, held, depth + 1);
		held_event_free(queue, held);
	}
	thread->is_unparking = false;
	return error;
}

static struct sdt_error *write_blockers(struct held_queue *queue, const struct held_event *held,
					unsigned int depth)
{
	const struct trace_event *event = &held->event;

	if (event->type == TRACE_WAIT && event->wait.waker.tid >= 0 &&
	    event->time_ns - event->wait.since_ns >=
		    queue->options->slower_than_ns / LONG_WAIT_SHARE)
		TRY(write_parked(queue, held_thread_of(queue, event->wait.waker.tid), depth));
	touches_each(touch, held)
	{
		const struct held_call *call = touch->call;
		int32_t holder_tid = call->open ? calls_holder_of(call->open) : call->holder_tid;

		if (holder_tid && call->is_kept &&
		    (call->open ||
		     call->duration_ns >= queue->options->slower_than_ns / LONG_WAIT_SHARE))
			TRY(write_parked(queue, held_thread_of(queue, holder_tid), depth));
	}
	return NULL;
}

/* One hit can end a call that is kept and begin one that is not, which must not look open. */
static struct sdt_error *write_held(struct held_queue *queue, struct held_thread *thread,
				    const struct held_event *held, unsigned int depth)
{
	TRY(write_blockers(queue, held, depth));
	TRY(thread ? held_thread_write_gap(queue, thread, held->event.time_ns) : NULL);
	TRY(held_queue_write(queue, &held->event));
	touches_each(touch, held)
	{
		const struct held_call *call = touch->call;
		struct held_thread *home = held_thread_of(queue, call->tid);

		if (touch->how == TOUCH_BEGINS && !call->is_kept)
			TRY(write_omitted(queue, &queue->pairs.items[call->pair->index],
					  &held->event.thread));
		if (home && call->is_kept && touch->how == TOUCH_BEGINS)
			home->kept_open++;
		if (home && call->is_kept && touch->how == TOUCH_ENDS)
			home->kept_open -= home->kept_open > 0;
	}
	if (thread)
		thread->written_ns = held->event.time_ns;
	return NULL;
}

struct sdt_error *held_event_write(struct held_queue *queue, struct held_thread *thread,
				   const struct held_event *held)
{
	if (thread && thread->transaction)
		TRY(write_parked(queue, thread, 0));
	if (thread)
		held_thread_drop(queue, thread);
	return write_held(queue, thread, held, 0);
}

void held_threads_release(struct held_queue *queue)
{
	size_t at = 0;

	for (struct held_thread *thread; (thread = intmap_next(&queue->threads, &at));) {
		held_thread_drop(queue, thread);
		free(thread);
	}
	intmap_release(&queue->threads);
}
