/*
 * A call is known to be slow once it has been open for the threshold, whether or not it ends. So
 * every event waits in one queue for the threshold plus --before, and by the time that it leaves,
 * its fate is known and the order of time is kept.
 */
#include "record/keep/slow_filter.h"

#include "base/units.h"
#include "record/keep/held_queue.h"

/* How often the trace is told of the calls that were left out, if nothing is kept meanwhile. */
#define OMITTED_PERIOD_NS (60 * NS_PER_S)

struct slow_filter {
	struct slow_filter_options options;
	struct calls_options calls_options;
	struct calls *calls;
	bool has_failed; /* a call, at the event at hand, which may so fail those around it too */
	bool has_checked_pairs, has_said_threshold;

	struct held_queue queue;
	uint64_t omitted_ns;		   /* when the trace was last told */
	TAILQ_HEAD(, held_call) undecided; /* oldest first */
	VEC(struct touch) touches;	   /* of the event at hand */
	VEC(struct held_call *) survivors; /* of the call that is ending */
	const struct trace_event *event;
};

static void decide(struct slow_filter *filter, struct held_call *call)
{
	if (call->is_undecided)
		TAILQ_REMOVE(&filter->undecided, call, undecided);
	call->is_undecided = false;
	if (!call->outlived)
		return;
	call->outlived->undecided_survivors--;
	call->outlived->has_kept_survivor |=
		call->is_slow || call->has_kept_survivor || call->places_failure;
	held_call_unref(&filter->queue, TAKE(call->outlived));
}

static struct sdt_error *turn_slow(struct slow_filter *filter, struct held_call *call)
{
	if (call->is_outermost) {
		TRY(held_queue_keep_before(&filter->queue, call));
		TRY(held_queue_write_omitted(&filter->queue));
	}
	call->is_slow = true;
	return NULL;
}

static struct sdt_error *advance(struct slow_filter *filter)
{
	const struct slow_filter_options *options = &filter->options;
	uint64_t now_ns = filter->queue.now_ns;

	for (struct held_call *oldest;
	     (oldest = TAILQ_FIRST(&filter->undecided)) &&
	     now_ns - MIN(oldest->begin_ns, now_ns) > options->slower_than_ns;) {
		if (!calls_lost_since(filter->calls, oldest->begin_ns))
			TRY(turn_slow(filter, oldest));
		decide(filter, oldest);
	}
	TRY(held_queue_release_before(&filter->queue, now_ns,
				      options->slower_than_ns + options->before_ns));
	if (now_ns - filter->omitted_ns < OMITTED_PERIOD_NS)
		return NULL;
	filter->omitted_ns = now_ns;
	return held_queue_write_omitted(&filter->queue);
}

static struct sdt_error *add_touch(struct slow_filter *filter, struct touch touch)
{
	TRY(vec_push(&filter->touches, touch));
	held_call_ref(touch.call);
	return NULL;
}

static struct sdt_error *set_pair(struct slow_filter *filter, struct held_call *call,
				  const struct pair *pair)
{
	while (filter->queue.pairs.count <= pair->index)
		TRY(vec_push(&filter->queue.pairs, (struct pair_count){ 0 }));
	filter->queue.pairs.items[pair->index].pair = call->pair = pair;
	return NULL;
}

/* A call of another pair around it may have missed its end. While that is young, it costs little.
 */
static const struct open_call *parent_of(const struct open_call *open)
{
	const struct open_call *parent = calls_parent_of(open), *around = open->around;

	if (parent || !around || around->call.pair == open->call.pair || around->call.overlaps)
		return parent;
	return ((const struct held_call *)around->user)->is_undecided ? around : NULL;
}

static struct sdt_error *on_begin(void *context, struct open_call *open,
				  const struct trace_event *hit)
{
	const struct open_call *parent = parent_of(open);
	struct slow_filter *filter = context;
	struct held_call *call;

	TRY_ALLOC(open->user = call = malloc(sizeof(*call)));
	*call = (struct held_call){ .references = 1,
				    .tid = hit->thread.tid,
				    .begin_ns = hit->time_ns,
				    .open = open,
				    .parent = held_call_ref(parent ? parent->user : NULL),
				    .is_outermost = !parent,
				    .is_undecided = true };
	TAILQ_INSERT_TAIL(&filter->undecided, call, undecided);
	TRY(set_pair(filter, call, open->call.pair));
	/* An earlier begin, whose end has only now got a site, is not this event. */
	return hit == filter->event ? add_touch(filter, (struct touch){ call, TOUCH_BEGINS })
				    : NULL;
}

/*
 * A failing end may be kept for the sake of a slow call around it, or of a begin in it that is
 * still open. A reader then needs its own call and those around that, or it would fail another.
 */
static void note_failure(const struct open_call *open)
{
	struct held_call *call = open->user, *around = open->around ? open->around->user : NULL;

	call->holds_survivor |= call->undecided_survivors || call->has_kept_survivor;
	if (open->call.outcome == CALL_FAILED && open->call.has_own_end)
		call->places_failure |= call->holds_survivor ||
					(around && around->is_slow && around->pair != call->pair);
	if (around) {
		around->holds_survivor |= call->holds_survivor;
		around->places_failure |= call->places_failure;
	}
}

/* A call without an end is kept however young it is, since its process may have died in it. */
static struct sdt_error *end_held(struct slow_filter *filter, const struct call *facts,
				  struct held_call *call)
{
	bool is_slow = facts->duration_ns > filter->options.slower_than_ns && facts->selected;
	bool is_unended = facts->outcome == CALL_NO_END || facts->outcome == CALL_RUNNING;
	struct pair_count *count;

