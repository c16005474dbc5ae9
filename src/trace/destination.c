#include "trace/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>

#include "base/io.h"
#include "base/sudo.h"
#include "base/units.h"

#define RESERVE_MIN (128 * KIB)
#define RESERVE_MAX (1024 * MIB)
#define SUFFIX_MAX (sizeof(".old-20260301-140500-000.4294967295") - 1)

static struct sdt_error *cannot_write(const struct destination *destination, int errnum)
{
	return error_hint(error_system(errnum, "cannot write '%s'", destination->path),
			  "give -o a file in a folder that exists and has room");
}

int destination_descriptor(const char *path)
{
	static const char *const prefixes[] = { "/dev/fd/", "/proc/self/fd/" };

	if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
		return STDOUT_FILENO;
	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
		AUTO_PTR(sdt_error) not_a_number = NULL;
		uint64_t number;

		if (strncmp(path, prefixes[i], strlen(prefixes[i])) != 0)
			continue;
		not_a_number = parse_number(path + strlen(prefixes[i]), 0, INT_MAX, &number);
		return not_a_number ? -1 : (int)number;
	}
	return -1;
}

static struct sdt_error *use_descriptor(struct destination *destination, int fd)
{
	int flags = fcntl(fd, F_GETFL);

	/* One that closes on exec is sdt's own: the caller's, if there was one, did not arrive. */
	if (flags < 0 || (flags & O_ACCMODE) == O_RDONLY || fcntl(fd, F_GETFD) & FD_CLOEXEC)
		return cannot_write(destination, EBADF);
	if (isatty(fd))
		return error_hint(
			error_new(ERROR_USAGE, "'%s' is a terminal", destination->path),
			"pipe or redirect it; 'sdt trace' and 'sdt show' print hits as text");
	destination->fd = fcntl(fd, F_DUPFD_CLOEXEC, 3);
	return destination->fd < 0 ? cannot_write(destination, errno) : NULL;
}

/* /dev/null and /dev/full keep nothing, so no one is harmed by being led to them. */
static bool is_sink(const struct stat *status)
{
	return S_ISCHR(status->st_mode) &&
	       (status->st_rdev == makedev(1, 3) || status->st_rdev == makedev(1, 7));
}

static struct sdt_error *use_sink(struct destination *destination, const struct stat *status)
{
	fd_close(&destination->folder);
	destination->fd =
		open(minor(status->st_rdev) == 3 ? "/dev/null" : "/dev/full", O_WRONLY | O_CLOEXEC);
	return destination->fd < 0 ? cannot_write(destination, errno) : NULL;
}

static struct sdt_error *refuse(const struct destination *destination, mode_t mode)
{
	const char *kind = S_ISLNK(mode)    ? "a symbolic link"
			   : S_ISDIR(mode)  ? "a folder"
			   : S_ISFIFO(mode) ? "a pipe"
					    : "not a regular file";

	return error_hint(
		error_new(ERROR_FAILED, "cannot write '%s': it is %s", destination->path, kind),
		"give -o the path of a file, or '-' and redirect standard output");
}

static struct sdt_error *try_a_file(const struct destination *destination)
{
	const int flags = O_WRONLY | O_CLOEXEC;
	AUTO_FD int fd = openat(destination->folder, ".", flags | O_TMPFILE, 0600);
	char name[48];

	if (fd < 0 && (errno == EOPNOTSUPP || errno == EISDIR)) {
		snprintf(name, sizeof(name), ".sdt-%" PRIx64, clock_ns(CLOCK_REALTIME));
		fd = openat(destination->folder, name, flags | O_CREAT | O_EXCL, 0600);
		if (fd >= 0)
			unlinkat(destination->folder, name, 0);
	}
	if (fd < 0)
		return cannot_write(destination, errno);
	return destination_room(destination) ? NULL : cannot_write(destination, ENOSPC);
}

/* A recorder holds a lock on its file. */
static struct sdt_error *check_not_in_use(const struct destination *destination)
{
	AUTO_FD int fd = -1;

	error_free(io_open_regular(destination->folder, destination->name, &fd, NULL));
	if (fd < 0 || flock(fd, LOCK_SH | LOCK_NB) == 0 || errno != EWOULDBLOCK)
		return NULL;
	return error_hint(
		error_new(ERROR_FAILED, "another recording is writing '%s'", destination->path),
		"give -o another name");
}

static struct sdt_error *check_file(struct destination *destination)
{
	struct stat status;

