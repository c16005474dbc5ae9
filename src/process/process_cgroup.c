/*
 * Who is in the target's cgroup, at the moment that the replay has reached. A child is where its
 * parent is, and the kernel's tracepoints tell of each move. So even a process that has ended by
 * the time that sdt reads of it is placed rightly.
 */
#include "process/table_state.h"

static void set_membership(struct processes *table, struct thread *thread,
			   enum membership membership)
{
	struct process *process = thread->process;
	bool has_left = thread->membership == MEMBER && membership != MEMBER;
	const struct thread *other;

	thread->membership = membership;
	if (thread->who.tid == process->pid)
		process->membership = membership;
	table->cgroup_has_run |= membership == MEMBER;
	process->shown = membership == MEMBER || (process->shown && !has_left);
	if (has_left)
		LIST_FOREACH(other, &process->threads, siblings)
			if ((process->shown = other->membership == MEMBER))
				break;
}

void table_read_membership(struct processes *table, struct thread *thread)
{
	enum membership now;

	if (!table->options.cgroup)
		return;
	now = thread->who.pid == getpid() ? NOT_MEMBER
					  : cgroup_has(table->options.cgroup, thread->who.tid);
	if (now != MEMBERSHIP_UNKNOWN)
		set_membership(table, thread, now);
}

static struct sdt_error *tell_restart(struct processes *table, const struct task_event *cause)
{
	const struct trace_event event = { TRACE_RESTART, cause->cpu, cause->time_ns, NO_THREAD,
					   .restarted = cgroup_name(table->options.cgroup) };

	table->may_have_restarted = false;
	return table->sink.put(table->sink.context, &event);
}

static struct sdt_error *take_newcomer(struct processes *table, struct thread *thread,
				       const struct task_event *cause)
{
	if (table->may_have_restarted && thread->membership == MEMBER)
		TRY(tell_restart(table, cause));
	return thread->process->shown ? table_ensure_mapped(table, thread->process) : NULL;
}

struct sdt_error *table_apply_own_cgroup(struct processes *table, struct thread *thread,
					 const struct task_event *birth)
{
	bool was_member = thread->membership == MEMBER;

	if (!table->options.cgroup)
		return NULL;
	set_membership(table, thread, MEMBERSHIP_UNKNOWN);
	table_read_membership(table, thread);
	table->entrants += !was_member && thread->membership != NOT_MEMBER;
	return take_newcomer(table, thread, birth);
}

/*
 * The tracepoint names the first thread both when that alone is moved and when its process is. The
 * others have gone along, unless /proc shows them apart from it now.
 */
static void move_other_threads(struct processes *table, const struct thread *first)
{
	enum membership first_now = cgroup_has(table->options.cgroup, first->who.tid), now;
	struct thread *thread;

	LIST_FOREACH(thread, &first->process->threads, siblings) {
		if (thread->membership == first->membership)
			continue;
		now = cgroup_has(table->options.cgroup, thread->who.tid);
		if (now == first_now || now == MEMBERSHIP_UNKNOWN)
			set_membership(table, thread, first->membership);
	}
}

struct sdt_error *table_apply_move(struct processes *table, const struct task_event *move)
{
	const struct cgroup *cgroup = table->options.cgroup;
	struct thread *moved = lookup(&table->by_global_id, move->cgroup.global_id);
	enum membership now;

	if (!moved || moved->who.pid == getpid() ||
	    !cgroup_shares_hierarchy(cgroup, move->cgroup.where))
		return NULL;
	now = cgroup_has_moved(cgroup, moved->who.tid, move->cgroup.where);
	table->entrants += now == MEMBER && moved->membership != MEMBER;
	set_membership(table, moved, now);
	if (moved->who.tid == moved->who.pid)
		move_other_threads(table, moved);
	return take_newcomer(table, moved, move);
}

uint64_t processes_entrants(const struct processes *table)
{
	return table->entrants;
}

static bool has_member(const struct processes *table)
{
	size_t at = 0;

	for (const struct thread *thread; (thread = intmap_next(&table->by_tid, &at));)
		if (thread->membership == MEMBER && !thread->gone)
			return true;
	return false;
}

/*
 * The first start of a unit that was not running is no restart. In a cgroup namespace, the new
 * cgroup may be a neighbour's of the same name. It is then a restart only if the target is empty
 * and gets a process again.
 */
struct sdt_error *table_apply_new_cgroup(struct processes *table, const struct task_event *made)
{
	bool has_run = table->cgroup_has_run;

	if (!cgroup_is(table->options.cgroup, made->cgroup.where))
		return NULL;
	if (cgroup_is_in_namespace(table->options.cgroup)) {
		table->may_have_restarted |= has_run && !has_member(table);
		return NULL;
	}
	table->cgroup_has_run = true;
	return has_run ? tell_restart(table, made) : NULL;
}
