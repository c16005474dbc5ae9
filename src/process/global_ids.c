/*
 * The tracepoint sched_process_wait reports the global id of whatever a wait names, before the
 * kernel checks that it is a child. So sdt watches its own waits, and makes one that has no
 * effect: the thread in question is not touched.
 */
#include "process/global_ids.h"

#include <sys/stat.h>
#include <sys/wait.h>

#include "base/proc.h"
#include "kernel/event_format.h"
#include "process/perf_ring.h"

struct global_ids {
	struct perf_ring ring;
	uint64_t position;
	struct format_field pid;
};

struct sdt_error *global_ids_open(const struct tracefs *tracefs, struct global_ids **ids)
{
	struct perf_event_attr attributes = { .type = PERF_TYPE_TRACEPOINT,
					      .sample_period = 1,
					      .sample_type = PERF_SAMPLE_RAW };
	AUTO(format) format = { 0 };
	struct stat status;
	int fd;

	*ids = NULL;
	if (stat("/proc/self/ns/pid", &status) < 0 || status.st_ino == FIRST_PID_NAMESPACE)
		return NULL;
	TRY_ALLOC(*ids = calloc(1, sizeof(**ids)));
	TRY(format_read(tracefs, "sched", "sched_process_wait", &format));
	TRY(format_find(&format, "pid", sizeof(int32_t), &(*ids)->pid));
	attributes.config = format.id;
	fd = perf_open(&attributes, 0, -1);
	if (fd < 0)
		return perf_error("translate the ids of this PID namespace");
	return perf_ring_map(&(*ids)->ring, fd, 0);
}

void global_ids_close(struct global_ids *ids)
{
	if (ids)
		perf_ring_release(&ids->ring);
	free(ids);
}

/* The id in the last of the records so far. */
static int32_t drain(struct global_ids *ids)
{
	struct perf_record record;
	int32_t id = 0;

	for (; perf_ring_read(&ids->ring, ids->position, &record);
	     ids->position += record.header.size) {
		struct cursor body = perf_record_body(&record);

		cursor_bytes(&body, sizeof(uint32_t) + ids->pid.offset);
		if (record.header.type == PERF_RECORD_SAMPLE)
			id = (int32_t)cursor_u32(&body);
	}
	perf_ring_consume(&ids->ring, ids->position);
	return id;
}

int32_t global_id_of(struct global_ids *ids, int32_t tid)
{
	siginfo_t unused;

	if (!ids)
		return tid;
	drain(ids);
	waitid(P_PID, (id_t)tid, &unused, WEXITED | WNOHANG | WNOWAIT);
	return drain(ids);
}

int32_t local_pid_of(struct global_ids *ids, int32_t global_id)
{
	AUTO(ids) pids = { 0 };

	if (!ids)
		return global_id;
	error_free(proc_list_processes(&pids));
	vec_each(pid, &pids)
		if (global_id_of(ids, *pid) == global_id)
			return *pid;
	return 0;
}
