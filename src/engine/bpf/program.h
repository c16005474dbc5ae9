/* The BPF programs, loaded into the kernel, and the tables that they work by. */
#pragma once

#include "base/error.h"
#include "engine/bpf/tables.h"
#include "engine/fetch_plan.h"
#include "probe-cache/binary.h"

struct bpf_object;
struct bpf_link;

#define FOLLOWER_COUNT 3

enum program_table {
	TABLE_SITE_NUMBERS,
	TABLE_SITES,
	TABLE_FETCHES,
	TABLE_TESTS,
	TABLE_PATTERNS,
	TABLE_DOORBELL,
	TABLE_THREAD_STATES,
	TABLE_PYTHON_PROCESSES,
	TABLE_COUNT,
};

struct program_options {
	uint32_t max_string, stack_size;
	uint64_t ring_size; /* what the user asked for, or 0; it is rounded up */
	bool has_waits;
	uint32_t sample_stack_size;
};

struct program {
	struct bpf_object *object;
	struct program_constants constants;
	uint32_t cpu_count;
	/* Descriptors that the object owns. */
	int hit_program, sample_program, tables[TABLE_COUNT];
	struct shared_state *shared;
	struct cpu_state *cpu_states;
	uint8_t *rings; /* one for each CPU, `ring_stride` bytes apart */
	size_t ring_stride;
	struct bpf_link *followers[FOLLOWER_COUNT];
};

/* Those of --off-cpu, in the order in which to attach them. */
#define WAIT_PROGRAM_COUNT 7
extern const char *const wait_programs[WAIT_PROGRAM_COUNT];

/* Nothing is attached yet. An error says what this kernel lacks. Release it in any case. */
struct sdt_error *program_load(struct program *program, const struct program_options *options);
void program_release(struct program *program);

/* Attaches one of the programs for tracepoints. Gives NULL and sets errno if it fails. */
struct bpf_link *program_attach(const struct program *program, const char *name);
/* The kernel skips such a program on a CPU where an earlier run of it is still under way. */
uint64_t program_skipped_runs(const struct program *program, const char *name);
/* From now on a new thread is a member if its parent is. */
struct sdt_error *program_follow_members(struct program *program, bool has_cgroup);
/* The forks, execs and moves that were skipped. From Linux 7.0 on, a run can be preempted. */
uint64_t program_unfollowed(const struct program *program);

struct sdt_error *program_store(const struct program *program, enum program_table table,
				uint32_t key, const void *value);
