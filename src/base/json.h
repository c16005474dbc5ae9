/* A JSON value, after literal text that holds its punctuation and its key. */
#pragma once

#include "base/escape.h"

/* Starts an object in a list, with a comma unless it is the first. */
static inline void json_open_item(struct buf *out)
{
	buf_puts(out, out->size && out->data[out->size - 1] == '[' ? "{" : ",{");
}

static inline void json_bool(struct buf *out, const char *before, bool holds)
{
	buf_puts(out, before);
	buf_puts(out, holds ? "true" : "false");
}

/* NULL gives null. */
static inline void json_text(struct buf *out, const char *before, const char *text)
{
	buf_puts(out, before);
	escape_json_text(out, text);
}

static inline void json_unsigned(struct buf *out, const char *before, uint64_t number)
{
	buf_puts(out, before);
	buf_unsigned(out, number);
}

static inline void json_signed(struct buf *out, const char *before, int64_t number)
{
	buf_puts(out, before);
	buf_signed(out, number);
}

/* The number of a process, a thread or a CPU. A negative one is not known, and gives null. */
static inline void json_id(struct buf *out, const char *before, int32_t id)
{
	buf_puts(out, before);
	if (id < 0)
		buf_puts(out, "null");
	else
		buf_signed(out, id);
}
