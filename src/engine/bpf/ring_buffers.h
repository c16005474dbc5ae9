/* The BPF ring buffers, one for each CPU, read as one stream in the order of time. */
#pragma once

#include "engine/bpf/program.h"

struct ring_buffers;

struct ring_record {
	int32_t cpu;
	uint64_t time_ns;
	const struct record_head *head; /* NULL for a gap */
	uint32_t size;
	uint64_t lost, until_ns; /* of a gap */
};

/* `size` is what the user asked for, or 0. It is rounded up to what the kernel and records need. */
struct sdt_error *ring_buffers_open(struct program *program, uint64_t size, uint32_t record_size,
				    struct ring_buffers **out);
void ring_buffers_close(struct ring_buffers *rings);
uint64_t ring_buffers_size(const struct ring_buffers *rings);
/* It is readable once a program has asked for sdt to be woken, until the next refill. */
int ring_buffers_descriptor(const struct ring_buffers *rings);

void ring_buffers_refill(struct ring_buffers *rings);
/* The oldest record or gap up to that time, or NULL. It is valid until the next call of either. */
const struct ring_record *ring_buffers_next(struct ring_buffers *rings, uint64_t until_ns);
/* What was lost on a CPU that no gap has told of. */
struct ring_record ring_buffers_untold(struct ring_buffers *rings, uint32_t cpu);
