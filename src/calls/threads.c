#include "calls/threads.h"
#include "calls/hit_copy.h"

/*
 * With this many threads or more, idle ones are forgotten now and then, because older traces do not
 * record the end of a thread.
 */
#define THREADS_UNPRUNED 4096
/* Linux has no more pids than this. */
#define PROCESSES_MAX (1 << 22)

static struct sdt_error *process_get(struct calls *calls, int32_t pid, struct process **process)
{
	AUTO_FREE struct process *fresh = NULL;

	*process = intmap_get(&calls->processes, (uint32_t)pid);
	if (*process)
		return NULL;
	if (calls->processes.count == PROCESSES_MAX)
		return error_new(ERROR_LIMIT, "the trace has over %d processes at once",
				 PROCESSES_MAX);
	TRY_ALLOC(fresh = calloc(1, sizeof(*fresh)));
	fresh->pid = pid;
	fresh->serial = ++calls->last_serial;
	TAILQ_INIT(&fresh->orphans);
	TRY(intmap_put(&calls->processes, (uint32_t)pid, fresh));
	*process = TAKE(fresh);
	return NULL;
}

static void process_free(struct process *process)
{
	intmap_release(&process->matched_pairs);
	free(process);
}

void process_remove(struct calls *calls, struct process *process)
{
	process_free(intmap_remove(&calls->processes, (uint32_t)process->pid));
}

static void thread_free(struct thread *thread)
{
	size_t position = 0;

	for (void *lane; (lane = intmap_next(&thread->lanes, &position));)
		free(lane);
	intmap_release(&thread->lanes);
	if (thread->early)
		tracked_free(thread->early);
	context_drop(thread->context);
	call_drop(thread->occupation.request);
	vec_free(&thread->wait_totals);
	for (size_t i = 0; i < RECENT_WAITS_MAX; i++)
		woken_wait_drop(thread->longest_waits[i]);
	vec_each(call, &thread->history.calls)
		call_drop(*call);
	vec_free(&thread->history.calls);
	free(thread);
}

void thread_remove(struct calls *calls, struct thread *thread)
{
	struct process *process = thread->process;

	calls->last_thread = NULL;
	LIST_REMOVE(thread, in_process);
	thread_free(intmap_remove(&calls->threads, (uint32_t)thread->tid));
	if (LIST_EMPTY(&process->threads) && TAILQ_EMPTY(&process->orphans) &&
	    !process->matched_pairs.count)
		process_remove(calls, process);
}

static struct sdt_error *prune(struct calls *calls)
{
	AUTO_FREE struct thread **idle = calloc(calls->threads.count, sizeof(*idle));
	size_t position = 0, count = 0;

	TRY_ALLOC(idle);
	for (struct thread *thread; (thread = intmap_next(&calls->threads, &position));)
		if (TAILQ_EMPTY(&thread->open) && !thread->transaction && !thread->context)
			idle[count++] = thread;
	while (count)
		thread_remove(calls, idle[--count]);
	calls->threads_after_pruning = calls->threads.count;
	return NULL;
}

struct sdt_error *thread_add(struct calls *calls, const struct trace_thread *ids,
			     struct thread **thread)
{
	AUTO_FREE struct thread *fresh = calloc(1, sizeof(*fresh));

	TRY_ALLOC(fresh);
	if (calls->threads.count > THREADS_UNPRUNED + 2 * calls->threads_after_pruning)
		TRY(prune(calls));
	fresh->tid = ids->tid;
	fresh->clean_from_ns = calls->clean_from_ns;
	memcpy(fresh->history.comm, ids->comm, COMM_SIZE);
	TAILQ_INIT(&fresh->open);
	TRY(process_get(calls, ids->pid, &fresh->process));
	TRY(intmap_put(&calls->threads, (uint32_t)ids->tid, fresh));
	LIST_INSERT_HEAD(&fresh->process->threads, fresh, in_process);
	*thread = TAKE(fresh);
	return NULL;
}

struct sdt_error *thread_get_lane(struct thread *thread, struct pair_entry *entry,
				  struct lane **lane)
{
	*lane = intmap_get(&thread->lanes, entry->pair.index);
	if (unlikely(!*lane)) {
		AUTO_FREE struct lane *fresh = calloc(1, sizeof(*fresh));

		TRY_ALLOC(fresh);
		fresh->entry = entry;
		TAILQ_INIT(&fresh->calls);
		TRY(intmap_put(&thread->lanes, entry->pair.index, fresh));
		*lane = TAKE(fresh);
	}
	thread->recent_lanes[entry->pair.index % RECENT_LANES] = *lane;
	return NULL;
}

static bool values_equal(const struct value *a, const struct value *b, enum value_type type)
{
	if (a->state != b->state || a->state != VALUE_PRESENT)
		return a->state == b->state;
	if (!value_type_is_buffer(type))
		return a->u == b->u;
	return a->size == b->size && (!a->size || memcmp(a->bytes, b->bytes, a->size) == 0);
}

