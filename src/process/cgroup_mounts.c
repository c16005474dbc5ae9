#include "process/cgroup_mounts.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/vfs.h>

#include "base/io.h"
#include "base/units.h"
#include "base/vec.h"

struct cgroup_mount {
	const char *root, *folder; /* which cgroup is mounted, and where */
	int32_t hierarchy;
};

struct cgroup_mounts {
	struct cgroup_mount *items;
	size_t count, capacity;
	struct buf text;
};

static void cgroup_mounts_release(struct cgroup_mounts *mounts)
{
	vec_free(mounts);
	buf_release(&mounts->text);
}

static bool has_option(const char *options, const char *option)
{
	size_t size = strlen(option);

	for (const char *at = options; at; at = strchr(at + 1, ','))
		if (strncmp(at + (*at == ','), option, size) == 0 &&
		    strchr(",", at[(*at == ',') + size]))
			return true;
	return false;
}

/* A hierarchy of version 1 is known by any one of its controllers. -1 if there is none. */
static int32_t hierarchy_with(const char *options)
{
	AUTO(buf) text = { 0 };
	char *rest;

	error_free(io_read_file(AT_FDCWD, "/proc/self/cgroup", MIB, &text));
	rest = text.size ? (char *)buf_text(&text) : NULL;
	for (char *line; (line = strsep(&rest, "\n"));) {
		const char *number = strsep(&line, ":"), *controller = strsep(&line, ",:");

		if (controller && *controller && has_option(options, controller))
			return (int32_t)strtol(number, NULL, 10);
	}
	return -1;
}

/* mountinfo writes a space or a backslash as an octal escape, and unit names have backslashes. */
static const char *unescape(char *text)
{
	char *to = text;

	for (const char *from = text; *from; to++) {
		bool is_escape = *from == '\\' && strspn(from + 1, "01234567") >= 3;

		*to = is_escape ? (char)((from[1] & 7) << 6 | (from[2] & 7) << 3 | (from[3] & 7))
				: *from;
		from += is_escape ? 4 : 1;
	}
	*to = '\0';
	return text;
}

/* Each line is "id parent device root folder flags... - type source options". */
static struct sdt_error *read_mounts(struct cgroup_mounts *mounts)
{
	char *rest;

	TRY(io_read_file(AT_FDCWD, "/proc/self/mountinfo", 256 * MIB, &mounts->text));
	rest = mounts->text.size ? (char *)buf_text(&mounts->text) : NULL;
	for (char *line; (line = strsep(&rest, "\n"));) {
		const char *type = strstr(line, " - cgroup");
		struct cgroup_mount mount = { 0 };

		if (!type)
			continue;
		if (strncmp(type, " - cgroup2 ", 11) != 0)
			mount.hierarchy = hierarchy_with(strrchr(type, ' ') + 1);
		for (int skipped = 0; skipped < 3; skipped++)
			strsep(&line, " ");
		mount.root = unescape(strsep(&line, " "));
		mount.folder = unescape(strsep(&line, " "));
		TRY(vec_push(mounts, mount));
	}
	return NULL;
}

int32_t cgroup_mounts_systemd_hierarchy(void)
{
	static const char *const places[] = { "/sys/fs/cgroup", "/sys/fs/cgroup/unified",
					      "/sys/fs/cgroup/systemd" };
	struct statfs status;

	for (size_t i = 0; i < ARRAY_SIZE(places); i++)
		if (statfs(places[i], &status) == 0 && status.f_type == CGROUP2_SUPER_MAGIC)
			return 0;
	return MAX(hierarchy_with("name=systemd"), 0);
}

/* Later mounts hide earlier ones. */
static bool locate(const struct cgroup_mounts *mounts, const char *folder, int32_t *hierarchy,
		   struct buf *path)
{
	AUTO_FREE char *real = realpath(folder, NULL);
	struct stat status;

	if (!real || stat(real, &status) < 0 || !S_ISDIR(status.st_mode))
		return false;
	for (size_t i = mounts->count; i--;) {
		const struct cgroup_mount *mount = &mounts->items[i];
		size_t size = strlen(mount->folder);

		if (strncmp(real, mount->folder, size) != 0 || !strchr("/", real[size]))
			continue;
		*hierarchy = mount->hierarchy;
		if (strcmp(mount->root, "/") != 0 || !real[size])
			buf_puts(path, mount->root);
		buf_puts(path, real + size);
		return true;
	}
	return false;
}

struct sdt_error *cgroup_mounts_resolve(const char *given, int32_t *hierarchy, struct buf *path)
{
	AUTO(cgroup_mounts) mounts = { 0 };
	char folder[PATH_MAX];

	TRY(read_mounts(&mounts));
	if (locate(&mounts, given, hierarchy, path))
		return buf_check(path);
	vec_each(mount, &mounts)
		if (*given && mount->hierarchy == cgroup_mounts_systemd_hierarchy() &&
		    snprintf(folder, sizeof(folder), "%s/%s", mount->folder, given) < PATH_MAX &&
		    locate(&mounts, folder, hierarchy, path))
			return buf_check(path);
	return error_hint(error_new(ERROR_FAILED, "there is no cgroup '%s'", given),
			  "give its folder under /sys/fs/cgroup, or its path as "
			  "/proc/PID/cgroup shows it");
}
