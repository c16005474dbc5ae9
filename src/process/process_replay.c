/* What the table learns from task events and exit reports. */
#include <sys/wait.h>

#include "base/units.h"
#include "process/table_state.h"

/* The kernel reports a status once the address space is gone, which takes long for a large one. */
#define STATUS_WAIT_NS (2 * NS_PER_S)

static struct trace_event event_at(enum trace_event_type type, const struct task_event *cause,
				   const struct thread *thread)
{
	return (struct trace_event){
		.type = type, .cpu = cause->cpu, .time_ns = cause->time_ns, .thread = thread->who
	};
}

static struct sdt_error *start_child(struct processes *table, const struct thread *parent,
				     const struct task_event *fork, struct process **child)
{
	struct trace_event event = event_at(TRACE_FORK, fork, parent);

	/* By the time of its first hit, a short-lived child can no longer be asked. */
	TRY(table_ensure_mapped(table, parent->process));
	TRY(table_add_process(table, fork->child.pid, child));
	(*child)->shown = parent->process->shown;
	(*child)->membership = parent->membership;
	(*child)->mapped = parent->process->mapped && processes_know_mappings(table, fork->time_ns);
	if (table->options.unwinder && (*child)->mapped)
		TRY(unwinder_fork(table->options.unwinder, fork->pid, fork->child.pid));
	event.child_pid = fork->child.pid;
	return table_emit(table, parent->process, &event);
}

static struct sdt_error *apply_fork(struct processes *table, const struct task_event *fork)
{
	struct process *process = lookup(&table->by_pid, fork->child.pid);
	struct member child = { .pid = fork->child.pid, .tid = fork->child.tid };
	bool is_process = fork->child.pid == fork->child.tid;
	enum membership membership;
	struct thread *parent;

	if (is_process && process && fork->time_ns > process->seen_ns) { /* the pid is used again */
		TRY(table_finish_process(table, process, fork->time_ns, (struct trace_exit){ 0 }));
		process = NULL;
	}
	parent = lookup(&table->by_tid, fork->tid);
	if (!parent || !child.tid || (!process && !is_process))
		return NULL;
	if (!process)
		TRY(start_child(table, parent, fork, &process));
	parent->last_child = child.tid;
	child.global_id = table->options.global_ids ? 0 : child.tid;
	memcpy(child.comm, parent->who.comm, COMM_SIZE);
	membership = parent->membership;
	TRY(table_add_thread(table, process, &child));
	((struct thread *)lookup(&table->by_tid, child.tid))->membership = membership;
	return NULL;
}

static struct sdt_error *apply_birth(struct processes *table, struct thread *child,
				     const struct task_event *event)
{
	if (!child->global_id)
		TRY(table_bind_global_id(table, child, event->birth.global_id));
	return event->birth.has_own_cgroup ? table_apply_own_cgroup(table, child, event) : NULL;
}

/* Whichever thread execs, it goes on alone and with the id of the first. */
static struct sdt_error *apply_exec(struct processes *table, struct process *process,
				    const struct task_event *exec)
{
	struct member only = { process->pid, process->pid, .global_id = process->global_id };

	strncpy(only.comm, exec->comm, COMM_SIZE - 1);
	table_clear_process(table, process);
	process->last.comm[0] = '\0';
	process->status = 0;
	process->mapped = processes_know_mappings(table, exec->time_ns);
	process->exec_pending = true;
	process->losses_at_exec = table->losses;
	return table_add_thread(table, process, &only);
}

/* The first code that is mapped after an exec is the program's own, and tells its path. */
static struct sdt_error *apply_mapping(struct processes *table, const struct thread *thread,
				       const struct task_event *map)
{
	struct process *process = thread->process;
	struct trace_event event = event_at(TRACE_EXEC, map, thread);

	if (table->options.unwinder && process->mapped &&
	    processes_know_mappings(table, map->time_ns))
		TRY(unwinder_map(table->options.unwinder, process->pid, &map->mapping));
	if (!process->exec_pending || !map->mapping.file.inode)
		return NULL;
	process->exec_pending = false;
	event.exec_path = process->losses_at_exec == table->losses ? map->mapping.path : NULL;
	return table_emit(table, process, &event);
}

