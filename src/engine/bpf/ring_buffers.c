/*
 * Records are read where the kernel wrote them, and a heap orders the CPUs by their next one.
 * libbpf's own reader cannot do that: it consumes a record as it hands it over.
 *
 * A full ring refuses new records. Each record carries its CPU's count of those so far, so a loss
 * is known to lie between two records.
 */
#include "engine/bpf/ring_buffers.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/epoll.h>
#include <sys/mman.h>

#include "base/units.h"
#include "engine/time_heap.h"

/* The rings are mapped, so they count as sdt's resident memory. */
#define DEFAULT_TOTAL (16 * MIB)
#define DEFAULT_TOTAL_WITH_STACKS (64 * MIB)
#define SIZE_MAX_ALLOWED (1024 * MIB)
#define WRITER_SPINS 1000
#define WRITER_TIMEOUT_NS NS_PER_S

struct ring {
	int fd;
	uint64_t *consumer;	  /* the kernel may overwrite what lies before this position */
	const uint64_t *producer; /* the data follow its page */
	const uint8_t *data;
	uint64_t position, known_end;
	const struct cpu_state *state;
	uint64_t told_lost;
	bool queued;
	struct ring_record next;
};

struct ring_buffers {
	struct ring *by_cpu;
	uint32_t count;
	struct time_heap heap;
	bool top_taken;
	uint64_t size;
	size_t page, mapped_size;
	uint64_t floor_ns; /* nothing older may be given out any more */
	int epoll;
};

static uint64_t power_of_two_from(uint64_t least)
{
	return UINT64_C(1) << (64 - __builtin_clzll(least - 1));
}

static struct sdt_error *choose_size(struct ring_buffers *rings, uint64_t wanted,
				     uint32_t record_size, bool has_stacks)
{
	uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * rings->page;
	uint64_t total = MIN(has_stacks ? DEFAULT_TOTAL_WITH_STACKS : DEFAULT_TOTAL, memory / 32);

	if (!wanted)
		wanted = MAX(power_of_two_from(total / MAX(rings->count, 2U) + 1) / 2, MIB);
	rings->size = power_of_two_from(MAX(wanted, MAX(rings->page, 2 * (uint64_t)record_size)));
	if (rings->size > memory / 4 / rings->count)
		return error_new(ERROR_LIMIT, "they would take over a quarter of the memory");
	if (rings->size > SIZE_MAX_ALLOWED)
		return error_new(ERROR_LIMIT, "the most for the BPF engine is 1 GiB");
	return NULL;
}

/* The kernel offers the data twice in a row, so that a record at the end need not be joined. */
static struct sdt_error *open_ring(struct ring_buffers *rings, struct ring *ring)
{
	void *consumer, *producer;

	ring->fd =
		bpf_map_create(BPF_MAP_TYPE_RINGBUF, "sdt_ring", 0, 0, (uint32_t)rings->size, NULL);
	if (ring->fd < 0)
		return error_system(errno, "bpf");
	consumer = mmap(NULL, rings->page, PROT_READ | PROT_WRITE, MAP_SHARED, ring->fd, 0);
	if (consumer == MAP_FAILED)
		return error_system(errno, "mmap");
	ring->consumer = consumer;
	producer =
		mmap(NULL, rings->mapped_size, PROT_READ, MAP_SHARED, ring->fd, (off_t)rings->page);
	if (producer == MAP_FAILED)
		return error_system(errno, "mmap");
	ring->producer = producer;
	ring->data = (const uint8_t *)producer + rings->page;
	/* Otherwise a ring is readable as long as it holds any record. */
	if (epoll_ctl(rings->epoll, EPOLL_CTL_ADD, ring->fd,
		      &(struct epoll_event){ .events = EPOLLIN | EPOLLET }) < 0)
		return error_system(errno, "epoll");
	return NULL;
}

/* Each change to a map of maps waits for the programs that run, so all are made in one call. */
static struct sdt_error *open_rings(struct ring_buffers *rings, const struct program *program)
{
	AUTO_FREE uint32_t *keys = calloc(rings->count, sizeof(*keys));
	AUTO_FREE int *descriptors = calloc(rings->count, sizeof(*descriptors));
	uint32_t count = rings->count;

