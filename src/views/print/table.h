/* Text in aligned columns. */
#pragma once

#include "base/vec.h"
#include "views/print/output_buffer.h"

#define TABLE_COLUMNS_MAX 12

/* All cells are aligned to the right but the last of a row, which is left as long as it is. */
struct text_table {
	struct buf cells; /* each ends in a tab, or in a newline if it is its row's last */
	size_t widths[TABLE_COLUMNS_MAX];
	size_t column;
};

/* The text must be ASCII without controls. */
void text_table_cell(struct text_table *table, const char *text);
/* Several cells, up to a NULL. */
void text_table_cells(struct text_table *table, const char *const *cells);
/* Whatever is appended to the result until text_table_end_row() is the last cell: escaped text. */
struct buf *text_table_last_cell(struct text_table *table);
void text_table_end_row(struct text_table *table);

struct text_table_style {
	size_t width;	     /* lines are cut to it; 0 for any */
	const char *heading; /* the escape sequence that the first row is set in, or NULL */
};

struct sdt_error *text_table_write(struct text_table *table, const struct text_table_style *style,
				   struct output_buffer *output);
void text_table_release(struct text_table *table);

/* Cuts the escaped text from `start` on to so many columns, "..." among them; 0 cuts nothing. */
void text_cut(struct buf *out, size_t start, size_t columns);
/* An empty line, and the title without its line's end. */
void text_title(struct buf *out, const char *title, bool bold);
