/*
 * The programs of --off-cpu. They run at every switch and every wake-up on the machine, and look
 * only at the threads that are watched, as from their first hit. Such a thread goes round three
 * states:
 *
 *	running  -> blocked	sched_switch takes it off its CPU while it sleeps
 *	running  -> runnable	sched_switch preempts it
 *	blocked  -> runnable	sched_waking, in the waker: a record of the time blocked
 *	runnable -> running	sched_switch gives it a CPU: a record of the time runnable
 *
 * A wait is reported with interrupts off, so a CPU's own counters need no atomic operations.
 */
#pragma once

#include "engine/bpf/fetch.bpf.h"
#include "engine/bpf/kernel_types.bpf.h"

#include <bpf/bpf_core_read.h>

#define TASK_DEAD 0x80
/* x86: the system call at hand is one of i386. */
#define TS_COMPAT 0x2
/* One more than the kernel's numbers, so that 0 is none. */
#define SOFTIRQ_TIMER 2
#define SOFTIRQ_NET_RX 4

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1); /* unless waits are recorded */
	__type(key, __u32);
	__type(value, struct thread_state);
} thread_states SEC(".maps");

/* Called at each hit. */
static __always_inline void watch_thread(struct shared_state *shared, struct cpu_state *state,
					 __u32 thread)
{
	if (!constants.has_waits || has_bit(shared->watched, thread))
		return;
	if (bpf_map_update_elem(&thread_states, &thread, &(struct thread_state){ 0 }, BPF_ANY))
		state->has_unwatched_threads = true;
	else
		set_bit_to(shared->watched, thread, true);
}

/* NULL unless the thread is watched, and the recording is on. */
static __always_inline struct thread_state *state_of(const struct shared_state *shared, __u32 id)
{
	return shared && has_bit(shared->watched, id) && shared->is_on
		       ? entry_of(&thread_states, id)
		       : NULL;
}

/* Gives whether the thread is watched only from now on. */
static __always_inline bool watch_member(struct shared_state *shared, __u32 id)
{
	struct cpu_state *state;

	if (!shared || !shared->watches_all || !shared->is_on || !has_bit(shared->members, id) ||
	    has_bit(shared->watched, id))
		return false;
	state = entry_of(&cpu_states, bpf_get_smp_processor_id());
	if (state)
		watch_thread(shared, state, id);
	return true;
}

static __always_inline bool is_x86(void)
{
	return constants.register_count != REGISTER_WORDS;
}

/* Negative if the thread entered the kernel by an interrupt or a fault. */
static __always_inline __s32 syscall_of(struct task_struct *task)
{
	const struct pt_regs *registers = (const void *)bpf_task_pt_regs(task);

	return is_x86() ? (__s32)((const struct pt_regs___x86 *)registers)->orig_ax
			: ((const struct pt_regs___arm64 *)registers)->syscallno;
}

static __always_inline bool is_i386_syscall(const struct task_struct *task)
{
	return is_x86() && ((const struct task_struct___x86 *)task)->thread_info.status & TS_COMPAT;
}

/*
 * A wake-up by an interrupt fires in whichever task happens to run. A program cannot read the
 * preempt count on every kernel, but interrupts and softirqs run on stacks of their own, and the
 * tracepoint's arguments lie on the stack in use. On x86 an interrupt of user code stays on the
 * task's stack, and is told apart by having no system call.
 */
static __always_inline bool is_task_context(const void *arguments)
{
	struct task_struct *task = bpf_get_current_task_btf();

	return task->pid && arguments >= task->stack &&
	       arguments < (const void *)bpf_task_pt_regs(task) && syscall_of(task) >= 0;
}

/* Gives the time at which the wait ends. */
static __always_inline __u64 report_wait(struct wait_record *record, __u64 size)
{
	__u32 cpu = bpf_get_smp_processor_id();
	struct cpu_state *state = entry_of(&cpu_states, cpu);
	/* The doorbell's lock may sleep on a realtime kernel, which the scheduler must not do. */
	enum waking waking = constants.is_realtime ? WAKE_NEVER : WAKE_IF_FILLING;

	if (state && !output(state, cpu, &record->head, size, waking)) {
		struct lost_waits *lost = &state->lost_waits;

		if (lost->count == lost->told)
			lost->since_ns = record->head.time_ns;
		lost->until_ns = record->head.time_ns;
		__sync_fetch_and_add(&lost->count, 1);
	}
	return record->head.time_ns;
}

static __always_inline void leave_cpu(struct task_struct *task, bool is_preempted, __u32 task_state)
{
	struct shared_state *shared = entry_of(&shared_state, 0);
	__u32 id = task->pid;
	struct thread_state *thread;

	watch_member(shared, id);
	thread = state_of(shared, id);
	if (!thread)
		return;
	if (task_state & TASK_DEAD) {
		set_bit_to(shared->watched, id, false);
		bpf_map_delete_elem(&thread_states, &id);
		return;
	}
	thread->since_ns = bpf_ktime_get_ns();
	thread->syscall = (struct syscall_id){ syscall_of(task), is_i386_syscall(task) };
	/* A waker on another CPU must not see the new phase with the old time. */
	__sync_lock_test_and_set(&thread->phase,
				 is_preempted || !task_state ? PHASE_RUNNABLE : PHASE_BLOCKED);
}

