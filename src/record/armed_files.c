#include "record/armed_files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <sys/vfs.h>

#include "base/same_file.h"
#include "base/stamp.h"
#include "base/units.h"
#include "probe-cache/elf/exports.h"

struct armed_file {
	const struct binary *binary;
	const char *path;	    /* as the user gave it, with its links; or the binary's */
	struct file_id mapped_as;   /* as /proc and perf name it */
	struct file_stamp own;	    /* of the open file, when its sites were last seen to fit */
	struct file_stamp at_path;  /* of what its path led to at the last look */
	bool is_in_place, is_armed; /* its path leads to it; it was not overwritten */
	bool is_linked, is_removed; /* some folder has it; none has it any more */
	bool told_of_remapping, told_of_copy_up;
};

struct armed_files {
	struct search *search;
	struct sites *sites;
	const struct notifier *notifier;
	VEC(struct armed_file) list;
	struct intmap inodes;
	int inotify; /* or -1: the check of each second still finds a change */
};

struct sdt_error *armed_files_new(struct search *search, struct sites *sites,
				  const struct notifier *notifier, struct armed_files **files)
{
	TRY_ALLOC(*files = calloc(1, sizeof(**files)));
	**files = (struct armed_files){ search, sites, notifier,
					.inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC) };
	return NULL;
}

void armed_files_free(struct armed_files *files)
{
	fd_close(&files->inotify);
	vec_free(&files->list);
	intmap_release(&files->inodes);
	free(files);
}

static bool is_restamped(struct file_stamp *stamp, const struct stat *status)
{
	const struct file_stamp before = *stamp;

	*stamp = file_stamp_of(status);
	return memcmp(stamp, &before, sizeof(before)) != 0;
}

/* True also if the path leads nowhere: then no other file can run in its place. */
static bool path_still_fits(struct armed_file *file)
{
	AUTO_FD int fd = -1;
	struct stat status;

	if (stat(file->path, &status) < 0 || !is_restamped(&file->at_path, &status))
		return true;
	error_free(io_open_regular(AT_FDCWD, file->path, &fd, NULL));
	return fd >= 0 && same_file(fd, file->binary->fd);
}

/* A link on the way may be turned to another file, as a deployment's "current" is. */
static const char *path_to_watch(const struct armed_files *files, const struct binary *binary)
{
	vec_each(given, &files->search->options->binaries) {
		AUTO_FREE char *real = realpath(*given, NULL);

		if (real && strcmp(real, binary->path) == 0)
			return *given;
	}
	return binary->path;
}

static bool is_linked(const struct binary *binary)
{
	struct stat status;

	return fstat(binary->fd, &status) == 0 && status.st_nlink;
}

struct sdt_error *armed_files_add(struct armed_files *files, const struct binary *binary)
{
	struct armed_file file = { binary, path_to_watch(files, binary), .is_armed = true,
				   .is_linked = is_linked(binary) };
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", binary->fd);
	inotify_add_watch(files->inotify, path, IN_MODIFY | IN_ATTRIB);
	TRY(proc_mapped_id(binary->fd, &file.mapped_as));
	file.own = binary->stamp;
	file.is_in_place = path_still_fits(&file) && file.at_path.size;
	TRY(intmap_put(&files->inodes, file.mapped_as.inode, files));
	TRY(intmap_put(&files->inodes, binary->id.inode, files));
	return vec_push(&files->list, file);
}

size_t armed_files_count(const struct armed_files *files)
{
	return files->list.count;
}

bool armed_files_may_include(const struct armed_files *files, const struct mapping *mapping)
{
	return intmap_get(&files->inodes, mapping->file.inode);
}

int armed_files_descriptor(const struct armed_files *files)
{
	return files->inotify;
}

static const char *fate_of_new_file(const struct armed_files *files)
{
	return files->search->follow == FOLLOW_NOTHING ? "is not armed; --follow-libs would arm it"
						       : "is armed once it is loaded";
}

static bool has_same_sites(const struct binary *binary)
{
	AUTO_PTR(binary) now = NULL;
	AUTO_PTR(sdt_error) error =
		binary_open_fd(NULL, fcntl(binary->fd, F_DUPFD_CLOEXEC, 0), binary->path, &now);

	if (error || now->site_count > binary->site_count ||
	    strcmp(now->build_id ? now->build_id : "", binary->build_id ? binary->build_id : "") !=
		    0)
		return false;
	for (size_t i = 0; i < now->site_count; i++) {
		const struct site *one = &now->sites[i], *other = &binary->sites[i];

		if (other->entry || one->offset != other->offset ||
		    one->semaphore_offset != other->semaphore_offset ||
		    strcmp(one->operand_text, other->operand_text) != 0 ||
		    strcmp(one->name, other->name) != 0 ||
		    strcmp(one->provider, other->provider) != 0)
			return false;
	}
	/* The sites that a signature has added come last. */
	for (const struct site *added = binary->sites + now->site_count;
	     added < binary->sites + binary->site_count; added++)
		if (!added->entry ||
		    binary_find_function(now, word_of(added->entry)) != added->address)
			return false;
	return true;
}

/* New code cannot have run before the file's time of change, so earlier hits still count. */
static struct sdt_error *check_contents(struct armed_files *files, struct armed_file *file)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC), wall_ns = clock_ns(CLOCK_REALTIME);
	struct stat status;

	if (fstat(file->binary->fd, &status) < 0 || !is_restamped(&file->own, &status) ||
	    has_same_sites(file->binary))
		return NULL;
	file->is_armed = false;
	selection_forget(files->search->selection, file->binary);
	TRY(sites_disarm(files->sites, file->binary,
			 now_ns - MIN(wall_ns - MIN(file->own.changed_ns, wall_ns), now_ns - 1)));
	notify(files->notifier, NOTICE_WARNING,
	       "'%s' was overwritten: its sites no longer fit and are disarmed, and the new code "
	       "%s",
	       file->binary->path, fate_of_new_file(files));
	return NULL;
}

