/* --on-cpu: the clocks that run the sampling program, and the records that it and -g give. */
#pragma once

#include "engine/bpf/members.h"
#include "engine/bpf/ring_buffers.h"
#include "engine/engine.h"

/* All zeros is one that has not started. */
struct samples {
	uint64_t period_ns;
	VEC(int) clocks;
	VEC(uint32_t) spared; /* isolated CPUs without a clock */
	uint64_t started_ns, next_look_ns;
	uint64_t told_lost, looked_ns;
};

/* A rate of 0 does nothing. It may be called again, for the CPUs that have come online. */
struct sdt_error *samples_start(struct samples *samples, const struct program *program,
				const struct members *members, uint32_t hz);
/* Call it often: it starts the clocks of isolated CPUs on which the target may now run. */
struct sdt_error *samples_keep_up(struct samples *samples, const struct program *program,
				  const struct members *members, const struct notifier *notifier);
void samples_stop(struct samples *samples);

void samples_decode(const struct samples *samples, const struct ring_record *record,
		    struct engine_item *item);
/* Gives a loss before that time if samples have found no room since the last call. */
bool samples_next_loss(struct samples *samples, const struct program *program, uint64_t until_ns,
		       struct engine_item *item);

/* From now on, the stacks of that process and its forks come with Python frames. */
struct sdt_error *samples_read_python(const struct program *program, const struct python *python);
/* `word` is the one of the record that leads to the stack. */
void record_decode_stack(const struct ring_record *record, uint8_t word,
			 struct stack_sample *sample);
