/*
 * One row for each hit, and one column for each name of an argument. A library that was loaded
 * late brings new names, so the rows wait in a temporary file until the heading is known.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#include "analyze/export/export.h"
#include "analyze/print/render.h"
#include "base/escape.h"

#define COLUMNS_MAX 1024
#define PLAIN_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

static const char *const first_columns[] = { "time_ns", "cpu", "pid", "tid", "comm", "probe" };
static const char *const last_columns[] = { "truncated", "unavailable", "stack" };

/* A site's arguments, from left to right. */
struct layout {
	struct cell {
		uint16_t column;
		uint8_t argument;
	} cells[ARGS_MAX];
	bool is_made;
};

/* What stands before each row in the temporary file. */
struct spooled {
	uint32_t size;
	uint32_t gap_at;  /* where the cells of later columns belong */
	uint32_t columns; /* how many arguments' cells come before that */
};

struct csv {
	struct output_buffer *output;
	FILE *spool;
	struct strings columns;
	VEC(struct layout) layouts; /* by the site's id */
	struct buf row, text;
};

/* A spreadsheet would take it for a formula, also after blanks. */
static bool looks_like_formula(const char *text, size_t size)
{
	size_t at = 0;

	while (at < size && (text[at] == ' ' || text[at] == '\n'))
		at++;
	return at < size && text[at] && strchr("=+-@\t\r", text[at]);
}

/* Line ends and tabs stay as they are, inside the quotes. Other controls are escaped. */
static void put_text(struct buf *out, const char *text, size_t size)
{
	size_t copied = 0;

	buf_puts(out, looks_like_formula(text, size) ? "\"'" : "\"");
	for (size_t at = 0; at < size; at++) {
		if (text[at] != '"' && text[at] != '\n' && text[at] != '\t' &&
		    !(text[at] == '\r' && at + 1 < size && text[at + 1] == '\n'))
			continue;
		escape_terminal(out, text + copied, at - copied);
		buf_fill(out, text[at], text[at] == '"' ? 2 : 1);
		copied = at + 1;
	}
	if (copied < size)
		escape_terminal(out, text + copied, size - copied);
	buf_putc(out, '"');
}

static void put_text_cell(struct buf *out, const char *text, size_t size)
{
	buf_putc(out, ',');
	if (size)
		put_text(out, text, size);
}

static void put_id_cell(struct buf *out, int32_t id)
{
	buf_putc(out, ',');
	if (id >= 0)
		buf_signed(out, id);
}

static void put_value(struct buf *out, enum value_type type, const struct value *value)
{
	struct value whole = *value;

	whole.truncated = false;
	if (value->state == VALUE_PRESENT && type == TYPE_STR)
		put_text(out, value->bytes, value->size);
	else if (value->state == VALUE_PRESENT)
		print_value_text(out, type, &whole);
}

static struct sdt_error *find_column(struct csv *csv, const char *name, uint16_t *column)
{
	for (*column = 0; *column < csv->columns.count; ++*column)
		if (strcmp(csv->columns.items[*column], name) == 0)
			return NULL;
	if (*column == COLUMNS_MAX)
		return error_hint(error_new(ERROR_LIMIT,
					    "the arguments need more than the limit of %d columns",
					    COLUMNS_MAX),
				  "select fewer probes with -e");
	return vec_push(&csv->columns, name);
}

static struct sdt_error *make_layout(struct csv *csv, const struct trace_site *site,
				     struct layout *layout)
{
	for (uint8_t i = 0; i < site->argument_count; i++) {
		struct cell cell = { .argument = i };
		uint8_t at = i;

		TRY(find_column(csv, site->arguments[i].name, &cell.column));
		for (; at && layout->cells[at - 1].column > cell.column; at--)
			layout->cells[at] = layout->cells[at - 1];
		if (at && layout->cells[at - 1].column == cell.column)
			return error_new(ERROR_DAMAGED, "%s has two arguments named '%s'",
					 site->probe, site->arguments[i].name);
		layout->cells[at] = cell;
	}
	layout->is_made = true;
	return NULL;
}

static void put_flagged_names(struct csv *csv, const struct trace_hit *hit, bool truncated)
{
	csv->text.size = 0;
	for (uint8_t i = 0; i < hit->site->argument_count; i++)
		if (truncated ? hit->values[i].truncated
			      : hit->values[i].state == VALUE_UNAVAILABLE)
			buf_printf(&csv->text, "%s%s", csv->text.size ? " " : "",
				   hit->site->arguments[i].name);
	put_text_cell(&csv->row, csv->text.data, csv->text.size);
}

static void put_stack(struct csv *csv, const struct trace_stack *stack)
{
	csv->text.size = 0;
	for (uint32_t i = 0; stack && i < stack->count; i++) {
		buf_puts(&csv->text, i ? ";" : "");
		frame_name(&csv->text, &stack->frames[i]);
	}
	if (stack && stack->cut)
		buf_puts(&csv->text, stack->count ? ";[cut]" : "[cut]");
	put_text_cell(&csv->row, csv->text.data, csv->text.size);
}

static struct sdt_error *spool_error(void)
{
	return error_hint(error_system(errno, "cannot keep the rows in a temporary file"),
			  "set TMPDIR to a folder with room for the whole export");
}

