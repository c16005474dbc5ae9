/* --off-cpu: attaches the programs of off_cpu.bpf.h, and turns their records into items. */
#pragma once

#include "engine/bpf/ring_buffers.h"
#include "engine/engine.h"

/* All zeros is one that was not started. */
struct off_cpu {
	struct bpf_link *links[WAIT_PROGRAM_COUNT];
	uint64_t start_ns, next_scan_ns;
	uint64_t scanned_ns; /* the waits that were under way then have been found */
	/* What no record tells: waits that go on, and losses. The latest comes first. */
	VEC(struct untold_wait) untold;
	char unknown_syscall[24];
};

struct sdt_error *off_cpu_start(struct off_cpu *off_cpu, const struct program *program,
				bool watches_all);
void off_cpu_release(struct off_cpu *off_cpu);

/* A record of a wait. The item is valid until the next call. */
void off_cpu_decode(struct off_cpu *off_cpu, const struct ring_record *record,
		    struct engine_item *item);

/* Looks for the threads that have fallen asleep, and for lost waits. */
struct sdt_error *off_cpu_refill(struct off_cpu *off_cpu, const struct program *program);
/* Call it once the programs are switched off. It warns of the waits that were not recorded. */
struct sdt_error *off_cpu_stop(struct off_cpu *off_cpu, const struct program *program,
			       uint64_t stop_ns, const struct notifier *notifier);

/* The time of what these two have found next, or UINT64_MAX. */
uint64_t off_cpu_next_time(const struct off_cpu *off_cpu);
/* Takes that. The item holds the one that was given before. */
void off_cpu_take(struct off_cpu *off_cpu, struct engine_item *item);
