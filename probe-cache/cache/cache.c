/*
 * An entry's name is a hash of the binary's path, then its build id: copies of one build each
 * have an entry, and a rebuilt binary's old entry can be found and removed. Writers rename a
 * finished file into place, so readers need no lock.
 */
#include "probe-cache/cache/cache.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

#include "base/folder.h"
#include "base/map.h"
#include "base/units.h"
#include "base/word.h"
#include "probe-cache/cache/cache_entry.h"
#include "probe-cache/cache/cache_folder.h"

#define ENTRY_MAX (64 * MIB)
#define PATH_HASH_DIGITS 16
#define SUFFIX ".sites"

struct cache {
	struct cache_paths paths;
	int folder; /* or -1 until it is needed */
	struct sdt_error *write_failure;
	struct strmap stored; /* from the hash of a path to the name of its new entry */
	struct arena arena;
};

struct entry_name {
	char text[NAME_MAX + 1];
};

static struct entry_name entry_name_of(const struct binary *binary)
{
	uint64_t hash = UINT64_C(0xcbf29ce484222325); /* FNV-1a */
	struct entry_name name;

	for (const char *at = binary->path; *at; at++)
		hash = (hash ^ (uint8_t)*at) * UINT64_C(0x100000001b3);
	snprintf(name.text, sizeof(name.text), "%016" PRIx64 "-%s" SUFFIX, hash,
		 binary->build_id ? binary->build_id : "0");
	return name;
}

/* What follows the suffix: "" for an entry, more for one being written; NULL for other files. */
static const char *after_entry_name(const char *name)
{
	if (strspn(name, HEX_DIGITS) != PATH_HASH_DIGITS || name[PATH_HASH_DIGITS] != '-')
		return NULL;
	name += PATH_HASH_DIGITS + 1;
	name += strspn(name, HEX_DIGITS);
	return strncmp(name, SUFFIX, strlen(SUFFIX)) == 0 ? name + strlen(SUFFIX) : NULL;
}

static uint64_t time_ns(struct timespec time)
{
	return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_nsec;
}

static struct cache_stamp stamp_of(const struct stat *status)
{
	return (struct cache_stamp){
		status->st_dev,		  status->st_ino,	    (uint64_t)status->st_size,
		time_ns(status->st_mtim), time_ns(status->st_ctim), (uint64_t)sysconf(_SC_PAGESIZE)
	};
}

/* A file's times move in ticks, so a second change within one tick would not show. */
static bool could_change_unseen(const struct stat *status)
{
	uint64_t tick = status->st_ctim.tv_nsec ? 50 * NS_PER_MS : 2 * NS_PER_S;

	return time_ns(status->st_ctim) + tick > clock_ns(CLOCK_REALTIME);
}

static struct sdt_error *open_folder(struct cache *cache, bool create)
{
	return cache->folder >= 0 ? NULL
				  : cache_folder_open(cache->paths.own, create, &cache->folder);
}

static bool has_folder(struct cache *cache)
{
	error_free(open_folder(cache, false));
	return cache->folder >= 0;
}

static bool read_entry(int folder, const char *name, bool must_trust, struct arena *arena,
		       struct cache_entry *entry)
{
	AUTO_PTR(sdt_error) error = NULL;
	AUTO_FD int fd = -1;
	struct stat status;
	char *bytes;

	if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISREG(status.st_mode))
		return false;
	error = io_open_regular(folder, name, &fd, &status);
	if (error || (must_trust && !cache_can_trust(&status)) ||
	    (uint64_t)status.st_size > ENTRY_MAX)
		return false;
	bytes = arena_alloc(arena, 1, (size_t)status.st_size);
	return bytes && read(fd, bytes, (size_t)status.st_size) == status.st_size &&
	       cache_entry_decode(bytes, (size_t)status.st_size, arena, entry);
}

