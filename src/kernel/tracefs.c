#include "kernel/tracefs.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/mount.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "base/folder.h"
#include "base/io.h"
#include "base/units.h"
#include "kernel/detached_child.h"

#define MOUNT_POINT "/sys/kernel/tracing"
#define UPROBE_EVENTS "uprobe_events"
#define READ_TRIES 200
#define READ_LIMIT (64 * MIB)

struct tracefs {
	int root;
	bool is_private;
};

static int open_mounted(void)
{
	AUTO_FD int root = open(MOUNT_POINT, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct statfs status;

	if (root < 0 || fstatfs(root, &status) < 0 || status.f_type != TRACEFS_MAGIC ||
	    (status.f_flags & ST_RDONLY))
		return -1;
	return fd_take(&root);
}

/* A mount that is attached nowhere, and ends with its last descriptor. */
static struct sdt_error *mount_detached(int *root)
{
	AUTO_FD int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);

	if (context >= 0 && syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0)
		*root = (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, 0);
	if (*root >= 0)
		return NULL;
	if (errno == ENODEV)
		return error_hint(error_new(ERROR_FAILED, "this kernel has no tracefs"),
				  "use a kernel built with CONFIG_UPROBE_EVENTS=y");
	return error_hint(error_system(errno, "cannot mount tracefs"),
			  "mount it with 'mount -t tracefs tracefs " MOUNT_POINT
			  "'; a container needs CAP_SYS_ADMIN");
}

static struct sdt_error *check_uprobes(int root)
{
	AUTO_FD int fd = openat(root, UPROBE_EVENTS, O_WRONLY | O_APPEND | O_CLOEXEC);
	int cause = errno;

	if (fd >= 0)
		return NULL;
	if (cause == ENOENT)
		return error_hint(error_new(ERROR_FAILED, "this kernel has no uprobe events"),
				  "use a kernel built with CONFIG_UPROBE_EVENTS=y");
	return error_hint(error_system(cause, "cannot open tracefs's " UPROBE_EVENTS), "%s",
			  cause == EPERM
				  ? "kernel lockdown forbids tracing: see 'sdt doctor'"
				  : "run sdt as the machine's root, not that of a user namespace");
}

struct sdt_error *tracefs_open(struct tracefs **tracefs)
{
	AUTO_FD int root = open_mounted();
	bool is_private = root < 0;
	struct sdt_error *error = is_private ? mount_detached(&root) : NULL;

	if (!error)
		error = check_uprobes(root);
	if (error && geteuid() != 0 && (error->errnum == EPERM || error->errnum == EACCES)) {
		error_free(error);
		return error_hint(error_new(ERROR_FAILED, "only root can use the kernel's probes"),
				  "run the command again with sudo");
	}
	TRY(error);
	*tracefs = malloc(sizeof(**tracefs));
	TRY_ALLOC(*tracefs);
	**tracefs = (struct tracefs){ fd_take(&root), is_private };
	return NULL;
}

void tracefs_close(struct tracefs *tracefs)
{
	if (tracefs)
		close(tracefs->root);
	free(tracefs);
}

int tracefs_descriptor(const struct tracefs *tracefs)
{
	return tracefs->root;
}

bool tracefs_is_private(const struct tracefs *tracefs)
{
	return tracefs->is_private;
}

struct sdt_error *tracefs_open_file(const struct tracefs *tracefs, const char *path, int flags,
				    int *fd)
{
	*fd = openat(tracefs->root, path, flags | O_CLOEXEC | O_NONBLOCK);
	return *fd < 0 ? error_system(errno, "cannot open tracefs's %s", path) : NULL;
}

struct sdt_error *tracefs_read(const struct tracefs *tracefs, const char *path, struct buf *out)
{
	AUTO_FD int fd = -1;

	out->size = 0;
	TRY(tracefs_open_file(tracefs, path, O_RDONLY, &fd));
	return io_read_all(fd, path, READ_LIMIT, out);
}

/*
 * The kernel lists a page at a time and resumes by counting lines, so a deletion in between
 * hides a line. A listing is whole if the next one starts with it.
 */
