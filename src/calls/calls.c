/* Takes the events of a trace, and begins calls. */
#include "base/units.h"
#include "calls/tracker.h"

void calls_options_release(struct calls_options *options)
{
	pair_rules_release(&options->rules);
	key_release(&options->match);
	key_release(&options->by);
}

struct sdt_error *calls_new(struct calls_options *options, struct calls_consumer consumer,
			    struct calls **calls)
{
	TRY_ALLOC(*calls = malloc(sizeof(**calls)));
	**calls = (struct calls){
		.options = options,
		.consumer = consumer,
		.pairs = { .rules = &options->rules, .by = &options->by, .match = &options->match },
		.memory_max = options->memory_max ? options->memory_max : CALLS_MEMORY_MAX,
	};
	TAILQ_INIT(&(*calls)->open);
	return NULL;
}

void calls_free(struct calls *calls)
{
	size_t position = 0;

	for (struct tracked_call *call; (call = TAILQ_FIRST(&calls->open));) {
		TAILQ_REMOVE(&calls->open, call, by_age);
		partner_withdraw(calls, call);
		if (calls->consumer.discard)
			calls->consumer.discard(&call->call);
		call_drop(&call->call);
	}
	for (void *bound; (bound = intmap_next(&calls->filters, &position));)
		bound_filter_free(bound);
	threads_release(calls);
	calls_free_spare(calls);
	intmap_release(&calls->filters);
	intmap_release(&calls->buckets);
	strmap_release(&calls->syscalls);
	arena_release(&calls->arena);
	pair_table_release(&calls->pairs);
	buf_release(&calls->scratch);
	free(calls);
}

/* Takes over the hold. `begins` is NULL if the thread is not known. */
static inline struct sdt_error *open_call(struct calls *calls, struct thread *thread,
					  struct open_begins *begins, struct tracked_call *call,
					  const struct trace_event *hit, bool may_nest)
{
	const struct calls_consumer *consumer = &calls->consumer;
	bool can_end = thread;

	call->call.pair = &call->role->entry->pair;
	TAILQ_INSERT_TAIL(&calls->open, call, by_age);
	calls->open_bytes += call_memory(call);
	call->thread = thread;
	call->begins = begins;
	if (thread) {
		TAILQ_INSERT_TAIL(&thread->open, call, in_thread);
		TAILQ_INSERT_HEAD(&begins->calls, call, in_begins);
		begins->count++;
		if (likely(may_nest))
			nesting_push(call);
	}
	if (call->role->entry->match)
		TRY(partner_offer(calls, call, &can_end));
	if (consumer->begin)
		TRY(consumer->begin(consumer->context, &call->call, hit));
	if (unlikely(!can_end)) {
		call->outlived_ns = hit->time_ns;
		TRY(call_give_up(calls, call));
	}
	for (; unlikely(calls->open_bytes > calls->memory_max); calls->evicted++)
		TRY(call_give_up(calls, TAILQ_FIRST(&calls->open)));
	return NULL;
}

static inline struct sdt_error *new_begin(struct calls *calls, const struct thread *thread,
					  const struct trace_event *hit, struct tracked_call **call)
{
	struct sdt_error *error;

	TRY(call_new(calls, hit, call));
	if (!calls->tracks_waits || !thread)
		return NULL;
	error = waits_snapshot(thread, &(*call)->waits_at_begin);
	if (error)
		call_drop(&(*call)->call);
	return error;
}

static inline struct sdt_error *put_begin(struct calls *calls, struct thread *thread,
					  const struct role *role, const struct trace_event *hit)
{
	struct open_begins *begins = NULL;
	struct tracked_call *call;

	if (thread)
		TRY(thread_begins(thread, role->entry, &begins));
	if (unlikely(role->entry->undone) && (!begins || begins->count || is_idle_status(hit)))
		return NULL;
	TRY(new_begin(calls, thread, hit, &call));
	call->role = role;
	return open_call(calls, thread, begins, call, hit, hit->time_ns >= calls->clean_from_ns);
}

