#include "trace/parts.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

#include "base/units.h"
#include "trace/reader.h"

/* What a file's header says; all zeros if it has none. */
struct origin {
	uint64_t start_ns, wall_ns;
	uint32_t part;
};

struct listing {
	const struct destination *destination;
	struct dirent **entries;
	int count;
};

static void listing_release(struct listing *listing)
{
	for (int i = 0; i < listing->count; i++)
		free(listing->entries[i]);
	free(listing->entries);
}

static struct origin origin_of(const struct destination *destination, const char *name)
{
	AUTO_PTR(trace_reader) reader = NULL;
	AUTO_PTR(sdt_error) error = NULL;
	const struct trace_event *first;
	char path[NAME_MAX + 32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d/%s", destination->folder, name);
	error = trace_reader_open(path, &reader);
	if (!error)
		error = trace_reader_next(reader, &first);
	if (error)
		return (struct origin){ 0 };
	return (struct origin){ first->header->start_ns, first->header->wall_ns,
				first->header->part };
}

/* N, if the entry is a regular file named FILE, `before`, N and `after`; else 0. */
static uint32_t number_of(const struct listing *listing, int index, const char *before,
			  const char *after)
{
	const char *name = listing->entries[index]->d_name, *file = listing->destination->name,
		   *digits;
	struct stat status;
	uint64_t number;
	char *end;

	if (strncmp(name, file, strlen(file)) != 0 ||
	    strncmp(name + strlen(file), before, strlen(before)) != 0)
		return 0;
	digits = name + strlen(file) + strlen(before);
	number = *digits >= '1' && *digits <= '9' ? strtoull(digits, &end, 10) : 0;
	if (!number || number > UINT32_MAX || strcmp(end, after) != 0 ||
	    fstatat(listing->destination->folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
	    !S_ISREG(status.st_mode))
		return 0;
	return (uint32_t)number;
}

/* The origin of an entry with such a name, if it is the part that its number says. */
static struct origin part_origin(const struct listing *listing, int index, const char *before,
				 const char *after)
{
	uint32_t number = number_of(listing, index, before, after);
	struct origin origin =
		number ? origin_of(listing->destination, listing->entries[index]->d_name)
		       : (struct origin){ 0 };

	return origin.part + 1 == number ? origin : (struct origin){ 0 };
}

/* After a crash in the middle of a rotation, FILE has no header, and the newest part must tell. */
static struct origin last_recording(const struct listing *listing, bool rotates)
{
	const struct destination *destination = listing->destination;
	struct origin newest = origin_of(destination, destination->name);

	if (newest.wall_ns ||
	    (!rotates && faccessat(destination->folder, destination->name, F_OK, 0) < 0))
		return newest;
	for (int i = 0; i < listing->count; i++) {
		struct origin origin = part_origin(listing, i, ".", "");

		if (origin.wall_ns > newest.wall_ns)
			newest = origin;
	}
	return newest;
}

static bool is_same_recording(struct origin left, struct origin right)
{
	return left.wall_ns && left.wall_ns == right.wall_ns && left.start_ns == right.start_ns;
}

/*
 * Removes the recording before the last. Parts of the last are there too if a crash interrupted
 * their renaming. FILE.N.old is what release 0.1 called a retired part.
 */
static void drop_retired(const struct listing *listing, struct origin last, bool rotates)
{
	const struct destination *destination = listing->destination;
	char old[NAME_MAX + 1];

	for (int i = 0; i < listing->count; i++) {
		struct origin retired = part_origin(listing, i, ".old.", "");

		if ((retired.wall_ns && !is_same_recording(retired, last)) ||
		    (rotates && part_origin(listing, i, ".", ".old").wall_ns))
			unlinkat(destination->folder, listing->entries[i]->d_name, 0);
	}
	snprintf(old, sizeof(old), "%s.old", destination->name);
	unlinkat(destination->folder, old, 0);
}

struct sdt_error *parts_retire(const struct destination *destination, bool rotates)
{
	AUTO(listing) listing = { .destination = destination };
	struct origin last;
	struct stat status;
	bool exists;

	/* A folder that cannot be listed can still take a single file. */
	listing.count = scandirat(destination->folder, ".", &listing.entries, NULL, NULL);
	if (listing.count < 0)
		return rotates ? error_system(errno, "cannot list the folder of '%s'",
					      destination->path)
			       : NULL;
	last = last_recording(&listing, rotates);
	exists = fstatat(destination->folder, destination->name, &status, AT_SYMLINK_NOFOLLOW) == 0;
	if (last.wall_ns || (exists && status.st_size))
		drop_retired(&listing, last, rotates);
	else if (exists) /* a recorder died as it began: that must not displace FILE.old */
		unlinkat(destination->folder, destination->name, 0);
	for (int i = 0; i < listing.count; i++) {
		const char *name = listing.entries[i]->d_name;
		struct origin origin = part_origin(&listing, i, ".", "");
		uint32_t number = number_of(&listing, i, ".", "");
		char retired[NAME_MAX + 32];

		if (is_same_recording(origin, last))
			snprintf(retired, sizeof(retired), "%s.old.%u", destination->name, number);
		else if (number && rotates)
			snprintf(retired, sizeof(retired), "%s.old", name);
		else
			continue;
		TRY(destination_rename(destination, name, retired));
	}
	return NULL;
}
