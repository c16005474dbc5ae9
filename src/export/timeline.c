#include "export/timeline.h"

#include "base/escape.h"
#include "base/labels.h"
#include "base/units.h"
#include "trace/records.h"
#include "views/print/render.h"

/* Past it, the older half of a thread's outermost slices is remembered as one. */
#define SPANS_MAX 4096
#define TRACKS_MAX 1000000

struct span {
	uint64_t from_ns, to_ns;
};

struct side {
	struct track track;
	uint64_t free_ns; /* the end of its last slice */
	struct side *next;
};

struct thread {
	struct track track, waits; /* `waits` is all zeros until there is one */
	VEC(struct span) outermost;
	struct side *idlest, *busiest; /* a queue, in the order of their last slices' ends */
};

struct timeline {
	const struct export_options *options;
	const struct timeline_painter *painter;
	void *context;
	struct calls *calls;
	struct intmap threads; /* by pid and tid */
	struct arena arena;
	uint32_t track_count;
	struct buf key, name, stack, annotation, label;
};

static struct sdt_error *check_room(const struct timeline *timeline)
{
	if (timeline->track_count < TRACKS_MAX)
		return NULL;
	return error_hint(error_new(ERROR_LIMIT,
				    "the timeline needs more than the limit of %s tracks",
				    format_count(TRACKS_MAX).text),
			  "export a part, with --since and --until or --pid");
}

static struct sdt_error *get_thread(struct timeline *timeline, const struct trace_thread *ids,
				    struct thread **thread)
{
	struct track *track;

	*thread = intmap_get(&timeline->threads, thread_key(ids));
	if (*thread)
		return NULL;
	TRY(check_room(timeline));
	TRY_ALLOC(*thread = arena_alloc(&timeline->arena, 1, sizeof(**thread)));
	track = &(*thread)->track;
	*track = (struct track){ .index = timeline->track_count++, .thread = *ids };
	track->thread.pid = ids->pid < 0 ? TRACK_UNKNOWN_ID : ids->pid;
	track->thread.tid = ids->tid < 0 ? TRACK_UNKNOWN_ID : ids->tid;
	TRY(intmap_put(&timeline->threads, thread_key(ids), *thread));
	return timeline->painter->track(timeline->context, track);
}

struct sdt_error *timeline_track(struct timeline *timeline, const struct trace_thread *ids,
				 const struct track **track)
{
	struct thread *thread;

	TRY(get_thread(timeline, ids, &thread));
	*track = &thread->track;
	return NULL;
}

static struct sdt_error *follow_name(struct timeline *timeline, const struct trace_thread *ids)
{
	struct thread *thread = intmap_get(&timeline->threads, thread_key(ids));

	if (!thread)
		return get_thread(timeline, ids, &thread);
	if (!*ids->comm || strcmp(thread->track.thread.comm, ids->comm) == 0)
		return NULL;
	memcpy(thread->track.thread.comm, ids->comm, COMM_SIZE);
	return timeline->painter->track(timeline->context, &thread->track);
}

/* Earlier slices ended earlier. So the span nests, unless it starts inside one of them. */
static struct sdt_error *nest(struct thread *thread, struct span span, bool *nests)
{
	struct span *spans = thread->outermost.items;
	size_t low = 0, count = thread->outermost.count;

	for (size_t high = count; low < high;) {
		size_t middle = (low + high) / 2;

		if (spans[middle].from_ns < span.from_ns)
			low = middle + 1;
		else
			high = middle;
	}
	*nests = (!low || spans[low - 1].to_ns <= span.from_ns) &&
		 (!count || spans[count - 1].to_ns <= span.to_ns);
	if (!*nests)
		return NULL;
	if (low == SPANS_MAX) {
		low = SPANS_MAX / 2 + 1;
		spans[0].to_ns = spans[SPANS_MAX / 2 - 1].to_ns;
		memmove(spans + 1, spans + SPANS_MAX / 2, SPANS_MAX / 2 * sizeof(*spans));
	}
	thread->outermost.count = low;
	return vec_push(&thread->outermost, span);
}

static struct sdt_error *take_side(struct timeline *timeline, struct thread *thread,
				   struct span span, const struct track **track)
{
	struct side *side = thread->idlest;

	if (side && side->free_ns <= span.from_ns) {
		thread->idlest = side->next;
	} else {
		TRY(check_room(timeline));
		TRY_ALLOC(side = arena_alloc(&timeline->arena, 1, sizeof(*side)));
		side->track = (struct track){ timeline->track_count++, TRACK_OF_OVERLAPS,
					      thread->track.thread, &thread->track };
		TRY(timeline->painter->track(timeline->context, &side->track));
	}
	side->free_ns = span.to_ns;
	side->next = NULL;
	*(thread->idlest ? &thread->busiest->next : &thread->idlest) = side;
	thread->busiest = side;
	*track = &side->track;
	return NULL;
}

