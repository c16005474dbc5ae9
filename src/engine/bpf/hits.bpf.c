/*
 * The program that runs at a hit. The headers bring those that follow the target and its waits.
 *
 * A hit's program may sleep, so that it can read pages that are not resident. It stays on its CPU
 * meanwhile, but other hits may run there before it ends. So each hit claims blocks of its CPU's
 * scratch memory, builds its record in them, and copies that to the ring in one step.
 *
 * On a CPU that guards against speculated returns, each call costs about 20 ns. So a usual hit
 * calls nothing but the few helpers that it cannot do without.
 */
#include "engine/bpf/filter.bpf.h"
#include "engine/bpf/members.bpf.h"
#include "engine/bpf/off_cpu.bpf.h"
#include "engine/bpf/stack.bpf.h"

#include <bpf/bpf_core_read.h>

/* The helpers that read a process's memory are only for programs that the GPL can cover. */
char licence[] SEC("license") = "Dual BSD/GPL";

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, EVENTS_MAX);
	__type(key, __u32);
	__type(value, struct site_numbers);
} site_numbers SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, SITE_ENTRIES_MAX);
	__type(key, __u32);
	__type(value, struct site_entry);
} sites SEC(".maps");

/* Gives the first of some adjacent free blocks, whose bits are `blocks` shifted; or -1. */
__noinline int claim_blocks(__u32 cpu, __u64 blocks)
{
	struct cpu_state *state = entry_of(&cpu_states, cpu);

	for (int first = 0; state && first < SCRATCH_BLOCKS; first++, blocks <<= 1) {
		__u64 busy = *(volatile __u64 *)&state->busy_blocks;

		if (!(busy & blocks) &&
		    __sync_val_compare_and_swap(&state->busy_blocks, busy, busy | blocks) == busy)
			return first;
		if (blocks >> 63)
			break;
	}
	return -1;
}

/* Adjacent blocks of a CPU's scratch memory. */
struct claim {
	scratch_id id;
	__u64 bits;
};

/* NULL if there is no room. */
static __always_inline struct scratch *claim_scratch(struct cpu_state *state, __u32 cpu,
						     __u32 block_count, struct claim *claim)
{
	__u64 blocks = (1ULL << block_count % 64) - 1;
	bool is_crowded = __sync_val_compare_and_swap(&state->busy_blocks, 0, blocks);
	int first = is_crowded ? claim_blocks(cpu, blocks) : 0;

	claim->id = (__u64)cpu << 32 | (__u32)first * constants.block_size;
	claim->bits = blocks << (first & 63);
	return first < 0 ? NULL : scratch_of(claim->id);
}

static __always_inline void release_scratch(struct cpu_state *state, const struct claim *claim)
{
	__sync_fetch_and_and(&state->busy_blocks, ~claim->bits);
}

/* The verifier wants a constant offset in each access to the context. */
static __always_inline void save_registers(__u64 *to, const volatile __u64 *registers)
{
#pragma unroll
	for (__u32 i = 0; i < 21; i++)
		to[i] = registers[i];
	if (constants.register_count == REGISTER_WORDS) {
#pragma unroll
		for (__u32 i = 21; i < REGISTER_WORDS; i++)
			to[i] = registers[i];
	}
}

/* False if the filter drops the hit. What the filter does not need is read only after it. */
static __always_inline bool build_record(scratch_id id, struct scratch *scratch,
					 const struct site_entry *site, __u32 thread)
{
	__u32 all = (1U << site->argument_count % 32) - 1;

	scratch->record.head =
		(struct record_head){ .global_id = thread,
				      .kind = RECORD_HIT,
				      .stack_pointer =
					      scratch->registers[constants.sp_register] / 16,
				      .site = site->number };
	scratch->size = sizeof(struct record_head) +
			(site->argument_count + site->has_stack) * sizeof(__u64);
	if (site->first_test != VERDICT_KEEP) {
		fetch_arguments(id, scratch, site->first_fetch, site->tested);
		if (!filter_keeps(id, site->first_test))
			return false;
	}
	fetch_arguments(id, scratch, site->first_fetch, all & ~site->tested);
	if (site->has_stack)
		copy_stack(id, site->argument_count);
	return true;
}

/* False if the hit is lost. */
static __always_inline bool put_hit(struct cpu_state *state, const struct site_entry *site,
				    const volatile __u64 *registers, __u32 thread)
{
	__u32 cpu = bpf_get_smp_processor_id();
	struct claim claim;
	struct scratch *scratch = claim_scratch(state, cpu, site->blocks, &claim);
	bool is_done;

	if (!scratch)
		return false;
	save_registers(scratch->registers, registers);
	scratch->registers[NO_REGISTER] = 0;
	is_done = !build_record(claim.id, scratch, site, thread) ||
		  output(state, cpu, &scratch->record.head,
			 at_most(scratch->size, HIT_BLOCKS_MAX * constants.block_size),
			 WAKE_IF_FILLING);
	release_scratch(state, &claim);
	return is_done;
}

static __always_inline __u64 pc_of(const volatile __u64 *registers)
{
	__u64 address;

	if (constants.pc_register == 16) {
		address = registers[16];
		barrier_var(address);
	} else {
		address = registers[32];
	}
	return address;
}

/* The cookie is the number of the event. */
static __always_inline const struct site_entry *site_of(const volatile __u64 *registers)
{
	const struct site_numbers *numbers =
		entry_of(&site_numbers, bpf_get_attach_cookie((void *)registers));
	__u64 address = pc_of(registers);

	return numbers ? entry_of(&sites, numbers->by_address[address & 0xfff]) : NULL;
}

/*
 * From Linux 6.13 on, a program with a large frame gets one stack for each CPU. Two hits that are
 * under way there then overwrite each other's variables, pointers into the kernel among them. The
 * kernel keeps a program that has a tail call on its thread's stack, even if the call is never
 * made.
 */
static __always_inline void stay_on_own_stack(const volatile __u64 *registers)
{
	if (!constants.ring_size)
		bpf_tail_call((void *)registers, NULL, 0);
}

/* It gives 0, so that the kernel makes no perf sample of the hit. */
SEC("uprobe.s")
int record_hit(const volatile __u64 *registers)
{
	struct shared_state *shared = entry_of(&shared_state, 0);
	struct cpu_state *state = entry_of(&cpu_states, bpf_get_smp_processor_id());
	__u32 thread = current_thread();
	const struct site_entry *site;

	stay_on_own_stack(registers);
	if (!shared || !state || !shared->is_on || !is_target(shared, thread))
		return 0;
	site = site_of(registers);
	if (!site)
		return 0;
	watch_thread(shared, state, thread);
	if (put_hit(state, site, registers, thread))
		return 0;
	state->last_lost_ns = bpf_ktime_get_ns();
	__sync_fetch_and_add(&state->lost, 1);
	return 0;
}

#include "engine/bpf/samples.bpf.h"
