/* A value as `show` prints it. */
#pragma once

#include "base/escape.h"
#include "base/labels.h"
#include "trace/event.h"

static inline void put_escaped(struct buf *out, const char *text)
{
	escape_terminal(out, text, strlen(text));
}

/* Safe on a terminal. A text is quoted; "..." follows what was cut. */
void print_value_text(struct buf *out, enum value_type type, const struct value *value);
/* False if the value is a text that is not UTF-8, and so lost bytes. */
bool print_value_json(struct buf *out, enum value_type type, const struct value *value);
/* As print_value_text(), and then the value's name in parentheses, if it has one. */
void print_argument_text(struct buf *out, const struct argument *argument,
			 const struct value *value);
/* A comma and the member "labels", if some value of the hit has a name. */
void print_labels_json(struct buf *out, const struct trace_hit *hit);

/* Exactly `width` digits, with zeros before them. */
void print_digits(struct buf *out, uint64_t number, size_t width);
/* At least `width` columns, with spaces before the number. */
void print_right(struct buf *out, uint64_t number, size_t width);
/* Adds spaces until the UTF-8 text from `start` on has `width` characters. */
void print_pad(struct buf *out, size_t start, size_t width);
/* "2026-03-01 14:05:09" in the local time zone, and with `zone` its offset. */
void print_date(struct buf *out, uint64_t seconds, bool zone);
