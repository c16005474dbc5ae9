#include "process/perf_tasks.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>

#include "base/units.h"
#include "process/perf_ring.h"
#include "process/tracepoints.h"

#define RING_MAX (1 * MIB)
#define RING_MIN (64 * KIB)
#define RINGS_TOTAL (2 * MIB)
/* PERF_FORMAT_LOST, which older headers lack. */
#define FORMAT_LOST (1U << 4)
/* Each check interrupts a CPU. */
#define CHECKED_AT_ONCE 8U
/* The pid, tid and time that end every record but a sample. */
#define TRAILER_SIZE 16

struct task_ring {
	struct perf_ring ring;
	int tracepoint_fds[TRACEPOINT_COUNT];
	bool online;
	uint64_t position[PASS_COUNT];
	uint64_t time_ns[PASS_COUNT]; /* of the record there; 0 until it has been seen */
	uint64_t lost, enabled_ns;
};

struct counters {
	uint64_t count, enabled_ns, lost;
};

struct perf_tasks {
	struct task_events base;
	struct task_options options;
	uint32_t cpu_count;
	struct task_ring *by_cpu;
	size_t ring_size;
	uint32_t next_checked;
	struct tracepoint tracepoints[TRACEPOINT_COUNT];
	struct buf online; /* the kernel's list of CPUs, when last seen */
	struct perf_record record;
	struct task_event event;
};

static struct perf_tasks *own(const struct task_events *events)
{
	return (struct perf_tasks *)events;
}

static int open_dummy(const struct perf_tasks *events, uint32_t cpu)
{
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | FORMAT_LOST,
		.sample_id_all = 1,
		.task = 1,
		.comm = 1,
		.comm_exec = 1,
		.mmap = 1,
		.mmap2 = 1,
		.watermark = 1,
		.wakeup_watermark = events->options.prompt ? 1 : (uint32_t)events->ring_size / 8,
	};
	int fd = perf_open(&attributes, -1, (int)cpu);

	if (fd >= 0 || errno != EINVAL)
		return fd;
	attributes.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED;
	return perf_open(&attributes, -1, (int)cpu);
}

/* Its samples go into the same ring, so that of a new task follows perf's record of the fork. */
static struct sdt_error *add_tracepoint(const struct perf_tasks *events, uint32_t cpu,
					enum tracepoint_kind kind)
{
	struct task_ring *ring = &events->by_cpu[cpu];
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_TRACEPOINT,
		.config = events->tracepoints[kind].id,
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_RAW,
		.sample_id_all = 1,
	};
	int fd = ring->tracepoint_fds[kind] = perf_open(&attributes, -1, (int)cpu);

	if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->ring.fd) < 0)
		return perf_error(kind == TRACEPOINT_NEW_TASK ? "follow new threads"
							      : "follow cgroups");
	return NULL;
}

static void clear_ring(struct task_ring *ring)
{
	*ring = (struct task_ring){ 0 };
	for (enum tracepoint_kind kind = 0; kind < TRACEPOINT_COUNT; kind++)
		ring->tracepoint_fds[kind] = -1;
}

static void close_ring(struct task_ring *ring)
{
	for (enum tracepoint_kind kind = 0; kind < TRACEPOINT_COUNT; kind++)
		fd_close(&ring->tracepoint_fds[kind]);
	perf_ring_release(&ring->ring);
	clear_ring(ring);
}

/* A CPU that goes offline stops its events for good, so one that returns needs new ones. */
static struct sdt_error *listen_on(struct perf_tasks *events, uint32_t cpu, bool *started)
{
	struct task_ring *ring = &events->by_cpu[cpu];
	AUTO_FD int fd = open_dummy(events, cpu);

	if (fd < 0 && errno != ENODEV)
		return perf_error("follow processes");
	if (fd < 0 || ring->online) {
		ring->online = fd >= 0;
		return NULL;
	}
	close_ring(ring);
	TRY(perf_ring_map(&ring->ring, fd_take(&fd), events->ring_size));
	ring->online = *started = true;
	for (enum tracepoint_kind kind = 0; kind < TRACEPOINT_COUNT; kind++)
		if (events->tracepoints[kind].id)
			TRY(add_tracepoint(events, cpu, kind));
	return NULL;
}