struct sdt_error *tracefs_read_uprobes(const struct tracefs *tracefs, struct uprobe_table *table)
{
	AUTO(buf) first = { 0 };
	AUTO(buf) second = { 0 };

	for (int i = 0; i < READ_TRIES; i++) {
		TRY(tracefs_read(tracefs, UPROBE_EVENTS, &first));
		TRY(tracefs_read(tracefs, UPROBE_EVENTS, &second));
		if (first.size <= second.size && memcmp(first.data, second.data, first.size) == 0)
			return uprobe_table_parse(first.data, first.size, table);
	}
	return error_hint(error_new(ERROR_FAILED, "uprobe_events changes faster than it is read"),
			  "try again once the other tracer has finished its changes");
}

static struct sdt_error *cannot_write(int errnum, const char *path)
{
	return error_system(errnum, "cannot write to tracefs's %s", path);
}

/* O_TRUNC would empty the file's list, and EINTR is an answer here: neither is ever used. */
static struct sdt_error *append(struct tracefs *tracefs, const char *path, const char *text)
{
	AUTO_FD int fd = -1;

	TRY(tracefs_open_file(tracefs, path, O_WRONLY | O_APPEND, &fd));
	if (strcmp(basename(path), "enable") == 0) {
		int errnum = change_in_child(CHANGE_SWITCH, fd, text);

		return errnum ? cannot_write(errnum, path) : NULL;
	}
	for (size_t left = strlen(text); left;) {
		ssize_t put = write(fd, text, left);

		if (put <= 0)
			return cannot_write(put ? errno : EIO, path);
		text += put;
		left -= (size_t)put;
	}
	return NULL;
}

PRINTF(2, 3) static struct sdt_error *make_path(char path[PATH_MAX], const char *format, ...)
{
	va_list values;
	int length;

	va_start(values, format);
	length = vsnprintf(path, PATH_MAX, format, values);
	va_end(values);
	return length < PATH_MAX ? NULL : error_system(ENAMETOOLONG, "a path in tracefs");
}

struct sdt_error *tracefs_list_instances(const struct tracefs *tracefs, struct arena *arena,
					 struct strings *names)
{
	AUTO_DIR folder = NULL;
	AUTO_FD int fd = -1;

	TRY(tracefs_open_file(tracefs, INSTANCES, O_RDONLY | O_DIRECTORY, &fd));
	TRY_ALLOC(folder = folder_adopt(&fd));
	for (const char *name; (name = folder_next(folder));) {
		TRY_ALLOC(name = arena_strdup(arena, name));
		TRY(vec_push(names, name));
	}
	return errno ? error_system(errno, "cannot list the instances of tracefs") : NULL;
}

struct sdt_error *tracefs_make_instance(struct tracefs *tracefs, const char *instance)
{
	char path[PATH_MAX];
	int errnum;

	TRY(make_path(path, INSTANCES "/%s", instance));
	errnum = change_in_child(CHANGE_MAKE_INSTANCE, tracefs->root, path);
	if (errnum)
		return error_system(errnum, "cannot make the tracefs instance %s", instance);
	return NULL;
}

struct sdt_error *tracefs_remove_instance(struct tracefs *tracefs, const char *instance)
{
	char path[PATH_MAX];
	int errnum;

	TRY(make_path(path, INSTANCES "/%s", instance));
	/* Most leases never make their instance for inode checks: that is not worth a fork. */
	if (faccessat(tracefs->root, path, F_OK, 0) < 0 && errno == ENOENT)
		return NULL;
	errnum = change_in_child(CHANGE_REMOVE_INSTANCE, tracefs->root, path);
	if (errnum && errnum != ENOENT)
		return error_system(errnum, "cannot remove the tracefs instance %s", instance);
	return NULL;
}

struct sdt_error *tracefs_write(struct tracefs *tracefs, const char *instance, const char *path,
				const char *text)
{
	char whole[PATH_MAX];

	TRY(make_path(whole, INSTANCES "/%s/%s", instance, path));
	return append(tracefs, whole, text);
}

