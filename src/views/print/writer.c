#include "views/print/writer.h"

#include <ctype.h>

#include "base/escape.h"
#include "base/units.h"

#define BOLD "\033[1m"
#define DIM "\033[2m"
#define PLAIN "\033[0m"
#define CUT_MARK "..."
#define GAP_MARK " [...] "

#define BREAK_INDENT 15
#define LAST_CELL_MIN 20
/* Without a width, keys that share more than this are shown where they differ. */
#define SHARED_START_MAX 200
/* What is then shown of their start, and before the difference. */
#define CONTEXT_MAX 20

void writer_release(struct writer *writer)
{
	output_buffer_release(&writer->output);
	intmap_release(&writer->told);
}

/* From U+2E80 on, most characters take two columns. */
static size_t take_columns(struct word *text, size_t most)
{
	size_t columns = 0;

	while (text->size) {
		uint32_t point = (uint8_t)*text->text;
		size_t length = point < 0x80 ? 1 : utf8_decode(text->text, text->size, &point);
		size_t width = point >= 0x2e80 ? 2 : 1;

		if (columns + width > most)
			break;
		columns += width;
		text->text += MAX(length, (size_t)1);
		text->size -= MAX(length, (size_t)1);
	}
	return columns;
}

static size_t columns_of(struct word text)
{
	return take_columns(&text, SIZE_MAX);
}

/* How many bytes of the text fit. */
static size_t fit(struct word text, size_t columns)
{
	size_t size = text.size;

	take_columns(&text, columns);
	return size - text.size;
}

void text_cut(struct buf *out, size_t start, size_t columns)
{
	size_t mark = MIN(columns, strlen(CUT_MARK));
	struct word text = { buf_text(out) + start, out->size - start };

	if (!columns || out->failed || fit(text, columns) == text.size)
		return;
	out->size = start + fit(text, columns - mark);
	buf_put(out, CUT_MARK, mark);
}

void writer_title(struct writer *writer, const char *title)
{
	struct buf *out = &writer->output.buf;

	buf_puts(out, writer->colour ? "\n" BOLD : "\n");
	escape_terminal(out, title, strlen(title));
	buf_puts(out, writer->colour ? PLAIN "\n" : "\n");
}

struct buf *writer_open_line(struct writer *writer, size_t indent)
{
	writer->line = writer->output.buf.size;
	buf_fill(&writer->output.buf, ' ', indent);
	return &writer->output.buf;
}

static struct word open_line(struct writer *writer)
{
	struct buf *out = &writer->output.buf;

	return (struct word){ buf_text(out) + writer->line,
			      out->failed ? 0 : out->size - writer->line };
}

/* Breaks the open line at its last comma that fits, or else at a blank. The rest is then open. */
static void break_line(struct writer *writer)
{
	struct word line = open_line(writer);
	size_t end = fit(line, writer->width - 1), comma = end, blank = end;
	struct buf *out = &writer->output.buf;

	while (comma > end / 2 && memcmp(line.text + comma - 1, ", ", 2) != 0)
		comma--;
	while (blank > end / 2 && line.text[blank] != ' ')
		blank--;
	end = comma > end / 2 ? comma : blank > end / 2 ? blank : 0;
	if (!end || !buf_reserve(out, BREAK_INDENT))
		return;
	writer->line += end + 1;
	out->data[writer->line - 1] = '\n';
	memmove(out->data + writer->line + BREAK_INDENT, out->data + writer->line,
		out->size - writer->line);
	memset(out->data + writer->line, ' ', BREAK_INDENT);
	out->size += BREAK_INDENT;
}

void writer_close_line(struct writer *writer)
{
	struct buf *out = &writer->output.buf;
	size_t width = writer->width, columns;
	struct word line;

	if (width >= 4 * BREAK_INDENT && columns_of(open_line(writer)) > width)
		break_line(writer);
	line = open_line(writer);
	columns = width ? columns_of(line) : 0;
	if (columns > width && width >= 4 * strlen(GAP_MARK)) {
		size_t head = fit(line, width - width / 4 - strlen(GAP_MARK) - 1);
		size_t tail = fit(line, columns - width / 4 + 1);
		char *gap = mempcpy(out->data + writer->line + head, GAP_MARK, strlen(GAP_MARK));

		memmove(gap, line.text + tail, line.size - tail);
		out->size = (size_t)(gap - out->data) + line.size - tail;
	}
	text_cut(out, writer->line, width);
	buf_putc(out, '\n');
}

void writer_rest(struct writer *writer, uint64_t rows)
{
	if (rows)
		buf_printf(&writer->output.buf, "  and %s more; --top 0 shows all\n",
			   format_count(rows).text);
}

struct sdt_error *writer_end_object(struct writer *writer)
{
	buf_puts(&writer->output.buf, "}\n");
	return output_buffer_flush_if_full(&writer->output);
}

void table_cell(struct table *table, const char *text)
{
	size_t *width = &table->widths[table->column++], columns;

	buf_puts(&table->cells, text);
	columns = columns_of(
		(struct word){ buf_text(&table->cells) + table->start,
			       table->cells.failed ? 0 : table->cells.size - table->start });
	*width = MAX(*width, columns);
	buf_putc(&table->cells, '\t');
	table->start = table->cells.size;
}

