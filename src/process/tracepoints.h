/* The kernel's tracepoints that tell what perf's own records of tasks leave out. */
#pragma once

#include "base/cursor.h"
#include "kernel/event_format.h"
#include "process/task_events.h"

enum tracepoint_kind {
	TRACEPOINT_NEW_TASK,
	TRACEPOINT_CGROUP_MOVE,
	TRACEPOINT_CGROUP_NEW,
	TRACEPOINT_COUNT,
};

struct tracepoint {
	uint16_t id; /* 0 if it is not wanted */
	struct format_field pid, clone_flags, hierarchy, path;
};

/* Finds those that a cgroup as the target, or a PID namespace, calls for. */
struct sdt_error *tracepoints_find(const struct tracefs *tracefs, bool cgroups,
				   bool in_pid_namespace,
				   struct tracepoint found[TRACEPOINT_COUNT]);

/* Gives the event its type and details, from the raw data of a sample. */
void tracepoints_parse(const struct tracepoint found[TRACEPOINT_COUNT], struct cursor raw,
		       struct task_event *event);