static struct sdt_error *put_hit(struct csv *csv, const struct trace_event *event)
{
	const struct trace_hit *hit = &event->hit;
	struct layout *layout = &csv->layouts.items[hit->site->id];
	struct spooled spooled = { 0 };
	struct buf *row = &csv->row;

	if (!layout->is_made)
		TRY(make_layout(csv, hit->site, layout));
	row->size = 0;
	buf_unsigned(row, event->time_ns);
	put_id_cell(row, event->cpu);
	put_id_cell(row, event->thread.pid);
	put_id_cell(row, event->thread.tid);
	put_text_cell(row, event->thread.comm, strlen(event->thread.comm));
	put_text_cell(row, hit->site->probe, strlen(hit->site->probe));
	for (uint8_t i = 0; i < hit->site->argument_count; i++) {
		struct cell cell = layout->cells[i];

		buf_fill(row, ',', cell.column + 1U - spooled.columns);
		put_value(row, hit->site->arguments[cell.argument].type,
			  &hit->values[cell.argument]);
		spooled.columns = cell.column + 1U;
	}
	spooled.gap_at = (uint32_t)row->size;
	put_flagged_names(csv, hit, true);
	put_flagged_names(csv, hit, false);
	put_stack(csv, hit->stack);
	TRY(buf_check(&csv->text));
	TRY(buf_check(row));
	spooled.size = (uint32_t)row->size;
	if (!fwrite_unlocked(&spooled, sizeof(spooled), 1, csv->spool) ||
	    !fwrite_unlocked(row->data, row->size, 1, csv->spool))
		return spool_error();
	return NULL;
}

static struct sdt_error *csv_put(void *exporter, const struct trace_event *event)
{
	struct csv *csv = exporter;

	if (event->type == TRACE_SITE) {
		TRY(vec_reserve(&csv->layouts, (size_t)event->site->id + 1));
		csv->layouts.items[event->site->id].is_made = false;
	}
	return export_wants(event) ? put_hit(csv, event) : NULL;
}

static bool is_among(const char *name, const char *const *names, size_t count)
{
	while (count && strcmp(names[count - 1], name) != 0)
		count--;
	return count;
}

static void put_heading(struct csv *csv, struct buf *out)
{
	for (size_t i = 0; i < ARRAY_SIZE(first_columns); i++)
		buf_printf(out, "%s%s", i ? "," : "", first_columns[i]);
	vec_each(name, &csv->columns) {
		bool is_taken = is_among(*name, first_columns, ARRAY_SIZE(first_columns)) ||
				is_among(*name, last_columns, ARRAY_SIZE(last_columns));

		buf_puts(out, is_taken ? ",args." : ",");
		if (!(*name)[strspn(*name, PLAIN_LETTERS)])
			buf_puts(out, *name);
		else
			put_text(out, *name, strlen(*name));
	}
	for (size_t i = 0; i < ARRAY_SIZE(last_columns); i++)
		buf_printf(out, ",%s", last_columns[i]);
	buf_putc(out, '\n');
}

static struct sdt_error *csv_finish(void *exporter)
{
	struct csv *csv = exporter;
	struct buf *out = &csv->output->buf, *row = &csv->row;
	struct spooled spooled;

	if (fflush(csv->spool) != 0 || fseek(csv->spool, 0, SEEK_SET) != 0)
		return spool_error();
	put_heading(csv, out);
	/* The row's buffer has held each of them. */
	while (fread_unlocked(&spooled, sizeof(spooled), 1, csv->spool)) {
		if (!fread_unlocked(row->data, spooled.size, 1, csv->spool))
			return spool_error();
		buf_put(out, row->data, spooled.gap_at);
		buf_fill(out, ',', csv->columns.count - spooled.columns);
		buf_put(out, row->data + spooled.gap_at, spooled.size - spooled.gap_at);
		buf_putc(out, '\n');
		TRY(output_buffer_flush_if_full(csv->output));
	}
	return ferror(csv->spool) ? spool_error() : output_buffer_flush(csv->output);
}

static struct sdt_error *csv_open(struct report_options *options, struct output_buffer *output,
				  void **exporter)
{
	const char *folder = getenv("TMPDIR");
	struct csv *csv = calloc(1, sizeof(*csv));
	AUTO(buf) path = { 0 };
	AUTO_FD int fd = -1;

	(void)options;
	TRY_ALLOC(*exporter = csv);
	*csv = (struct csv){ .output = output };
	buf_printf(&path, "%s/sdt-export-XXXXXX", folder && *folder ? folder : P_tmpdir);
	TRY(buf_check(&path));
	fd = mkostemp(path.data, O_CLOEXEC);
	if (fd < 0 || unlink(path.data) < 0 || !(csv->spool = fdopen(fd, "w+")))
		return spool_error();
	fd_take(&fd);
	return NULL;
}

static void csv_close(void *exporter)
{
	struct csv *csv = exporter;

	if (csv->spool)
		fclose(csv->spool);
	vec_free(&csv->columns);
	vec_free(&csv->layouts);
	buf_release(&csv->row);
	buf_release(&csv->text);
	free(csv);
}

const struct export_format csv_format = {
	.name = "csv",
	.open = csv_open,
	.put = csv_put,
	.finish = csv_finish,
	.close = csv_close,
};
