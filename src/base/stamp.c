#include "base/stamp.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

#include "base/units.h"

struct file_stamp file_stamp_of(const struct stat *status)
{
	return (struct file_stamp){
		file_id_of(status),
		(uint64_t)status->st_size,
		(uint64_t)status->st_ctim.tv_sec * NS_PER_S + (uint64_t)status->st_ctim.tv_nsec,
	};
}

static bool stamp_through(const char *path, struct file_stamp *stamp)
{
	struct stat status;

	if (stat(path, &status) < 0 || status.st_ino != stamp->id.inode)
		return false;
	*stamp = file_stamp_of(&status);
	return true;
}

/* The device is stat()'s if possible: that of a mapping is the same for all snapshots of btrfs. */
struct file_stamp file_stamp_of_mapping(int32_t pid, const struct mapping *mapping)
{
	struct file_stamp stamp = { .id = mapping->file };
	char path[PATH_MAX + 32];

	snprintf(path, sizeof(path), "/proc/%" PRId32 "/map_files/%" PRIx64 "-%" PRIx64, pid,
		 mapping->start, mapping->end);
	if (stamp_through(path, &stamp))
		return stamp;
	snprintf(path, sizeof(path), "/proc/%" PRId32 "/root%s", pid, mapping->path);
	if (!stamp_through(path, &stamp))
		stamp_through(mapping->path, &stamp);
	return stamp;
}

bool mapping_may_be_binary(const struct mapping *mapping)
{
	const char *path = mapping->path;

	return mapping->file.inode && path[0] == '/' && strncmp(path, "//anon", 6) != 0 &&
	       strncmp(path, "/dev/zero", 9) != 0 && strncmp(path, "/SYSV", 5) != 0;
}
