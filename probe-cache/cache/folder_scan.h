/* Fills the cache from files and whole folders. */
#pragma once

#include "base/notice.h"
#include "probe-cache/cache/cache.h"

struct folder_scan {
	struct cache *cache;
	const struct notifier *notifier;
	size_t binaries;    /* ELF files that were read */
	size_t with_probes; /* of those */
	size_t sites;
	size_t failures; /* files and folders that could not be read; each has had a warning */
};

/*
 * A path that cannot be read, or a file named here that is not ELF, is an error. Inside a folder,
 * symbolic links and the kernel's own file systems are passed over.
 */
struct sdt_error *folder_scan_add(struct folder_scan *scan, const char *path);
