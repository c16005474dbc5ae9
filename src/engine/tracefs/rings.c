/*
 * The kernel's buffers are the only queue: sdt holds one page of each, and a heap orders the
 * CPUs by their next record. A full buffer overwrites its oldest page, which makes the kernel
 * flag the page after the gap, so a loss is known at its place in time.
 */
#include "engine/tracefs/rings.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/proc.h"
#include "base/units.h"
#include "engine/time_heap.h"
#include "engine/tracefs/page.h"

#define BUFFER_DEFAULT (16 * MIB)
#define BUFFERS_TOTAL (512 * MIB)

struct ring {
	int fd;
	bool offline, queued;
	struct page page;
	struct ring_item next;
	uint64_t taken, lost; /* records so far */
};

struct rings {
	struct lease *lease;
	struct ring *by_cpu;
	uint32_t count;
	struct time_heap heap;
	bool top_taken;
	uint64_t buffer_size;
};

static uint64_t default_buffer_size(void)
{
	uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
	uint64_t each = MIN(BUFFERS_TOTAL, memory / 32) / (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);

	return MAX(MIN(each, BUFFER_DEFAULT) / MIB, UINT64_C(1)) * MIB;
}

static struct sdt_error *size_buffers(struct rings *rings)
{
	uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
	uint64_t cpus = (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);
	struct sdt_error *error;
	char text[32];

	snprintf(text, sizeof(text), "%" PRIu64, (rings->buffer_size + KIB - 1) / KIB);
	if (rings->buffer_size > memory / 4 / cpus)
		error = error_new(ERROR_LIMIT, "they would take over a quarter of the memory");
	else
		error = lease_write(rings->lease, "buffer_size_kb", text);
	if (!error)
		return NULL;
	return error_hint(error_context(error, "cannot make %" PRIu64 " buffers of %s", cpus,
					format_size(rings->buffer_size).text),
			  "give a smaller --buffer-size");
}

static struct sdt_error *configure(struct rings *rings)
{
	/*
	 * An instance inherits the top level's options, and these two cost on each hit. Not every
	 * file of an instance is its own (see docs/engines.md), so check the kernel's source before
	 * you write another. Of those that sdt writes, set_event_pid and options/event-fork add a
	 * short check to every switch and fork, and a filter makes the kernel keep a page for each
	 * CPU. The other options, the clock and tracing_on have no effect outside.
	 */
	static const char *const costly[] = { "options/stacktrace", "options/userstacktrace" };

	for (size_t i = 0; i < ARRAY_SIZE(costly); i++)
		error_free(lease_write(rings->lease, costly[i], "0"));
	/* Without this file a poll wakes at every record, which costs time but loses nothing. */
	error_free(lease_write(rings->lease, "buffer_percent", "10"));
	TRY(lease_write(rings->lease, "options/overwrite", "1"));
	TRY(lease_write(rings->lease, "trace_clock", "mono"));
	/*
	 * Before Linux 6.7, sizing any buffer keeps that of the top level from ever growing out of
	 * its 7 KiB. This write, which changes no event, has the kernel grow it first.
	 */
	TRY(lease_write(rings->lease, "set_event_pid", " "));
	return size_buffers(rings);
}

static struct sdt_error *open_ring(struct rings *rings, uint32_t cpu)
{
	struct ring *ring = &rings->by_cpu[cpu];
	struct sdt_error *error;
	char path[64];

	snprintf(path, sizeof(path), "per_cpu/cpu%" PRIu32 "/trace_pipe_raw", cpu);
	error = lease_open(rings->lease, path, &ring->fd);
	if (error && error->errnum == ENOENT) { /* a number that no CPU can have */
		error_free(error);
		return NULL;
	}
	TRY(error);
	ring->next.cpu = (int32_t)cpu;
	return page_init(&ring->page, (size_t)sysconf(_SC_PAGESIZE)); /* as a new instance has */
}

struct sdt_error *rings_open(struct lease *lease, uint64_t buffer_size, struct rings **out)
{
	struct rings *rings = *out = calloc(1, sizeof(*rings));

	TRY_ALLOC(rings);
	rings->lease = lease;
	rings->buffer_size = buffer_size ? buffer_size : default_buffer_size();
	TRY(configure(rings));
	rings->count = cpu_number_limit();
	TRY_ALLOC(time_heap_make(&rings->heap, rings->count));
	TRY_ALLOC(rings->by_cpu = calloc(rings->count + 1, sizeof(*rings->by_cpu)));
	for (uint32_t cpu = 0; cpu < rings->count; cpu++)
		rings->by_cpu[cpu].fd = -1;
	for (uint32_t cpu = 0; cpu < rings->count; cpu++)
		TRY(open_ring(rings, cpu));
	return NULL;
}

void rings_close(struct rings *rings)
{
	if (!rings)
		return;
	for (uint32_t cpu = 0; rings->by_cpu && cpu < rings->count; cpu++) {
		fd_close(&rings->by_cpu[cpu].fd);
		page_release(&rings->by_cpu[cpu].page);
	}
	free(rings->by_cpu);
	time_heap_release(&rings->heap);
	free(rings);
}

uint32_t rings_cpu_count(const struct rings *rings)
{
	return rings->count;
}

uint64_t rings_buffer_size(const struct rings *rings)
{
	return rings->buffer_size;
}