static bool online_cpus_changed(struct perf_tasks *events)
{
	AUTO(buf) now = { 0 };
	struct buf before = events->online;

	error_free(io_read_file(AT_FDCWD, "/sys/devices/system/cpu/online", MIB, &now));
	events->online = now;
	now = before;
	return strcmp(buf_text(&now), buf_text(&events->online)) != 0;
}

static struct sdt_error *listen_on_all(struct perf_tasks *events, bool *started)
{
	for (uint32_t cpu = 0; cpu < events->cpu_count; cpu++)
		TRY(listen_on(events, cpu, started));
	return NULL;
}

static struct counters read_counters(const struct task_ring *ring)
{
	struct counters counters = { 0 };

	return read(ring->ring.fd, &counters, sizeof(counters)) > 0 ? counters
								    : (struct counters){ 0 };
}

/* A CPU may have left and returned unseen, as in a suspend. Its event's clock then stands still. */
static bool find_stopped(struct perf_tasks *events, uint32_t count)
{
	bool any = false;

	while (count--) {
		struct task_ring *ring =
			&events->by_cpu[events->next_checked++ % events->cpu_count];
		uint64_t before_ns = ring->enabled_ns;

		if (!ring->online)
			continue;
		ring->enabled_ns = read_counters(ring).enabled_ns;
		ring->online = ring->enabled_ns != before_ns;
		any = any || !ring->online;
	}
	return any;
}

static struct sdt_error *follow_cpus(struct task_events *base, bool *changed)
{
	struct perf_tasks *events = own(base);
	bool stopped = find_stopped(events, MIN(events->cpu_count, CHECKED_AT_ONCE));

	*changed = false;
	return online_cpus_changed(events) || stopped ? listen_on_all(events, changed) : NULL;
}

static void close_tasks(struct task_events *base)
{
	struct perf_tasks *events = own(base);
	for (uint32_t cpu = 0; cpu < events->cpu_count; cpu++)
		close_ring(&events->by_cpu[cpu]);
	buf_release(&events->online);
	free(events->by_cpu);
	free(events);
}

static void poll_set(const struct task_events *base, struct pollfd *set)
{
	const struct perf_tasks *events = own(base);
	for (uint32_t cpu = 0; cpu < events->cpu_count; cpu++) {
		const struct task_ring *ring = &events->by_cpu[cpu];

		set[cpu] = (struct pollfd){ .fd = ring->online ? ring->ring.fd : -1,
					    .events = POLLIN };
	}
}

static void parse_ids(struct cursor *body, struct task_event *event)
{
	event->pid = (int32_t)cursor_u32(body);
	event->tid = (int32_t)cursor_u32(body);
}

static void parse_fork_or_exit(struct cursor *body, bool is_fork, struct task_event *event)
{
	int32_t pid = (int32_t)cursor_u32(body), parent_pid = (int32_t)cursor_u32(body);
	int32_t tid = (int32_t)cursor_u32(body), parent_tid = (int32_t)cursor_u32(body);

	event->type = is_fork ? TASK_FORK : TASK_EXIT;
	event->pid = is_fork ? parent_pid : pid;
	event->tid = is_fork ? parent_tid : tid;
	event->child.pid = pid;
	event->child.tid = tid;
}

static void parse_mapping(struct cursor *body, struct task_event *event)
{
	struct mapping *mapping = &event->mapping;
	uint32_t major, minor;

	event->type = TASK_MAP;
	parse_ids(body, event);
	*mapping = (struct mapping){ .start = cursor_u64(body), .executable = true };
	mapping->end = mapping->start + cursor_u64(body);
	mapping->offset = cursor_u64(body);
	major = cursor_u32(body);
	minor = cursor_u32(body);
	mapping->file = (struct file_id){ makedev(major, minor), cursor_u64(body) };
	cursor_bytes(body, 16); /* the inode's generation, protection and flags */
	mapping->path = cursor_string(body);
	if (mapping->path && strcmp(mapping->path, "//anon") == 0)
		mapping->path = "";
}

