#include "process/cgroup.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/units.h"
#include "process/cgroup_mounts.h"
#include "process/unit_name.h"

/* PROC_CGROUP_INIT_INO */
#define FIRST_CGROUP_NAMESPACE 0xeffffffbU

struct cgroup {
	char *name;
	bool is_unit;
	int32_t hierarchy;
	/* Then /proc gives paths from the namespace's root, and tracepoints from the real one. */
	bool in_namespace;
};

static struct sdt_error *cgroup_new(const char *name, bool is_unit, int32_t hierarchy,
				    struct cgroup **cgroup)
{
	struct stat status;

	TRY_ALLOC(*cgroup = calloc(1, sizeof(**cgroup)));
	**cgroup = (struct cgroup){ strdup(name), is_unit, hierarchy,
				    stat("/proc/self/ns/cgroup", &status) == 0 &&
					    status.st_ino != FIRST_CGROUP_NAMESPACE };
	TRY_ALLOC((*cgroup)->name);
	return NULL;
}

void cgroup_free(struct cgroup *cgroup)
{
	if (cgroup)
		free(cgroup->name);
	free(cgroup);
}

struct sdt_error *cgroup_by_path(const char *path, struct cgroup **cgroup)
{
	AUTO(buf) name = { 0 };
	int32_t hierarchy;

	TRY(cgroup_mounts_resolve(path, &hierarchy, &name));
	return cgroup_new(buf_text(&name), false, hierarchy, cgroup);
}

struct sdt_error *cgroup_by_unit(const char *name, struct cgroup **cgroup)
{
	AUTO(buf) full = { 0 };
	AUTO(ids) pids = { 0 };
	bool is_installed = unit_name_resolve(name, &full);

	TRY(buf_check(&full));
	TRY(cgroup_new(buf_text(&full), true, cgroup_mounts_systemd_hierarchy(), cgroup));
	TRY(cgroup_list(*cgroup, &pids));
	if (pids.count || is_installed)
		return NULL;
	return error_hint(error_new(ERROR_FAILED, "the unit '%s' is neither running nor installed",
				    buf_text(&full)),
			  "'systemctl list-units' shows the units; name a user's unit or a "
			  "container with --cgroup");
}

const char *cgroup_name(const struct cgroup *cgroup)
{
	return cgroup->name;
}

bool cgroup_is_in_namespace(const struct cgroup *cgroup)
{
	return cgroup->in_namespace;
}

/* What follows the target in a path that leads into it; otherwise NULL. */
static const char *rest_of(const struct cgroup *cgroup, const char *path)
{
	size_t size = strlen(cgroup->name);

	if (cgroup->is_unit)
		return unit_name_find(cgroup->name, path);
	if (strcmp(cgroup->name, "/") == 0)
		return strncmp(path, "/..", 3) == 0 ? NULL : path;
	return strncmp(path, cgroup->name, size) == 0 && (!path[size] || path[size] == '/')
		       ? path + size
		       : NULL;
}

/* Inside a cgroup namespace, an unknown number of leading components is not ours. */
static const char *rest_of_traced(const struct cgroup *cgroup, const char *path)
{
	const char *rest = rest_of(cgroup, path);

	while (!rest && cgroup->in_namespace && *path && (path = strchr(path + 1, '/')))
		rest = rest_of(cgroup, path);
	return rest;
}

/* Each line is "hierarchy:controllers:path". */
enum membership cgroup_has(const struct cgroup *cgroup, int32_t tid)
{
	AUTO(buf) text = { 0 };
	char file[32], *rest;

	snprintf(file, sizeof(file), "/proc/%" PRId32 "/cgroup", tid);
	error_free(io_read_file(AT_FDCWD, file, MIB, &text));
	rest = text.size ? (char *)buf_text(&text) : NULL;
	for (char *line; (line = strsep(&rest, "\n"));) {
		const char *hierarchy = strsep(&line, ":");

		strsep(&line, ":");
		if (!line || strtol(hierarchy, NULL, 10) != cgroup->hierarchy)
			continue;
		/* A zombie's cgroup may have been removed already. */
		if (strstr(line, " (deleted)"))
			*strstr(line, " (deleted)") = '\0';
		return rest_of(cgroup, line) ? MEMBER : NOT_MEMBER;
	}
	return MEMBERSHIP_UNKNOWN;
}

/* systemd moves only whole processes. */
static bool has_any_thread(const struct cgroup *cgroup, int32_t pid)
{
	AUTO(ids) tids = { 0 };

	if (cgroup->is_unit)
		return cgroup_has(cgroup, pid) == MEMBER;
	error_free(proc_list_threads(pid, &tids));
	vec_each(tid, &tids)
		if (cgroup_has(cgroup, *tid) == MEMBER)
			return true;
	return false;
}

struct sdt_error *cgroup_list(const struct cgroup *cgroup, struct ids *pids)
{
	size_t kept = 0;

	TRY(proc_list_processes(pids));
	vec_each(pid, pids)
		if (*pid != getpid() && has_any_thread(cgroup, *pid))
			pids->items[kept++] = *pid;
	pids->count = kept;
	return NULL;
}

bool cgroup_shares_hierarchy(const struct cgroup *cgroup, struct traced_cgroup other)
{
	return other.hierarchy == cgroup->hierarchy;
}

enum membership cgroup_has_moved(const struct cgroup *cgroup, int32_t pid,
				 struct traced_cgroup destination)
{
	if (!rest_of_traced(cgroup, destination.path))
		return NOT_MEMBER;
	/* A neighbouring namespace may have a cgroup of the same name. */
	return cgroup->in_namespace && cgroup_has(cgroup, pid) == NOT_MEMBER ? NOT_MEMBER : MEMBER;
}

bool cgroup_is(const struct cgroup *cgroup, struct traced_cgroup other)
{
	const char *rest = rest_of_traced(cgroup, other.path);

	return cgroup_shares_hierarchy(cgroup, other) && rest && !*rest;
}