/* The site of an end may be announced after the hit that it ends, as when a library is loaded. */
static struct sdt_error *keep_early(struct calls *calls, struct thread *thread,
				    const struct trace_event *hit)
{
	struct tracked_call *call;

	if (thread->early)
		call_drop(&TAKE(thread->early)->call);
	TRY(new_begin(calls, thread, hit, &call));
	thread->early = call;
	return NULL;
}

static struct sdt_error *open_early(struct calls *calls, struct thread *thread)
{
	struct tracked_call *call = thread->early;
	const struct role *role = calls->pairs.sites.items[call->call.begin->hit.site->id]->first;
	struct open_begins *begins;

	if (!role || !role->begins || role->entry->undone)
		return NULL;
	TRY(thread_begins(thread, role->entry, &begins));
	call->role = role;
	thread->early = NULL;
	return open_call(calls, thread, begins, call, call->call.begin, false);
}

static struct sdt_error *end_process(struct calls *calls, const struct trace_event *event)
{
	bool has_exited = event->type == TRACE_EXIT && event->exit.kind != EXIT_SIGNAL;
	uint32_t pid = (uint32_t)event->thread.pid;

	for (struct process *process; (process = intmap_get(&calls->processes, pid));) {
		struct thread *thread = LIST_FIRST(&process->threads);

		if (thread && has_exited)
			TRY(ends_put_exit(calls, thread, event->time_ns));
		if (thread)
			TRY(ends_put_thread_end(calls, thread));
		else
			process_remove(calls, process);
	}
	return NULL;
}

/* The first thread keeps its id until its process exits, and only that tells how it ended. */
static bool awaits_exit(const struct thread *thread)
{
	return thread->tid == thread->process->pid && is_in_status_call(thread);
}

/* A call that was open during a loss will never be timed, so nothing lies in it. */
static inline struct sdt_error *catch_up_with_loss(struct calls *calls, struct thread *thread)
{
	for (struct tracked_call *call;
	     (call = thread->bottom) &&
	     unlikely(call->stored_begin.event.time_ns < calls->clean_from_ns);)
		TRY(call->failure == FAILURE_NONE ? nesting_unnest(call)
						  : call_give_up(calls, call));
	return NULL;
}

/* Sets *thread to NULL if the hit's is not known. */
static inline struct sdt_error *enter_thread(struct calls *calls, const struct trace_event *hit,
					     struct thread **thread)
{
	int32_t pid = hit->thread.pid;

	*thread = NULL;
	if (unlikely(hit->thread.tid < 0))
		return NULL;
	*thread = thread_find(calls, &hit->thread);
	if (*thread && unlikely((*thread)->process->pid != pid) && pid >= 0 &&
	    (*thread)->process->pid >= 0)
		TRY(ends_put_thread_end(calls, TAKE(*thread)));
	if (unlikely(!*thread))
		TRY(thread_add(calls, &hit->thread, thread));
	TRY(catch_up_with_loss(calls, *thread));
	nesting_advance(*thread, hit->time_ns);
	return unlikely((*thread)->early) ? open_early(calls, *thread) : NULL;
}

static inline struct sdt_error *put_hit(struct calls *calls, const struct trace_event *hit)
{
	const struct calls_consumer *consumer = &calls->consumer;
	const struct site_roles *roles;
	struct thread *thread = NULL;

	if (unlikely(!calls->pairs.is_settled))
		TRY(pair_table_settle(&calls->pairs));
	roles = calls->pairs.sites.items[hit->hit.site->id];
	if (roles->first || roles->fails || roles->may_begin) {
		TRY(enter_thread(calls, hit, &thread));
		TRY(ends_put_hit(calls, thread, roles, hit));
	}
	if (thread && unlikely(thread->has_failing_end) && roles->begins)
		TRY(ends_settle_failure(calls, thread, roles));
	if (consumer->hit)
		TRY(consumer->hit(consumer->context, hit, calls_innermost(calls, &hit->thread)));
	for (const struct role *role = roles->first; role; role = role->next)
		if (role->begins)
			TRY(put_begin(calls, thread, role, hit));
	return thread && !roles->first && roles->may_begin ? keep_early(calls, thread, hit) : NULL;
}

