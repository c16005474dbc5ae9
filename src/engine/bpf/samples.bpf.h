/* The program that runs at each tick of --on-cpu. It is part of hits.bpf.c. */
#pragma once

/* The kernel's PF_EXITING and PF_KTHREAD. */
#define HAS_NO_USER_STACK 0x200004

static __always_inline bool was_in_kernel(const volatile __u64 *registers)
{
	return pc_of(registers) >> 63;
}

/* False if the sample is lost. */
static __always_inline bool put_sample(struct cpu_state *state, __u32 cpu, bool in_kernel)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u32 size = sizeof(struct scratch) + stack_copy_size(constants.sample_stack_size);
	struct claim claim;
	struct scratch *scratch =
		claim_scratch(state, cpu, size / constants.block_size + 1, &claim);
	bool is_done;

	if (!scratch)
		return false;
	/* These are the registers of the user code, wherever the interrupt found the thread. */
	bpf_probe_read_kernel(scratch->registers, constants.register_count * sizeof(__u64),
			      (const void *)bpf_task_pt_regs(task));
	scratch->record.head =
		(struct record_head){ .global_id = task->pid,
				      .kind = in_kernel ? RECORD_KERNEL_SAMPLE : RECORD_SAMPLE };
	scratch->size = sizeof(struct record_head) + sizeof(__u64);
	copy_stack_of_sample(claim.id);
	is_done = output(state, cpu, &scratch->record.head, at_most(scratch->size, size),
			 WAKE_IF_FILLING);
	release_scratch(state, &claim);
	return is_done;
}

/* It gives 0, so that the kernel makes no sample of its own. */
SEC("?perf_event")
int record_sample(const volatile __u64 *registers)
{
	const struct task_struct___stack *task = (const void *)bpf_get_current_task_btf();
	struct shared_state *shared = entry_of(&shared_state, 0);
	__u32 cpu = bpf_get_smp_processor_id();
	struct cpu_state *state = entry_of(&cpu_states, cpu);

	if (shared && state && shared->is_on && is_target(shared, current_thread()) &&
	    !(task->flags & HAS_NO_USER_STACK) && !put_sample(state, cpu, was_in_kernel(registers)))
		state->lost_samples++;
	return 0;
}