	if (strlen(destination->name) > NAME_MAX - SUFFIX_MAX)
		return cannot_write(destination, ENAMETOOLONG);
	if (fstatat(destination->folder, destination->name, &status,
		    AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) == 0) {
		if (is_sink(&status))
			return use_sink(destination, &status);
		if (!S_ISREG(status.st_mode))
			return refuse(destination, status.st_mode);
		TRY(check_not_in_use(destination));
	}
	return try_a_file(destination);
}

struct sdt_error *destination_check(struct destination *destination, const char *path)
{
	const char *slash = strrchr(path, '/');
	AUTO_FREE char *folder = slash ? strndup(path, (size_t)(slash - path) + 1) : strdup(".");

	TRY_ALLOC(folder);
	destination->path = path;
	destination->name = slash ? slash + 1 : path;
	if (destination_descriptor(path) >= 0)
		return use_descriptor(destination, destination_descriptor(path));
	destination->folder = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	return destination->folder < 0 ? cannot_write(destination, errno) : check_file(destination);
}

struct sdt_error *destination_rename(const struct destination *destination, const char *from,
				     const char *to)
{
	if (renameat(destination->folder, from, destination->folder, to) == 0 || errno == ENOENT)
		return NULL;
	return error_system(errno, "cannot rename '%s' to '%s'", from, to);
}

/* Some file systems have neither modes nor owners; the file is still worth having. */
void destination_make_private(int fd)
{
	struct sudo_user user = sudo_user();

	fchmod(fd, 0600);
	if (user.uid != (uid_t)-1)
		(void)!fchown(fd, user.uid, user.gid);
}

struct sdt_error *destination_create(struct destination *destination)
{
	if (destination->folder < 0)
		return NULL;
	destination->fd = openat(destination->folder, destination->name,
				 O_WRONLY | O_APPEND | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (destination->fd < 0)
		return cannot_write(destination, errno);
	/* A reader may be testing the lock just now. */
	TEMP_FAILURE_RETRY(flock(destination->fd, LOCK_EX));
	destination_make_private(destination->fd);
	return NULL;
}

static void name_part(const struct destination *destination, uint32_t number, char *name)
{
	snprintf(name, NAME_MAX + 1, "%s.%" PRIu32, destination->name, number);
}

struct sdt_error *destination_rotate(struct destination *destination, uint32_t number, int *former)
{
	char part[NAME_MAX + 1];

	name_part(destination, number, part);
	if (faccessat(destination->folder, part, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
		return error_system(EEXIST, "cannot rename '%s' to '%s'", destination->name, part);
	TRY(destination_rename(destination, destination->name, part));
	*former = fd_take(&destination->fd);
	return destination_create(destination);
}

struct sdt_error *destination_remove_part(const struct destination *destination, uint32_t number)
{
	char part[NAME_MAX + 1];

	name_part(destination, number, part);
	if (unlinkat(destination->folder, part, 0) == 0 || errno == ENOENT)
		return NULL;
	return error_system(errno, "cannot remove '%s'", part);
}

/* The file is open for appending, so its size never recovers from a truncation. */
struct sdt_error *destination_check_alive(const struct destination *destination, uint64_t size)
{
	struct stat status;

	if (destination->folder < 0 || fstat(destination->fd, &status) < 0 ||
	    (status.st_nlink && (uint64_t)status.st_size == size))
		return NULL;
	return error_hint(
		error_new(ERROR_FAILED, "'%s' was %s while sdt wrote it", destination->path,
			  status.st_nlink ? "truncated or overwritten" : "deleted or replaced"),
		"its hits are gone, and the recording has stopped; to bound the disk, "
		"use --rotate with --keep");
}

char *destination_new_path(const struct destination *destination)
{
	struct stat own, named;
	char link[32];

	if (fstat(destination->fd, &own) < 0 ||
	    (fstatat(destination->folder, destination->name, &named, 0) == 0 &&
	     file_id_equal(file_id_of(&own), file_id_of(&named))))
		return NULL;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", destination->fd);
	return realpath(link, NULL);
}

void destination_release(struct destination *destination)
{
	fd_close(&destination->fd);
	fd_close(&destination->folder);
}

/* sdt leaves 2% of the disk, within bounds, and all that is reserved for root. */
uint64_t destination_room(const struct destination *destination)
{
	int fd = destination->folder >= 0 ? destination->folder : destination->fd;
	uint64_t available, reserve;
	struct statvfs disk;
	struct stat status;

	if (fstat(fd, &status) < 0 || !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)) ||
	    fstatvfs(fd, &disk) < 0 || !disk.f_blocks)
		return UINT64_MAX;
	available = (uint64_t)disk.f_bavail * disk.f_frsize;
	reserve = MAX(MIN((uint64_t)disk.f_blocks * disk.f_frsize / 50, RESERVE_MAX), RESERVE_MIN);
	return available > reserve ? available - reserve : 0;
}
