#include "trace/parts.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

#include "base/arena.h"
#include "base/units.h"
#include "trace/reader.h"

#define DISK_BLOCK 4096

enum generation {
	CURRENT,
	LAST,
	EARLIER,
};

/* A file that has one of those names. */
struct part {
	const char *name;
	enum generation generation;
	uint32_t number; /* the N of its name, or 0 */
	uint64_t size;
	bool is_empty;
	/* From its header; all zeros unless it is a trace, and the part that its name says. */
	uint64_t start_ns, wall_ns;
	uint32_t index;
	bool rotates;
};

struct parts {
	const struct destination *destination;
	VEC(struct part) list; /* oldest first */
	struct arena arena;
};

static void parts_release(struct parts *parts)
{
	vec_free(&parts->list);
	arena_release(&parts->arena);
}

/* `suffix` is what follows FILE. */
static bool parse_suffix(const char *suffix, struct part *part)
{
	char *end;

	if (strncmp(suffix, PARTS_OLD, strlen(PARTS_OLD)) == 0) {
		suffix += strlen(PARTS_OLD);
		part->generation = *suffix == '-' ? EARLIER : LAST;
		if (*suffix == '-' &&
		    strspn(suffix, "-0123456789") != strlen("-20260301-140500-000"))
			return false;
		suffix += strspn(suffix, *suffix == '-' ? "-0123456789" : "");
	}
	if (suffix[0] != '.' || suffix[1] < '1' || suffix[1] > '9')
		return !*suffix;
	part->number = (uint32_t)MIN(strtoull(suffix + 1, &end, 10), UINT32_MAX);
	return !*end;
}

