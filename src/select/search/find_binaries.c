/* Finds the binaries of a selection in files, programs, processes and the cache. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#include "base/same_file.h"
#include "base/stamp.h"
#include "base/units.h"
#include "select/search/selection_state.h"
#include "select/search/wrapper.h"

/* Past this many, the files that were looked at are forgotten, and cost another look. */
#define SEEN_MAX 16384

struct visit {
	struct file_stamp stamp;
	uint64_t search; /* a source, or SOURCE_NONE if all specs were looked for */
};

/* Only want of memory or descriptors, or a spec that does not fit, is worth ending a search for. */
static bool is_fatal(const struct sdt_error *error)
{
	return error->kind == ERROR_MEMORY || error->kind == ERROR_USAGE || error->errnum == EMFILE;
}

/* Turns the failure to look at a file into a warning, or into nothing in a search. */
static struct sdt_error *pass_over(const struct selection *selection, enum source source,
				   struct sdt_error *error)
{
	if (!error || is_fatal(error))
		return error;
	if (!source_is_search(source))
		notify(selection->notifier, NOTICE_WARNING, "not searched for probes: %s",
		       error->message);
	error_free(error);
	return NULL;
}

static bool was_seen(const struct selection *selection, struct file_stamp stamp, enum source source)
{
	struct visit for_all = { stamp, SOURCE_NONE }, in_search = { stamp, source };

	return strmap_get(&selection->seen, &for_all, sizeof(for_all)) ||
	       strmap_get(&selection->seen, &in_search, sizeof(in_search));
}

static struct sdt_error *mark_seen(struct selection *selection, struct file_stamp stamp,
				   enum source source)
{
	struct visit visit = { stamp, source_is_search(source) ? source : SOURCE_NONE };

	if (selection->seen.count == SEEN_MAX)
		strmap_release(&selection->seen);
	return strmap_put(&selection->seen, &visit, sizeof(visit), selection);
}

static bool is_kept(const struct selection *selection, int fd, const struct file_stamp *stamp)
{
	vec_each(binary, &selection->binaries)
		if (!(*binary)->is_outdated && (*binary)->stamp.size == stamp->size &&
		    same_file((*binary)->fd, fd))
			return true;
	return false;
}

static struct sdt_error *look_in_fd(struct selection *selection, int *fd, const char *path,
				    enum source source)
{
	struct binary *binary;
	struct file_stamp stamp;
	struct stat status;

	if (fstat(*fd, &status) < 0)
		return error_system(errno, "cannot open '%s'", path);
	stamp = file_stamp_of(&status);
	if (was_seen(selection, stamp, source) || is_kept(selection, *fd, &stamp))
		return NULL;
	TRY(binary_open_fd(selection->cache, fd_take(fd), path, &binary));
	TRY(selection_take(selection, binary, source));
	return mark_seen(selection, stamp, source);
}

static struct sdt_error *look_in_path(struct selection *selection, const char *path,
				      enum source source)
{
	AUTO_FREE char *absolute = realpath(path, NULL);
	AUTO_FD int fd = -1;

	TRY(io_open_regular(AT_FDCWD, path, &fd, NULL));
	return look_in_fd(selection, &fd, absolute ? absolute : path, source);
}

/* Whether a file that is out of reach is, by its numbers, one that was searched or warned of. */
static bool is_accounted_for(const struct selection *selection, const struct mapping *mapping)
{
	vec_each(binary, &selection->binaries)
		if (!(*binary)->is_outdated && (*binary)->id.inode == mapping->file.inode)
			return true;
	return was_seen(selection, (struct file_stamp){ .id = mapping->file }, SOURCE_LATE);
}

static struct sdt_error *look_in_mapping(struct selection *selection, int32_t pid, int32_t relative,
					 const struct mapping *mapping, enum source source)
{
	AUTO_FD int fd = -1;
	struct file_stamp stamp;
	struct sdt_error *error;

	if (!mapping_may_be_binary(mapping))
		return NULL;
	stamp = file_stamp_of_mapping(pid, mapping);
	if (stamp.changed_ns && was_seen(selection, stamp, source))
		return NULL;
	error = proc_open_mapping(pid, mapping, &fd);
	if (error && relative) {
		error_free(error);
		error = proc_open_mapping(relative, mapping, &fd);
	}
	if (error && !is_fatal(error) && is_accounted_for(selection, mapping))
		error_free(TAKE(error));
	if (fd >= 0 && binary_is_elf(fd))
		error = look_in_fd(selection, &fd, mapping->path, source);
	TRY(pass_over(selection, source, error));
	TRY(mark_seen(selection, (struct file_stamp){ .id = mapping->file }, source));
	return mark_seen(selection, stamp, source);
}

static struct sdt_error *look_in_process(struct selection *selection, int32_t pid,
					 enum source source)
{
	AUTO(mappings) mappings = { 0 };
	bool is_program = true;

	TRY(proc_read_mappings(pid, &mappings));
	/* The program comes first. It may have moved all of its code out of the file. */
	vec_each(mapping, &mappings) {
		if (mapping->executable || is_program)
			TRY(look_in_mapping(selection, pid, 0, mapping, source));
		is_program = is_program && !mapping_may_be_binary(mapping);
	}
	return NULL;
}

