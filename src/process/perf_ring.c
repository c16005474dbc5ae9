#include "process/perf_ring.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>

int perf_open(struct perf_event_attr *attributes, int pid, int cpu)
{
	attributes->size = sizeof(*attributes);
	attributes->use_clockid = 1;
	attributes->clockid = CLOCK_MONOTONIC;
	return (int)syscall(SYS_perf_event_open, attributes, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

struct sdt_error *perf_error(const char *purpose)
{
	return error_hint(error_system(errno, "cannot %s: perf_event_open", purpose),
			  "sdt needs that system call and CAP_PERFMON or CAP_SYS_ADMIN; in a "
			  "container, allow them");
}

static size_t page_size(void)
{
	return (size_t)sysconf(_SC_PAGESIZE);
}

struct sdt_error *perf_ring_map(struct perf_ring *ring, int fd, size_t size)
{
	AUTO_FD int owned = fd;
	uint8_t *memory;

	size = MAX(size, page_size());
	memory = mmap(NULL, page_size() + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (memory == MAP_FAILED)
		return error_hint(error_system(errno, "cannot map a buffer for process events"),
				  "raise the limit on locked memory (ulimit -l)");
	*ring = (struct perf_ring){ fd_take(&owned), (void *)memory, memory + page_size(), size };
	return NULL;
}

void perf_ring_release(struct perf_ring *ring)
{
	if (!ring->control)
		return;
	munmap(ring->control, page_size() + ring->size);
	close(ring->fd);
	*ring = (struct perf_ring){ 0 };
}

static void copy_out(const struct perf_ring *ring, uint64_t position, void *to, size_t size)
{
	size_t at = position & (ring->size - 1), first = MIN(size, ring->size - at);

	memcpy(to, ring->data + at, first);
	memcpy((uint8_t *)to + first, ring->data, size - first);
}

bool perf_ring_read(const struct perf_ring *ring, uint64_t position, struct perf_record *record)
{
	if (!ring->control ||
	    position >= __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE))
		return false;
	copy_out(ring, position, &record->header, sizeof(record->header));
	copy_out(ring, position, record, MIN((size_t)record->header.size, sizeof(*record)));
	return record->header.size >= sizeof(record->header);
}

bool perf_ring_is_full(const struct perf_ring *ring)
{
	uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);

	return head - ring->control->data_tail + 2 * sizeof(struct perf_record) > ring->size;
}

void perf_ring_consume(struct perf_ring *ring, uint64_t position)
{
	__atomic_store_n(&ring->control->data_tail, position, __ATOMIC_RELEASE);
}