/*
 * A thread that still counts as blocked may have been woken before it had left its CPU. If not, the
 * kernel has not told of the wake-up, and the sleep has no known waker.
 */
static __always_inline void enter_cpu(const struct task_struct *task)
{
	struct thread_state *thread = state_of(entry_of(&shared_state, 0), task->pid);
	struct wait_record record = { .head = { .global_id = task->pid } };
	bool has_slept;

	if (!thread || thread->phase == PHASE_RUNNING)
		return;
	has_slept = thread->phase == PHASE_BLOCKED && !thread->was_woken;
	record.head.kind = has_slept ? RECORD_BLOCKED : RECORD_RUNNABLE;
	record.since_ns = thread->since_ns;
	record.syscall = thread->syscall;
	thread->phase = PHASE_RUNNING;
	thread->was_woken = false;
	report_wait(&record,
		    has_slept ? sizeof(record) : __builtin_offsetof(struct wait_record, syscall));
}

SEC("?tp_btf/sched_switch")
int follow_switch(const __u64 *arguments)
{
	leave_cpu((void *)arguments[1], (__u8)arguments[0], arguments[3]);
	enter_cpu((const void *)arguments[2]);
	return 0;
}

static __always_inline void describe_waker(struct wait_record *record)
{
	__u64 ids = bpf_get_current_pid_tgid();
	struct bpf_pidns_info own = { .pid = ids, .tgid = ids >> 32 };

	record->waker_global_id = ids;
	/* It gives zeros for a thread of another namespace. */
	if (constants.pid_namespace_inode)
		bpf_get_ns_current_pid_tgid(constants.pid_namespace_device,
					    constants.pid_namespace_inode, &own, sizeof(own));
	record->waker_pid = own.tgid;
	record->waker_tid = own.pid;
	bpf_get_current_comm(record->waker_comm, sizeof(record->waker_comm));
}

static __always_inline struct cpu_work *work_of_cpu(void)
{
	struct cpu_state *state = entry_of(&cpu_states, bpf_get_smp_processor_id());

	return state ? &state->work : NULL;
}

/*
 * A packet to this machine is received in a softirq that its sender runs at once, so that thread
 * is the waker.
 */
static __always_inline void find_waker(const __u64 *arguments, struct task_struct *task,
				       struct wait_record *record)
{
	const struct cpu_work *work = work_of_cpu();

	if (!work)
		return;
	if (work->is_in_timer || work->softirq == SOFTIRQ_TIMER)
		record->source = SOURCE_TIMER;
	else if (work->softirq == SOFTIRQ_NET_RX &&
		 (!work->sender || work->sender != current_thread()))
		record->source = SOURCE_NETWORK;
	else if (work->softirq == SOFTIRQ_NET_RX || (!work->softirq && is_task_context(arguments)))
		describe_waker(record);
	else if (BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait))
		record->source = SOURCE_DISK;
}

/* A member that is not watched yet has slept since before the recording. */
SEC("?tp_btf/sched_waking")
int follow_waking(const __u64 *arguments)
{
	struct task_struct *task = (void *)arguments[0];
	struct shared_state *shared = entry_of(&shared_state, 0);
	bool is_new = watch_member(shared, task->pid);
	struct thread_state *thread = state_of(shared, task->pid);
	struct wait_record record = { .head = { .global_id = task->pid, .kind = RECORD_BLOCKED } };

	if (!thread)
		return 0;
	if (thread->phase != PHASE_BLOCKED && !is_new) {
		thread->was_woken = true;
		return 0;
	}
	record.since_ns = thread->since_ns;
	record.syscall = is_new ? (struct syscall_id){ syscall_of(task), is_i386_syscall(task) }
				: thread->syscall;
	find_waker(arguments, task, &record);
	thread->since_ns = report_wait(&record, sizeof(record));
	thread->phase = PHASE_RUNNABLE;
	return 0;
}

SEC("?raw_tp/hrtimer_expire_entry")
int follow_timer(void)
{
	struct cpu_work *work = work_of_cpu();

	if (work)
		work->is_in_timer = true;
	return 0;
}

SEC("?raw_tp/hrtimer_expire_exit")
int follow_timer_end(void)
{
	struct cpu_work *work = work_of_cpu();

	if (work)
		work->is_in_timer = false;
	return 0;
}

SEC("?raw_tp/softirq_entry")
int follow_softirq(const __u64 *arguments)
{
	struct cpu_work *work = work_of_cpu();

	if (work)
		work->softirq = arguments[0] + 1;
	return 0;
}

SEC("?raw_tp/softirq_exit")
int follow_softirq_end(void)
{
	struct cpu_work *work = work_of_cpu();

	if (work && work->softirq == SOFTIRQ_NET_RX)
		work->sender = 0;
	if (work)
		work->softirq = 0;
	return 0;
}

/* The loopback device and veth hand their packets over here. */
SEC("?raw_tp/netif_rx")
int follow_packet(const __u64 *arguments)
{
	struct cpu_work *work = work_of_cpu();

	if (work && !work->softirq && is_task_context(arguments))
		work->sender = current_thread();
	return 0;
}