void table_end_row(struct table *table, const char *text)
{
	buf_puts(&table->cells, text);
	buf_putc(&table->cells, '\n');
	table->start = table->cells.size;
	table->column = 0;
}

void table_tighten(struct table *table)
{
	char *blank =
		table->cells.failed ? NULL : strchr(buf_text(&table->cells) + table->start, ' ');

	if (blank) {
		memmove(blank, blank + 1, strlen(blank));
		table->cells.size--;
	}
}

void table_row(struct table *table, const char *const *cells)
{
	for (; cells[1]; cells++)
		table_cell(table, *cells);
	table_end_row(table, *cells);
}

void table_release(struct table *table)
{
	buf_release(&table->cells);
}

DEFINE_LIST(keys, struct word)

static size_t shared_size(struct word a, struct word b)
{
	size_t size = 0;

	while (size < a.size && size < b.size && a.text[size] == b.text[size])
		size++;
	return size;
}

static int compare_keys(const void *left, const void *right)
{
	const struct word *a = left, *b = right;
	int order = memcmp(a->text, b->text, MIN(a->size, b->size));

	return order ? order : (a->size > b->size) - (a->size < b->size);
}

/* The last cells that may be too long, sorted and each once: the most alike are then neighbours. */
static struct sdt_error *find_keys(const struct table *table, size_t least, struct keys *keys)
{
	size_t count = 0;

	for (const char *at = table->cells.data, *end; (end = strchr(at, '\n')); at = end + 1) {
		const char *tab = memrchr(at, '\t', (size_t)(end - at));

		at = tab ? tab + 1 : at;
		if ((size_t)(end - at) >= least)
			TRY(vec_push(keys, (struct word){ at, (size_t)(end - at) }));
	}
	if (keys->count)
		qsort(keys->items, keys->count, sizeof(*keys->items), compare_keys);
	vec_each(key, keys)
		if (!count || !word_equal(*key, keys->items[count - 1]))
			keys->items[count++] = *key;
	keys->count = count;
	return NULL;
}

/* Leaves out the middle of what the key shares with another, if that would hide their difference.
 */
static void put_key(struct buf *out, const struct keys *keys, struct word key, size_t room)
{
	const struct word *found =
		keys->count ? bsearch(&key, keys->items, keys->count, sizeof(key), compare_keys)
			    : NULL;
	size_t shared = found && found > keys->items ? shared_size(key, found[-1]) : 0;
	size_t context = MIN(room / 5, (size_t)CONTEXT_MAX), head = fit(key, context), from;

	if (found && found + 1 < keys->items + keys->count)
		shared = MAX(shared, shared_size(key, found[1]));
	if (fit(key, room) == key.size || shared <= fit(key, room - 2 * context)) {
		buf_put(out, key.text, key.size);
		return;
	}
	for (from = shared - context; from < shared && key.text[from - 1] != ' ';)
		from++;
	for (from = from < shared ? from : shared - context; (key.text[from] & 0xc0) == 0x80;)
		from++;
	buf_put(out, key.text, head);
	buf_puts(out, GAP_MARK);
	buf_put(out, key.text + from, key.size - from);
}

/* Returns the next row. */
static const char *put_row(struct writer *writer, const struct table *table,
			   const struct keys *keys, const char *at)
{
	size_t gap = writer->tight ? 1 : 2, used = 0, size, start, room;
	struct buf *out = &writer->output.buf;

	for (size_t column = 0; at[size = strcspn(at, "\t\n")] == '\t'; column++) {
		size_t before = writer->tight && !column ? 0 : gap;
		size_t pad = table->widths[column] - columns_of((struct word){ at, size });
		bool is_left = table->left >> column & 1;

		buf_fill(out, ' ', before + (is_left ? 0 : pad));
		buf_put(out, at, size);
		buf_fill(out, ' ', is_left && at[size + 1] != '\n' ? pad : 0);
		used += before + table->widths[column];
		at += size + 1;
	}
	room = writer->width ? MAX(writer->width, used + gap + LAST_CELL_MIN) - used - gap : 0;
	buf_fill(out, ' ', size ? gap : 0);
	start = out->size;
	put_key(out, keys, (struct word){ at, size }, room ? room : SHARED_START_MAX);
	text_cut(out, start, room);
	return at + size + 1;
}

struct sdt_error *writer_table(struct writer *writer, struct table *table)
{
	struct buf *out = &writer->output.buf;
	const char *at = buf_text(&table->cells);
	AUTO(keys) keys = { 0 };

	TRY(buf_check(&table->cells));
	if (table->has_keys)
		TRY(find_keys(table, writer->width ? LAST_CELL_MIN / 2 : SHARED_START_MAX / 2,
			      &keys));
	if (table->has_heading) {
		for (char *each = table->cells.data; writer->tight && *each != '\n'; each++)
			*each = (char)toupper((uint8_t)*each);
		buf_puts(out, writer->colour ? DIM : "");
		at = put_row(writer, table, &keys, at);
		buf_puts(out, writer->colour ? PLAIN "\n" : "\n");
	}
	while (*at) {
		at = put_row(writer, table, &keys, at);
		buf_putc(out, '\n');
		TRY(output_buffer_flush_if_full(&writer->output));
	}
	return NULL;
}
