/* What every view prints through: titles, lines, tables and the ends of JSON objects. */
#pragma once

#include "sum/tree.h"
#include "views/print/output_buffer.h"

struct writer {
	struct output_buffer output; /* without `take`, all stays in its buffer */
	bool json;
	enum order order;
	size_t top;   /* rows in each table */
	size_t width; /* of a line, or 0 for any */
	bool colour, unicode;
	bool tight;	    /* as on the screen of `top`: narrow columns, headings in capitals */
	size_t line;	    /* where the open line starts */
	struct intmap told; /* by the ids of calls: what need not be printed again */
};

void writer_release(struct writer *writer);

/* An empty line, and a line with the title, which it escapes. */
void writer_title(struct writer *writer, const char *title);
/* A line that is too long is broken once. Then it loses its middle, as statements end differently.
 */
struct buf *writer_open_line(struct writer *writer, size_t indent);
void writer_close_line(struct writer *writer);
/* A line for the rows that a table leaves out, if there are any. */
void writer_rest(struct writer *writer, uint64_t rows);
/* Closes a JSON object and its line. */
struct sdt_error *writer_end_object(struct writer *writer);

#define TABLE_COLUMNS_MAX 16

/* Cells hold escaped text. They are aligned to the right, but for each row's last. */
struct table {
	bool has_heading;
	bool has_keys; /* last cells that start alike are shown where they differ */
	uint32_t left; /* a bit for each further column that is aligned to the left */
	size_t widths[TABLE_COLUMNS_MAX];
	struct buf cells; /* each ends in a tab, or in a newline if it is its row's last */
	size_t column, start;
};

/* Each appends the text to what was put into `cells` since the last cell, and ends the cell. */
void table_cell(struct table *table, const char *text);
void table_end_row(struct table *table, const char *text);
/* Takes the blank out of the time in the open cell, as in "1.23ms". */
void table_tighten(struct table *table);
/* Several cells, up to a NULL. The last of them ends the row. */
void table_row(struct table *table, const char *const *cells);
struct sdt_error *writer_table(struct writer *writer, struct table *table);
void table_release(struct table *table);

/* Cuts the escaped text from `start` on to so many columns, "..." among them; 0 cuts nothing. */
void text_cut(struct buf *out, size_t start, size_t columns);