struct sdt_error *tracefs_switch(struct tracefs *tracefs, const char *instance, const char *group,
				 const char *event, bool on)
{
	char path[PATH_MAX];

	TRY(make_path(path, "events/%s/%s/enable", group, event));
	return tracefs_write(tracefs, instance, path, on ? "1" : "0");
}

struct sdt_error *tracefs_define(struct tracefs *tracefs, const char *line)
{
	AUTO(arena) arena = { 0 };
	struct uprobe_entry entry;
	const char *whole = arena_printf(&arena, "%s\n", line);

	TRY_ALLOC(whole);
	TRY(uprobe_entry_parse(line, strlen(line), &arena, &entry));
	/* A string of about a page overruns the kernel's record, whoever then enables it. */
	if (entry.is_return || strpbrk(line, "\n#") || uprobe_entry_has_string(&entry))
		return error_new(ERROR_FAILED, "sdt does not define such an event: %s", line);
	return append(tracefs, UPROBE_EVENTS, whole);
}

/* `folder` is an instance's, with its slash, or "". */
static struct sdt_error *is_enabled_in(const struct tracefs *tracefs, const char *folder,
				       const char *group, const char *event, bool *enabled)
{
	AUTO(buf) state = { 0 };
	struct sdt_error *error;
	char path[PATH_MAX];

	TRY(make_path(path, "%sevents/%s/%s/enable", folder, group, event));
	error = tracefs_read(tracefs, path, &state);
	/* "0*" is an event that a trigger keeps armed. */
	*enabled = !error && strcmp(buf_text(&state), "0\n") != 0;
	if (!error || (error->errnum != ENOENT && error->errnum != ENODEV))
		return error;
	error_free(error); /* the instance or the event has just gone */
	return NULL;
}

struct sdt_error *tracefs_find_user(const struct tracefs *tracefs, const char *group,
				    const char *event, const char *except, struct event_user *user)
{
	AUTO(arena) arena = { 0 };
	AUTO(strings) instances = { 0 };
	char folder[PATH_MAX];
	bool enabled;

	TRY(is_enabled_in(tracefs, "", group, event, &enabled));
	snprintf(user->text, sizeof(user->text), "%s", enabled ? "the top-level trace" : "");
	if (enabled)
		return NULL;
	TRY(tracefs_list_instances(tracefs, &arena, &instances));
	vec_each(name, &instances) {
		if (except && strcmp(*name, except) == 0)
			continue;
		TRY(make_path(folder, INSTANCES "/%s/", *name));
		TRY(is_enabled_in(tracefs, folder, group, event, &enabled));
		if (enabled) {
			snprintf(user->text, sizeof(user->text), "instance '%s'", *name);
			break;
		}
	}
	return NULL;
}

static struct sdt_error *busy(struct sdt_error *error)
{
	if (error->kind != ERROR_MEMORY)
		error->errnum = EBUSY;
	return error;
}

struct sdt_error *tracefs_check_unused(const struct tracefs *tracefs, const char *group,
				       const char *event)
{
	struct event_user user;

	TRY(tracefs_find_user(tracefs, group, event, NULL, &user));
	if (!user.text[0])
		return NULL;
	return busy(error_new(ERROR_FAILED, "%s/%s is enabled in %s", group, event, user.text));
}

/*
 * Most kernels free all but the last site of an event before they notice that it is enabled,
 * and go on using them. So the kernel's own refusal must never be the check.
 */
struct sdt_error *tracefs_delete(struct tracefs *tracefs, const char *group, const char *event)
{
	AUTO_PTR(sdt_error) error = NULL;
	char line[PATH_MAX];

	TRY(tracefs_check_unused(tracefs, group, event));
	TRY(make_path(line, "-:%s/%s\n", group, event));
	error = append(tracefs, UPROBE_EVENTS, line);
	if (!error || error->errnum == ENOENT)
		return NULL;
	if (error->errnum == EBUSY)
		return busy(error_new(ERROR_FAILED, "%s/%s is in use, most likely by perf", group,
				      event));
	return error_context(TAKE(error), "cannot delete %s/%s", group, event);
}
