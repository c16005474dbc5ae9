/* Results to standard output, messages to standard error. */
#pragma once

#include "base/buf.h"
#include "base/notice.h"

/* A line "sdt: ..." on standard error. Whatever the values hold is escaped. */
void say(const char *format, ...) PRINTF(1, 2);
/* A further line of the same message, indented under it. */
void say_more(const char *format, ...) PRINTF(1, 2);
void say_error(const struct sdt_error *error);

/* Says each notice. */
extern const struct notifier say_notifier;

/* Whether fd is a terminal that may be sent colour. */
bool output_has_colour(int fd);

/* Writes the buffer to standard output and empties it. */
struct sdt_error *output_write(struct buf *out);
/* The `take` of an output buffer for standard output. */
struct sdt_error *output_take(void *context, const char *bytes, size_t size);
/* Flushes stdio's standard output, and reports a write that failed. */
struct sdt_error *output_finish(void);
/* Fails as a write would if the reader of standard output has gone. */
struct sdt_error *output_check_reader(void);
/* The reader has gone, as after "| head": a clean end, not a failure. */
bool output_is_closed_pipe(const struct sdt_error *error);
