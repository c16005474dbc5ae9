/* How a BPF program hands a record to sdt: through the ring buffer of the CPU that it runs on. */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_helpers.h>

#include "engine/bpf/tables.h"

/* sdt sets the sizes that depend on the machine. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u32));
} rings SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__type(key, __u32);
	__type(value, struct cpu_state);
} cpu_states SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct shared_state);
} shared_state SEC(".maps");

static __always_inline void *entry_of(void *map, __u32 key)
{
	return bpf_map_lookup_elem(map, &key);
}

static __always_inline bool has_bit(const __u64 *bits, __u32 id)
{
	return bits[id % THREAD_IDS / 64] >> id % 64 & 1;
}

/* Waking sdt costs more than a hit, so that is done only when it is urgent or the ring fills. */
static __always_inline __u64 wakeup_flag(const struct shared_state *shared, struct cpu_state *state,
					 __u32 size, bool is_urgent)
{
	state->unannounced_bytes += size;
	if (!is_urgent && state->unannounced_bytes < shared->wake_bytes)
		return BPF_RB_NO_WAKEUP;
	state->unannounced_bytes = 0;
	return BPF_RB_FORCE_WAKEUP;
}

/* Stamps the record, and gives false if there was no room for it. */
static __always_inline bool output(const struct shared_state *shared, struct cpu_state *state,
				   __u32 cpu, struct record_head *head, __u64 size, bool is_urgent)
{
	void *ring = entry_of(&rings, cpu);

	if (!ring)
		return false;
	head->lost = (__u32)state->lost;
	head->time_ns = bpf_ktime_get_ns();
	return !bpf_ringbuf_output(ring, head, size, wakeup_flag(shared, state, size, is_urgent));
}