bool cache_load(struct cache *cache, const struct stat *status, struct binary *binary)
{
	const struct cache_stamp stamp = stamp_of(status);
	struct cache_entry entry;

	if (!has_folder(cache) ||
	    !read_entry(cache->folder, entry_name_of(binary).text, true, &binary->arena, &entry) ||
	    memcmp(&entry.stamp, &stamp, sizeof(stamp)) != 0 ||
	    strcmp(entry.path, binary->path) != 0)
		return false;
	binary->sites = entry.sites;
	binary->site_count = entry.site_count;
	return true;
}

static struct sdt_error *write_entry(struct cache *cache, const char *name, const struct buf *bytes)
{
	char draft[NAME_MAX + 32];
	struct sdt_error *error;
	AUTO_FD int fd = -1;

	snprintf(draft, sizeof(draft), "%s.%d.%" PRIx64, name, getpid(), clock_ns(CLOCK_MONOTONIC));
	fd = openat(cache->folder, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0)
		return error_system(errno, "cannot write to '%s'", cache->paths.own);
	error = io_write_all(fd, cache->paths.own, bytes->data, bytes->size);
	/* A draft that is gone was removed by another writer of this entry, or by a clearing. */
	if (!error && renameat(cache->folder, draft, cache->folder, name) < 0 && errno != ENOENT)
		error = error_system(errno, "cannot write to '%s'", cache->paths.own);
	if (error)
		unlinkat(cache->folder, draft, 0);
	return error;
}

static struct sdt_error *store(struct cache *cache, const struct stat *status,
			       const struct binary *binary)
{
	struct cache_entry entry = { stamp_of(status), binary->path,
				     binary->build_id ? binary->build_id : "", binary->sites,
				     binary->site_count };
	AUTO(buf) bytes = { 0 };
	char *name;

	/* Such an entry tells where a probe is, and is never used in place of a scan. */
	if (could_change_unseen(status))
		entry.stamp.page_size = 0;
	TRY(open_folder(cache, true));
	cache_entry_encode(&entry, &bytes);
	TRY(buf_check(&bytes));
	TRY_ALLOC(name = arena_strdup(&cache->arena, entry_name_of(binary).text));
	TRY(write_entry(cache, name, &bytes));
	return strmap_put(&cache->stored, name, PATH_HASH_DIGITS, name);
}

void cache_store(struct cache *cache, const struct stat *status, const struct binary *binary)
{
	struct sdt_error *error = store(cache, status, binary);

	if (error)
		cache->write_failure = error_first(error, cache->write_failure);
}

typedef struct sdt_error *name_visitor(void *context, int folder, const char *name);

