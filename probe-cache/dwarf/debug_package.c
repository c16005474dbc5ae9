#include "probe-cache/dwarf/debug_package.h"

#include <glob.h>
#include <stdio.h>

#define FILE_LISTS "/var/lib/dpkg/info/*.list"

/* A copy has the name and the size of its original. */
static bool lists_file(const char *list, const char *name, off_t size)
{
	FILE *lines = fopen(list, "re");
	AUTO_FREE char *line = NULL;
	size_t capacity = 0;
	struct stat status;
	bool found = false;

	if (!lines)
		return false;
	while (!found && getline(&line, &capacity, lines) > 0) {
		line[strcspn(line, "\n")] = '\0';
		found = strcmp(basename(line), name) == 0 && stat(line, &status) == 0 &&
			status.st_size == size;
	}
	fclose(lines);
	return found;
}

bool debug_package_put(const struct binary *binary, struct buf *out)
{
	struct stat status;
	bool found = false;
	glob_t lists;

	if (fstat(binary->fd, &status) != 0 || glob(FILE_LISTS, 0, NULL, &lists) != 0)
		return false;
	for (size_t i = 0; i < lists.gl_pathc && !found; i++) {
		const char *list = basename(lists.gl_pathv[i]); /* PACKAGE[:ARCHITECTURE].list */

		found = lists_file(lists.gl_pathv[i], basename(binary->path), status.st_size);
		if (found)
			buf_printf(out, "%.*s-dbgsym",
				   (int)MIN(strcspn(list, ":"), strlen(list) - strlen(".list")),
				   list);
	}
	globfree(&lists);
	return found;
}