static void read_header(const struct destination *destination, struct part *part)
{
	AUTO_PTR(trace_reader) reader = NULL;
	AUTO_PTR(sdt_error) error = NULL;
	const struct trace_event *first;
	char path[NAME_MAX + 32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d/%s", destination->folder, part->name);
	error = trace_reader_open(path, &reader);
	if (!error)
		error = trace_reader_next(reader, &first);
	if (error || (part->number && first->header->part + 1 != part->number))
		return;
	part->start_ns = first->header->start_ns;
	part->wall_ns = MAX(first->header->wall_ns, UINT64_C(1));
	part->index = first->header->part;
	part->rotates = first->header->rotates || part->index || part->number;
}

static struct sdt_error *add_file(struct parts *parts, const char *name)
{
	const struct destination *destination = parts->destination;
	size_t stem = strlen(destination->name);
	struct part part = { 0 };
	struct stat status;

	if (strncmp(name, destination->name, stem) != 0 || !parse_suffix(name + stem, &part) ||
	    fstatat(destination->folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return NULL;
	TRY_ALLOC(part.name = arena_strdup(&parts->arena, name));
	part.size = (uint64_t)MAX(status.st_size, DISK_BLOCK);
	part.is_empty = S_ISREG(status.st_mode) && !status.st_size;
	if (S_ISREG(status.st_mode))
		read_header(destination, &part);
	return vec_push(&parts->list, part);
}

static int compare_ages(const void *left, const void *right)
{
	const struct part *one = left, *other = right;

	if (one->wall_ns != other->wall_ns)
		return one->wall_ns < other->wall_ns ? -1 : 1;
	return (one->index > other->index) - (one->index < other->index);
}

static struct sdt_error *list_parts(struct parts *parts, bool rotates)
{
	const struct destination *destination = parts->destination;
	struct sdt_error *error = NULL;
	struct dirent **entries;
	int count = scandirat(destination->folder, ".", &entries, NULL, NULL);

	if (count < 0 && rotates)
		return error_system(errno, "cannot list the folder of '%s'", destination->path);
	/* A folder that cannot be listed can still take a single file. */
	if (count < 0) {
		const char *old = arena_printf(&parts->arena, "%s" PARTS_OLD, destination->name);

		TRY_ALLOC(old);
		TRY(add_file(parts, old));
		return add_file(parts, destination->name);
	}
	for (int i = 0; i < count; i++) {
		error = error_first(error, add_file(parts, entries[i]->d_name));
		free(entries[i]);
	}
	free(entries);
	if (parts->list.count)
		qsort(parts->list.items, parts->list.count, sizeof(struct part), compare_ages);
	return error;
}

static const struct part *find(const struct parts *parts, enum generation generation,
			       uint32_t number)
{
	vec_each(part, &parts->list)
		if (part->generation == generation && part->number == number)
			return part;
	return NULL;
}

/* After a crash in the middle of a rotation, FILE has no header, and the newest part must tell. */
static const struct part *last_recording(const struct parts *parts, bool rotates)
{
	const struct part *file = find(parts, CURRENT, 0), *newest = NULL;

	if ((file && file->wall_ns) || (!file && !rotates))
		return file;
	vec_each(part, &parts->list)
		if (part->generation == CURRENT && part->wall_ns)
			newest = part;
	return newest;
}

static bool is_of(const struct part *part, const struct part *recording)
{
	return recording && part->wall_ns == recording->wall_ns &&
	       part->start_ns == recording->start_ns;
}

struct sdt_error *parts_check(const struct destination *destination, bool rotates)
{
	AUTO(parts) parts = { .destination = destination };
	const struct part *last;

	TRY(list_parts(&parts, rotates));
	last = last_recording(&parts, rotates);
	vec_each(part, &parts.list) {
		const struct part *heir = find(&parts, CURRENT, part->number);
		bool is_in_the_way =
			part->generation == CURRENT
				? rotates == (part->number > 0)
				: part->generation == LAST && heir && is_of(heir, last);

		if (is_in_the_way && !part->wall_ns && !part->is_empty)
			return error_hint(
				error_new(ERROR_FAILED, "'%.*s%s' is in the way, and is not %s",
					  (int)(destination->name - destination->path),
					  destination->path, part->name,
					  part->number ? "a part of a rotated trace" : "a trace"),
				"move it, or give -o another name");
	}
	return NULL;
}

struct part_name {
	char text[NAME_MAX + 1];
};

static struct part_name name_in(const struct parts *parts, enum generation generation,
				uint64_t wall_ns, uint32_t number)
{
	time_t seconds = (time_t)(wall_ns / NS_PER_S);
	struct tm local = { 0 };
	struct part_name name;
	AUTO(buf) text = { 0 };

	buf_printf(&text, "%s" PARTS_OLD, parts->destination->name);
	if (generation == EARLIER) {
		localtime_r(&seconds, &local);
		strftime(name.text, sizeof(name.text), "-%Y%m%d-%H%M%S", &local);
		buf_printf(&text, "%s-%03" PRIu64, name.text, wall_ns % NS_PER_S / NS_PER_MS);
	}
	if (number)
		buf_printf(&text, ".%" PRIu32, number);
	snprintf(name.text, sizeof(name.text), "%s", buf_text(&text));
	return name;
}

static struct sdt_error *move(struct parts *parts, struct part *part, enum generation generation)
{
	struct part_name name = name_in(parts, generation, part->wall_ns, part->number);

	TRY(destination_rename(parts->destination, part->name, name.text));
	TRY_ALLOC(part->name = arena_strdup(&parts->arena, name.text));
	part->generation = generation;
	return NULL;
}

/* Parts of the last recording are in FILE.old.N already if a crash interrupted their renaming. */
static struct sdt_error *vacate(struct parts *parts, const struct part *last, bool rotates,
				struct buf *said)
{
	vec_each(part, &parts->list) {
		bool is_in_the_way = part->generation == LAST
					     ? last != NULL
					     : part->generation == CURRENT && rotates;

		if (!is_in_the_way || !part->wall_ns || is_of(part, last))
			continue;
		said->size = 0;
		if (!rotates && !part->rotates) {
			buf_puts(said, ", in place of the one before it");
			unlinkat(parts->destination->folder, part->name, 0);
			continue;
		}
		TRY(move(parts, part, EARLIER));
		buf_printf(said, ", and the one before it '%s'",
			   name_in(parts, EARLIER, part->wall_ns, 0).text);
	}
	return NULL;
}

/*
 * Removes the oldest files, from the generation `youngest` back, until all that are left fit in
 * `keep_bytes`, or until the disk has `room_bytes` free.
 */
static void prune(const struct parts *parts, uint64_t keep_bytes, enum generation youngest,
		  uint64_t room_bytes, const struct notifier *notifier)
{
	uint64_t total = 0, removed = 0;

	vec_each(part, &parts->list)
		total += part->wall_ns ? part->size : 0;
	vec_each(part, &parts->list) {
		if (total <= keep_bytes || part->generation < youngest || !part->wall_ns ||
		    destination_room(parts->destination) > room_bytes)
			continue;
		removed += unlinkat(parts->destination->folder, part->name, 0) == 0;
		total -= part->size;
	}
	if (removed)
		notify(notifier, NOTICE_INFO,
		       "removed the oldest %s file%s of earlier recordings (--keep)",
		       format_count(removed).text, plural(removed));
}

struct sdt_error *parts_make_room(const struct destination *destination, uint64_t keep_bytes,
				  uint64_t room_bytes, const struct notifier *notifier)
{
	AUTO(parts) parts = { .destination = destination };

	TRY(list_parts(&parts, true));
	prune(&parts, keep_bytes, LAST, room_bytes, notifier);
	return NULL;
}

/* A service must start again, also if a crash or logrotate has cost its newest file the header. */
static struct sdt_error *set_aside_damaged(const struct parts *parts,
					   const struct notifier *notifier)
{
	const struct part *file = find(parts, CURRENT, 0);
	struct part_name name = name_in(parts, EARLIER, clock_ns(CLOCK_REALTIME), 0);

	if (!file || file->wall_ns || file->is_empty)
		return NULL;
	TRY(destination_rename(parts->destination, file->name, name.text));
	notify(notifier, NOTICE_WARNING, "'%s' was no trace, and is now '%s'",
	       parts->destination->path, name.text);
	return NULL;
}

struct sdt_error *parts_retire(const struct destination *destination, bool rotates,
			       uint64_t keep_bytes, const struct notifier *notifier)
{
	AUTO(parts) parts = { .destination = destination };
	AUTO(buf) before = { 0 };
	const struct part *last;

	TRY(parts_check(destination, rotates));
	TRY(list_parts(&parts, rotates));
	last = last_recording(&parts, rotates);
	TRY(set_aside_damaged(&parts, notifier));
	TRY(vacate(&parts, last, rotates, &before));
	vec_each(part, &parts.list) {
		if (part->generation == CURRENT && is_of(part, last))
			TRY(move(&parts, part, LAST));
		else if (part->generation == CURRENT && part->is_empty &&
			 (rotates || !part->number))
			unlinkat(destination->folder, part->name, 0);
	}
	if (last)
		notify(notifier, NOTICE_INFO, "the earlier trace is now '%s" PARTS_OLD "'%s",
		       destination->path, buf_text(&before));
	if (keep_bytes)
		prune(&parts, keep_bytes, EARLIER, UINT64_MAX, notifier);
	return NULL;
}
