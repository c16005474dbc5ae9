/* The sink of `sdt record`: a trace writer that rotates its files and minds their size. */
#pragma once

#include "base/notice.h"
#include "trace/destination.h"
#include "trace/writer.h"

/* The least that --max-size and --rotate can be. */
#define TRACE_SIZE_MIN (16U * 1024)

struct trace_file_options {
	const char *path;
	bool compress;
	uint64_t max_size, rotate_size; /* 0 for none */
	uint32_t keep;			/* files, with the current one; 0 for all */
};

struct trace_file {
	struct trace_file_options options;
	struct destination destination;
	struct trace_writer *writer;
	const struct notifier *notifier;
	char *label;
	uint64_t keep_bytes; /* or 0 */
	uint32_t finished_parts;
	uint64_t finished_bytes;
	uint64_t check_size; /* at this size of the current file, the limits are looked at again */
	bool has_hits;	     /* the current file */
	bool full, disk_is_full;
};

#define TRACE_FILE_NONE ((struct trace_file){ .destination = DESTINATION_NONE })

/* Checks the place, and changes nothing there. */
struct sdt_error *trace_file_prepare(struct trace_file *file,
				     const struct trace_file_options *options);
/* Once the recording is sure to start. */
struct sdt_error *trace_file_create(struct trace_file *file, const struct notifier *notifier);
void trace_file_release(struct trace_file *file);

struct trace_sink trace_file_sink(struct trace_file *file);
/* Of all its parts, also those that were removed. */
uint64_t trace_file_size(const struct trace_file *file);