static void parse(struct perf_tasks *events)
{
	const struct perf_event_header *header = &events->record.header;
	struct cursor body = perf_record_body(&events->record), trailer = body;
	struct task_event *event = &events->event;

	*event = (struct task_event){ .type = TASK_OTHER };
	cursor_bytes(&trailer, header->type == PERF_RECORD_SAMPLE ? 0 : body.left - TRAILER_SIZE);
	parse_ids(&trailer, event);
	event->time_ns = cursor_u64(&trailer);
	switch (header->type) {
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		parse_fork_or_exit(&body, header->type == PERF_RECORD_FORK, event);
		break;
	case PERF_RECORD_COMM:
		event->type = header->misc & PERF_RECORD_MISC_COMM_EXEC ? TASK_EXEC : TASK_RENAME;
		parse_ids(&body, event);
		event->comm = cursor_string(&body);
		break;
	case PERF_RECORD_MMAP2:
		parse_mapping(&body, event);
		break;
	case PERF_RECORD_SAMPLE:
		cursor_bytes(&body, TRAILER_SIZE + sizeof(uint32_t)); /* and the raw data's size */
		tracepoints_parse(events->tracepoints, body, event);
		break;
	case PERF_RECORD_LOST:
		event->type = TASK_LOST;
		cursor_u64(&body);
		event->lost = cursor_u64(&body);
		break;
	default:
		break;
	}
	if (body.overrun)
		event->type = TASK_OTHER;
}

static bool load(struct perf_tasks *events, const struct task_ring *ring, enum task_pass pass)
{
	if (!perf_ring_read(&ring->ring, ring->position[pass], &events->record))
		return false;
	parse(events);
	events->event.cpu = (int32_t)(ring - events->by_cpu);
	return true;
}

static const struct task_event *peek(struct task_events *base, enum task_pass pass,
				     uint64_t until_ns)
{
	struct perf_tasks *events = own(base);
	const struct task_ring *oldest = NULL;

	for (uint32_t cpu = 0; cpu < events->cpu_count; cpu++) {
		struct task_ring *ring = &events->by_cpu[cpu];

		if (pass == PASS_MERGE && ring->position[pass] == ring->position[PASS_EARLY])
			continue;
		if (!ring->time_ns[pass] && load(events, ring, pass))
			ring->time_ns[pass] = MAX(events->event.time_ns, UINT64_C(1));
		if (ring->time_ns[pass] && (!oldest || ring->time_ns[pass] < oldest->time_ns[pass]))
			oldest = ring;
	}
	if (!oldest || oldest->time_ns[pass] > until_ns || !load(events, oldest, pass))
		return NULL;
	return &events->event;
}

static void pop(struct task_events *base, enum task_pass pass)
{
	struct perf_tasks *events = own(base);
	struct task_ring *ring = &events->by_cpu[events->event.cpu];

	ring->position[pass] += events->record.header.size;
	ring->time_ns[pass] = 0;
	if (pass != PASS_MERGE)
		return;
	if (events->event.type == TASK_LOST)
		ring->lost += events->event.lost;
	events->base.troubles += events->event.type == TASK_LOST || perf_ring_is_full(&ring->ring);
	perf_ring_consume(&ring->ring, ring->position[pass]);
}

static uint64_t untold(struct task_events *base, uint32_t cpu)
{
	struct perf_tasks *events = own(base);
	const struct task_ring *ring = &events->by_cpu[cpu];
	uint64_t lost = ring->online ? read_counters(ring).lost : 0;

	return lost > ring->lost ? lost - ring->lost : 0;
}

struct sdt_error *perf_tasks_open(const struct tracefs *tracefs, const struct task_options *options,
				  bool in_pid_namespace, struct task_events **out)
{
	static const struct task_events_type type = { peek,	   pop,	   poll_set,
						      follow_cpus, untold, close_tasks };
	struct perf_tasks *events = calloc(1, sizeof(*events));
	uint32_t cpu_count = cpu_number_limit();
	bool started;

	TRY_ALLOC(events);
	events->base = (struct task_events){ &type, .poll_count = cpu_count };
	*out = &events->base;
	TRY_ALLOC(events->by_cpu = calloc(cpu_count, sizeof(*events->by_cpu)));
	events->cpu_count = cpu_count;
	events->options = *options;
	for (uint32_t cpu = 0; cpu < cpu_count; cpu++)
		clear_ring(&events->by_cpu[cpu]);
	events->ring_size = RING_MAX;
	while (events->ring_size > RING_MIN &&
	       events->ring_size * (size_t)sysconf(_SC_NPROCESSORS_ONLN) > RINGS_TOTAL)
		events->ring_size /= 2;
	TRY(tracepoints_find(tracefs, options->cgroups, in_pid_namespace, events->tracepoints));
	online_cpus_changed(events);
	return listen_on_all(events, &started);
}
