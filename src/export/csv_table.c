#include "export/csv_table.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#include "base/escape.h"
#include "base/labels.h"
#include "base/vec.h"
#include "views/print/printer_value.h"

#define COLUMNS_MAX 1024
#define NO_COLUMN UINT16_MAX
#define PLAIN_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
/* After the arguments' values. The names of those values come last of all. */
#define LAST_COLUMNS "truncated,unavailable,stack"

struct column {
	const char *argument;
	enum csv_side side;
};

struct columns {
	struct column *items;
	size_t count, capacity;
};

/* The columns of a site's arguments. */
struct layout {
	uint16_t values[ARGS_MAX], labels[ARGS_MAX];
	bool is_made;
};

struct cell {
	uint16_t column;
	const struct argument *argument;
	const struct value *value;
};

/* In the order of their columns. */
struct cells {
	struct cell items[SIDE_COUNT * ARGS_MAX];
	uint8_t count;
};

/* What stands before each row in the temporary file. */
struct spooled {
	uint32_t size;
	uint32_t gap_at;	 /* where the cells of later columns of values belong */
	uint16_t values, labels; /* how many such columns the row has */
};

struct csv_table {
	const char *first_columns;
	FILE *spool;
	struct columns values, labels;
	VEC(struct layout[SIDE_COUNT]) layouts; /* by the site's id */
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

void csv_text_cell(struct buf *out, const char *text, size_t size)
{
	buf_putc(out, ',');
	if (size)
		put_text(out, text, size);
}

static void put_value(struct csv_table *table, const struct cell *cell)
{
	enum value_type type = cell->argument->type;
	struct value whole = *cell->value;

	if (whole.state != VALUE_PRESENT)
		return;
	whole.truncated = false;
	table->text.size = 0;
	if (type == TYPE_STR) {
		put_text(&table->row, whole.bytes, whole.size);
	} else if (value_type_is_array(type)) {
		print_value_json(&table->text, type, &whole);
		put_text(&table->row, table->text.data, table->text.size);
	} else {
		print_value_text(&table->row, type, &whole);
	}
}

static void put_label(struct csv_table *table, const struct cell *cell)
{
	table->text.size = 0;
	if (label_put(&table->text, cell->argument, cell->value))
		put_text(&table->row, table->text.data, table->text.size);
}

/* Gives the number of columns that it has filled. */
static uint16_t put_cells(struct csv_table *table, const struct cells *cells,
			  void (*put)(struct csv_table *table, const struct cell *cell))
{
	uint16_t filled = 0;

	for (const struct cell *cell = cells->items; cell < cells->items + cells->count; cell++) {
		buf_fill(&table->row, ',', cell->column + 1U - filled);
		put(table, cell);
		filled = (uint16_t)(cell->column + 1);
	}
	return filled;
}

static struct sdt_error *find_column(struct columns *columns, struct column wanted, uint16_t *index)
{
	for (*index = 0; *index < columns->count; ++*index)
		if (columns->items[*index].side == wanted.side &&
		    strcmp(columns->items[*index].argument, wanted.argument) == 0)
			return NULL;
	if (*index == COLUMNS_MAX)
		return error_hint(error_new(ERROR_LIMIT,
					    "the arguments need more than the limit of %d columns",
					    COLUMNS_MAX),
				  "select fewer probes with -e");
	return vec_push(columns, wanted);
}

static struct sdt_error *make_layout(struct csv_table *table, const struct trace_site *site,
				     enum csv_side side, struct layout *layout)
{
	for (uint8_t i = 0; i < site->argument_count; i++) {
		struct column column = { site->arguments[i].name, side };

		TRY(find_column(&table->values, column, &layout->values[i]));
		layout->labels[i] = NO_COLUMN;
		if (site->arguments[i].labels)
			TRY(find_column(&table->labels, column, &layout->labels[i]));
		for (uint8_t earlier = 0; earlier < i; earlier++)
			if (layout->values[earlier] == layout->values[i])
				return error_new(ERROR_DAMAGED, "%s has two arguments named '%s'",
						 site->probe, column.argument);
	}
	layout->is_made = true;
	return NULL;
}

static void add_cells(struct cells *cells, const struct trace_hit *hit, const uint16_t *columns)
{
	for (uint8_t i = 0; i < hit->site->argument_count; i++) {
		uint8_t at = cells->count;

		if (columns[i] == NO_COLUMN)
			continue;
		for (cells->count++; at && cells->items[at - 1].column > columns[i]; at--)
			cells->items[at] = cells->items[at - 1];
		cells->items[at] =
			(struct cell){ columns[i], &hit->site->arguments[i], &hit->values[i] };
	}
}

static const char *side_prefix(enum csv_side side)
{
	return side == SIDE_END ? "end." : "";
}

static void put_flagged_names(struct csv_table *table, const struct cells *cells, bool truncated)
{
	table->text.size = 0;
	for (const struct cell *cell = cells->items; cell < cells->items + cells->count; cell++)
		if (truncated ? cell->value->truncated : cell->value->state == VALUE_UNAVAILABLE)
			buf_printf(&table->text, "%s%s%s", table->text.size ? " " : "",
				   side_prefix(table->values.items[cell->column].side),
				   cell->argument->name);
	csv_text_cell(&table->row, table->text.data, table->text.size);
}

static struct sdt_error *spool_error(void)
{
	return error_hint(error_system(errno, "cannot keep the rows in a temporary file"),
			  "set TMPDIR to a folder with room for the whole export");
}

struct sdt_error *csv_table_end_row(struct csv_table *table,
				    const struct trace_event *const hits[SIDE_COUNT],
				    const char *stack)
{
	struct cells values, labels;
	struct buf *row = &table->row;
	struct spooled spooled;

	values.count = labels.count = 0;
	for (enum csv_side side = 0; side < SIDE_COUNT; side++) {
		const struct trace_hit *hit = hits[side] ? &hits[side]->hit : NULL;
		struct layout *layout = hit ? &table->layouts.items[hit->site->id][side] : NULL;

		if (!hit)
			continue;
		if (!layout->is_made)
			TRY(make_layout(table, hit->site, side, layout));
		add_cells(&values, hit, layout->values);
		add_cells(&labels, hit, layout->labels);
	}
	spooled.values = put_cells(table, &values, put_value);
	spooled.gap_at = (uint32_t)row->size;
	put_flagged_names(table, &values, true);
	put_flagged_names(table, &values, false);
	csv_text_cell(row, stack, stack ? strlen(stack) : 0);
	spooled.labels = put_cells(table, &labels, put_label);
	TRY(buf_check(&table->text));
	TRY(buf_check(row));
	spooled.size = (uint32_t)row->size;
	if (!fwrite_unlocked(&spooled, sizeof(spooled), 1, table->spool) ||
	    !fwrite_unlocked(row->data, row->size, 1, table->spool))
		return spool_error();
	row->size = 0;
	return NULL;
}

static bool is_among(const char *name, const char *list)
{
	for (size_t size; *list; list += size + (list[size] == ','))
		if ((size = strcspn(list, ",")) == strlen(name) && strncmp(list, name, size) == 0)
			return true;
	return false;
}

static void put_column(struct buf *out, const char *prefix, const char *name, const char *suffix)
{
	AUTO(buf) whole = { 0 };

	buf_printf(&whole, "%s%s%s", prefix, name, suffix);
	out->failed |= whole.failed;
	buf_putc(out, ',');
	if (!name[strspn(name, PLAIN_LETTERS)])
		buf_put(out, whole.data, whole.size);
	else
		put_text(out, whole.data, whole.size);
}

static void put_heading(struct csv_table *table, struct buf *out)
{
	const char *first = table->first_columns;

	buf_puts(out, first);
	vec_each(column, &table->values) {
		bool is_taken =
			column->side == SIDE_BEGIN && (is_among(column->argument, first) ||
						       is_among(column->argument, LAST_COLUMNS));

		put_column(out, is_taken ? "args." : side_prefix(column->side), column->argument,
			   "");
	}
	buf_puts(out, "," LAST_COLUMNS);
	vec_each(column, &table->labels)
		put_column(out, side_prefix(column->side), column->argument, ".label");
	buf_putc(out, '\n');
}

struct sdt_error *csv_table_write(struct csv_table *table, struct output_buffer *output)
{
	struct buf *out = &output->buf, *row = &table->row;
	struct spooled spooled;

