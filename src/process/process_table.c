#include "process/table_state.h"

void processes_set_sink(struct processes *table, struct trace_sink sink)
{
	table->sink = sink;
}

struct sdt_error *table_emit(const struct processes *table, const struct process *process,
			     const struct trace_event *event)
{
	return process->shown ? table->sink.put(table->sink.context, event) : NULL;
}

static void remove_thread(struct processes *table, struct thread *thread)
{
	if (lookup(&table->by_global_id, thread->global_id) == thread)
		intmap_remove(&table->by_global_id, (uint64_t)thread->global_id);
	intmap_remove(&table->by_tid, (uint64_t)thread->who.tid);
	/* A process goes by the name of its first thread. */
	if (thread->who.tid == thread->who.pid || !thread->process->last.comm[0])
		thread->process->last = thread->who;
	LIST_REMOVE(thread, siblings);
	free(thread);
}

void table_clear_process(struct processes *table, struct process *process)
{
	for (struct thread *thread = LIST_FIRST(&process->threads), *next; thread; thread = next) {
		next = LIST_NEXT(thread, siblings);
		remove_thread(table, thread);
	}
	if (process->waiting)
		TAILQ_REMOVE(&table->waiting, process, in_line);
	process->waiting = false;
	if (table->options.unwinder)
		unwinder_forget(table->options.unwinder, process->pid);
}

struct sdt_error *table_finish_process(struct processes *table, struct process *process,
				       uint64_t time_ns, struct trace_exit how)
{
	struct trace_event event = {
		.type = TRACE_EXIT, .cpu = -1, .time_ns = time_ns, .exit = how
	};
	AUTO_FREE struct process *owned = intmap_remove(&table->by_pid, (uint64_t)process->pid);

	table_clear_process(table, process);
	event.thread = process->last;
	event.thread.pid = event.thread.tid = process->pid;
	if (process->pid == table->options.launched)
		table->options.launched = 0;
	return table_emit(table, owned, &event);
}

struct sdt_error *table_end_thread(struct processes *table, struct thread *thread, uint64_t time_ns)
{
	const struct trace_event event = { TRACE_THREAD_END, -1, time_ns, .thread = thread->who };
	struct process *process = thread->process;
	bool has_hits = thread->has_hits;

	remove_thread(table, thread);
	process->unreported++;
	/* The end of the last thread is told by the exit of its process. */
	if (LIST_EMPTY(&process->threads)) {
		process->ended_ns = time_ns;
		process->waiting = process->pid != table->options.launched;
		if (process->waiting)
			TAILQ_INSERT_TAIL(&table->waiting, process, in_line);
		return NULL;
	}
	return has_hits ? table_emit(table, process, &event) : NULL;
}

struct sdt_error *table_bind_global_id(struct processes *table, struct thread *thread, int32_t id)
{
	if (lookup(&table->by_global_id, thread->global_id) == thread)
		intmap_remove(&table->by_global_id, (uint64_t)thread->global_id);
	thread->global_id = id;
	if (thread->who.tid == thread->who.pid)
		thread->process->global_id = id;
	return id ? intmap_put(&table->by_global_id, (uint64_t)id, thread) : NULL;
}

struct sdt_error *table_add_thread(struct processes *table, struct process *process,
				   const struct member *member)
{
	struct thread *stale = lookup(&table->by_tid, member->tid);
	struct thread *thread = calloc(1, sizeof(*thread));

	TRY_ALLOC(thread);
	*thread = (struct thread){ .who = { process->pid, member->tid, "" }, .process = process };
	thread->membership = process->membership;
	memcpy(thread->who.comm, member->comm, COMM_SIZE);
	if (process->waiting)
		TAILQ_REMOVE(&table->waiting, process, in_line);
	process->waiting = false;
	LIST_INSERT_HEAD(&process->threads, thread, siblings);
	if (stale)
		TRY(table_end_thread(table, stale, table->time_ns));
	TRY(intmap_put(&table->by_tid, (uint64_t)member->tid, thread));
	return table_bind_global_id(table, thread, member->global_id);
}

struct sdt_error *table_add_process(struct processes *table, int32_t pid, struct process **added)
{
	AUTO_FREE struct process *process = calloc(1, sizeof(*process));

	TRY_ALLOC(process);
	process->pid = pid;
	process->global_id = table->options.global_ids ? 0 : pid;
	process->membership = MEMBERSHIP_UNKNOWN;
	process->shown = table->options.roots->count > 0;
	TRY(intmap_put(&table->by_pid, (uint64_t)pid, process));
	*added = TAKE(process);
	return NULL;
}

struct sdt_error *table_ensure_mapped(const struct processes *table, struct process *process)
{
	if (likely(process->mapped || !table->options.unwinder))
		return NULL;
	process->mapped = true;
	return unwinder_seed(table->options.unwinder, process->pid);
}

struct sdt_error *processes_read_mappings(struct processes *table, int32_t pid)
{
	struct process *process = lookup(&table->by_pid, pid);

	return process ? table_ensure_mapped(table, process) : NULL;
}

void processes_free(struct processes *table)
{
	size_t position = 0;

	if (!table)
		return;
	for (struct process *process; (process = intmap_next(&table->by_pid, &position));) {
		table_clear_process(table, process);
		free(process);
	}
	intmap_release(&table->by_pid);
	intmap_release(&table->by_tid);
	intmap_release(&table->by_global_id);
	free(table);
}

bool processes_find(const struct processes *table, int32_t global_id, struct trace_thread *who)
{
	const struct thread *thread = lookup(&table->by_global_id, global_id);

	if (thread)
		*who = thread->who;
	return thread;
}

size_t processes_count(const struct processes *table)
{
	return table->by_pid.count;
}

bool processes_has(const struct processes *table, int32_t pid)
{
	return lookup(&table->by_pid, pid);
}

bool processes_shows(const struct processes *table, int32_t pid)
{
	const struct process *process = lookup(&table->by_pid, pid);

	return process && process->shown;
}
