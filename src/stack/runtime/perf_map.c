#include "stack/runtime/perf_map.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "base/units.h"

#define CHUNK_BYTES (64 * KIB)
/* A file that never ends gets a fifth of the recorder's time, in turns of this length. */
#define TURN_NS (200 * NS_PER_MS)
#define REST_PER_WORK 4
/* sdt hears of a process's code within this time, so one that has ended wrote its map in it. */
#define NEWS_SECONDS 10

/* A link in a container's file system leads to that container's files. */
static int open_within(int root, const char *path, int flags, uint64_t resolve)
{
	struct open_how how = { (uint64_t)(flags | O_PATH | O_CLOEXEC),
				.resolve = resolve | RESOLVE_NO_MAGICLINKS };

	return (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
}

void perf_map_open(struct perf_map *map, int32_t pid)
{
	struct proc_origin origin = { pid, geteuid(), .born = time(NULL) - NEWS_SECONDS };
	char path[32] = "/";
	AUTO_FD int root = -1;

	if (proc_origin_read(pid, &origin))
		snprintf(path, sizeof(path), "/proc/%" PRId32 "/root", pid);
	root = open(path, O_PATH | O_CLOEXEC);
	*map = (struct perf_map){ open_within(root, "tmp", O_DIRECTORY, RESOLVE_IN_ROOT),
				  .owner = origin.user, .born = origin.born };
	snprintf(map->name, sizeof(map->name), "perf-%" PRId32 ".map", origin.own_pid);
}

/* -1 if there is nothing new that may be read. */
static int open_if_changed(const struct perf_map *map, struct file_stamp *stamp)
{
	AUTO_FD int found = open_within(map->folder, map->name, 0, RESOLVE_NO_SYMLINKS);
	struct stat status;
	char path[32];

	if (found < 0 || fstat(found, &status) < 0 || !S_ISREG(status.st_mode) ||
	    status.st_nlink != 1 || (status.st_uid && status.st_uid != map->owner) ||
	    status.st_mtime < map->born)
		return -1;
	*stamp = file_stamp_of(&status);
	if (memcmp(stamp, &map->stamp, sizeof(*stamp)) == 0)
		return -1;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", found);
	return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

static void read_tail(int fd, off_t position, char tail[PERF_MAP_TAIL])
{
	off_t size = MIN(position, PERF_MAP_TAIL);

	memset(tail, 0, PERF_MAP_TAIL);
	if (pread(fd, tail, (size_t)size, position - size) != size)
		memset(tail, 0, PERF_MAP_TAIL);
}

/* A last line without an end counts, and is read again when there is more. */
static struct sdt_error *read_chunk(struct perf_map *map, int fd, struct jit_names *names,
				    bool *is_last)
{
	AUTO_FREE char *text = malloc(CHUNK_BYTES);
	size_t size, whole;
	const char *end;
	ssize_t got;

	TRY_ALLOC(text);
	got = pread(fd, text, CHUNK_BYTES, map->position);
	size = got > 0 ? (size_t)got : 0;
	*is_last = size < CHUNK_BYTES;
	end = memrchr(text, '\n', size);
	whole = end ? (size_t)(end + 1 - text) : *is_last ? 0 : size;
	map->position += (off_t)whole;
	return jit_names_parse(names, (struct word){ text, *is_last ? size : whole });
}

struct sdt_error *perf_map_update(struct perf_map *map, struct jit_names *names)
{
	uint64_t start_ns = clock_ns(CLOCK_MONOTONIC), spent_ns = 0;
	struct file_stamp stamp;
	AUTO_FD int fd = start_ns < map->rest_until_ns ? -1 : open_if_changed(map, &stamp);
	char tail[PERF_MAP_TAIL];
	bool is_done = false;

	if (fd < 0)
		return NULL;
	read_tail(fd, map->position, tail);
	if (memcmp(tail, map->tail, sizeof(tail)) != 0 ||
	    (stamp.size == map->stamp.size && stamp.changed_ns != map->stamp.changed_ns))
		map->position = 0;
	for (; !is_done && spent_ns < TURN_NS; spent_ns = clock_ns(CLOCK_MONOTONIC) - start_ns)
		TRY(read_chunk(map, fd, names, &is_done));
	read_tail(fd, map->position, map->tail);
	map->stamp = is_done ? stamp : (struct file_stamp){ 0 };
	if (spent_ns > TURN_NS / 4)
		map->rest_until_ns = start_ns + (1 + REST_PER_WORK) * spent_ns;
	return NULL;
}

void perf_map_close(struct perf_map *map)
{
	fd_close(&map->folder);
}