static void put_loss(struct calls *calls, const struct trace_event *event)
{
	uint64_t until_ns = MAX(event->loss.until_ns, event->time_ns);

	if (event->loss.kind == LOSS_HITS && until_ns >= calls->clean_from_ns)
		calls->clean_from_ns = until_ns + (until_ns < UINT64_MAX);
}

static struct sdt_error *put_other(struct calls *calls, const struct trace_event *event)
{
	struct thread *thread;

	switch (event->type) {
	case TRACE_HEADER:
		calls->tracks_waits = calls->options->wants_parts && event->header->has_waits;
		return NULL;
	case TRACE_SITE:
		TRY(pair_table_add_site(&calls->pairs, event->site));
		TRY(key_bind(&calls->options->by, event->site));
		return key_bind(&calls->options->match, event->site);
	case TRACE_PAIR:
		return pair_table_declare(&calls->pairs, event->pair);
	case TRACE_LOST:
		put_loss(calls, event);
		return NULL;
	case TRACE_WAIT:
		thread = calls->tracks_waits ? thread_find(calls, &event->thread) : NULL;
		return thread ? waits_put(calls, thread, event) : NULL;
	case TRACE_THREAD_END:
		thread = thread_find(calls, &event->thread);
		return thread && !awaits_exit(thread) ? ends_put_thread_end(calls, thread) : NULL;
	case TRACE_OMITTED:
		thread = thread_find(calls, &event->thread);
		return thread ? ends_put_omitted(calls, thread, event->omitted.pair) : NULL;
	case TRACE_EXEC:
	case TRACE_EXIT:
		return end_process(calls, event);
	default:
		return NULL;
	}
}

struct sdt_error *calls_put(struct calls *calls, const struct trace_event *event)
{
	calls->now_ns = MAX(calls->now_ns, event->time_ns);
	return likely(event->type == TRACE_HIT) ? put_hit(calls, event) : put_other(calls, event);
}

struct sdt_error *calls_finish(struct calls *calls)
{
	TRY(pair_table_settle(&calls->pairs));
	TRY(pair_table_check(&calls->pairs, calls->options->notifier));
	if (calls->evicted)
		notify(calls->options->notifier, NOTICE_WARNING,
		       "begins without an end filled %s, so the oldest %s count as unmatched",
		       format_size(calls->memory_max).text, format_count(calls->evicted).text);
	while (!TAILQ_EMPTY(&calls->open))
		TRY(call_give_up(calls, TAILQ_FIRST(&calls->open)));
	return NULL;
}

const struct pair *calls_pair(const struct calls *calls, size_t index)
{
	return index < calls->pairs.entries.count ? &calls->pairs.entries.items[index]->pair : NULL;
}

enum hit_use calls_use_of(const struct calls *calls, const struct trace_hit *hit)
{
	enum hit_use use = HIT_UNUSED;

	for (const struct role *role = calls->pairs.sites.items[hit->site->id]->first; role;
	     role = role->next) {
		if (role->begins || role->ends)
			return HIT_BOUNDS_CALL;
		if (role->marks_done)
			use = HIT_MARKS_DONE;
	}
	return use;
}

struct call *calls_innermost(struct calls *calls, const struct trace_thread *ids)
{
	const struct thread *thread = thread_find(calls, ids);

	return thread && thread->top ? &thread->top->call : NULL;
}

struct call *calls_outermost(struct calls *calls, const struct trace_thread *ids)
{
	const struct thread *thread = thread_find(calls, ids);

	return thread && thread->bottom ? &thread->bottom->call : NULL;
}

bool calls_any_open(struct calls *calls, const struct trace_thread *ids)
{
	const struct thread *thread = thread_find(calls, ids);

	return thread && (!TAILQ_EMPTY(&thread->open) || thread->early);
}

struct call *calls_next_open(const struct calls *calls, const struct call *previous)
{
	struct tracked_call *call =
		previous ? TAILQ_NEXT(tracked(previous), by_age) : TAILQ_FIRST(&calls->open);

	while (call && call->failure != FAILURE_NONE)
		call = TAILQ_NEXT(call, by_age);
	return call ? &call->call : NULL;
}
