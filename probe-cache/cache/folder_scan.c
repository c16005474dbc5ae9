#include "probe-cache/cache/folder_scan.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "base/folder.h"

#define DEPTH_MAX 128U

static struct sdt_error *add_binary(struct folder_scan *scan, int fd, const char *path)
{
	AUTO_PTR(binary) binary = NULL;

	TRY(binary_open_fd(scan->cache, fd, path, &binary));
	scan->binaries++;
	scan->with_probes += binary->site_count > 0;
	scan->sites += binary->site_count;
	return NULL;
}

/* Reading one of their files can block, or take data from whoever was meant to get it. */
static bool is_kernel_folder(int folder)
{
	static const uint32_t kinds[] = { PROC_SUPER_MAGIC, SYSFS_MAGIC,	TRACEFS_MAGIC,
					  DEBUGFS_MAGIC,    CGROUP_SUPER_MAGIC, CGROUP2_SUPER_MAGIC,
					  SECURITYFS_MAGIC, BPF_FS_MAGIC };
	struct statfs system;

	if (fstatfs(folder, &system) < 0)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if ((uint32_t)system.f_type == kinds[i])
			return true;
	return false;
}

static struct sdt_error *add_folder(struct folder_scan *scan, int parent, const char *name,
				    const char *path, unsigned int depth);

static struct sdt_error *add_member(struct folder_scan *scan, int folder, const char *name,
				    const char *path, unsigned int depth)
{
	AUTO_FD int fd = -1;
	struct stat status;

	if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT ? NULL : error_system(errno, "cannot open '%s'", path);
	if (S_ISDIR(status.st_mode))
		return add_folder(scan, folder, name, path, depth + 1);
	if (!S_ISREG(status.st_mode) || !status.st_size)
		return NULL;
	TRY(io_open_regular(folder, name, &fd, NULL));
	return binary_is_elf(fd) ? add_binary(scan, fd_take(&fd), path) : NULL;
}

static struct sdt_error *add_folder(struct folder_scan *scan, int parent, const char *name,
				    const char *path, unsigned int depth)
{
	AUTO_FD int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	AUTO_DIR folder = folder_adopt(&fd);
	AUTO(buf) inner = { 0 };

	if (!folder)
		return error_system(errno, "cannot open '%s'", path);
	if (is_kernel_folder(dirfd(folder)))
		return NULL;
	if (depth > DEPTH_MAX)
		return error_new(ERROR_LIMIT, "'%s' is over the limit of %u nested folders", path,
				 DEPTH_MAX);
	for (const char *member; (member = folder_next(folder));) {
		AUTO_PTR(sdt_error) error = NULL;

		inner.size = 0;
		buf_printf(&inner, "%s/%s", path[1] ? path : "", member);
		TRY(buf_check(&inner));
		error = add_member(scan, dirfd(folder), member, buf_text(&inner), depth);
		if (!error)
			continue;
		/* A message about a file that could not be opened has only its last name. */
		if (strstr(error->message, path))
			notify(scan->notifier, NOTICE_WARNING, "%s", error->message);
		else
			notify(scan->notifier, NOTICE_WARNING, "%s: %s", path, error->message);
		scan->failures++;
	}
	return NULL;
}

struct sdt_error *folder_scan_add(struct folder_scan *scan, const char *path)
{
	AUTO_FREE char *absolute = realpath(path, NULL);
	struct stat status;
	int fd;

	if (!absolute || stat(absolute, &status) < 0)
		return error_system(errno, "cannot open '%s'", path);
	if (S_ISDIR(status.st_mode))
		return add_folder(scan, AT_FDCWD, absolute, absolute, 0);
	TRY(io_open_regular(AT_FDCWD, absolute, &fd, NULL));
	return add_binary(scan, fd, absolute);
}