	TRY_ALLOC(keys && descriptors);
	rings->mapped_size =
		rings->page + rings->size +
		MIN(rings->size, (uint64_t)HIT_BLOCKS_MAX * program->constants.block_size);
	rings->epoll = epoll_create1(EPOLL_CLOEXEC);
	if (rings->epoll < 0)
		return error_system(errno, "epoll");
	for (uint32_t cpu = 0; cpu < count; cpu++) {
		TRY(open_ring(rings, &rings->by_cpu[cpu]));
		keys[cpu] = cpu;
		descriptors[cpu] = rings->by_cpu[cpu].fd;
	}
	if (bpf_map_update_batch(program->tables[TABLE_RINGS], keys, descriptors, &count, NULL))
		return error_system(errno, "bpf");
	program->shared->wake_bytes = (uint32_t)(rings->size / 8);
	return NULL;
}

struct sdt_error *ring_buffers_open(struct program *program, uint64_t size, uint32_t record_size,
				    struct ring_buffers **out)
{
	struct ring_buffers *rings = *out = calloc(1, sizeof(*rings));
	struct sdt_error *error;

	TRY_ALLOC(rings);
	rings->epoll = -1;
	rings->page = (size_t)getpagesize();
	TRY_ALLOC(rings->heap.items = calloc(program->cpu_count, sizeof(*rings->heap.items)));
	TRY_ALLOC(rings->by_cpu = calloc(program->cpu_count, sizeof(*rings->by_cpu)));
	rings->count = program->cpu_count;
	for (uint32_t cpu = 0; cpu < rings->count; cpu++)
		rings->by_cpu[cpu] = (struct ring){ .fd = -1,
						    .state = &program->cpu_states[cpu],
						    .next.cpu = (int32_t)cpu };
	error = choose_size(rings, size, record_size, program->constants.stack_size);
	error = error ?: open_rings(rings, program);
	if (!error)
		return NULL;
	return error_hint(error_context(error, "cannot make %" PRIu32 " buffers of %s",
					rings->count, format_size(rings->size).text),
			  "give a smaller --buffer-size");
}

void ring_buffers_close(struct ring_buffers *rings)
{
	if (!rings)
		return;
	for (struct ring *ring = rings->by_cpu; ring && ring < rings->by_cpu + rings->count;
	     ring++) {
		if (ring->consumer)
			munmap(ring->consumer, rings->page);
		if (ring->producer)
			munmap((void *)ring->producer, rings->mapped_size);
		fd_close(&ring->fd);
	}
	fd_close(&rings->epoll);
	free(rings->by_cpu);
	free(rings->heap.items);
	free(rings);
}

uint64_t ring_buffers_size(const struct ring_buffers *rings)
{
	return rings->size;
}

int ring_buffers_descriptor(const struct ring_buffers *rings)
{
	return rings->epoll;
}

/*
 * A record that is being written hides those after it, and the merge must not pass them by. The
 * copy takes nanoseconds, unless its thread was preempted in the middle.
 */
static uint32_t await_writer(const uint32_t *header)
{
	uint64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + WRITER_TIMEOUT_NS;
	uint32_t length;

	for (uint32_t spins = 0;
	     (length = __atomic_load_n(header, __ATOMIC_ACQUIRE)) & BPF_RINGBUF_BUSY_BIT &&
	     clock_ns(CLOCK_MONOTONIC) < deadline_ns;
	     spins++)
		if (spins >= WRITER_SPINS)
			usleep(100);
	return length;
}

/* The gap starts at the record before it, whose time is still in `next`. */
static bool take_gap(struct ring *ring, uint64_t lost, uint64_t until_ns)
{
	ring->next.head = NULL;
	ring->next.lost = lost;
	ring->next.until_ns = until_ns;
	ring->told_lost += lost;
	return true;
}

