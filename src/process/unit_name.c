#include "process/unit_name.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

static bool ends_in(const char *text, size_t size, const char *end)
{
	return size >= strlen(end) && memcmp(text + size - strlen(end), end, strlen(end)) == 0;
}

/* Of the types that have a cgroup. */
static bool has_type(const char *name)
{
	static const char *const types[] = { ".service", ".scope", ".slice",
					     ".socket",	 ".mount", ".swap" };

	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		if (ends_in(name, strlen(name), types[i]))
			return true;
	return false;
}

/* The file that a link leads to, or NULL. The caller frees it. */
static char *find_file(const char *stem, size_t stem_size, const char *type)
{
	static const char *const folders[] = {
		"/etc/systemd/system",	      "/run/systemd/system",
		"/run/systemd/generator",     "/usr/local/lib/systemd/system",
		"/usr/lib/systemd/system",    "/lib/systemd/system",
		"/run/systemd/generator.late"
	};
	char path[PATH_MAX], *found = NULL;

	for (size_t i = 0; !found && i < ARRAY_SIZE(folders); i++)
		if (snprintf(path, sizeof(path), "%s/%.*s%s", folders[i], (int)stem_size, stem,
			     type) < PATH_MAX)
			found = realpath(path, NULL);
	return found;
}

bool unit_name_resolve(const char *given, struct buf *name)
{
	const char *type = has_type(given) ? strrchr(given, '.') : ".service";
	size_t stem_size = has_type(given) ? (size_t)(type - given) : strlen(given);
	const char *instance = strchr(given, '@');
	AUTO_FREE char *file = strchr(given, '/') ? NULL : find_file(given, stem_size, type);

	/* An alias is a link from one folder of units into another. */
	if (file && !instance && strstr(file, "/systemd/") && ends_in(file, strlen(file), type))
		buf_puts(name, strrchr(file, '/') + 1);
	else
		buf_printf(name, "%.*s%s", (int)stem_size, given, type);
	if (!file && instance)
		file = find_file(given, (size_t)(instance + 1 - given), type);
	return file;
}

const char *unit_name_find(const char *name, const char *path)
{
	while (*path == '/') {
		/*
		 * systemd puts "_" before a name such as "cpu.service", which the kernel may need.
		 */
		const char *component = path + 1 + (path[1] == '_');
		size_t size = strcspn(component, "/");

		path = component + size;
		if (size == strlen(name) && memcmp(component, name, size) == 0)
			return path;
		if (!ends_in(component, size, ".slice"))
			break;
	}
	return NULL;
}
