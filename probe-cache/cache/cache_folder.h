/* Where a cache lives, and which of them can be trusted. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#include "base/arena.h"
#include "base/error.h"

struct cache_paths {
	const char *own;   /* read and written; NULL if there is no home */
	const char *hints; /* of the user behind sudo, read for names only; or NULL */
};

struct sdt_error *cache_paths_find(struct arena *arena, struct cache_paths *paths);

/* Whether the effective user owns it, and nobody else can write to it. */
bool cache_can_trust(const struct stat *status);

/* Opens a folder that can be trusted. It never creates one inside another user's. */
struct sdt_error *cache_folder_open(const char *path, bool create, int *fd);
