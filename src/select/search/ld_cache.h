/* glibc's /etc/ld.so.cache: where ldconfig found each library. */
#pragma once

#include "base/buf.h"

#define LD_CACHE_PATH "/etc/ld.so.cache"

struct ld_cache_entry {
	const char *path;
	bool is_variant; /* for CPUs with certain features only */
};

/*
 * The next entry for a name, of any architecture, starting from *position = 0. `file` is the
 * cache's contents; a damaged one has no entries.
 */
bool ld_cache_next(const struct buf *file, const char *name, uint32_t *position,
		   struct ld_cache_entry *entry);