/* Visits the entries and drafts of a folder. One that cannot be read has none. */
static struct sdt_error *walk_names(int parent, const char *path, name_visitor *visit,
				    void *context)
{
	AUTO_FD int fd = openat(parent, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	AUTO_DIR folder = folder_adopt(&fd);

	for (const char *name; folder && (name = folder_next(folder));)
		if (after_entry_name(name))
			TRY(visit(context, dirfd(folder), name));
	return NULL;
}

static struct sdt_error *remove_if_superseded(void *context, int folder, const char *name)
{
	const char *newest = strmap_get(context, name, PATH_HASH_DIGITS);

	if (newest && strcmp(name, newest) != 0)
		unlinkat(folder, name, 0);
	return NULL;
}

struct sdt_error *cache_open(struct cache **cache)
{
	AUTO_PTR(cache) opened = calloc(1, sizeof(*opened));

	TRY_ALLOC(opened);
	opened->folder = -1;
	TRY(cache_paths_find(&opened->arena, &opened->paths));
	*cache = TAKE(opened);
	return NULL;
}

void cache_close(struct cache *cache)
{
	if (!cache)
		return;
	if (cache->stored.count)
		error_free(walk_names(cache->folder, ".", remove_if_superseded, &cache->stored));
	fd_close(&cache->folder);
	error_free(cache->write_failure);
	strmap_release(&cache->stored);
	arena_release(&cache->arena);
	free(cache);
}

const char *cache_folder(const struct cache *cache)
{
	return cache->paths.own;
}

const struct sdt_error *cache_write_failure(const struct cache *cache)
{
	return cache->write_failure;
}

struct search {
	cache_probe_test *test;
	void *context;
	struct arena *arena;
	struct strings *paths;
};

static struct sdt_error *add_if_wanted(void *context, int folder, const char *name)
{
	struct search *search = context;
	AUTO(arena) scratch = { 0 };
	struct cache_entry entry;
	const char *path;

	if (*after_entry_name(name) || !read_entry(folder, name, false, &scratch, &entry) ||
	    *entry.path != '/' || strlen(entry.path) >= PATH_MAX)
		return NULL;
	for (const struct site *site = entry.sites; site < entry.sites + entry.site_count; site++)
		if (!site->unsafe && search->test(search->context, site->provider, site->name)) {
			TRY_ALLOC(path = arena_strdup(search->arena, entry.path));
			return vec_push(search->paths, path);
		}
	return NULL;
}

/* For any items that start with a path. */
static int compare_paths(const void *left, const void *right)
{
	return strcmp(*(const char *const *)left, *(const char *const *)right);
}

struct sdt_error *cache_find(struct cache *cache, cache_probe_test *test, void *context,
			     struct arena *arena, struct strings *paths)
{
	AUTO(strings) found = { 0 };
	struct search search = { test, context, arena, &found };

	if (!cache)
		return NULL;
	if (has_folder(cache))
		TRY(walk_names(cache->folder, ".", add_if_wanted, &search));
	if (cache->paths.hints)
		TRY(walk_names(AT_FDCWD, cache->paths.hints, add_if_wanted, &search));
	if (found.count)
		qsort(found.items, found.count, sizeof(*found.items), compare_paths);
	vec_each(path, &found)
		if (path == found.items || strcmp(path[-1], *path) != 0)
			TRY(vec_push(paths, *path));
	return NULL;
}

static bool is_current(const struct cache_entry *entry)
{
	struct cache_stamp stamp;
	struct stat status;

	if (stat(entry->path, &status) < 0)
		return false;
	stamp = stamp_of(&status);
	stamp.page_size = entry->stamp.page_size;
	return memcmp(&stamp, &entry->stamp, sizeof(stamp)) == 0;
}

static struct sdt_error *add_to_list(void *context, int folder, const char *name)
{
	struct cached_binaries *binaries = context;
	struct cached_binary binary = { 0 };
	AUTO(arena) scratch = { 0 };
	struct cache_entry entry;

	if (*after_entry_name(name) || !read_entry(folder, name, true, &scratch, &entry))
		return NULL;
	TRY_ALLOC(binary.path = arena_strdup(&binaries->arena, entry.path));
	if (*entry.build_id)
		TRY_ALLOC(binary.build_id = arena_strdup(&binaries->arena, entry.build_id));
	binary.site_count = entry.site_count;
	binary.is_current = is_current(&entry);
	return vec_push(binaries, binary);
}

/* A folder that does not exist is an empty cache. */
static struct sdt_error *walk_own(struct cache *cache, name_visitor *visit, void *context)
{
	AUTO_PTR(sdt_error) error = open_folder(cache, false);

	if (error)
		return error->errnum == ENOENT ? NULL : TAKE(error);
	return walk_names(cache->folder, ".", visit, context);
}

struct sdt_error *cache_list(struct cache *cache, struct cached_binaries *binaries)
{
	TRY(walk_own(cache, add_to_list, binaries));
	if (binaries->count)
		qsort(binaries->items, binaries->count, sizeof(*binaries->items), compare_paths);
	return NULL;
}

void cached_binaries_release(struct cached_binaries *binaries)
{
	vec_free(binaries);
	arena_release(&binaries->arena);
}

static struct sdt_error *remove_entry(void *context, int folder, const char *name)
{
	size_t *removed = context;

	if (unlinkat(folder, name, 0) == 0)
		*removed += !*after_entry_name(name);
	else if (errno != ENOENT)
		return error_system(errno, "cannot remove the cache entry '%s'", name);
	return NULL;
}

struct sdt_error *cache_clear(struct cache *cache, size_t *removed)
{
	*removed = 0;
	return walk_own(cache, remove_entry, removed);
}
