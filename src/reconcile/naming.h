/* The names and paths that sdt gives to the kernel. */
#pragma once

#include "kernel/uprobe_table.h"

#define PERSISTENT_PREFIX "sdt_"

struct event_name {
	char text[UPROBE_NAME_SIZE];
};

/* perf's names, sdt_PROVIDER and NAME, NAME_1, ..., changed where the kernel would refuse them. */
struct event_name naming_group(const char *provider);
struct event_name naming_event(const char *name, size_t ordinal);

/* The path by which the kernel, and a later `sdt status`, can reach an open file of ours. */
struct descriptor_path {
	char text[64];
};

struct sdt_error *descriptor_path_of(int fd, struct descriptor_path *path);

/*
 * The file's real path if the kernel can take it and only root could make it lead elsewhere
 * before the kernel follows it; else the path of the descriptor.
 */
struct sdt_error *naming_path(int fd, struct arena *arena, const char **path);
