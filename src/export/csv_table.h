/*
 * A CSV file with one column for each name of an argument. A library that was loaded late brings
 * new names, so the rows wait in a temporary file until the heading is known.
 */
#pragma once

#include "trace/event.h"
#include "views/print/output_buffer.h"

enum csv_side {
	SIDE_BEGIN, /* or a hit by itself */
	SIDE_END,
	SIDE_COUNT,
};

struct csv_table;

/* `first_columns` names those before the arguments', with commas. */
struct sdt_error *csv_table_new(const char *first_columns, struct csv_table **table);
/* Accepts NULL. */
void csv_table_free(struct csv_table *table);

/* Each site is added before its hits, and must outlive the table. */
struct sdt_error *csv_table_add_site(struct csv_table *table, const struct trace_site *site);
/* The caller appends the first cells of the next row to this. */
struct buf *csv_table_row(struct csv_table *table);
/* Adds the arguments and the last columns. Either hit may be NULL, and so may the stack. */
struct sdt_error *csv_table_end_row(struct csv_table *table,
				    const struct trace_event *const hits[SIDE_COUNT],
				    const char *stack);
/* Writes the heading and all rows. */
struct sdt_error *csv_table_write(struct csv_table *table, struct output_buffer *output);

/* Appends a comma and the quoted text; only the comma if that is empty. */
void csv_text_cell(struct buf *out, const char *text, size_t size);