/* Gives the place of the argument's value, which is added if the list lacks it. */
static struct context_value *place_of(struct context_value *values, uint8_t *count,
				      const struct argument *argument)
{
	for (uint8_t i = 0; i < *count; i++)
		if (values[i].argument->type == argument->type &&
		    strcmp(values[i].argument->name, argument->name) == 0)
			return &values[i];
	if (*count == ARGS_MAX)
		return NULL;
	values[*count] = (struct context_value){ argument, { .state = VALUE_NULL } };
	return &values[(*count)++];
}

/* Calls that were kept refer to the old context, so a change makes a new one. */
static struct sdt_error *note_context(struct thread *thread, uint32_t arguments,
				      const struct trace_hit *hit)
{
	struct context_value values[ARGS_MAX];
	uint8_t count = thread->context ? thread->context->count : 0;
	struct context *fresh;
	bool is_new = false;
	size_t size = 0;
	char *room;

	if (count)
		memcpy(values, thread->context->values, count * sizeof(*values));
	for (; arguments; arguments &= arguments - 1) {
		unsigned int i = (unsigned int)__builtin_ctz(arguments);
		struct context_value *place =
			hit->values[i].state == VALUE_PRESENT
				? place_of(values, &count, &hit->site->arguments[i])
				: NULL;

		if (place && !values_equal(&place->value, &hit->values[i], place->argument->type)) {
			place->value = hit->values[i];
			is_new = true;
		}
	}
	if (!is_new)
		return NULL;
	for (uint8_t i = 0; i < count; i++)
		size += sizeof(*values) +
			value_copy_size(&values[i].value, values[i].argument->type);
	TRY_ALLOC(fresh = malloc(sizeof(*fresh) + size));
	*fresh = (struct context){ 1, count };
	room = (char *)(fresh->values + count);
	for (uint8_t i = 0; i < count; i++) {
		fresh->values[i].argument = values[i].argument;
		room = value_copy(&fresh->values[i].value, room, &values[i].value,
				  values[i].argument->type);
	}
	context_drop(thread->context);
	thread->context = fresh;
	return NULL;
}

void call_note_holder(struct tracked_call *call, const struct site_roles *roles,
		      const struct trace_event *hit)
{
	const struct trace_pair *declared = call->role->entry->declared;
	int32_t sure = *declared->holder ? hit_tid_at(hit, roles->holder) : 0;
	int32_t guess = *declared->may_hold ? hit_tid_at(hit, roles->may_hold) : 0;

	if (sure || (guess && !call->is_holder_sure)) {
		call->holder_tid = sure ? sure : guess;
		call->is_holder_sure = sure;
		call->other_holder_tid = sure ? guess : 0;
		call->was_holder_known = thread_find(call->owner, call->holder_tid);
		call->is_lock_lasting = roles->lasting != NO_ARGUMENT &&
					hit->hit.values[roles->lasting].state == VALUE_PRESENT;
	}
}

static bool has_let_go(const struct tracked_call *call, int32_t tid, bool was_known)
{
	const struct thread *holder = thread_find(call->owner, tid);

	if (!holder)
		return was_known;
	return (call->is_lock_lasting ? holder->let_go_ns : holder->no_transaction_ns) >
	       call->begin.time_ns;
}

int32_t call_present_holder(const struct tracked_call *call)
{
	if (call->holder_tid && !has_let_go(call, call->holder_tid, call->was_holder_known))
		return call->holder_tid;
	return call->other_holder_tid && !has_let_go(call, call->other_holder_tid, true)
		       ? call->other_holder_tid
		       : 0;
}

struct sdt_error *thread_note(struct thread *thread, const struct site_roles *roles,
			      const struct trace_event *hit)
{
	if (roles->transaction != NO_ARGUMENT) {
		const struct value *value = &hit->hit.values[roles->transaction];
		uint64_t now = value->state == VALUE_PRESENT ? value->u : 0;

		if (value->state == VALUE_PRESENT &&
		    (!now || (thread->transaction && now != thread->transaction)))
			thread->no_transaction_ns = hit->time_ns;
		thread->transaction = now;
	}
	if (thread->top)
		call_note_holder(thread->top, roles, hit);
	return roles->context ? note_context(thread, roles->context, &hit->hit) : NULL;
}

void threads_release(struct calls *calls)
{
	size_t position = 0;

	for (struct thread *thread; (thread = intmap_next(&calls->threads, &position));)
		thread_free(thread);
	position = 0;
	for (struct process *process; (process = intmap_next(&calls->processes, &position));)
		process_free(process);
	intmap_release(&calls->threads);
	intmap_release(&calls->processes);
}
