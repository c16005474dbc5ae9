/* A perf event and the ring that the kernel writes its records to. */
#pragma once

#include <linux/perf_event.h>

#include "base/cursor.h"
#include "base/error.h"

struct perf_ring {
	int fd;
	struct perf_event_mmap_page *control; /* NULL until it is open */
	const uint8_t *data;
	size_t size;
};

/* Room for any record that sdt asks for; the longest holds a path. */
struct perf_record {
	struct perf_event_header header;
	uint8_t body[4096 + 128];
};

/* A descriptor, or -1 and errno. The clock is the monotonic one. */
int perf_open(struct perf_event_attr *attributes, int pid, int cpu);
/* Takes over the descriptor. `size` is a power of two. */
struct sdt_error *perf_ring_map(struct perf_ring *ring, int fd, size_t size);
void perf_ring_release(struct perf_ring *ring);

/* Copies the record at a position, if the kernel has written one there. */
bool perf_ring_read(const struct perf_ring *ring, uint64_t position, struct perf_record *record);
/* Whether the kernel may have found no room for a record, with the note of a loss before it. */
bool perf_ring_is_full(const struct perf_ring *ring);
/* Gives the room before a position back to the kernel. */
void perf_ring_consume(struct perf_ring *ring, uint64_t position);

static inline struct cursor perf_record_body(const struct perf_record *record)
{
	size_t size = MIN((size_t)record->header.size, sizeof(*record));

	return cursor_over(record->body, size - sizeof(record->header));
}

/* The error for a perf_open() that has just failed. */
ERROR_RESULT perf_error(const char *purpose);
