/*
 * The programs that keep track of who is in the target, and of who is armed. What they cannot
 * settle by themselves, they leave to arming.c and wake it.
 */
#pragma once

#include "engine/bpf/output.bpf.h"

#include <bpf/bpf_core_read.h>

#define CLONE_INTO_CGROUP (1ULL << 33)

static __always_inline bool is_target(const struct shared_state *shared, __u32 thread)
{
	return !shared->has_members || has_bit(shared->members, thread) ||
	       has_bit(shared->unsettled, bpf_get_current_task_btf()->tgid);
}

static __always_inline void unsettle(struct shared_state *shared, __u32 process)
{
	set_bit_to(shared->unsettled, process, true);
	if (!__sync_lock_test_and_set(&shared->has_unsettled, true))
		bpf_ringbuf_output(&doorbell, &process, sizeof(process), BPF_RB_FORCE_WAKEUP);
}

struct event_walk {
	const struct list_head *entry;
	__u64 mark;
	__u32 marked;
};

static long count_if_marked(__u32 round, struct event_walk *walk)
{
	const struct list_head *entry = walk->entry;
	const struct perf_event *event;

	entry = walk->entry = BPF_CORE_READ(entry, next);
	event = (const void *)entry - bpf_core_field_offset(struct perf_event, event_entry);
	walk->marked += BPF_CORE_READ(event, attr.config2) == walk->mark;
	return 0;
}

/* Before Linux 6.2 the field has another type, but no thread is armed by its own events there. */
static __always_inline __u32 count_armers(const struct task_struct *task, __u64 mark)
{
	const struct perf_event_context *events = bpf_core_field_exists(task->perf_event_ctxp)
							  ? BPF_CORE_READ(task, perf_event_ctxp)
							  : NULL;
	struct event_walk walk = { &events->event_list, mark };

	if (events)
		bpf_loop(BPF_CORE_READ(events, nr_events), count_if_marked, &walk, 0);
	return walk.marked;
}

/* The plan is read again, since sdt changes it first and then clears all bits. */
static __always_inline void check_armers(struct shared_state *shared,
					 const struct task_struct *task)
{
	const volatile struct shared_state *now = shared;
	__u32 expected = now->expected_armers, planned = now->planned_armers;
	__u64 mark = now->armer_mark;
	__u32 armers = count_armers(task, mark);

	set_bit_to(shared->armed, task->pid, true);
	if (armers >= planned && planned == now->planned_armers && mark == now->armer_mark)
		return;
	set_bit_to(shared->armed, task->pid, false);
	if (armers < expected && !has_bit(shared->unsettled, task->tgid))
		__sync_fetch_and_add(&shared->escapes, 1);
	unsettle(shared, task->tgid);
}

/*
 * Every new thread's bits are written, so those of a thread that has ended need no clearing. The
 * child is in /proc already, so its bits are cleared first: sdt may be setting them, and its
 * parent's.
 */
SEC("tp_btf/task_newtask")
int follow_fork(const __u64 *arguments)
{
	const struct task_struct *child = (const void *)arguments[0];
	const struct task_struct *parent = bpf_get_current_task_btf();
	struct shared_state *shared = entry_of(&shared_state, 0);

	if (!shared)
		return 0;
	set_bit_to(shared->members, child->pid, false);
	set_bit_to(shared->armed, child->pid, false);
	set_bit_to(shared->unsettled, child->pid, false);
	if (has_bit(shared->unsettled, parent->tgid) ||
	    (shared->has_cgroup && arguments[1] & CLONE_INTO_CGROUP))
		unsettle(shared, child->tgid);
	if (!has_bit(shared->members, parent->pid))
		return 0;
	set_bit_to(shared->members, child->pid, true);
	check_armers(shared, child);
	return 0;
}

/* The kernel takes the perf events from a thread that gains privileges by an exec. */
SEC("tp_btf/sched_process_exec")
int follow_exec(const __u64 *arguments)
{
	const struct task_struct *task = (const void *)arguments[0];
	struct shared_state *shared = entry_of(&shared_state, 0);

	if (shared && has_bit(shared->members, task->pid))
		check_armers(shared, task);
	return 0;
}

/* Unlike the two above, this kind of program loads also where the tracepoint is missing. */
SEC("raw_tp/cgroup_attach_task")
int follow_move(const __u64 *arguments)
{
	const struct task_struct *task = (const void *)arguments[2];
	struct shared_state *shared = entry_of(&shared_state, 0);

	if (shared)
		unsettle(shared, BPF_CORE_READ(task, tgid));
	return 0;
}
