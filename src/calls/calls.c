/* Takes the events of a trace, and begins calls. */
#include "base/units.h"
#include "calls/identity.h"
#include "calls/threads.h"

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
		if (call->open.user && calls->consumer.discard)
			calls->consumer.discard(calls->consumer.context, &call->open);
		tracked_free(call);
	}
	for (void *bound; (bound = intmap_next(&calls->filters, &position));)
		bound_filter_free(bound);
	threads_release(calls);
	calls_free_spare(calls);
	intmap_release(&calls->filters);
	intmap_release(&calls->buckets);
	strmap_release(&calls->syscalls);
	strmap_release(&calls->hot_functions);
	if (calls->recorder_pairs)
		pair_table_release(calls->recorder_pairs);
	arena_release(&calls->arena);
	pair_table_release(&calls->pairs);
	buf_release(&calls->scratch);
	free(calls);
}

/*
 * A call that begins where an open one did, and as deep in the stack, cannot lie in that one. And
 * if a signature says that ends may be missing, two open calls in a thread show that they are: of
 * neither is it then known to be still running.
 */
static inline void note_older(struct tracked_call *older, struct tracked_call *call)
{
	const struct trace_pair *declared = call->role->entry->declared;
	const struct trace_hit *hit = &call->begin.hit;

	if (declared->recursive)
		return;
	if (hit->stack_pointer && older->begin.hit.stack_pointer == hit->stack_pointer &&
	    older->begin.hit.site == hit->site)
		partner_note_twin(older, call);
	if (*declared->hint) {
		older->outlived_ns = older->begin.time_ns;
		call->outlived_ns = call->begin.time_ns;
	}
}

static inline void enter_lane(struct tracked_call *call, struct thread *thread, struct lane *lane)
{
	call->thread = thread;
	call->lane = lane;
	call->home = &thread->open;
	call->covered_at_begin_ns = lane->covered_ns;
	if (lane->count++)
		note_older(TAILQ_FIRST(&lane->calls), call);
	else
		LIST_INSERT_HEAD(&thread->busy_lanes, lane, in_busy);
	TAILQ_INSERT_TAIL(&thread->open, call, in_thread);
	TAILQ_INSERT_HEAD(&lane->calls, call, in_lane);
	lane->has_hits = true;
	lane->taken_hash = 0;
}

/* Makes the call a helper of the call that it serves, or a part of its request. */
static struct sdt_error *link_call(struct calls *calls, struct tracked_call *call)
{
	const struct site_roles *roles = calls->pairs.sites.items[call->begin.hit.site->id];
	int32_t served_tid = 0;
	struct tracked_call *request;

	if (unlikely(roles->tells)) {
		call_note_holder(call, roles, &call->begin);
		served_tid = *call->role->entry->declared->serves
				     ? hit_tid_at(&call->begin, roles->serves)
				     : 0;
	}
	if (likely(!served_tid || served_tid == call->thread->tid)) {
		TRY(partner_find_request(call, &request));
		return request ? route_begin_part(request, call) : NULL;
	}
	call->thread->served_tid = served_tid;
	request = thread_main_call(thread_find(calls, served_tid));
	if (request)
		route_begin_helper(request, call);
	return NULL;
}

/* `lane` is NULL if the thread is not known. */
static inline struct sdt_error *open_call(struct calls *calls, struct thread *thread,
					  struct lane *lane, struct tracked_call *call,
					  const struct trace_event *hit, bool may_nest)
{
	const struct calls_consumer *consumer = &calls->consumer;

	call->open.call.pair = &call->role->entry->pair;
	TAILQ_INSERT_TAIL(&calls->open, call, by_age);
	calls->open_bytes += tracked_memory(call);
	if (thread) {
		enter_lane(call, thread, lane);
		if (likely(may_nest))
			stack_push(call);
		TRY(route_begin(call));
		TRY(link_call(calls, call));
	}
	TRY(identity_offer(call));
	if (consumer->begin)
		TRY(consumer->begin(consumer->context, &call->open, hit));
	if (unlikely(!thread)) {
		call->outlived_ns = hit->time_ns;
		TRY(ends_give_up(call, CALL_NO_END));
	}
	for (; unlikely(calls->open_bytes > calls->memory_max); calls->evicted++)
		TRY(ends_give_up(TAILQ_FIRST(&calls->open), CALL_NO_END));
	return NULL;
}

static inline struct sdt_error *put_begin(struct calls *calls, struct thread *thread,
					  struct role *role, const struct trace_event *hit)
{
	struct lane *lane = NULL;
	struct tracked_call *call;

