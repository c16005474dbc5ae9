/*
 * Who is in the target's cgroup, at the moment that the replay has reached. A child is where its
 * parent is, and the kernel's tracepoints tell of each move. So even a process that has ended by
 * the time that sdt reads of it is placed rightly.
 */
#include "process/table_state.h"

static void set_membership(struct process *process, enum membership membership)
{
	process->membership = membership;
	process->shown = membership == MEMBER;
}

void table_read_membership(struct processes *table, struct process *process)
{
	enum membership now;

	if (!table->options.cgroup)
		return;
	now = process->pid == getpid() ? NOT_MEMBER
				       : cgroup_has(table->options.cgroup, process->pid);
	if (now != MEMBERSHIP_UNKNOWN)
		set_membership(process, now);
	table->cgroup_has_run |= now == MEMBER;
}

struct sdt_error *table_apply_own_cgroup(struct processes *table, struct process *process)
{
	if (!table->options.cgroup)
		return NULL;
	set_membership(process, MEMBERSHIP_UNKNOWN);
	table_read_membership(table, process);
	return process->shown ? table_ensure_mapped(table, process) : NULL;
}

struct sdt_error *table_apply_move(struct processes *table, const struct task_event *move)
{
	const struct cgroup *cgroup = table->options.cgroup;
	const struct thread *moved = lookup(&table->by_global_id, move->cgroup.global_id);

	if (!moved || !cgroup_shares_hierarchy(cgroup, move->cgroup.where))
		return NULL;
	set_membership(moved->process,
		       cgroup_has_moved(cgroup, moved->who.pid, move->cgroup.where));
	table->cgroup_has_run |= moved->process->shown;
	return moved->process->shown ? table_ensure_mapped(table, moved->process) : NULL;
}

/* The first start of a unit that was not running is no restart. */
struct sdt_error *table_apply_new_cgroup(struct processes *table, const struct task_event *made)
{
	const struct trace_event event = { TRACE_RESTART, made->cpu, made->time_ns, NO_THREAD,
					   .restarted = cgroup_name(table->options.cgroup) };
	bool has_run = table->cgroup_has_run;

	if (!cgroup_is(table->options.cgroup, made->cgroup.where))
		return NULL;
	table->cgroup_has_run = true;
	return has_run ? table->sink.put(table->sink.context, &event) : NULL;
}
