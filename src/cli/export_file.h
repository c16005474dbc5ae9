/* Where an export goes: standard output, or a file that appears only once it is whole. */
#pragma once

#include "base/buf.h"
#include "cli/view.h"
#include "trace/destination.h"

struct export_file {
	struct destination destination;
	struct buf label; /* for messages */
	char draft[40];	  /* the name that it has until it is whole, or "" */
};

#define EXPORT_FILE_NONE ((struct export_file){ .destination = DESTINATION_NONE })

/* "-" is standard output. Refuses a path that is a trace, or not a regular file. */
struct sdt_error *export_file_open(struct export_file *file, const char *path,
				   struct view_files traces);
/* The context is the file. */
struct sdt_error *export_file_write(void *context, const char *bytes, size_t size);
/* Gives the file its name, in place of any that had it. */
struct sdt_error *export_file_commit(struct export_file *file);
void export_file_release(struct export_file *file);
