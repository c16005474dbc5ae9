/* The per-binary cache of sites. Whatever is wrong with it costs a rescan, never an error. */
#pragma once

#include "base/vec.h"
#include "probe-cache/binary.h"

/* In SDT_CACHE_DIR or the XDG cache folder. Fails only for want of memory. */
struct sdt_error *cache_open(struct cache **cache);
void cache_close(struct cache *cache);
DEFINE_AUTO_PTR(cache, cache_close)

/* Says whether a probe is of interest. */
typedef bool cache_probe_test(void *context, const char *provider, const char *name);

/*
 * Appends the paths of the binaries that had such a probe when they were cached, also in the
 * cache of the user behind sudo. They are hints of which files to open, and live in `arena`.
 */
struct sdt_error *cache_find(struct cache *cache, cache_probe_test *test, void *context,
			     struct arena *arena, struct strings *paths);

/* The folder, which need not exist; NULL if the environment names none. */
const char *cache_folder(const struct cache *cache);
/* Why the last entry that could not be written was not; or NULL. The cache owns it. */
const struct sdt_error *cache_write_failure(const struct cache *cache);

struct cached_binary {
	const char *path;
	const char *build_id; /* or NULL */
	size_t site_count;
	bool is_current; /* the path still leads to the file that was scanned */
};

struct cached_binaries {
	struct cached_binary *items;
	size_t count, capacity;
	struct arena arena;
};

/* What the effective user's cache holds, by path. */
struct sdt_error *cache_list(struct cache *cache, struct cached_binaries *binaries);
void cached_binaries_release(struct cached_binaries *binaries);

/* Removes every entry, and nothing else that the folder holds. */
struct sdt_error *cache_clear(struct cache *cache, size_t *removed);

/* For binary_open(). The first gives the binary its sites if an entry holds for this file. */
bool cache_load(struct cache *cache, const struct stat *status, struct binary *binary);
void cache_store(struct cache *cache, const struct stat *status, const struct binary *binary);
