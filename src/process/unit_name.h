/* How systemd names its units and their cgroups. sdt does not talk to systemd. */
#pragma once

#include "base/buf.h"

/*
 * Gives the name that the unit's cgroup has: with its type, and not an alias. Says whether the
 * unit, or its template, has a file.
 */
bool unit_name_resolve(const char *given, struct buf *name);

/*
 * Where the unit's name ends in a cgroup's path, or NULL if that is not the unit's. Only slices may
 * precede it, so the units of users and containers are not mistaken for the machine's.
 */
const char *unit_name_find(const char *name, const char *path);