/* The count is read first: if the ring is empty after that, no record is from before the loss. */
static bool look_for_more(struct ring *ring, bool *has_gap)
{
	uint64_t lost = __atomic_load_n(&ring->state->lost, __ATOMIC_ACQUIRE);

	ring->known_end = __atomic_load_n(ring->producer, __ATOMIC_ACQUIRE);
	*has_gap = ring->position == ring->known_end && lost > ring->told_lost &&
		   take_gap(ring, lost - ring->told_lost, ring->state->last_lost_ns);
	return ring->position < ring->known_end;
}

/* Puts the ring's next record or gap in `next`, and says whether there is any. */
static inline bool peek(const struct ring_buffers *rings, struct ring *ring)
{
	const uint32_t *header =
		(const uint32_t *)(ring->data + (ring->position & (rings->size - 1)));
	const struct record_head *head = (const void *)(header + 2);
	uint32_t length;
	int32_t untold;
	bool has_gap;

	if (ring->position == ring->known_end && !look_for_more(ring, &has_gap))
		return has_gap;
	length = __atomic_load_n(header, __ATOMIC_ACQUIRE);
	if (unlikely(length & BPF_RINGBUF_BUSY_BIT) &&
	    (length = await_writer(header)) & BPF_RINGBUF_BUSY_BIT)
		return false;
	untold = (int32_t)(head->lost - (uint32_t)ring->told_lost);
	if (unlikely(untold > 0))
		return take_gap(ring, (uint64_t)untold, head->time_ns);
	ring->next.head = head;
	ring->next.size = length;
	ring->next.time_ns = head->time_ns;
	return true;
}

static inline struct ring *oldest_ring(const struct ring_buffers *rings)
{
	return (struct ring *)((char *)rings->heap.items[0] - offsetof(struct ring, next.time_ns));
}

/* Every hit reads the consumer's position, so a write to it costs the target a cache miss. */
static void give_back_room(struct ring *ring, uint64_t least)
{
	if (ring->position - *ring->consumer >= least)
		__atomic_store_n(ring->consumer, ring->position, __ATOMIC_RELEASE);
}

/* Moves past what was last given out. */
static inline void advance(struct ring_buffers *rings)
{
	struct ring *ring = oldest_ring(rings);

	rings->top_taken = false;
	if (likely(ring->next.head))
		ring->position += (BPF_RINGBUF_HDR_SZ + ring->next.size + 7) & ~7U;
	ring->queued = peek(rings, ring);
	give_back_room(ring, ring->queued ? rings->size / 32 : 1);
	time_heap_update_oldest(&rings->heap, ring->queued);
}

void ring_buffers_refill(struct ring_buffers *rings)
{
	struct epoll_event wakeups[64];

	while (epoll_wait(rings->epoll, wakeups, ARRAY_SIZE(wakeups), 0) == ARRAY_SIZE(wakeups))
		continue;
	if (rings->top_taken)
		advance(rings);
	for (struct ring *ring = rings->by_cpu; ring < rings->by_cpu + rings->count; ring++)
		if (!ring->queued && (ring->queued = peek(rings, ring)))
			time_heap_append(&rings->heap, &ring->next.time_ns);
	time_heap_order(&rings->heap);
}

/*
 * A thread can be preempted between reading the clock and writing its record, which then comes
 * late. It gets the time that the stream has reached: the thread was still in the probe then.
 */
const struct ring_record *ring_buffers_next(struct ring_buffers *rings, uint64_t until_ns)
{
	struct ring_record *oldest;

	if (rings->top_taken)
		advance(rings);
	rings->top_taken = time_heap_is_due(&rings->heap, until_ns);
	if (!rings->top_taken) {
		rings->floor_ns = MAX(rings->floor_ns, until_ns);
		return NULL;
	}
	oldest = &oldest_ring(rings)->next;
	rings->floor_ns = oldest->time_ns = MAX(oldest->time_ns, rings->floor_ns);
	return oldest;
}

struct ring_record ring_buffers_untold(struct ring_buffers *rings, uint32_t cpu)
{
	struct ring *ring = &rings->by_cpu[cpu];

	take_gap(ring, ring->state->lost - ring->told_lost, ring->state->last_lost_ns);
	return ring->next;
}