	TRY(set_pair(filter, call, facts->pair));
	count = &filter->queue.pairs.items[facts->pair->index];
	filter->has_failed |= facts->outcome == CALL_FAILED && facts->has_own_end;
	call->is_timed = call_is_timed(facts);
	call->duration_ns = facts->duration_ns;
	call->holder_tid = calls_holder_of(call->open);
	call->transaction = calls_transaction_of(filter->calls, &facts->begin->thread);
	/* A slow call is still undecided only if its begin came late. */
	if (call->is_undecided &&
	    (is_slow || (is_unended && call->is_outermost && facts->selected)))
		TRY(turn_slow(filter, call));
	call->is_slow &= facts->selected && (is_slow || is_unended);
	/* For a call that failed earlier, this is the event that shows it, and a reader needs it
	 * too. */
	if (facts->end)
		TRY(add_touch(filter, (struct touch){ call, TOUCH_ENDS }));
	if (!is_slow && !(call_is_timed(facts) && facts->selected))
		return NULL;
	++*(call->is_outermost ? &count->outermost : &count->inner);
	if (is_slow && !call->is_outermost)
		return facts->end ? call_keep(facts, &call->unreported) : NULL;
	count->slow += is_slow;
	if (is_slow)
		filter->options.report(filter->options.context, facts);
	return NULL;
}

static struct sdt_error *on_pass_on(void *context, struct open_call *open, struct open_call *heir)
{
	struct slow_filter *filter = context;

	(void)heir;
	return open->call.overlaps ? NULL : vec_push(&filter->survivors, open->user);
}

static void note_survivors(struct slow_filter *filter, struct held_call *call)
{
	vec_each(each, &filter->survivors) {
		struct held_call *survivor = *each;

		if (survivor != call && survivor->is_undecided && !survivor->outlived) {
			survivor->outlived = held_call_ref(call);
			call->undecided_survivors++;
		}
	}
	filter->survivors.count = 0;
}

static void let_go(struct slow_filter *filter, struct open_call *open)
{
	struct held_call *call = TAKE(open->user);

	decide(filter, call);
	call->open = NULL;
	if (call->is_kept && !call->unreported)
		held_call_unref(&filter->queue, TAKE(call->parent));
	held_call_unref(&filter->queue, call);
}

static struct sdt_error *on_end(void *context, struct open_call *open)
{
	if (!open->user)
		return NULL;
	note_survivors(context, open->user);
	note_failure(open);
	TRY(end_held(context, &open->call, open->user));
	let_go(context, open);
	return NULL;
}

static void on_discard(void *context, struct open_call *open)
{
	let_go(context, open);
}

static struct sdt_error *enqueue(struct slow_filter *filter, const struct trace_event *event)
{
	bool is_of_thread = event->type == TRACE_HIT || event->type == TRACE_WAIT ||
			    event->type == TRACE_SAMPLE;
	const struct open_call *around =
		is_of_thread && (!filter->touches.count || filter->has_failed)
			? calls_innermost(filter->calls, &event->thread)
			: NULL;
	size_t count;

	if (around)
		TRY(add_touch(filter, (struct touch){ around->user, TOUCH_LIES_IN }));
	count = filter->touches.count;
	filter->touches.count = 0;
	return held_queue_push(&filter->queue, event, filter->touches.items, count);
}

static void forget_touches(struct slow_filter *filter)
{
	while (filter->touches.count)
		held_call_unref(&filter->queue,
				filter->touches.items[--filter->touches.count].call);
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
	forget_touches(filter);
	return held_queue_finish(&filter->queue, end);
}

/* Readers learn from this that the trace is a selection, also if it is cut short. */
static struct sdt_error *start(struct slow_filter *filter, const struct trace_event *header)
{
	filter->queue.parks = header->header->has_waits;
	filter->omitted_ns = filter->queue.now_ns;
	TRY(held_queue_write(&filter->queue, header));
	return held_queue_write(
		&filter->queue,
		&(struct trace_event){ TRACE_OMITTED, -1, header->time_ns, NO_THREAD,
				       .omitted = { "", filter->options.slower_than_ns, 0, 0 } });
}

static struct sdt_error *take(struct slow_filter *filter, const struct trace_event *event)
{
	filter->event = event;
	filter->has_failed = false;
	filter->survivors.count = 0;
	slow_filter_set_time(filter, event->time_ns);
	/* A loss comes first, so that the calls that it has cut do not turn slow. */
	if (event->type != TRACE_HEADER && event->type != TRACE_LOST)
		TRY(advance(filter));
	TRY(calls_put(filter->calls, event));
	if (event->type == TRACE_HIT)
		check_pairs(filter);
	if (event->type == TRACE_HEADER)
		return start(filter, event);
	if (event->type == TRACE_PAIR)
		filter->queue.parks |= *event->pair->holder || *event->pair->may_hold;
	if (event->type == TRACE_SITE || event->type == TRACE_PAIR)
		return filter->queue.next.put(filter->queue.next.context, event);
	return event->type == TRACE_END ? finish(filter, event) : enqueue(filter, event);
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
	const struct calls_consumer consumer = { .begin = on_begin,
						 .end = on_end,
						 .pass_on = on_pass_on,
						 .discard = on_discard,
						 .context = made };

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
	forget_touches(filter);
	held_queue_release(&filter->queue);
	calls_auto_free(&filter->calls);
	calls_options_release(&filter->calls_options);
	vec_free(&filter->queue.pairs);
	vec_free(&filter->touches);
	vec_free(&filter->survivors);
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
	struct slow_filter_totals totals = { .kept_hits = filter->queue.kept_hits,
					     .lost_hits = filter->queue.lost_hits };

	vec_each(count, &filter->queue.pairs) {
		totals.calls += count->outermost + (count->reports_inner ? count->inner : 0);
		totals.slow_calls += count->slow;
	}
	return totals;
}
