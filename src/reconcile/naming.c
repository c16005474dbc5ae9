#include "reconcile/naming.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>

#include "base/io.h"

/* The rest of a line is for the fields. */
#define LISTED_PATH_MAX 1024

static struct event_name make_name(const char *prefix, const char *text, const char *suffix)
{
	struct event_name name;
	size_t room = sizeof(name.text) - 1 - strlen(prefix) - strlen(suffix);

	snprintf(name.text, sizeof(name.text), "%s%.*s%s", prefix, (int)room, text, suffix);
	for (char *at = name.text; *at; at++)
		if (!isascii(*at) || !isalnum((unsigned char)*at))
			*at = '_';
	return name;
}

struct event_name naming_group(const char *provider)
{
	return make_name(PERSISTENT_PREFIX, provider, "");
}

/* A group's folder has files of these names beside those of its events. */
static bool is_reserved(const char *name)
{
	return strcmp(name, "enable") == 0 || strcmp(name, "filter") == 0;
}

struct event_name naming_event(const char *name, size_t ordinal)
{
	bool needs_prefix = !*name || isdigit((unsigned char)*name) || is_reserved(name);
	char suffix[24] = "";

	if (ordinal)
		snprintf(suffix, sizeof(suffix), "_%zu", ordinal);
	return make_name(needs_prefix ? "_" : "", name, suffix);
}

static bool is_plain(const char *path)
{
	for (const char *at = path; *at; at++)
		if (!isascii(*at) || !isgraph((unsigned char)*at) || *at == '#')
			return false;
	return *path == '/';
}

/* In a sticky folder, others cannot rename or remove what root owns. */
static bool is_pinned(const struct stat *folder, const struct stat *child)
{
	return S_ISDIR(folder->st_mode) && folder->st_uid == 0 &&
	       (!(folder->st_mode & 022) || ((folder->st_mode & S_ISVTX) && child->st_uid == 0));
}

static bool always_leads_to(char *path, int fd)
{
	struct stat folder, child, file;

	if (lstat("/", &child) < 0 || fstat(fd, &file) < 0)
		return false;
	for (char *end = path; *end;) {
		char kept;
		int result;

		folder = child;
		end = strchrnul(end + 1, '/');
		kept = *end;
		*end = '\0';
		result = lstat(path, &child);
		*end = kept;
		if (result < 0 || !is_pinned(&folder, &child))
			return false;
	}
	return file_id_equal(file_id_of(&child), file_id_of(&file));
}

struct sdt_error *descriptor_path_of(int fd, struct descriptor_path *path)
{
	char pid[16];
	ssize_t length = readlink("/proc/self", pid, sizeof(pid));

	if (length < 0)
		return error_hint(error_system(errno, "cannot read /proc/self"),
				  "mount the /proc of sdt's own PID namespace");
	snprintf(path->text, sizeof(path->text), "/proc/%.*s/fd/%d", (int)length, pid, fd);
	return NULL;
}

struct sdt_error *naming_path(int fd, struct arena *arena, const char **path)
{
	char real[LISTED_PATH_MAX + 1] = "";
	struct descriptor_path descriptor;
	ssize_t length;

	TRY(descriptor_path_of(fd, &descriptor));
	length = readlink(descriptor.text, real, LISTED_PATH_MAX);
	if (length > 0 && length < LISTED_PATH_MAX && is_plain(real) && always_leads_to(real, fd))
		*path = arena_strdup(arena, real);
	else
		*path = arena_strdup(arena, descriptor.text);
	TRY_ALLOC(*path);
	return NULL;
}
