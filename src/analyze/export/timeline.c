#include "analyze/export/timeline.h"

#include "analyze/print/render.h"
#include "base/escape.h"
#include "base/units.h"
#include "trace/records.h"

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
	struct track track;
	VEC(struct span) outermost;
	struct side *idlest, *busiest; /* a queue, in the order of their last slices' ends */
};

struct timeline {
	struct report_options *options;
	const struct timeline_painter *painter;
	void *context;
	struct calls *calls;
	struct intmap threads; /* by pid and tid */
	struct arena arena;
	uint32_t track_count;
	struct buf key, name;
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
		side->track = (struct track){ timeline->track_count++, true, thread->track.thread,
					      &thread->track };
		TRY(timeline->painter->track(timeline->context, &side->track));
	}
	side->free_ns = span.to_ns;
	side->next = NULL;
	*(thread->idlest ? &thread->busiest->next : &thread->idlest) = side;
	thread->busiest = side;
	*track = &side->track;
	return NULL;
}

static struct sdt_error *put_slice(struct timeline *timeline, const struct call *call)
{
	struct span span = { call->begin->time_ns, call->end->time_ns };
	const struct key *by = call->pair->key;
	const struct track *track;
	struct thread *thread;
	bool nests = false;

	TRY(get_thread(timeline, &call->begin->thread, &thread));
	track = &thread->track;
	if (call->begin->thread.tid == call->end->thread.tid)
		TRY(nest(thread, span, &nests));
	if (!nests)
		TRY(take_side(timeline, thread, span, &track));
	timeline->name.size = 0;
	if (by->count && call_key(call, &timeline->key) && !timeline->key.failed)
		key_text(&timeline->name, by, timeline->key.data);
	else
		escape_terminal(&timeline->name, call->pair->name, strlen(call->pair->name));
	TRY(buf_check(&timeline->key));
	TRY(buf_check(&timeline->name));
	return timeline->painter->slice(timeline->context, track, call, buf_text(&timeline->name));
}

static struct sdt_error *put_instant(struct timeline *timeline, const struct trace_event *hit,
				     const char *unpaired)
{
	struct thread *thread;

	TRY(get_thread(timeline, &hit->thread, &thread));
	return timeline->painter->instant(timeline->context, &thread->track, hit, unpaired);
}

static struct sdt_error *put_call(void *context, struct call *call)
{
	static const char *const why[] = {
		[CALL_SPANS_LOSS] = "hits were lost meanwhile",
		[CALL_FAILED] = "failed",
		[CALL_NO_END] = "no end",
		[CALL_NO_BEGIN] = "no begin",
	};

	if (!call->selected)
		return NULL;
	if (call->outcome == CALL_WHOLE)
		return put_slice(context, call);
	if (call->begin)
		TRY(put_instant(context, call->begin, why[call->outcome]));
	return call->end && call->outcome != CALL_FAILED
		       ? put_instant(context, call->end, why[call->outcome])
		       : NULL;
}

struct sdt_error *timeline_new(struct report_options *options,
			       const struct timeline_painter *painter, void *context,
			       struct timeline **timeline)
{
	TRY_ALLOC(*timeline = calloc(1, sizeof(**timeline)));
	(*timeline)->options = options;
	(*timeline)->painter = painter;
	(*timeline)->context = context;
	return calls_new(&options->calls,
			 (struct calls_consumer){ .end = put_call, .context = *timeline },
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
	free(timeline);
}

struct sdt_error *timeline_put(struct timeline *timeline, const struct trace_event *event)
{
	bool wanted = export_wants(event);

	if (wanted)
		TRY(follow_name(timeline, &event->thread));
	TRY(calls_put(timeline->calls, event));
	if (wanted && !calls_uses(timeline->calls, &event->hit))
		return put_instant(timeline, event, NULL);
	return NULL;
}

struct sdt_error *timeline_finish(struct timeline *timeline)
{
	TRY(key_check(&timeline->options->calls.by, "--by"));
	return calls_finish(timeline->calls);
}

void timeline_loss_name(struct buf *out, const struct trace_loss *loss)
{
	buf_printf(out, "%s %s%s lost", loss->count ? format_count(loss->count).text : "uncounted",
		   loss->kind == LOSS_HITS ? "hit" : "process event", plural(loss->count));
}