	if (thread)
		TRY(thread_lane(thread, role->entry, &lane));
	if (lane && lane->count && unlikely(TAILQ_FIRST(&lane->calls)->failure))
		TRY(ends_put_next_begin(TAILQ_FIRST(&lane->calls), hit));
	if (unlikely(role->entry->undone) && (!lane || lane->count || is_idle_status(hit)))
		return NULL;
	TRY(tracked_new(calls, hit, &call));
	call->role = role;
	return open_call(calls, thread, lane, call, hit, hit->time_ns >= calls->clean_from_ns);
}

/* The site of an end may be announced after the hit that it ends, as when a library is loaded. */
static struct sdt_error *keep_early(struct calls *calls, struct thread *thread,
				    const struct trace_event *hit)
{
	struct tracked_call *call;

	if (thread->early)
		tracked_free(TAKE(thread->early));
	TRY(tracked_new(calls, hit, &call));
	thread->early = call;
	return NULL;
}

static struct sdt_error *open_early(struct calls *calls, struct thread *thread)
{
	struct tracked_call *call = thread->early;
	struct role *role = calls->pairs.sites.items[call->begin.hit.site->id]->first;
	struct lane *lane;

	if (!role || !role->begins || role->entry->undone)
		return NULL;
	TRY(thread_lane(thread, role->entry, &lane));
	call->role = role;
	call->open.call.id = ++calls->last_id;
	thread->early = NULL;
	return open_call(calls, thread, lane, call, &call->begin, false);
}

/* Sets *thread to NULL if the hit's is not known. */
static inline struct sdt_error *enter_thread(struct calls *calls, const struct trace_event *hit,
					     struct thread **thread)
{
	int32_t pid = hit->thread.pid;

	*thread = NULL;
	if (unlikely(hit->thread.tid < 0))
		return NULL;
	*thread = thread_find(calls, hit->thread.tid);
	if (*thread && unlikely((*thread)->process->pid != pid) && pid >= 0 &&
	    (*thread)->process->pid >= 0)
		TRY(ends_put_thread_end(calls, TAKE(*thread)));
	if (unlikely(!*thread))
		TRY(thread_add(calls, &hit->thread, thread));
	if (unlikely((*thread)->clean_from_ns != calls->clean_from_ns))
		TRY(ends_put_loss(calls, *thread));
	(*thread)->is_asleep = false;
	TRY(stack_advance(calls, *thread, hit->time_ns));
	return unlikely((*thread)->early) ? open_early(calls, *thread) : NULL;
}

/* Counts roughly how many calls the recorder saw open in the thread. */
static struct sdt_error *follow_recorder(struct pair_table *pairs, struct thread *thread,
					 const struct trace_event *hit)
{
	if (!pairs->is_settled)
		TRY(pair_table_settle(pairs));
	for (const struct role *role = pairs->sites.items[hit->hit.site->id]->first; role;
	     role = role->next) {
		thread->recorder_depth -=
			role->ends && !role->ends_if_open && thread->recorder_depth;
		thread->recorder_depth +=
			role->begins && !(role->entry->undone && is_idle_status(hit));
	}
	return NULL;
}

static inline struct sdt_error *put_hit(struct calls *calls, const struct trace_event *hit)
{
	const struct calls_consumer *consumer = &calls->consumer;
	const struct site_roles *roles;
	struct thread *thread = NULL;

	if (unlikely(!calls->pairs.is_settled))
		TRY(pair_table_settle(&calls->pairs));
	roles = calls->pairs.sites.items[hit->hit.site->id];
	if (roles->first || roles->fails || roles->may_begin || roles->tells ||
	    calls->recorder_pairs) {
		TRY(enter_thread(calls, hit, &thread));
		if (unlikely(roles->tells) && thread)
			TRY(thread_note(thread, roles, hit));
		TRY(ends_put_hit(calls, thread, roles, hit));
	}
	if (unlikely(calls->recorder_pairs) && thread)
		TRY(follow_recorder(calls->recorder_pairs, thread, hit));
	if (consumer->event && !consumer->only_samples)
		TRY(consumer->event(consumer->context, hit, calls_innermost(calls, &hit->thread)));
	for (struct role *role = roles->first; role; role = role->next)
		if (role->begins)
			TRY(put_begin(calls, thread, role, hit));
	return thread && !roles->first && roles->may_begin ? keep_early(calls, thread, hit) : NULL;
}