void rings_poll_set(const struct rings *rings, struct pollfd *set)
{
	for (uint32_t cpu = 0; cpu < rings->count; cpu++) {
		const struct ring *ring = &rings->by_cpu[cpu];

		set[cpu] = (struct pollfd){ .fd = ring->offline ? -1 : ring->fd, .events = POLLIN };
	}
}

static uint64_t statistic(const char *text, const char *label)
{
	const char *found = strstr(text, label);

	return found ? strtoull(found + strlen(label), NULL, 10) : 0;
}

/* Of all records so far. */
struct ring_totals {
	uint64_t kept, lost;
};

static struct sdt_error *read_totals(const struct rings *rings, const struct ring *ring,
				     struct ring_totals *totals)
{
	AUTO(buf) text = { 0 };
	char path[64];

	snprintf(path, sizeof(path), "per_cpu/cpu%" PRId32 "/stats", ring->next.cpu);
	TRY(lease_read(rings->lease, path, &text));
	totals->kept = statistic(buf_text(&text), "entries:") +
		       statistic(buf_text(&text), "\nread events:");
	totals->lost = statistic(buf_text(&text), "\noverrun:") +
		       statistic(buf_text(&text), "\ncommit overrun:") +
		       statistic(buf_text(&text), "\ndropped events:");
	return NULL;
}

static inline void take_record(struct ring *ring)
{
	ring->next.record = ring->page.record;
	ring->next.time_ns = ring->page.time_ns;
	ring->next.size = ring->page.record_size;
	ring->taken++;
}

/* The count is from the statistics, because a page has it only if it had room. */
static struct sdt_error *take_gap(const struct rings *rings, struct ring *ring)
{
	struct ring_totals totals = { 0 };

	TRY(read_totals(rings, ring, &totals));
	ring->next.record = NULL;
	ring->next.lost = totals.lost - ring->lost;
	ring->next.until_ns = ring->page.time_ns;
	ring->lost = totals.lost;
	return NULL;
}

static struct sdt_error *read_page(const struct rings *rings, struct ring *ring)
{
	for (ring->queued = false; !ring->queued;) {
		ssize_t got = read(ring->fd, ring->page.bytes, ring->page.size);

		/* A CPU that has not been online yet has no buffer. */
		ring->offline = got < 0 && errno == ENODEV;
		if (got == 0 || ring->offline || (got < 0 && errno == EAGAIN))
			return NULL;
		if (got < 0 && errno == EINTR)
			continue;
		if (got != (ssize_t)ring->page.size)
			return error_system(got < 0 ? errno : EIO,
					    "cannot read the buffer of CPU %" PRId32,
					    ring->next.cpu);
		TRY(page_start(&ring->page));
		ring->queued = ring->page.record || ring->page.follows_loss;
		if (ring->page.follows_loss)
			return take_gap(rings, ring);
		if (ring->page.record)
			take_record(ring);
	}
	return NULL;
}

static inline struct ring *oldest_ring(const struct rings *rings)
{
	return (struct ring *)((char *)rings->heap.items[0] - offsetof(struct ring, next.time_ns));
}

/* Moves past the item that was last given out. */
static inline struct sdt_error *advance(struct rings *rings)
{
	struct ring *ring = oldest_ring(rings);

	rings->top_taken = false;
	if (likely(ring->next.record))
		page_next(&ring->page);
	if (likely(ring->page.record))
		take_record(ring);
	else
		TRY(read_page(rings, ring));
	time_heap_update_oldest(&rings->heap, ring->queued);
	return NULL;
}

struct sdt_error *rings_refill(struct rings *rings)
{
	if (rings->top_taken)
		TRY(advance(rings));
	for (uint32_t cpu = 0; cpu < rings->count; cpu++) {
		struct ring *ring = &rings->by_cpu[cpu];

		if (ring->queued || ring->fd < 0)
			continue;
		TRY(read_page(rings, ring));
		if (ring->queued)
			time_heap_append(&rings->heap, &ring->next.time_ns);
	}
	time_heap_order(&rings->heap);
	return NULL;
}

struct sdt_error *rings_next(struct rings *rings, uint64_t until_ns, const struct ring_item **item)
{
	if (rings->top_taken)
		TRY(advance(rings));
	rings->top_taken = time_heap_is_due(&rings->heap, until_ns);
	*item = rings->top_taken ? &oldest_ring(rings)->next : NULL;
	return NULL;
}

/*
 * If a reader's CPU stalls while the writer finishes the page that both are on, as a virtual one
 * may, the kernel skips the rest of that page and flags nothing. Only the totals show that.
 */
struct sdt_error *rings_untold(struct rings *rings, uint32_t cpu, struct ring_item *gap,
			       uint64_t *skipped)
{
	struct ring *ring = &rings->by_cpu[cpu];
	struct ring_totals totals = { ring->taken, ring->lost };

	if (ring->fd >= 0 && !ring->offline)
		TRY(read_totals(rings, ring, &totals));
	*skipped = !ring->queued && totals.kept > ring->taken ? totals.kept - ring->taken : 0;
	*gap = (struct ring_item){ .time_ns = ring->next.time_ns,
				   .cpu = (int32_t)cpu,
				   .lost = totals.lost - ring->lost + *skipped };
	ring->lost = totals.lost;
	return NULL;
}
