#include "probe-cache/cache/cache_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <string.h>

#include "base/sudo.h"

#define FOLDER_FLAGS (O_RDONLY | O_DIRECTORY | O_CLOEXEC)

static const char *absolute_variable(const char *name)
{
	const char *value = secure_getenv(name);

	return value && *value == '/' ? value : NULL;
}

static const char *cache_in_home_of(struct arena *arena, uid_t user)
{
	struct passwd entry, *found = NULL;
	char texts[4096];

	getpwuid_r(user, &entry, texts, sizeof(texts), &found);
	return found && *found->pw_dir == '/' ? arena_printf(arena, "%s/.cache/sdt", found->pw_dir)
					      : NULL;
}

static const char *cache_of_environment(struct arena *arena)
{
	const char *chosen = secure_getenv("SDT_CACHE_DIR"), *base;

	if (chosen && *chosen)
		return arena_strdup(arena, chosen);
	if ((base = absolute_variable("XDG_CACHE_HOME")))
		return arena_printf(arena, "%s/sdt", base);
	if ((base = absolute_variable("HOME")))
		return arena_printf(arena, "%s/.cache/sdt", base);
	return cache_in_home_of(arena, geteuid());
}

/* Cuts the last name off a path, and says whether there was one. */
static bool go_up(char *path)
{
	char *slash = strrchr(path, '/');

	if (strcmp(path, "/") == 0 || strcmp(path, ".") == 0 || !*path)
		return false;
	if (slash)
		slash[slash == path] = '\0';
	else
		memcpy(path, ".", 2);
	return true;
}

/* Whether the folder, or else the nearest one above it that exists, is another user's. */
static bool is_foreign(const char *path)
{
	AUTO_FREE char *above = strdup(path);
	struct stat status;

	while (above && stat(above, &status) < 0)
		if (!go_up(above))
			return false;
	return above && status.st_uid != geteuid();
}

struct sdt_error *cache_paths_find(struct arena *arena, struct cache_paths *paths)
{
	uid_t user = sudo_user().uid;

	*paths = (struct cache_paths){ .own = cache_of_environment(arena) };
	if (geteuid() != 0)
		return NULL;
	if (paths->own && is_foreign(paths->own)) {
		/* sudo and su can keep HOME. A folder asked for by name has no stand-in. */
		paths->hints = paths->own;
		if (!secure_getenv("SDT_CACHE_DIR"))
			paths->own = cache_in_home_of(arena, 0);
	} else if (user != 0 && user != (uid_t)-1) {
		paths->hints = cache_in_home_of(arena, user);
	}
	return NULL;
}

bool cache_can_trust(const struct stat *status)
{
	return status->st_uid == geteuid() && !(status->st_mode & (S_IWGRP | S_IWOTH));
}

/* Steps into a folder, and makes it first if it is missing. Sets errno if it fails. */
static bool enter_or_make(int *folder, const char *name)
{
	int next = openat(*folder, name, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct stat status;

	if (next < 0 && errno == ENOENT && fstat(*folder, &status) == 0) {
		errno = EACCES;
		if (geteuid() == 0 && status.st_uid != 0)
			return false;
		if (mkdirat(*folder, name, 0700) < 0 && errno != EEXIST)
			return false;
		next = openat(*folder, name, O_PATH | O_DIRECTORY | O_CLOEXEC | O_NOFOLLOW);
	}
	if (next < 0)
		return false;
	close(*folder);
	*folder = next;
	return true;
}

static struct sdt_error *make_folders(const char *path)
{
	AUTO_FD int folder = open(*path == '/' ? "/" : ".", O_PATH | O_CLOEXEC);
	AUTO_FREE char *copy = strdup(path);
	char *rest = copy;

	TRY_ALLOC(copy);
	for (const char *name; (name = strsep(&rest, "/"));)
		if (*name && !enter_or_make(&folder, name))
			return error_system(errno, "cannot create the cache folder '%s'", path);
	return NULL;
}

struct sdt_error *cache_folder_open(const char *path, bool create, int *fd)
{
	AUTO_FD int folder = -1;
	struct stat status;

	if (!path)
		return error_new(ERROR_FAILED, "there is no home folder to keep the cache in");
	folder = open(path, FOLDER_FLAGS | O_NOFOLLOW);
	if (folder < 0 && errno == ENOENT && create) {
		TRY(make_folders(path));
		folder = open(path, FOLDER_FLAGS | O_NOFOLLOW);
	}
	/* A link is followed only if it is the user's own. */
	if (folder < 0 && errno == ENOTDIR && lstat(path, &status) == 0 &&
	    status.st_uid == geteuid())
		folder = open(path, FOLDER_FLAGS);
	if (folder < 0 || fstat(folder, &status) < 0)
		return error_system(errno, "cannot open the cache folder '%s'", path);
	if (!cache_can_trust(&status))
		return error_new(ERROR_FAILED, "another user can write to the cache folder '%s'",
				 path);
	*fd = fd_take(&folder);
	return NULL;
}
