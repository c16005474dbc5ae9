/* The threads that have begun or ended calls, and their processes. */
#include "calls/tracker.h"

/*
 * With this many threads or more, idle ones are forgotten now and then, because older traces do not
 * record the end of a thread.
 */
#define THREADS_UNPRUNED 4096
/* Linux has no more pids than this. */
#define PROCESSES_MAX (1 << 22)

struct sdt_error *process_get(struct calls *calls, int32_t pid, struct process **process)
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

struct thread *thread_find(struct calls *calls, const struct trace_thread *ids)
{
	if (!calls->last_thread || calls->last_thread->tid != ids->tid)
		calls->last_thread = intmap_get(&calls->threads, (uint32_t)ids->tid);
	return calls->last_thread;
}

static void thread_free(struct thread *thread)
{
	size_t position = 0;

	for (void *begins; (begins = intmap_next(&thread->begins, &position));)
		free(begins);
	intmap_release(&thread->begins);
	if (thread->early)
		call_drop(&thread->early->call);
	waits_release(thread);
	free(thread);
}

void thread_remove(struct calls *calls, struct thread *thread)
{
	struct process *process = thread->process;

	calls->last_thread = NULL;
	LIST_REMOVE(thread, in_process);
	thread_free(intmap_remove(&calls->threads, (uint32_t)thread->tid));
	if (LIST_EMPTY(&process->threads) && !process->matched_pairs.count)
		process_remove(calls, process);
}

static struct sdt_error *prune(struct calls *calls)
{
	AUTO_FREE struct thread **idle = calloc(calls->threads.count, sizeof(*idle));
	size_t position = 0, count = 0;

	TRY_ALLOC(idle);
	for (struct thread *thread; (thread = intmap_next(&calls->threads, &position));)
		if (TAILQ_EMPTY(&thread->open))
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
	TAILQ_INIT(&fresh->open);
	TRY(process_get(calls, ids->pid, &fresh->process));
	TRY(intmap_put(&calls->threads, (uint32_t)ids->tid, fresh));
	LIST_INSERT_HEAD(&fresh->process->threads, fresh, in_process);
	*thread = TAKE(fresh);
	return NULL;
}

struct sdt_error *thread_find_begins(struct thread *thread, const struct pair_entry *entry,
				     struct open_begins **begins)
{
	*begins = intmap_get(&thread->begins, entry->pair.index);
	if (unlikely(!*begins)) {
		AUTO_FREE struct open_begins *fresh = calloc(1, sizeof(*fresh));

		TRY_ALLOC(fresh);
		fresh->entry = entry;
		TAILQ_INIT(&fresh->calls);
		TRY(intmap_put(&thread->begins, entry->pair.index, fresh));
		*begins = TAKE(fresh);
	}
	thread->last_begins = *begins;
	return NULL;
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
