#include "base/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "base/folder.h"
#include "base/units.h"
#include "base/word.h"

#define MAPS_MAX (256 * MIB)
#define SPLIT_ATTEMPTS 3

static int32_t status_number(const char *status, const char *key)
{
	const char *found = strstr(status, key);

	return found ? (int32_t)strtol(found + strlen(key), NULL, 10) : -1;
}

static bool read_proc(int32_t id, const char *name, struct buf *out)
{
	char path[64];
	AUTO_PTR(sdt_error) error = NULL;
	AUTO_FD int fd = -1;

	snprintf(path, sizeof(path), "/proc/%" PRId32 "/%s", id, name);
	out->size = 0;
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return false;
	error = io_read_all(fd, path, MAPS_MAX, out);
	if (error)
		errno = error->errnum ? error->errnum : EFBIG;
	return !error;
}

bool proc_thread_read(int32_t tid, struct proc_thread *thread)
{
	AUTO(buf) text = { 0 };

	*thread = (struct proc_thread){ 0 };
	if (!read_proc(tid, "comm", &text) || !text.size)
		return false;
	memcpy(thread->comm, text.data, MIN(text.size - 1, (size_t)COMM_SIZE - 1));
	/* The name, on the first line, has its newlines escaped. */
	if (!read_proc(tid, "status", &text))
		return false;
	thread->pid = status_number(buf_text(&text), "\nTgid:");
	thread->parent = status_number(buf_text(&text), "\nPPid:");
	thread->ended =
		strstr(buf_text(&text), "\nState:\tZ") || strstr(buf_text(&text), "\nState:\tX");
	return thread->pid > 0;
}

/* The last number on a line of /proc/PID/status. */
static uint64_t last_number(const char *status, const char *key)
{
	const char *line = strstr(status, key);
	const char *tab = line ? memrchr(line, '\t', 1 + strcspn(line + 1, "\n")) : NULL;

	return tab ? strtoull(tab, NULL, 10) : 0;
}

/* The fields of /proc/PID/stat count from 1, and the second is a name that may hold anything. */
static uint64_t stat_field(const char *stat, int number)
{
	const char *field = strrchr(stat, ')');

	for (; field && number > 2; number--)
		field = strchr(field + 1, ' ');
	return field ? strtoull(field, NULL, 10) : 0;
}

bool proc_origin_read(int32_t pid, struct proc_origin *origin)
{
	AUTO(buf) status = { 0 };
	AUTO(buf) stat = { 0 };
	uint64_t age;

	if (!read_proc(pid, "stat", &stat) || !read_proc(pid, "status", &status) ||
	    !strstr(buf_text(&status), "\nVmSize:"))
		return false;
	age = clock_ns(CLOCK_BOOTTIME) / NS_PER_S -
	      stat_field(buf_text(&stat), 22) / (uint64_t)sysconf(_SC_CLK_TCK);
	*origin =
		(struct proc_origin){ (int32_t)last_number(buf_text(&status), "\nNSpid:") ?: pid,
				      (uid_t)last_number(buf_text(&status), "\nUid:"),
				      time(NULL) - (time_t)age - 2, stat_field(buf_text(&stat), 28),
				      stat_field(buf_text(&stat), 27) };
	return true;
}

static struct sdt_error *list_numbers(DIR *folder, struct ids *ids)
{
	for (const char *name; (name = folder_next(folder));)
		if (name[0] >= '1' && name[0] <= '9')
			TRY(vec_push(ids, (int32_t)strtol(name, NULL, 10)));
	return NULL;
}

struct sdt_error *proc_list_processes(struct ids *pids)
{
	AUTO_DIR folder = opendir("/proc");

	pids->count = 0;
	return folder ? list_numbers(folder, pids) : error_system(errno, "cannot read /proc");
}

struct sdt_error *proc_list_threads(int32_t pid, struct ids *tids)
{
	char path[32];
	AUTO_DIR folder = NULL;

	snprintf(path, sizeof(path), "/proc/%" PRId32 "/task", pid);
	tids->count = 0;
	folder = opendir(path);
	if (folder)
		return list_numbers(folder, tids);
	return errno == ENOENT || errno == ESRCH ? NULL
						 : error_system(errno, "cannot read %s", path);
}