/* Sets *text to NULL if the hit has no stack. */
static struct sdt_error *stack_text(struct timeline *timeline, const struct trace_hit *hit,
				    const char **text)
{
	struct buf *out = &timeline->stack;

	*text = NULL;
	if (!hit->stack)
		return NULL;
	out->size = 0;
	export_stack_names(out, hit->stack, '\n');
	*text = buf_text(out);
	return buf_check(out);
}

/* A call does not keep the stack of its begin, so it waits in the call's `user`. */
static struct sdt_error *keep_stack(void *context, struct call *call, const struct trace_event *hit)
{
	const char *text;

	TRY(stack_text(context, &hit->hit, &text));
	if (text)
		TRY_ALLOC(call->user = strdup(text));
	return NULL;
}

static void drop_stack(struct call *call)
{
	free(TAKE(call->user));
}

static struct sdt_error *put_slice(struct timeline *timeline, struct call *call)
{
	struct span span = { call->begin->time_ns, call->end->time_ns };
	struct mark mark = { .event = call->begin, .call = call, .stack = call->user };
	struct thread *thread;
	bool nests = false;

	TRY(get_thread(timeline, &call->begin->thread, &thread));
	mark.track = &thread->track;
	if (call->begin->thread.tid == call->end->thread.tid)
		TRY(nest(thread, span, &nests));
	if (!nests)
		TRY(take_side(timeline, thread, span, &mark.track));
	timeline->name.size = 0;
	if (export_own_key(call, &timeline->key))
		export_key_text(&timeline->name, timeline->options, call->pair->key,
				timeline->key.data);
	else
		escape_terminal(&timeline->name, call->pair->name, strlen(call->pair->name));
	mark.name = buf_text(&timeline->name);
	TRY(buf_check(&timeline->key));
	TRY(buf_check(&timeline->name));
	return timeline->painter->slice(timeline->context, &mark);
}

static struct sdt_error *put_instant(struct timeline *timeline, const struct trace_event *hit,
				     struct call *call, const char *unpaired)
{
	struct mark mark = {
		.name = hit->hit.site->probe, .event = hit, .call = call, .unpaired = unpaired
	};

	TRY(timeline_track(timeline, &hit->thread, &mark.track));
	if (call && hit == call->begin)
		mark.stack = call->user;
	else
		TRY(stack_text(timeline, &hit->hit, &mark.stack));
	return timeline->painter->instant(timeline->context, &mark);
}

static struct sdt_error *draw_call(struct timeline *timeline, struct call *call)
{
	static const char *const why[] = {
		[CALL_SPANS_LOSS] = "hits were lost meanwhile",
		[CALL_NO_END] = "no end",
		[CALL_NO_BEGIN] = "no begin",
	};

	if (call_is_timed(call))
		return put_slice(timeline, call);
	if (call->begin)
		TRY(put_instant(timeline, call->begin, call, why[call->outcome]));
	return call->end ? put_instant(timeline, call->end, call, why[call->outcome]) : NULL;
}

static struct sdt_error *put_call(void *context, struct call *call)
{
	struct timeline *timeline = context;

	if (call->selected) {
		struct call masked = export_masked_call(timeline->options, call);

		TRY(draw_call(timeline, &masked));
	}
	drop_stack(call);
	return NULL;
}

static struct sdt_error *put_wait(struct timeline *timeline, const struct trace_event *event)
{
	struct mark mark = { .event = event };
	struct thread *thread;

	if (event->wait.since_ns > event->time_ns)
		return NULL;
	TRY(get_thread(timeline, &event->thread, &thread));
	if (thread->waits.kind != TRACK_OF_WAITS) {
		TRY(check_room(timeline));
		thread->waits = (struct track){ timeline->track_count++, TRACK_OF_WAITS,
						thread->track.thread, &thread->track };
		TRY(timeline->painter->track(timeline->context, &thread->waits));
	}
	timeline->name.size = 0;
	export_wait_name(&timeline->name, event->wait.kind == WAIT_BLOCKED, event->wait.syscall);
	mark.track = &thread->waits;
	mark.name = buf_text(&timeline->name);
	TRY(buf_check(&timeline->name));
	return timeline->painter->wait(timeline->context, &mark);
}

