/* The mounted hierarchies of cgroups. That of version 2 has the number 0. */
#pragma once

#include "base/buf.h"

/*
 * Takes a cgroup's folder, or else its path in systemd's hierarchy. Gives its hierarchy and its
 * path as /proc/PID/cgroup has them.
 */
struct sdt_error *cgroup_mounts_resolve(const char *given, int32_t *hierarchy, struct buf *path);

/* That of version 2 if it is mounted where systemd would, and otherwise "name=systemd". */
int32_t cgroup_mounts_systemd_hierarchy(void);
