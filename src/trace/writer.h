/* Writes sdt's events as an evtr file, in bounded memory. */
#pragma once

#include "trace/event.h"

struct trace_writer;

/* The descriptor stays the caller's and may be a pipe. `name` is for messages. */
struct sdt_error *trace_writer_new(int fd, const char *name, bool compress,
				   struct trace_writer **writer);
void trace_writer_free(struct trace_writer *writer);
DEFINE_AUTO_PTR(trace_writer, trace_writer_free)

/* TRACE_END finishes the file and flushes it. */
struct sdt_error *trace_writer_put(struct trace_writer *writer, const struct trace_event *event);
/* Makes all that was put readable from the file. Costs nothing if there is nothing new. */
struct sdt_error *trace_writer_flush(struct trace_writer *writer);

/* The size of the file, counting what was put since the last flush as not compressed. */
uint64_t trace_writer_size(const struct trace_writer *writer);

/*
 * Ends the file and goes on in another, which starts with the header, the sites, the pairs and
 * the warnings so far, and so reads on its own.
 */
struct sdt_error *trace_writer_rotate(struct trace_writer *writer, int fd, const char *name);