	if (fflush(table->spool) != 0 || fseek(table->spool, 0, SEEK_SET) != 0)
		return spool_error();
	put_heading(table, out);
	/* The row's buffer has held each of them. */
	while (fread_unlocked(&spooled, sizeof(spooled), 1, table->spool)) {
		if (!fread_unlocked(row->data, spooled.size, 1, table->spool))
			return spool_error();
		buf_put(out, row->data, spooled.gap_at);
		buf_fill(out, ',', table->values.count - spooled.values);
		buf_put(out, row->data + spooled.gap_at, spooled.size - spooled.gap_at);
		buf_fill(out, ',', table->labels.count - spooled.labels);
		buf_putc(out, '\n');
		TRY(output_buffer_flush_if_full(output));
	}
	return ferror(table->spool) ? spool_error() : NULL;
}

struct buf *csv_table_row(struct csv_table *table)
{
	return &table->row;
}

struct sdt_error *csv_table_add_site(struct csv_table *table, const struct trace_site *site)
{
	TRY(vec_reserve(&table->layouts, (size_t)site->id + 1));
	memset(table->layouts.items[site->id], 0, sizeof(*table->layouts.items));
	return NULL;
}

struct sdt_error *csv_table_new(const char *first_columns, struct csv_table **table)
{
	const char *folder = getenv("TMPDIR");
	AUTO(buf) path = { 0 };
	AUTO_FD int fd = -1;

	TRY_ALLOC(*table = calloc(1, sizeof(**table)));
	(*table)->first_columns = first_columns;
	buf_printf(&path, "%s/sdt-export-XXXXXX", folder && *folder ? folder : P_tmpdir);
	TRY(buf_check(&path));
	fd = mkostemp(path.data, O_CLOEXEC);
	if (fd < 0 || unlink(path.data) < 0 || !((*table)->spool = fdopen(fd, "w+")))
		return spool_error();
	fd_take(&fd);
	return NULL;
}

void csv_table_free(struct csv_table *table)
{
	if (!table)
		return;
	if (table->spool)
		fclose(table->spool);
	vec_free(&table->values);
	vec_free(&table->labels);
	vec_free(&table->layouts);
	buf_release(&table->row);
	buf_release(&table->text);
	free(table);
}
