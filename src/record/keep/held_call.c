#include "record/keep/held_call.h"

#include "record/keep/event_copy.h"

struct sdt_error *held_calls_add_pair(struct held_calls *all, const struct pair *pair)
{
	while (all->omitted.count <= pair->index)
		TRY(vec_push(&all->omitted, (struct omitted_pair){ 0 }));
	all->omitted.items[pair->index].pair = pair;
	return NULL;
}

struct sdt_error *held_call_new(const struct call *call, struct held_call **held)
{
	TRY_ALLOC(*held = malloc(sizeof(**held)));
	**held = (struct held_call){
		.pair = call->pair,
		.parent = held_call_ref(call->parent ? call->parent->user : NULL),
		.references = 1,
		.tid = call->begin->thread.tid,
		.begin_ns = call->begin->time_ns,
		.is_open = true,
	};
	STAILQ_INIT(&(*held)->parked);
	return NULL;
}

struct held_call *held_call_ref(struct held_call *call)
{
	if (call)
		call->references++;
	return call;
}

struct sdt_error *held_call_add_blocker(struct held_call *call, struct held_call *blocker)
{
	vec_each(known, &call->blockers)
		if (*known == blocker)
			return NULL;
	if (!blocker || blocker == call || call->blockers.count >= HELD_BLOCKERS_MAX)
		return NULL;
	TRY(vec_push(&call->blockers, blocker));
	held_call_ref(blocker);
	return NULL;
}

void held_call_forget_blockers(struct held_calls *all, struct held_call *call)
{
	vec_each(blocker, &call->blockers)
		held_call_unref(all, *blocker);
	vec_free(&call->blockers);
}

static void count_as_omitted(struct held_calls *all, const struct held_call *call)
{
	struct omitted_pair *omitted;

	if (call->is_kept || held_call_parent(call) || call->pair->index >= all->omitted.count)
		return;
	omitted = &all->omitted.items[call->pair->index];
	omitted->calls++;
	omitted->total_ns += call->duration_ns;
}

void held_call_unref(struct held_calls *all, struct held_call *call)
{
	while (call && !--call->references) {
		struct held_call *parent = call->parent;

		count_as_omitted(all, call);
		held_call_forget_blockers(all, call);
		for (struct held_event *event; (event = held_call_unpark(all, call));)
			free(event);
		free(call);
		call = parent;
	}
}

struct held_call *held_call_parent(const struct held_call *call)
{
	struct held_call *parent = call->parent;

	while (parent && parent->overlaps)
		parent = parent->parent;
	return parent;
}

bool held_call_is_wanted(const struct held_call *call)
{
	while (call && !call->is_kept)
		call = held_call_parent(call);
	return call;
}

struct held_event *held_event_new(const struct trace_event *event, struct held_call *const *calls,
				  size_t count)
{
	size_t size = sizeof(struct held_event) + count * sizeof(*calls) + event_copy_size(event);
	struct held_event *held = malloc(size);

	if (!held)
		return NULL;
	/* An event may be all that keeps its calls in memory. */
	held->size = size + count * sizeof(**calls);
	held->call_count = (uint32_t)count;
	for (size_t i = 0; i < count; i++)
		held->calls[i] = held_call_ref(calls[i]);
	event_copy(&held->event, held->calls + count, event);
	return held;
}

static void let_go(struct held_calls *all, struct held_event *event)
{
	while (event->call_count)
		held_call_unref(all, event->calls[--event->call_count]);
}

void held_event_free(struct held_calls *all, struct held_event *event)
{
	let_go(all, event);
	free(event);
}

void held_event_park(struct held_calls *all, struct held_event *event, struct held_call *call)
{
	held_call_ref(call);
	let_go(all, event);
	STAILQ_INSERT_TAIL(&call->parked, event, link);
	all->parked_bytes += event->size;
	held_call_unref(all, call);
}

struct held_event *held_call_unpark(struct held_calls *all, struct held_call *call)
{
	struct held_event *event = STAILQ_FIRST(&call->parked);

	if (event) {
		STAILQ_REMOVE_HEAD(&call->parked, link);
		all->parked_bytes -= event->size;
	}
	return event;
}

struct thread_history *history_of(const struct held_calls *all, int32_t tid)
{
	return intmap_get(&all->histories, (uint64_t)tid);
}

static void history_free(struct held_calls *all, struct thread_history *history)
{
	for (size_t i = 0; history && i < WAKER_CALLS_MAX; i++)
		held_call_unref(all, history->calls[i]);
	free(history);
}

struct sdt_error *history_add(struct held_calls *all, struct held_call *call)
{
	struct thread_history *history = history_of(all, call->tid);

	if (!history) {
		AUTO_FREE struct thread_history *made = calloc(1, sizeof(*made));

		TRY_ALLOC(made);
		TRY(intmap_put(&all->histories, (uint64_t)call->tid, made));
		history = TAKE(made);
	}
	held_call_unref(all, history->calls[WAKER_CALLS_MAX - 1]);
	memmove(history->calls + 1, history->calls, (WAKER_CALLS_MAX - 1) * sizeof(call));
	history->calls[0] = held_call_ref(call);
	return NULL;
}

void histories_release(struct held_calls *all)
{
	struct thread_history *history;

	for (size_t at = 0; (history = intmap_next(&all->histories, &at));)
		history_free(all, history);
	intmap_release(&all->histories);
}

void history_remove(struct held_calls *all, int32_t tid)
{
	history_free(all, intmap_remove(&all->histories, (uint64_t)tid));
}
