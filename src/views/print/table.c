#include "views/print/table.h"

#include "base/escape.h"

#define GAP 2
#define LAST_CELL_MIN 20
#define CUT_MARK "..."

void text_table_cell(struct text_table *table, const char *text)
{
	size_t *width = &table->widths[table->column++];

	*width = MAX(*width, strlen(text));
	buf_puts(&table->cells, text);
	buf_putc(&table->cells, '\t');
}

void text_table_cells(struct text_table *table, const char *const *cells)
{
	while (*cells)
		text_table_cell(table, *cells++);
}

struct buf *text_table_last_cell(struct text_table *table)
{
	return &table->cells;
}

void text_table_end_row(struct text_table *table)
{
	buf_putc(&table->cells, '\n');
	table->column = 0;
}

/* How many bytes of the text fit. From U+2E80 on, most characters take two columns. */
static size_t fit(const char *text, size_t size, size_t columns)
{
	size_t at = 0;

	while (at < size) {
		uint32_t point = 0;
		size_t length = utf8_decode(text + at, size - at, &point);
		size_t width = point >= 0x2e80 ? 2 : 1;

		if (width > columns)
			break;
		columns -= width;
		at += length ? length : 1;
	}
	return at;
}

void text_cut(struct buf *out, size_t start, size_t columns)
{
	size_t size = out->size - start;

	if (!columns || size <= columns || fit(out->data + start, size, columns) == size)
		return;
	out->size = start + fit(out->data + start, size, columns - MIN(columns, strlen(CUT_MARK)));
	buf_put(out, CUT_MARK, MIN(columns, strlen(CUT_MARK)));
}

void text_title(struct buf *out, const char *title, bool bold)
{
	buf_puts(out, bold ? "\n\033[1m" : "\n");
	escape_terminal(out, title, strlen(title));
	buf_puts(out, bold ? "\033[0m" : "");
}

static void put_row(const struct text_table *table, size_t width, const char *at, const char *end,
		    struct buf *out)
{
	size_t used = GAP, start, size;

	for (size_t column = 0; at[size = strcspn(at, "\t\n")] == '\t'; column++) {
		buf_fill(out, ' ', GAP + table->widths[column] - size);
		buf_put(out, at, size);
		used += GAP + table->widths[column];
		at += size + 1;
	}
	buf_fill(out, ' ', at < end ? GAP : 0);
	start = out->size;
	buf_put(out, at, size);
	text_cut(out, start, width ? MAX(width, used + LAST_CELL_MIN) - used : 0);
}

struct sdt_error *text_table_write(struct text_table *table, const struct text_table_style *style,
				   struct output_buffer *output)
{
	const char *cells = buf_text(&table->cells);

	TRY(buf_check(&table->cells));
	for (size_t at = 0; at < table->cells.size;) {
		const char *row = cells + at;
		const char *end = memchr(row, '\n', table->cells.size - at);
		bool is_heading = !at && style->heading;

		buf_puts(&output->buf, is_heading ? style->heading : "");
		put_row(table, style->width, row, end, &output->buf);
		buf_puts(&output->buf, is_heading ? "\033[0m\n" : "\n");
		at += (size_t)(end - row) + 1;
		TRY(output_buffer_flush_if_full(output));
	}
	return NULL;
}

void text_table_release(struct text_table *table)
{
	buf_release(&table->cells);
}
