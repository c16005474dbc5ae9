/*
 * A cgroup or a systemd unit as a target. It is known by its name and not held open, so it
 * outlasts a restart that removes the cgroup and makes it anew. The cgroups below it belong to it.
 */
#pragma once

#include "base/proc.h"

enum membership {
	MEMBER,
	NOT_MEMBER,
	MEMBERSHIP_UNKNOWN, /* the process had gone when sdt looked */
};

struct cgroup;

/* By its folder, or by its path as /proc/PID/cgroup gives it. It must exist. */
struct sdt_error *cgroup_by_path(const char *path, struct cgroup **cgroup);
/* A name without a type is a service's. The unit must be running or installed. */
struct sdt_error *cgroup_by_unit(const char *name, struct cgroup **cgroup);
void cgroup_free(struct cgroup *cgroup);

/* Its path, or the unit's full name. */
const char *cgroup_name(const struct cgroup *cgroup);
/* Then the paths that tracepoints give can be compared only by their ends. */
bool cgroup_is_in_namespace(const struct cgroup *cgroup);

/* What /proc says now of a thread. In version 1 and in threaded cgroups, each has its own. */
enum membership cgroup_has(const struct cgroup *cgroup, int32_t tid);
/* Replaces the list by the processes that have a thread in it now, but for sdt. */
struct sdt_error *cgroup_list(const struct cgroup *cgroup, struct ids *pids);

/* A cgroup as the kernel's tracepoints name it. */
struct traced_cgroup {
	int32_t hierarchy;
	const char *path;
};

/* Whether a move to that cgroup can change a process's membership. */
bool cgroup_shares_hierarchy(const struct cgroup *cgroup, struct traced_cgroup other);
/* The membership of a process that has been moved there. */
enum membership cgroup_has_moved(const struct cgroup *cgroup, int32_t pid,
				 struct traced_cgroup destination);
/* Whether that is the target itself, and not one below it. */
bool cgroup_is(const struct cgroup *cgroup, struct traced_cgroup other);
