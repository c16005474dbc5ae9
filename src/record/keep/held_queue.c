/*
 * An event that leaves the queue unwanted is parked with its thread, as long as it is of that
 * thread's last calls or its open transaction. If the thread turns out to hold up a kept call, they
 * reach the trace late, with their true times. Each thread's events still keep their order.
 */
#include "record/keep/held_queue.h"

#include "base/units.h"
#include "record/keep/event_copy.h"

/* A wait that is shorter than this share of the threshold does not explain a slow call. */
#define LONG_WAIT_SHARE 20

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

static void free_event(struct held_queue *queue, struct held_event *held)
{
	touches_each(touch, held) held_call_unref(queue, touch->call);
	free(held);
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

static struct held_thread *thread_of(const struct held_queue *queue, int32_t tid)
{
	return intmap_get(&queue->threads, (uint32_t)tid);
}

static struct sdt_error *add_thread(struct held_queue *queue, const struct trace_thread *ids,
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
	free_event(queue, held);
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

static void drop_parked(struct held_queue *queue, struct held_thread *thread)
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

static void park_or_drop(struct held_queue *queue, struct held_thread *thread,
			 struct held_event *held)
{
	bool belongs = false;

	if (thread && queue->parked_bytes > queue->options->memory_max / 2)
		drop_parked(queue, thread);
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
static struct sdt_error *write_gap(struct held_queue *queue, struct held_thread *thread,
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
		free_event(queue, held);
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
		TRY(write_parked(queue, thread_of(queue, event->wait.waker.tid), depth));
	touches_each(touch, held)
	{
		const struct held_call *call = touch->call;
		int32_t holder_tid = call->open ? calls_holder_of(call->open) : call->holder_tid;

		if (holder_tid && call->is_kept &&
		    (call->open ||
		     call->duration_ns >= queue->options->slower_than_ns / LONG_WAIT_SHARE))
			TRY(write_parked(queue, thread_of(queue, holder_tid), depth));
	}
	return NULL;
}

/* One hit can end a call that is kept and begin one that is not, which must not look open. */
static struct sdt_error *write_held(struct held_queue *queue, struct held_thread *thread,
				    const struct held_event *held, unsigned int depth)
{
	TRY(write_blockers(queue, held, depth));
	TRY(thread ? write_gap(queue, thread, held->event.time_ns) : NULL);
	TRY(held_queue_write(queue, &held->event));
	touches_each(touch, held)
	{
		const struct held_call *call = touch->call;
		struct held_thread *home = thread_of(queue, call->tid);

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
		call->is_slow || call->is_undecided || call->has_slow_survivor ||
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

static struct sdt_error *write_wanted(struct held_queue *queue, struct held_thread *thread,
				      const struct held_event *held)
{
	if (thread && thread->transaction)
		TRY(write_parked(queue, thread, 0));
	if (thread)
		drop_parked(queue, thread);
	return write_held(queue, thread, held, 0);
}

/* Else calls that interleave would each keep the one before, back to the start. */
static void forget_parents(struct held_queue *queue, const struct held_event *held)
{
	touches_each(touch, held) if (touch->how == TOUCH_ENDS ||
				      !(touch->call->is_slow || touch->call->is_undecided))
		held_call_unref(queue, TAKE(touch->call->parent));
}

static struct sdt_error *release_oldest(struct held_queue *queue)
{
	struct held_event *held = TAILQ_FIRST(&queue->events);
	const struct trace_event *event = &held->event;
	struct held_thread *thread = thread_of(queue, event->thread.tid);
	struct sdt_error *error = NULL;
	/* The first thread's id lasts until its process exits. */
	bool wanted,
		is_last = event->type ==
			  (event->thread.tid == event->thread.pid ? TRACE_EXIT : TRACE_THREAD_END);

	if (!thread && held->touch_count && event->thread.tid >= 0)
		TRY(add_thread(queue, &event->thread, &thread));
	TAILQ_REMOVE(&queue->events, held, link);
	queue->bytes -= held->size;
	wanted = is_wanted(queue, thread, held) || ends_kept_call(thread, event);
	forget_parents(queue, held);
	if (wanted) {
		error = write_wanted(queue, thread, held);
		free_event(queue, held);
	} else {
		park_or_drop(queue, thread, held);
	}
	if (thread && is_last) {
		drop_parked(queue, thread);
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

static void release_threads(struct held_queue *queue)
{
	size_t at = 0;

	for (struct held_thread *thread; (thread = intmap_next(&queue->threads, &at));) {
		drop_parked(queue, thread);
		free(thread);
	}
	intmap_release(&queue->threads);
}

struct sdt_error *held_queue_finish(struct held_queue *queue, const struct trace_event *end)
{
	struct trace_event loss = { TRACE_LOST, -1, 0, NO_THREAD,
				    .loss = { LOSS_HITS, 0, end->time_ns, "the trace was full" } };
	size_t at = 0;

	TRY(held_queue_release_before(queue, UINT64_MAX, 0));
	for (struct held_thread *thread; (thread = intmap_next(&queue->threads, &at));) {
		drop_parked(queue, thread);
		TRY(write_gap(queue, thread, UINT64_MAX));
	}
	release_threads(queue);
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
		free_event(queue, held);
	}
	release_threads(queue);
	error_free(TAKE(queue->full));
}