struct sdt_error *armed_files_check(struct armed_files *files, bool in_any_case)
{
	char events[4096];

	while (read(files->inotify, events, sizeof(events)) > 0)
		in_any_case = true;
	for (size_t i = 0; in_any_case && i < files->list.count; i++) {
		struct armed_file *file = &files->list.items[i];

		if (file->is_armed)
			TRY(check_contents(files, file));
		file->is_removed = file->is_linked && !is_linked(file->binary);
		if (!file->is_armed || !file->is_in_place || path_still_fits(file))
			continue;
		file->is_in_place = file->is_linked = file->is_removed = false;
		notify(files->notifier, NOTICE_WARNING,
		       "'%s' was replaced%s: processes of the old file are still recorded, and the "
		       "new one %s",
		       file->path,
		       file_id_equal(file->at_path.id, file->binary->id)
			       ? " by overlayfs's copy of it"
			       : "",
		       fate_of_new_file(files));
	}
	return NULL;
}

void armed_files_report(const struct armed_files *files)
{
	vec_each(file, &files->list)
		if (file->is_removed && files->search->follow != FOLLOW_ALL)
			notify(files->notifier, NOTICE_WARNING,
			       "'%s' was removed: a new build under another name is not armed; "
			       "--follow-libs would arm it",
			       file->path);
}

static bool is_of(const struct mapping *mapping, const struct armed_file *file)
{
	return mapping->file.inode == file->mapped_as.inode && mapping_may_be_binary(mapping);
}

/*
 * Whether memory of no such file lies where the site should be. The file's first mapping, which has
 * its headers, tells where that is; if that has gone too, the code was part of it. A site that is
 * merely not mapped is in a file being loaded.
 */
static bool is_remapped(const struct mappings *mappings, const struct armed_file *file,
			const struct site *site)
{
	uint64_t address = 0;
	bool has_data = false;

	vec_each(mapping, mappings) {
		if (!is_of(mapping, file))
			continue;
		if (mapping->executable &&
		    site->offset - mapping->offset < mapping->end - mapping->start)
			return false;
		if (!mapping->offset && !address)
			address = mapping->start + site->address - file->binary->first_address;
		has_data = has_data || mapping->writable;
	}
	vec_each(mapping, mappings)
		if (address >= mapping->start && address < mapping->end)
			return mapping->executable && !is_of(mapping, file);
	return has_data && !address;
}

static void check_sites(const struct armed_files *files, struct armed_file *file, int32_t pid,
			const struct mappings *mappings)
{
	for (size_t i = 0; i < sites_count(files->sites) && !file->told_of_remapping; i++) {
		const struct wanted_site *wanted = sites_all(files->sites)[i]->wanted;

		if (!wanted || wanted->binary != file->binary ||
		    !is_remapped(mappings, file, wanted->site))
			continue;
		file->told_of_remapping = true;
		notify(files->notifier, NOTICE_WARNING,
		       "%s will not fire in process %" PRId32
		       ": its site is no longer mapped from '%s'; "
		       "the program has moved its code, as for huge pages, and must be told not to",
		       wanted->probe, pid, file->binary->path);
	}
}

/* Several may have its inode number: a file and its copy, or two snapshots. */
static struct armed_file *file_behind(const struct armed_files *files, int32_t pid,
				      const struct mapping *mapping)
{
	vec_each(file, &files->list)
		if (file->is_armed && is_of(mapping, file) &&
		    mapping_may_be_of(pid, mapping, file->binary->fd))
			return file;
	return NULL;
}

/*
 * After a copy-up, every way through an overlay leads to the copy, also that through /proc. An
 * older kernel names a mapping by the layer's file, so there only the path tells.
 */
static bool was_of(int32_t pid, const struct mapping *mapping, const struct armed_file *file)
{
	AUTO_FD int fd = -1;

	if (file_id_equal(mapping->file, file->mapped_as))
		return true;
	if (!mapping->executable || strcmp(mapping->path, file->binary->path) != 0)
		return false;
	fd = proc_open_foreign(pid, mapping->path);
	return fd >= 0 ? same_file(fd, file->binary->fd) : file->is_in_place;
}

static void check_copy_up(const struct armed_files *files, int32_t pid,
			  const struct mapping *mapping)
{
	struct statfs system;

	vec_each(file, &files->list) {
		if (file->told_of_copy_up || !was_of(pid, mapping, file) ||
		    fstatfs(file->binary->fd, &system) < 0 ||
		    system.f_type != OVERLAYFS_SUPER_MAGIC)
			continue;
		file->told_of_copy_up = true;
		notify(files->notifier, NOTICE_WARNING,
		       "process %" PRId32
		       " will give no hits from '%s', nor will any other that loaded it "
		       "before overlayfs copied it up; restart them, or name the lower layer's "
		       "file with -b",
		       pid, file->binary->path);
	}
}

bool armed_files_check_process(struct armed_files *files, int32_t pid)
{
	AUTO(mappings) mappings = { 0 };
	const struct armed_file *last = NULL;

	error_free(proc_read_mappings(pid, &mappings));
	vec_each(mapping, &mappings) {
		struct armed_file *file;

		if (last && is_of(mapping, last))
			continue;
		file = armed_files_may_include(files, mapping) ? file_behind(files, pid, mapping)
							       : NULL;
		if (file)
			check_sites(files, file, pid, &mappings);
		else
			check_copy_up(files, pid, mapping);
		last = file ? file : last;
	}
	return last;
}
