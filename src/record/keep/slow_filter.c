/*
 * A call is known to be slow once it has been open for the threshold, whether or not it ends. So
 * every event waits in one queue for the threshold plus --before, and by the time that it leaves,
 * its fate is known and the order of time is kept.
 */
#include "record/keep/slow_filter.h"

#include "base/units.h"
#include "record/keep/held_queue.h"

/* A wait that is shorter than this share of the threshold does not explain a slow call. */
#define LONG_WAIT_SHARE 20
/* How often the trace is told of the calls that were left out, if nothing is kept meanwhile. */
#define OMITTED_PERIOD_NS (60 * NS_PER_S)

struct slow_filter {
	struct slow_filter_options options;
	uint64_t call_count, slow_count; /* of outermost calls */
	struct calls_options calls_options;
	struct calls *calls;
	bool has_waits, has_checked_pairs, has_said_threshold;

	struct held_queue queue;
	uint64_t omitted_ns;		   /* when the trace was last told */
	TAILQ_HEAD(, held_call) undecided; /* oldest first */
	VEC(struct held_call *) touched;   /* by the event at hand */
};

static void decide(struct slow_filter *filter, struct held_call *call)
{
	if (call->is_undecided)
		TAILQ_REMOVE(&filter->undecided, call, undecided);
	call->is_undecided = false;
}

static struct sdt_error *turn_slow(struct slow_filter *filter, struct held_call *call)
{
	decide(filter, call);
	if (!held_call_parent(call)) {
		TRY(held_queue_keep_before(&filter->queue, call));
		TRY(held_queue_write_omitted(&filter->queue));
	}
	TRY(held_queue_keep(&filter->queue, call));
	return held_queue_keep_blockers(&filter->queue, call);
}

static struct sdt_error *advance(struct slow_filter *filter)
{
	const struct slow_filter_options *options = &filter->options;
	struct held_call *oldest;

	while ((oldest = TAILQ_FIRST(&filter->undecided)) &&
	       filter->queue.now_ns - MIN(oldest->begin_ns, filter->queue.now_ns) >
		       options->slower_than_ns)
		TRY(turn_slow(filter, oldest));
	TRY(held_queue_release_before(&filter->queue, filter->queue.now_ns,
				      options->slower_than_ns + options->before_ns));
	if (filter->queue.now_ns - filter->omitted_ns < OMITTED_PERIOD_NS)
		return NULL;
	filter->omitted_ns = filter->queue.now_ns;
	return held_queue_write_omitted(&filter->queue);
}

static struct sdt_error *touch(struct slow_filter *filter, struct held_call *call)
{
	TRY(vec_push(&filter->touched, call));
	held_call_ref(call);
	return NULL;
}

static void forget_touched(struct slow_filter *filter)
{
	while (filter->touched.count)
		held_call_unref(&filter->queue.held,
				filter->touched.items[--filter->touched.count]);
}

static struct sdt_error *on_begin(void *context, struct call *call, const struct trace_event *hit)
{
	struct slow_filter *filter = context;
	struct held_call *held;

	(void)hit;
	TRY(held_calls_add_pair(&filter->queue.held, call->pair));
	TRY(held_call_new(call, &held));
	call->user = held;
	held->is_undecided = true;
	TAILQ_INSERT_TAIL(&filter->undecided, held, undecided);
	return touch(filter, held);
}

static struct sdt_error *on_unnest(void *context, struct call *call, struct call *heir)
{
	(void)context;
	(void)heir;
	((struct held_call *)call->user)->overlaps = call->overlaps;
	return NULL;
}

static struct sdt_error *end_held(struct slow_filter *filter, const struct call *call,
				  struct held_call *held)
{
	struct held_call *parent = held_call_parent(held);
	bool is_slow = !held->is_undecided || call->outcome == CALL_NO_END;

	TRY(held_calls_add_pair(&filter->queue.held, call->pair));
	held->pair = call->pair;
	held->duration_ns = call->duration_ns;
	if (is_slow && held->is_undecided && !parent)
		TRY(turn_slow(filter, held));
	TRY(touch(filter, held));
	if (parent) {
		STAILQ_CONCAT(&parent->parked, &held->parked);
		parent->dropped_hits += held->dropped_hits;
		return parent->is_kept ? held_queue_keep(&filter->queue, parent) : NULL;
	}
	filter->call_count++;
	filter->slow_count += is_slow;
	if (is_slow)
		filter->options.report(filter->options.context, call);
	return filter->has_waits ? history_add(&filter->queue.held, held) : NULL;
}

static void close_held(struct slow_filter *filter, struct held_call *held)
{
	decide(filter, held);
	held->is_open = false;
	held_call_forget_blockers(&filter->queue.held, held);
	held_call_unref(&filter->queue.held, held);
}

static struct sdt_error *on_end(void *context, struct call *call)
{
	struct held_call *held = TAKE(call->user);
	struct sdt_error *error = held ? end_held(context, call, held) : NULL;

	if (held)
		close_held(context, held);
	return error;
}

/* Notes the waker's last calls, the one that it is in, and whoever has held that one up. */
static struct sdt_error *note_waker(struct slow_filter *filter, const struct trace_event *event)
{
	const struct trace_wait *wait = &event->wait;
	const struct call *waiting = calls_outermost(filter->calls, &event->thread), *waking;
	const struct thread_history *history = history_of(&filter->queue.held, wait->waker.tid);
	struct held_call *call = waiting ? waiting->user : NULL, *current;

