/* An interval of sdt top as lines of text, for a screen or a pipe, and as JSON. */
#pragma once

#include "views/live/top.h"

enum top_order {
	TOP_BY_TOTAL,
	TOP_BY_COUNT,
	TOP_BY_P50,
	TOP_BY_P99,
	TOP_BY_MAX,
	TOP_BY_RUNNING,
	TOP_ORDER_COUNT,
};

const char *top_order_name(enum top_order order);
/* The greatest row first. */
void top_sort(struct top_interval *interval, enum top_order order);

/*
 * Each appends one line without its newline, escaped for a terminal. The line is laid out for
 * `width` columns, but its last cell is not cut.
 */
void top_print_summary(struct buf *out, const struct top_interval *interval);
void top_print_heading(struct buf *out, size_t width);
void top_print_row(struct buf *out, const struct top_interval *interval, struct top_row *row,
		   size_t width);
void top_print_running_heading(struct buf *out);
void top_print_running(struct buf *out, const struct top_running *running);
/* Parts of a line. */
void top_print_key(struct buf *out, const struct top_row *row);
void top_print_call(struct buf *out, const struct call *call);

/* The whole interval, with at most `rows` of its rows. */
void top_print_text(struct buf *out, struct top_interval *interval, size_t rows);
/* One object a line, for each row. */
struct sdt_error *top_print_json(struct buf *out, struct top_interval *interval);
