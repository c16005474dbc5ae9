/* The task events of all processes, from perf's dummy event. */
#pragma once

#include "kernel/tracefs.h"
#include "process/task_events.h"

/* Close `*out` also after a failure, unless it is NULL. */
struct sdt_error *perf_tasks_open(const struct tracefs *tracefs, const struct task_options *options,
				  bool in_pid_namespace, struct task_events **out);