static struct sdt_error *apply_rename(const struct processes *table, struct thread *thread,
				      const struct task_event *rename)
{
	struct trace_thread before = thread->who;
	struct trace_event event;

	strncpy(thread->who.comm, rename->comm, COMM_SIZE - 1);
	event = event_at(TRACE_RENAME, rename, thread);
	event.old_comm = before.comm;
	return strcmp(before.comm, thread->who.comm) == 0
		       ? NULL
		       : table_emit(table, thread->process, &event);
}

static struct sdt_error *add_seen(struct processes *table, struct process *process,
				  const struct task_event *seen)
{
	struct member member = { seen->pid, seen->tid, .global_id = seen->tid };

	strncpy(member.comm, seen->comm, COMM_SIZE - 1);
	if (!process)
		TRY(table_add_process(table, seen->pid, &process));
	return table_add_thread(table, process, &member);
}

static struct trace_exit exit_of(int status)
{
	if (status < 0)
		return (struct trace_exit){ 0 };
	if (WIFSIGNALED(status))
		return (struct trace_exit){ EXIT_SIGNAL, WTERMSIG(status) };
	return (struct trace_exit){ EXIT_STATUS, WEXITSTATUS(status) };
}

struct sdt_error *processes_apply(struct processes *table, const struct task_event *event)
{
	struct thread *thread = lookup(&table->by_tid, event->tid), *child;
	struct process *process = lookup(&table->by_pid, event->pid);

	table->time_ns = event->time_ns;
	switch (event->type) {
	case TASK_FORK:
		return apply_fork(table, event);
	case TASK_BIRTH:
		child = thread ? lookup(&table->by_tid, thread->last_child) : NULL;
		return child ? apply_birth(table, child, event) : NULL;
	case TASK_MOVE:
		return table_apply_move(table, event);
	case TASK_NEW_CGROUP:
		return table_apply_new_cgroup(table, event);
	case TASK_EXEC:
		return process ? apply_exec(table, process, event) : NULL;
	case TASK_RENAME:
		return thread ? apply_rename(table, thread, event) : NULL;
	case TASK_MAP:
		return thread ? apply_mapping(table, thread, event) : NULL;
	case TASK_EXIT:
		if (thread && thread->process->exec_pending)
			processes_request_check(table);
		else if (thread)
			return table_end_thread(table, thread, event->time_ns);
		return NULL;
	case TASK_SEEN:
		if (!thread || thread->process != process)
			return add_seen(table, process, event);
		return *event->comm ? apply_rename(table, thread, event) : NULL;
	case TASK_REAPED:
		return process ? table_finish_process(table, process, event->time_ns,
						      exit_of(event->status))
			       : NULL;
	case TASK_LOST:
		table->losses++;
		processes_request_check(table);
		return NULL;
	default:
		return NULL;
	}
}

struct sdt_error *processes_report_exit(struct processes *table, const struct exit_report *report)
{
	struct process *process = lookup(&table->by_pid, report->pid);

	if (!process)
		return NULL;
	if (report->status || !report->tid)
		process->status = report->status;
	process->unreported -= process->unreported > 0;
	if (report->tid && (!process->waiting || process->unreported))
		return NULL;
	return table_finish_process(table, process, report->time_ns, exit_of(process->status));
}

uint64_t processes_deadline(const struct processes *table)
{
	const struct process *first = TAILQ_FIRST(&table->waiting);

	if (!first)
		return UINT64_MAX;
	return first->ended_ns + (table->options.exits_reported ? STATUS_WAIT_NS : 0);
}

struct sdt_error *processes_expire(struct processes *table)
{
	struct process *first = TAILQ_FIRST(&table->waiting);

	return table_finish_process(table, first, first->ended_ns, (struct trace_exit){ 0 });
}