bool proc_has_descriptor_of(int32_t pid, const char *target)
{
	char path[32], found[64];
	AUTO_DIR folder = NULL;

	snprintf(path, sizeof(path), "/proc/%" PRId32 "/fd", pid);
	folder = opendir(path);
	for (const char *name; folder && (name = folder_next(folder));)
		if (readlinkat(dirfd(folder), name, found, sizeof(found)) ==
			    (ssize_t)strlen(target) &&
		    memcmp(found, target, strlen(target)) == 0)
			return true;
	return false;
}

struct sdt_error *proc_add_children(int32_t pid, int32_t tid, struct ids *pids)
{
	AUTO(buf) list = { 0 };
	char path[64], *rest;

	snprintf(path, sizeof(path), "/proc/%" PRId32 "/task/%" PRId32 "/children", pid, tid);
	error_free(io_read_file(AT_FDCWD, path, MIB, &list));
	rest = (char *)buf_text(&list);
	for (int32_t child; (child = (int32_t)strtol(rest, &rest, 10));)
		TRY(vec_push(pids, child));
	return NULL;
}

bool cpu_list_has(const char *list, uint32_t cpu)
{
	for (char *rest; char_is_digit(*list); list = rest + (*rest == ',')) {
		unsigned long first = strtoul(list, &rest, 10);
		unsigned long last = *rest == '-' ? strtoul(rest + 1, &rest, 10) : first;

		if (cpu >= first && cpu <= last)
			return true;
	}
	return false;
}

/* The list is in order, as in "0-3,8-11". glibc would count the CPUs, and miss a hole. */
uint32_t cpu_number_limit(void)
{
	AUTO(buf) list = { 0 };
	AUTO_PTR(sdt_error) error =
		io_read_file(AT_FDCWD, "/sys/devices/system/cpu/possible", MIB, &list);
	const char *last = buf_text(&list);

	while (last[strcspn(last, "-,")])
		last += strcspn(last, "-,") + 1;
	return error ? (uint32_t)sysconf(_SC_NPROCESSORS_CONF)
		     : (uint32_t)strtoul(last, NULL, 10) + 1;
}

/* "start-end perms offset major:minor inode path" */
static bool parse_mapping(char *line, struct mapping *mapping)
{
	unsigned int major, minor;

	mapping->start = strtoull(line, &line, 16);
	if (*line != '-')
		return false;
	mapping->end = strtoull(line + 1, &line, 16);
	if (strnlen(line, 6) < 6)
		return false;
	mapping->writable = line[2] == 'w';
	mapping->executable = line[3] == 'x';
	mapping->offset = strtoull(line + 5, &line, 16);
	major = (unsigned int)strtoul(line, &line, 16);
	if (*line != ':')
		return false;
	minor = (unsigned int)strtoul(line + 1, &line, 16);
	mapping->file = (struct file_id){ makedev(major, minor), strtoull(line, &line, 10) };
	mapping->path = line + strspn(line, " ");
	return true;
}

/* A thread that still has the address space: the first may have ended before the others. */
static int32_t read_live_maps(int32_t pid, struct buf *text)
{
	AUTO(ids) tids = { 0 };

	if (!read_proc(pid, "maps", text))
		return -1;
	if (text->size)
		return pid;
	error_free(proc_list_threads(pid, &tids));
	vec_each(tid, &tids)
		if (read_proc(*tid, "maps", text) && text->size)
			return *tid;
	return pid;
}

struct sdt_error *proc_read_mappings(int32_t pid, struct mappings *mappings)
{
	AUTO(buf) text = { 0 };
	char *rest;

	mappings_release(mappings);
	if (read_live_maps(pid, &text) < 0)
		return error_system(errno == ENOENT ? ESRCH : errno,
				    "cannot read the mappings of process %" PRId32, pid);
	TRY_ALLOC(rest = arena_strdup(&mappings->arena, buf_text(&text)));
	for (char *line; (line = strsep(&rest, "\n"));) {
		struct mapping mapping;

		if (parse_mapping(line, &mapping))
			TRY(vec_push(mappings, mapping));
	}
	return NULL;
}

void mappings_release(struct mappings *mappings)
{
	vec_free(mappings);
	arena_release(&mappings->arena);
}

struct sdt_error *proc_mapped_id(int fd, struct file_id *id)
{
	AUTO(mappings) own = { 0 };
	void *page = mmap(NULL, 1, PROT_READ, MAP_SHARED, fd, 0);
	struct sdt_error *error;