/* A script or an unreadable file is no error here, since exec reports what is wrong with it. */
static struct sdt_error *look_in_program(struct selection *selection,
					 const struct wrapped_program *program,
					 size_t *library_count)
{
	AUTO(arena) arena = { 0 };
	AUTO(strings) libraries = { 0 };
	AUTO_PTR(sdt_error) error =
		loader_find_libraries(program->path, &program->environment, &arena, &libraries);

	if (error && error->kind == ERROR_DAMAGED)
		return NULL;
	if (error && error->kind != ERROR_SYSTEM)
		TRY(pass_over(selection, SOURCE_TARGET,
			      error_context(TAKE(error), "some libraries of '%s'", program->path)));
	TRY(pass_over(selection, SOURCE_TARGET,
		      look_in_path(selection, program->path, SOURCE_TARGET)));
	vec_each(library, &libraries)
		TRY(pass_over(selection, SOURCE_TARGET,
			      look_in_path(selection, *library, SOURCE_TARGET)));
	*library_count = libraries.count;
	return NULL;
}

struct sdt_error *selection_add_file(struct selection *selection, const char *path)
{
	TRY(look_in_path(selection, path, SOURCE_TARGET));
	return search_log_add_place(&selection->log, "%s", path);
}

struct sdt_error *selection_add_file_of(struct selection *selection, int32_t pid, const char *path,
					bool *found)
{
	AUTO_FD int fd = proc_open_foreign(pid, path);

	*found = fd >= 0;
	if (!*found)
		return NULL;
	TRY(look_in_fd(selection, &fd, path, SOURCE_TARGET));
	return search_log_add_process(&selection->log, pid);
}

struct sdt_error *selection_add_program(struct selection *selection, const char *path)
{
	struct wrapped_program program = { path,
					   { getenv("LD_LIBRARY_PATH"), getenv("LD_PRELOAD") } };
	size_t count = 0;

	TRY(look_in_program(selection, &program, &count));
	TRY(search_log_add_place(&selection->log, "%s", path));
	if (!count)
		return NULL;
	return search_log_add_place(&selection->log, "its %zu librar%s", count,
				    count == 1 ? "y" : "ies");
}

struct sdt_error *selection_add_wrapped(struct selection *selection, const char *path,
					char *const *argv, const struct launchers *launchers)
{
	AUTO(wrapped_programs) programs = { 0 };
	size_t library_count;

	TRY(wrapper_find_programs(path, argv, launchers, &programs));
	vec_each(program, &programs)
		TRY(look_in_program(selection, program, &library_count));
	if (!programs.count)
		return NULL;
	return search_log_add_place(&selection->log, "%zu program%s that it may run",
				    programs.count, plural(programs.count));
}

struct sdt_error *selection_add_process(struct selection *selection, int32_t pid)
{
	TRY(look_in_process(selection, pid, SOURCE_TARGET));
	return search_log_add_process(&selection->log, pid);
}

struct sdt_error *selection_add_mapping(struct selection *selection, int32_t pid, int32_t relative,
					const struct mapping *mapping)
{
	return look_in_mapping(selection, pid, relative, mapping, SOURCE_LATE);
}

struct sdt_error *selection_search_file(struct selection *selection, const char *path)
{
	if (!selection_seeks_any(selection, SEARCH_FILE))
		return NULL;
	return pass_over(selection, SEARCH_FILE, look_in_path(selection, path, SEARCH_FILE));
}

static bool cached_probe_is_sought(void *context, const char *provider, const char *name)
{
	struct selection *selection = context;

	if (selection_seeks(selection, SEARCH_CACHE, provider, name))
		return true;
	error_free(probe_names_add(&selection->log.cached, provider, name));
	return false;
}

struct sdt_error *selection_search_cache(struct selection *selection)
{
	AUTO(arena) arena = { 0 };
	AUTO(strings) paths = { 0 };

	if (!selection->cache || !selection_seeks_any(selection, SEARCH_CACHE))
		return NULL;
	TRY(cache_find(selection->cache, cached_probe_is_sought, selection, &arena, &paths));
	vec_each(path, &paths)
		TRY(pass_over(selection, SEARCH_CACHE,
			      look_in_path(selection, *path, SEARCH_CACHE)));
	return search_log_add_search(&selection->log, "the cache");
}

static bool is_of_spec(void *spec, const char *provider, const char *name)
{
	return spec_matches(spec, provider, name);
}

bool selection_cache_knows(const struct selection *selection, const struct spec *spec)
{
	AUTO(arena) arena = { 0 };
	AUTO(strings) paths = { 0 };

	error_free(cache_find(selection->cache, is_of_spec, (void *)spec, &arena, &paths));
	return paths.count;
}

struct sdt_error *selection_search_processes(struct selection *selection)
{
	AUTO(ids) pids = { 0 };

	if (!selection_seeks_any(selection, SEARCH_PROCESSES))
		return NULL;
	TRY(proc_list_processes(&pids));
	vec_each(pid, &pids)
		TRY(pass_over(selection, SEARCH_PROCESSES,
			      look_in_process(selection, *pid, SEARCH_PROCESSES)));
	return search_log_add_search(&selection->log, "the running processes");
}