	if (!call || wait->waker.tid < 0 ||
	    event->time_ns - wait->since_ns < filter->options.slower_than_ns / LONG_WAIT_SHARE)
		return NULL;
	for (size_t i = WAKER_CALLS_MAX; history && i--;)
		TRY(held_call_add_blocker(call, history->calls[i]));
	waking = calls_outermost(filter->calls, &wait->waker);
	current = waking ? waking->user : NULL;
	TRY(held_call_add_blocker(call, current));
	for (size_t i = 0; current && current != call && i < current->blockers.count; i++)
		TRY(held_call_add_blocker(call, current->blockers.items[i]));
	return call->is_undecided ? NULL : held_queue_keep_blockers(&filter->queue, call);
}

static struct sdt_error *enqueue(struct slow_filter *filter, const struct trace_event *event)
{
	struct sdt_error *error;

	if (!filter->touched.count && (event->type == TRACE_HIT || event->type == TRACE_WAIT)) {
		const struct call *around = calls_innermost(filter->calls, &event->thread);

		if (around)
			TRY(touch(filter, around->user));
	}
	error = held_queue_push(&filter->queue, event, filter->touched.items,
				filter->touched.count);
	forget_touched(filter);
	return error;
}

/* The pairs are known from the first hit on, or at the end. */
static void check_pairs(struct slow_filter *filter)
{
	if (!filter->has_checked_pairs && !calls_pair(filter->calls, 0))
		notify(filter->options.notifier, NOTICE_WARNING,
		       "--slower-than keeps nothing, as no two of the probes make a call; record a "
		       "pair such as NAME__start and NAME__done, or declare one in a signature "
		       "file");
	filter->has_checked_pairs = true;
}

static struct sdt_error *finish(struct slow_filter *filter, const struct trace_event *end)
{
	TRY(calls_finish(filter->calls));
	check_pairs(filter);
	forget_touched(filter);
	return held_queue_finish(&filter->queue, end);
}

/* An older sdt knows nothing of omitted calls, but shows warnings. */
static struct sdt_error *start(struct slow_filter *filter, const struct trace_event *header)
{
	AUTO(buf) text = { 0 };

	filter->has_waits = header->header->has_waits;
	filter->omitted_ns = filter->queue.now_ns;
	buf_printf(&text,
		   "this trace is a selection: it has only the calls that took over %s, and "
		   "some around them",
		   format_duration(filter->options.slower_than_ns).text);
	TRY(held_queue_write(&filter->queue, header));
	return held_queue_write(&filter->queue,
				&(struct trace_event){ TRACE_NOTE, -1, header->time_ns, NO_THREAD,
						       .note = { true, buf_text(&text) } });
}

static struct sdt_error *take(struct slow_filter *filter, const struct trace_event *event)
{
	slow_filter_set_time(filter, event->time_ns);
	if (event->type != TRACE_HEADER)
		TRY(advance(filter));
	TRY(calls_put(filter->calls, event));
	if (event->type == TRACE_HIT)
		check_pairs(filter);
	if (event->type == TRACE_HEADER)
		return start(filter, event);
	if (event->type == TRACE_SITE || event->type == TRACE_PAIR)
		return filter->queue.next.put(filter->queue.next.context, event);
	if (event->type == TRACE_END)
		return finish(filter, event);
	if (event->type == TRACE_WAIT)
		TRY(note_waker(filter, event));
	if (event->type == TRACE_THREAD_END)
		history_remove(&filter->queue.held, event->thread.tid);
	return enqueue(filter, event);
}

/* A hit that is answered with the limit is not taken, so that the recorder can count it as lost. */
static struct sdt_error *put(void *context, const struct trace_event *event)
{
	struct slow_filter *filter = context;

	return filter->queue.full && event->type == TRACE_HIT ? TAKE(filter->queue.full)
							      : take(filter, event);
}

static struct sdt_error *flush(void *context)
{
	struct slow_filter *filter = context;

	if (!filter->has_said_threshold)
		notify(filter->options.notifier, NOTICE_INFO, "keeping the calls that take over %s",
		       format_duration(filter->options.slower_than_ns).text);
	filter->has_said_threshold = true;
	TRY(advance(filter));
	return filter->queue.next.flush ? filter->queue.next.flush(filter->queue.next.context)
					: NULL;
}

struct sdt_error *slow_filter_new(const struct slow_filter_options *options, struct trace_sink next,
				  struct slow_filter **filter)
{
	AUTO_PTR(slow_filter) made = calloc(1, sizeof(*made));
	const struct calls_consumer consumer = {
		.begin = on_begin, .end = on_end, .unnest = on_unnest, .context = made
	};

	TRY_ALLOC(made);
	made->options = *options;
	held_queue_init(&made->queue, &made->options, next);
	made->calls_options.memory_max = LIVE_CALLS_MEMORY_MAX;
	made->calls_options.notifier = options->notifier;
	TAILQ_INIT(&made->undecided);
	TRY(calls_new(&made->calls_options, consumer, &made->calls));
	*filter = TAKE(made);
	return NULL;
}

void slow_filter_free(struct slow_filter *filter)
{
	for (struct call *call = NULL;
	     filter->calls && (call = calls_next_open(filter->calls, call));)
		if (call->user)
			close_held(filter, TAKE(call->user));
	forget_touched(filter);
	held_queue_release(&filter->queue);
	calls_auto_free(&filter->calls);
	calls_options_release(&filter->calls_options);
	vec_free(&filter->touched);
	free(filter);
}

struct trace_sink slow_filter_sink(struct slow_filter *filter)
{
	return (struct trace_sink){ put, flush, filter };
}

void slow_filter_set_time(struct slow_filter *filter, uint64_t time_ns)
{
	filter->queue.now_ns = MAX(filter->queue.now_ns, time_ns);
}

struct slow_filter_totals slow_filter_totals(const struct slow_filter *filter)
{
	return (struct slow_filter_totals){ filter->call_count, filter->slow_count,
					    filter->queue.kept_hits, filter->queue.lost_hits };
}