	*id = (struct file_id){ 0 };
	if (page == MAP_FAILED)
		return error_system(errno, "cannot map a binary");
	error = proc_read_mappings(getpid(), &own);
	vec_each(mapping, &own)
		if (mapping->start == (uintptr_t)page)
			*id = mapping->file;
	munmap(page, 1);
	return error;
}

static bool is_mapped_file(int fd, const struct stat *status, struct file_id file)
{
	struct file_id mapped;

	if (file_id_equal(file_id_of(status), file))
		return true;
	error_free(proc_mapped_id(fd, &mapped));
	return mapped.inode && file_id_equal(mapped, file);
}

static bool open_if_mapped(const char *path, struct file_id file, int *fd)
{
	struct stat status;
	AUTO_FD int opened = -1;
	AUTO_PTR(sdt_error) error = io_open_regular(AT_FDCWD, path, &opened, &status);

	if (error || !is_mapped_file(opened, &status, file))
		return false;
	*fd = fd_take(&opened);
	return true;
}

static bool open_range(int32_t tid, const struct mapping *range, struct file_id file, int *fd)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%" PRId32 "/map_files/%" PRIx64 "-%" PRIx64, tid,
		 range->start, range->end);
	return open_if_mapped(path, file, fd);
}

/*
 * The loader maps a whole library at once and then splits that mapping, so its range may be gone.
 */
static bool open_any_range(int32_t tid, const struct mapping *mapping, int *fd)
{
	AUTO(mappings) now = { 0 };

	for (int attempt = 0; attempt < SPLIT_ATTEMPTS; attempt++) {
		bool is_mapped = false;

		error_free(proc_read_mappings(tid, &now));
		vec_each(range, &now) {
			if (range->file.inode != mapping->file.inode ||
			    range->start >= mapping->end || range->end <= mapping->start)
				continue;
			if (open_range(tid, range, mapping->file, fd))
				return true;
			is_mapped = true;
		}
		if (!is_mapped)
			break;
	}
	return false;
}

static bool open_through(int32_t tid, const struct mapping *mapping, int *fd)
{
	char path[PATH_MAX + 32];

	if (open_range(tid, mapping, mapping->file, fd) || open_any_range(tid, mapping, fd))
		return true;
	snprintf(path, sizeof(path), "/proc/%" PRId32 "/root%s", tid, mapping->path);
	if (open_if_mapped(path, mapping->file, fd))
		return true;
	snprintf(path, sizeof(path), "/proc/%" PRId32 "/exe", tid);
	return open_if_mapped(path, mapping->file, fd);
}

struct sdt_error *proc_open_mapping(int32_t pid, const struct mapping *mapping, int *fd)
{
	AUTO(buf) text = { 0 };
	int32_t live;

	errno = 0;
	if (open_through(pid, mapping, fd) || open_if_mapped(mapping->path, mapping->file, fd))
		return NULL;
	live = read_live_maps(pid, &text);
	if (live > 0 && live != pid && open_through(live, mapping, fd))
		return NULL;
	if (errno == EMFILE)
		return error_system(errno, "cannot open '%s'", mapping->path);
	return error_new(ERROR_FAILED, "cannot open '%s' as process %" PRId32 " mapped it",
			 mapping->path, pid);
}

int proc_open_foreign(int32_t pid, const char *path)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT };
	AUTO_FD int root = -1, found = -1, fd = -1;
	struct stat theirs, ours;
	char link[32];

	snprintf(link, sizeof(link), "/proc/%" PRId32 "/root", pid);
	root = open(link, O_PATH | O_CLOEXEC);
	if (root < 0 || *path != '/')
		return -1;
	found = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
	if (found < 0 && errno == ENOSYS) /* before Linux 5.6 */
		found = openat(root, path + strspn(path, "/"), O_PATH | O_CLOEXEC);
	snprintf(link, sizeof(link), "/proc/self/fd/%d", found);
	error_free(io_open_regular(AT_FDCWD, link, &fd, &theirs));
	if (fd < 0 ||
	    (stat(path, &ours) == 0 && file_id_equal(file_id_of(&ours), file_id_of(&theirs))))
		return -1;
	return fd_take(&fd);
}
