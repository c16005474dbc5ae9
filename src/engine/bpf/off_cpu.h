/* --off-cpu: attaches the programs of off_cpu.bpf.h, and turns their records into items. */
#pragma once

#include "engine/bpf/ring_buffers.h"
#include "engine/engine.h"

/* All zeros is one that was not started. */
struct off_cpu {
	struct bpf_link *switch_link, *waking_link;
	uint64_t stop_ns;		    /* or 0 */
	VEC(struct wait_record) unfinished; /* those that were under way then */
	uint32_t next_cpu;		    /* whose last losses are still to be told */
	char unknown_syscall[24];
};

struct sdt_error *off_cpu_start(struct off_cpu *off_cpu, const struct program *program);
void off_cpu_release(struct off_cpu *off_cpu);

/* A record of any kind from RECORD_BLOCKED on. The item is valid until the next call. */
void off_cpu_decode(struct off_cpu *off_cpu, const struct ring_record *record,
		    struct engine_item *item);

/* Call it once the programs are switched off. It warns of the waits that were not recorded. */
struct sdt_error *off_cpu_stop(struct off_cpu *off_cpu, const struct program *program,
			       uint64_t stop_ns, const struct notifier *notifier);
/*
 * Once the rings are empty up to the stop: gives the losses that no record has told of, and the
 * waits that were under way, which end there. False if there is no more.
 */
bool off_cpu_next_unfinished(struct off_cpu *off_cpu, const struct program *program,
			     uint64_t until_ns, struct engine_item *item);
