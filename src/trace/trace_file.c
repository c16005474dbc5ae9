#include "trace/trace_file.h"

#include <stdio.h>

#include "base/units.h"
#include "trace/parts.h"

/* Left for the last event and the end of the file. */
#define MARGIN_MAX (64 * KIB)
/* Others fill the disk too. */
#define DISK_CHECK_BYTES (4 * MIB)

struct sdt_error *trace_file_prepare(struct trace_file *file,
				     const struct trace_file_options *options)
{
	file->options = *options;
	TRY(destination_check(&file->destination, options->path));
	if (options->rotate_size && file->destination.folder < 0)
		return error_new(ERROR_USAGE, "--rotate needs a file to rename, not '%s'",
				 options->path);
	if (file->destination.folder >= 0)
		TRY(parts_check(&file->destination, options->rotate_size));
	if (destination_descriptor(options->path) == STDOUT_FILENO)
		TRY_ALLOC(file->label = strdup("standard output"));
	else
		TRY_ALLOC(asprintf(&file->label, "'%s'", options->path) >= 0);
	return NULL;
}

struct sdt_error *trace_file_create(struct trace_file *file, const struct notifier *notifier)
{
	const struct trace_file_options *options = &file->options;

	file->notifier = notifier;
	if (__builtin_mul_overflow(options->rotate_size, options->keep, &file->keep_bytes))
		file->keep_bytes = 0;
	if (file->destination.folder >= 0)
		TRY(parts_retire(&file->destination, options->rotate_size, file->keep_bytes,
				 notifier));
	TRY(destination_create(&file->destination));
	return trace_writer_new(file->destination.fd, file->label, file->options.compress,
				&file->writer);
}

void trace_file_release(struct trace_file *file)
{
	trace_writer_auto_free(&file->writer);
	destination_release(&file->destination);
	free(file->label);
}

uint64_t trace_file_size(const struct trace_file *file)
{
	return file->finished_bytes + (file->writer ? trace_writer_size(file->writer) : 0);
}

/* What may be added to `used` bytes before the file must be brought to its end. */
static uint64_t room_under(uint64_t limit, uint64_t used)
{
	uint64_t usable = limit - MIN(MAX(limit / 32, (uint64_t)TRACE_SIZE_MIN / 2), MARGIN_MAX);

	return !limit ? UINT64_MAX : usable > used ? usable - used : 0;
}

static struct sdt_error *flush_and_check(struct trace_file *file)
{
	TRY(trace_writer_flush(file->writer));
	return destination_check_alive(&file->destination, trace_writer_size(file->writer));
}

static struct sdt_error *rotate(struct trace_file *file)
{
	uint32_t part = file->finished_parts + 1, keep = file->options.keep;
	AUTO_FD int former = -1;
	struct stat status;

	TRY(destination_rotate(&file->destination, part, &former));
	TRY(trace_writer_rotate(file->writer, file->destination.fd, file->label));
	file->finished_parts = part;
	file->finished_bytes += fstat(former, &status) == 0 ? (uint64_t)status.st_size : 0;
	file->has_hits = false;
	return keep && part >= keep ? destination_remove_part(&file->destination, part - keep + 1)
				    : NULL;
}

/* Flushing first makes the size exact, also that of a compressed file, and the disk's too. */
static struct sdt_error *check_limits(struct trace_file *file)
{
	const struct trace_file_options *options = &file->options;
	uint64_t part_room, total_room, disk_room;

	TRY(flush_and_check(file));
	if (file->has_hits && !room_under(options->rotate_size, trace_writer_size(file->writer)) &&
	    room_under(options->max_size, trace_file_size(file)))
		TRY(rotate(file));
	part_room = room_under(options->rotate_size, trace_writer_size(file->writer));
	total_room = room_under(options->max_size, trace_file_size(file));
	if (file->keep_bytes && !destination_room(&file->destination))
		TRY(parts_make_room(&file->destination, file->keep_bytes, options->rotate_size,
				    file->notifier));
	disk_room = destination_room(&file->destination);
	file->disk_is_full = !disk_room;
	file->full = !disk_room || !total_room;
	if (!disk_room)
		return error_new(ERROR_LIMIT, "the disk of %s is nearly full", file->label);
	if (!total_room)
		return error_new(ERROR_LIMIT, "the trace reached --max-size (%s)",
				 format_size(options->max_size).text);
	/* Sites and warnings alone may pass a small --rotate, and a part must still get on. */
	part_room = part_room || file->has_hits ? part_room : options->rotate_size / 2;
	file->check_size = trace_writer_size(file->writer) +
			   MIN(MIN(part_room, total_room), MIN(disk_room, DISK_CHECK_BYTES));
	return NULL;
}

/* Such events are written even past a limit, and never start a new file. */
static bool is_bookkeeping(enum trace_event_type type)
{
	switch (type) {
	case TRACE_HEADER:
	case TRACE_SITE:
	case TRACE_PAIR:
	case TRACE_NOTE:
	case TRACE_END:
		return true;
	case TRACE_HIT:
	case TRACE_WAIT:
	case TRACE_SAMPLE:
	case TRACE_LOST:
	case TRACE_FORK:
	case TRACE_EXEC:
	case TRACE_RENAME:
	case TRACE_EXIT:
	case TRACE_THREAD_END:
	case TRACE_RESTART:
	case TRACE_OMITTED:
		break;
	}
	return false;
}

static struct sdt_error *put_header(struct trace_file *file, struct trace_event event)
{
	struct trace_header header = *event.header;

	header.rotates = file->options.rotate_size;
	event.header = &header;
	return trace_writer_put(file->writer, &event);
}

static struct sdt_error *put(void *context, const struct trace_event *event)
{
	struct trace_file *file = context;

	if (!is_bookkeeping(event->type)) {
		if (unlikely(trace_writer_size(file->writer) >= file->check_size) && !file->full)
			TRY(check_limits(file));
		file->has_hits = true;
	} else if (event->type == TRACE_HEADER) {
		return put_header(file, *event);
	}
	return trace_writer_put(file->writer, event);
}

static struct sdt_error *flush(void *context)
{
	struct trace_file *file = context;

	file->check_size = 0;
	return flush_and_check(file);
}

struct trace_sink trace_file_sink(struct trace_file *file)
{
	return (struct trace_sink){ put, flush, file };
}
