/* The list of threads whose hits an instance keeps: set_event_pid. */
#pragma once

#include "engine/engine.h"
#include "reconcile/lease/lease.h"

/* Makes the instance record only the target, and all that it starts. Gives its threads. */
struct sdt_error *thread_filter_set(struct lease *lease, const struct engine_target *target,
				    const struct notifier *notifier, struct family *family);
/* Adds the processes that are in the target's cgroup now. Those that have left it stay listed. */
struct sdt_error *thread_filter_add_cgroup(struct lease *lease, const struct engine_target *target);
/* Leaves the threads that the instance records now. The kernel's list misses no fork. */
struct sdt_error *thread_filter_keep_listed(const struct lease *lease, struct family *family);