/* A trace does not say whether lost process events were waits. */
static void put_loss(struct calls *calls, const struct trace_event *event)
{
	uint64_t until_ns = MAX(event->loss.until_ns, event->time_ns);
	uint64_t *clean_from_ns =
		event->loss.kind == LOSS_HITS ? &calls->clean_from_ns : &calls->waits_clean_from_ns;

	if (event->loss.kind != LOSS_SAMPLES && until_ns >= *clean_from_ns)
		*clean_from_ns = until_ns + (until_ns < UINT64_MAX);
}

static struct sdt_error *put_header(struct calls *calls, const struct trace_header *header)
{
	static const struct calls_options plain;

	if (header->match && !calls->options->match.count)
		TRY(key_parse(&calls->options->match, header->match));
	calls->tracks_waits = calls->options->wants_parts && header->has_waits;
	if (!calls->tracks_waits || !calls->options->rules.count || calls->recorder_pairs)
		return NULL;
	TRY_ALLOC(calls->recorder_pairs =
			  arena_alloc(&calls->arena, 1, sizeof(*calls->recorder_pairs)));
	*calls->recorder_pairs = (struct pair_table){ .rules = &plain.rules,
						      .by = &plain.by,
						      .match = &plain.match };
	return NULL;
}

/* The first thread keeps its id until its process exits, and only that tells how it ended. */
static bool awaits_exit(const struct thread *thread)
{
	return thread->tid == thread->process->pid && thread_status_call(thread);
}

static struct sdt_error *put_other(struct calls *calls, const struct trace_event *event)
{
	struct thread *thread = thread_find(calls, event->thread.tid);

	switch (event->type) {
	case TRACE_HEADER:
		return put_header(calls, event->header);
	case TRACE_SITE:
		TRY(pair_table_add_site(&calls->pairs, event->site));
		TRY(calls->recorder_pairs ? pair_table_add_site(calls->recorder_pairs, event->site)
					  : NULL);
		TRY(key_bind(&calls->options->by, event->site));
		return key_bind(&calls->options->match, event->site);
	case TRACE_PAIR:
		TRY(pair_table_declare(&calls->pairs, event->pair));
		return calls->recorder_pairs
			       ? pair_table_declare(calls->recorder_pairs, event->pair)
			       : NULL;
	case TRACE_LOST:
		put_loss(calls, event);
		return NULL;
	case TRACE_WAIT:
		if (!calls->options->wants_parts ||
		    (!calls->tracks_waits && event->wait.kind != WAIT_UNKNOWN))
			return NULL;
		if (!thread && event->wait.kind == WAIT_UNKNOWN && event->thread.tid >= 0)
			TRY(thread_add(calls, &event->thread, &thread));
		return thread ? waits_put(calls, thread, event) : NULL;
	case TRACE_SAMPLE:
		return waits_put_sample(calls, event);
	case TRACE_THREAD_END:
		return thread && !awaits_exit(thread) ? ends_put_thread_end(calls, thread) : NULL;
	case TRACE_OMITTED:
		return thread ? ends_put_omitted(thread, event->omitted.pair) : NULL;
	case TRACE_EXEC:
	case TRACE_EXIT:
		return ends_put_process_end(calls, event);
	default:
		return NULL;
	}
}

struct sdt_error *calls_put(struct calls *calls, const struct trace_event *event)
{
	calls->now_ns = MAX(calls->now_ns, event->time_ns);
	return likely(event->type == TRACE_HIT) ? put_hit(calls, event) : put_other(calls, event);
}

/* While all calls are still open, so that a holder is seen in the call that it is in. */
static struct sdt_error *bring_up_to_date(struct calls *calls, struct tracked_call *call)
{
	if (!call->thread || !calls->options->wants_parts)
		return NULL;
	TRY(waits_catch_up(calls, call->thread, calls->now_ns));
	TRY(stack_advance(calls, call->thread, calls->now_ns));
	if (call->holder_tid && !call->failure && !call->outlived_ns)
		TRY(blame_holder(call, calls->now_ns, true, &call->open.call));
	call->has_blamed = true;
	return NULL;
}

struct sdt_error *calls_finish(struct calls *calls)
{
	TRY(pair_table_settle(&calls->pairs));
	TRY(pair_table_check(&calls->pairs));
	if (calls->evicted)
		notify(calls->options->notifier, NOTICE_WARNING,
		       "begins without an end filled %s, so the oldest %s count as unmatched",
		       format_size(calls->memory_max).text, format_count(calls->evicted).text);
	for (struct tracked_call *call = TAILQ_FIRST(&calls->open); call;
	     call = TAILQ_NEXT(call, by_age))
		TRY(bring_up_to_date(calls, call));
	while (!TAILQ_EMPTY(&calls->open))
		TRY(ends_give_up(TAILQ_LAST(&calls->open, call_queue), CALL_RUNNING));
	return NULL;
}
