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

static struct sdt_error *put_slice(struct timeline *timeline, struct mark *mark)
{
	const struct call *call = mark->call;
	struct span span = { call->begin->time_ns, call->end->time_ns };
	struct export *export = timeline->export;
	struct thread *thread;
	bool nests = false;

	TRY(get_thread(timeline, &call->begin->thread, &thread));
	mark->track = &thread->track;
	/* A call that an error cut short may end before one that began in it. */
	if (!call->overlaps)
		TRY(nest(thread, span, &nests));
	if (!nests)
		TRY(take_side(timeline, thread, span, &mark->track));
	timeline->name.size = 0;
	if (export_own_key(export, mark->open))
		export_key_text(export, &timeline->name, call->pair->key, export->key.data);
	else
		escape_terminal(&timeline->name, call->pair->name, strlen(call->pair->name));
	mark->name = buf_text(&timeline->name);
	TRY(buf_check(&timeline->name));
	return timeline->painter->slice(timeline->context, mark);
}

static struct sdt_error *put_instant(struct timeline *timeline, struct mark *mark)
{
	mark->name = mark->event->hit.site->probe;
	TRY(timeline_track(timeline, &mark->event->thread, &mark->track));
	return timeline->painter->instant(timeline->context, mark);
}

static struct sdt_error *begin_call(void *context, struct open_call *open,
				    const struct trace_event *hit)
{
	return export_keep_stack(((struct timeline *)context)->export, &open->call, hit);
}

struct sdt_error *timeline_end(void *context, struct open_call *open)
{
	struct timeline *timeline = context;
	AUTO_FREE char *stack = export_take_stack(timeline->export, &open->call);
	struct mark mark = { .open = open, .stack = stack };

	if (!open->call.selected)
		return NULL;
	mark.call = export_masked_call(timeline->export, &open->call);
	mark.event = mark.call->begin;
	if (call_is_timed(mark.call))
		return put_slice(timeline, &mark);
	if (mark.event)
		TRY(put_instant(timeline, &mark));
	mark.event = mark.call->end;
	mark.stack = NULL;
	return mark.event ? put_instant(timeline, &mark) : NULL;
}

static struct sdt_error *put_wait(struct timeline *timeline, const struct trace_event *event)
{
	static const enum share_state states[] = {
		[WAIT_BLOCKED] = SHARE_BLOCKED,
		[WAIT_RUNNABLE] = SHARE_RUNNABLE,
		[WAIT_UNKNOWN] = SHARE_UNKNOWN,
	};
	struct mark mark = { .event = event };
	struct thread *thread;

	if (event->wait.since_ns > event->time_ns || event->wait.goes_on)
		return NULL;
	TRY(get_thread(timeline, &event->thread, &thread));
	if (thread->waits.kind != TRACK_OF_WAITS) {
		TRY(check_room(timeline));
		thread->waits = (struct track){ timeline->track_count++, TRACK_OF_WAITS,
						thread->track.thread, &thread->track };
		TRY(timeline->painter->track(timeline->context, &thread->waits));
	}
	timeline->name.size = 0;
	export_state_name(&timeline->name, states[event->wait.kind], event->wait.syscall);
	mark.track = &thread->waits;
	mark.name = buf_text(&timeline->name);
	TRY(buf_check(&timeline->name));
	return timeline->painter->wait(timeline->context, &mark);
}

void timeline_init(struct timeline *timeline, struct export *export,
		   const struct timeline_painter *painter, void *context)
{
	*timeline = (struct timeline){ .export = export, .painter = painter, .context = context };
	export->options->calls.wants_parts = true;
	export->options->also = (struct calls_consumer){ .begin = begin_call,
							 .end = timeline_end,
							 .context = timeline };
}

void timeline_release(struct timeline *timeline)
{
	size_t position = 0;

	for (struct thread *thread; (thread = intmap_next(&timeline->threads, &position));)
		vec_free(&thread->outermost);
	intmap_release(&timeline->threads);
	arena_release(&timeline->arena);
	buf_release(&timeline->name);
	buf_release(&timeline->annotation);
	buf_release(&timeline->text);
}

struct sdt_error *timeline_put(struct timeline *timeline, const struct trace_event *event)
{
	struct export *export = timeline->export;

	if (export_wants(event, TRACE_WAIT) && timeline->painter->wait)
		return put_wait(timeline, event);
	if (!export_wants(event, TRACE_HIT))
		return NULL;
	TRY(follow_name(timeline, &event->thread));
	if (calls_use_of(export->sums->calls, &event->hit) == HIT_BOUNDS_CALL)
		return NULL;
	return put_instant(timeline, &(struct mark){ .event = export_masked_hit(export, event),
						     .stack = export_stack(export, &event->hit) });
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

static void annotate_flag(annotation_writer *write, struct buf *out, const char *name, bool is_set)
{
	if (is_set)
		write(out, &(struct annotation){ name, TYPE_BOOL, { .u = true } });
}

static void annotate_hit(struct timeline *timeline, const struct trace_hit *hit, const char *side,
			 annotation_writer *write, struct buf *out)
{
	for (uint8_t i = 0; i < hit->site->argument_count; i++) {
		const struct argument *argument = &hit->site->arguments[i];

		write(out, &(struct annotation){ annotation_name(timeline, "", side, argument),
						 argument->type, hit->values[i] });
		if (hit->values[i].truncated)
			annotate_flag(write, out,
				      annotation_name(timeline, "sdt.truncated.", side, argument),
				      true);
		timeline->text.size = 0;
		if (label_put(&timeline->text, argument, &hit->values[i]))
			annotate_text(write, out,
				      annotation_name(timeline, "sdt.label.", side, argument),
				      buf_text(&timeline->text));
	}
}

static void annotate_time(annotation_writer *write, struct buf *out, const char *name, uint64_t ns)
{
	if (ns)
		write(out, &(struct annotation){ name, TYPE_U64, { .u = ns } });
}

static void annotate_call(struct timeline *timeline, const struct call *call,
			  annotation_writer *write, struct buf *out)
{
	static const char *const unpaired[] = {
		[CALL_RUNNING] = "still running",
		[CALL_NO_END] = "no end",
		[CALL_SPANS_LOSS] = "hits were lost meanwhile",
		[CALL_NO_BEGIN] = "no begin",
	};

	if (!call_is_timed(call))
		annotate_text(write, out, "sdt.unpaired", unpaired[call->outcome]);
	else if (call_own_end(call))
		annotate_hit(timeline, &call->end->hit, "end.", write, out);
	annotate_flag(write, out, "sdt.failed", call->outcome == CALL_FAILED);
	annotate_flag(write, out, "sdt.guessed", call->guessed);
	annotate_flag(write, out, "sdt.began_before", call->began_before);
	annotate_time(write, out, "sdt.queued_ns", export_part_ns(call, &queued_part));
	annotate_time(write, out, "sdt.shared_ns", export_part_ns(call, &shared_part));
	if (call->error) {
		timeline->text.size = 0;
		export_text(timeline->export, &timeline->text, call->error);
		annotate_text(write, out, "sdt.error", buf_text(&timeline->text));
	}
}

void timeline_annotate(struct timeline *timeline, const struct mark *mark, annotation_writer *write,
		       struct buf *out)
{
	annotate_hit(timeline, &mark->event->hit, "", write, out);
	if (mark->call)
		annotate_call(timeline, mark->call, write, out);
	if (mark->stack)
		annotate_text(write, out, "sdt.stack", mark->stack);
	out->failed |= timeline->annotation.failed || timeline->text.failed;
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
