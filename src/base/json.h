/* A JSON value, after literal text that holds its punctuation and its key. */
#pragma once

#include "base/escape.h"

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