struct sdt_error *timeline_new(const struct export_options *options,
			       const struct timeline_painter *painter, void *context,
			       struct timeline **timeline)
{
	TRY_ALLOC(*timeline = calloc(1, sizeof(**timeline)));
	(*timeline)->options = options;
	(*timeline)->painter = painter;
	(*timeline)->context = context;
	return calls_new(&options->report->calls,
			 (struct calls_consumer){ .begin = keep_stack,
						  .end = put_call,
						  .discard = drop_stack,
						  .context = *timeline },
			 &(*timeline)->calls);
}

void timeline_free(struct timeline *timeline)
{
	size_t position = 0;

	if (!timeline)
		return;
	for (struct thread *thread; (thread = intmap_next(&timeline->threads, &position));)
		vec_free(&thread->outermost);
	if (timeline->calls)
		calls_free(timeline->calls);
	intmap_release(&timeline->threads);
	arena_release(&timeline->arena);
	buf_release(&timeline->key);
	buf_release(&timeline->name);
	buf_release(&timeline->stack);
	buf_release(&timeline->annotation);
	buf_release(&timeline->label);
	free(timeline);
}

struct sdt_error *timeline_put(struct timeline *timeline, const struct trace_event *event)
{
	bool wanted = export_wants(event);

	if (wanted)
		TRY(follow_name(timeline, &event->thread));
	TRY(calls_put(timeline->calls, event));
	if (wanted && calls_use_of(timeline->calls, &event->hit) != HIT_BOUNDS_CALL)
		return put_instant(timeline, export_masked_hit(timeline->options, event), NULL,
				   NULL);
	if (event->type == TRACE_WAIT && event->selection == EVENT_SELECTED &&
	    timeline->painter->wait)
		return put_wait(timeline, event);
	return NULL;
}

struct sdt_error *timeline_finish(struct timeline *timeline)
{
	TRY(key_check(&timeline->options->report->calls.by, "--by"));
	TRY(calls_finish(timeline->calls));
	TRY(buf_check(&timeline->annotation));
	return buf_check(&timeline->label);
}

/* Such as "sdt.truncated.end.query". */
static const char *annotation_name(struct timeline *timeline, const char *about, const char *side,
				   const struct argument *argument)
{
	struct buf *name = &timeline->annotation;

	name->size = 0;
	buf_puts(name, about);
	buf_puts(name, side);
	buf_puts(name, argument->name);
	return buf_text(name);
}

static void annotate_hit(struct timeline *timeline, const struct trace_hit *hit, const char *side,
			 annotation_writer *write, struct buf *out)
{
	for (uint8_t i = 0; i < hit->site->argument_count; i++) {
		const struct argument *argument = &hit->site->arguments[i];
		struct annotation annotation = { annotation_name(timeline, "", side, argument),
						 argument->type, hit->values[i] };

		write(out, &annotation);
		if (hit->values[i].truncated)
			write(out, &(struct annotation){ annotation_name(timeline, "sdt.truncated.",
									 side, argument),
							 TYPE_BOOL,
							 { .u = true } });
		timeline->label.size = 0;
		if (label_put(&timeline->label, argument, &hit->values[i])) {
			annotation = text_annotation(
				annotation_name(timeline, "sdt.label.", side, argument),
				buf_text(&timeline->label));
			write(out, &annotation);
		}
	}
}

void timeline_annotate(struct timeline *timeline, const struct mark *mark, annotation_writer *write,
		       struct buf *out)
{
	const struct call *call = mark->call;
	struct annotation text;

	annotate_hit(timeline, &mark->event->hit, "", write, out);
	if (call && call_is_timed(call) && call_own_end(call))
		annotate_hit(timeline, &call->end->hit, "end.", write, out);
	if (call && call->outcome == CALL_FAILED)
		write(out, &(struct annotation){ "sdt.failed", TYPE_BOOL, { .u = true } });
	if (call && call->guessed)
		write(out, &(struct annotation){ "sdt.guessed", TYPE_BOOL, { .u = true } });
	if (mark->unpaired) {
		text = text_annotation("sdt.unpaired", mark->unpaired);
		write(out, &text);
	}
	if (mark->stack) {
		text = text_annotation("sdt.stack", mark->stack);
		write(out, &text);
	}
}

void timeline_loss_name(struct buf *out, const struct trace_loss *loss)
{
	if (trace_loss_is_pause(loss))
		buf_puts(out, "recording paused");
	else
		buf_printf(out, "%s %s%s lost",
			   loss->count ? format_count(loss->count).text : "uncounted",
			   loss_noun(loss->kind), plural(loss->count));
}
