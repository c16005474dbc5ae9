/*
 * One row for each hit or call, and one column for each name of an argument. A library that was
 * loaded late brings new names, so the rows wait in a temporary file until the heading is known.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#include "analyze/export/export.h"
#include "analyze/print/render.h"
#include "base/escape.h"
#include "base/labels.h"
#include "base/units.h"

#define COLUMNS_MAX 1024
#define PLAIN_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

#define NO_COLUMN UINT16_MAX

/* The columns before and after those of the arguments. The names of values come last of all. */
#define HIT_COLUMNS "time_ns,cpu,pid,tid,comm,probe"
#define CALL_COLUMNS                                                                               \
	"time_ns,wall_ns,wall_time,duration_ns,self_ns,on_cpu_ns,runnable_ns,blocked_ns,"          \
	"pid,tid,comm,pair,outcome,key"
#define LAST_COLUMNS "truncated,unavailable,stack"

enum side {
	SIDE_BEGIN, /* or a hit by itself */
	SIDE_END,
	SIDE_COUNT,
};

struct column {
	const char *argument;
	enum side side;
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

struct csv {
	const struct export_options *options;
	struct output_buffer *output;
	const struct trace_header *header;
	struct calls *calls; /* NULL if the rows are hits */
	FILE *spool;
	struct columns values, labels;
	VEC(struct layout[SIDE_COUNT]) layouts; /* by the site's id */
	struct buf row, text, key;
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

static void put_number_cell(struct buf *out, bool is_known, uint64_t number)
{
	buf_putc(out, ',');
	if (is_known)
		buf_unsigned(out, number);
}

static void put_value(struct csv *csv, const struct cell *cell)
{
	enum value_type type = cell->argument->type;
	struct value whole = *cell->value;

	if (whole.state != VALUE_PRESENT)
		return;
	whole.truncated = false;
	csv->text.size = 0;
	if (type == TYPE_STR) {
		put_text(&csv->row, whole.bytes, whole.size);
	} else if (value_type_is_array(type)) {
		print_value_json(&csv->text, type, &whole);
		put_text(&csv->row, csv->text.data, csv->text.size);
	} else {
		print_value_text(&csv->row, type, &whole);
	}
}

static void put_label(struct csv *csv, const struct cell *cell)
{
	csv->text.size = 0;
	if (label_put(&csv->text, cell->argument, cell->value))
		put_text(&csv->row, csv->text.data, csv->text.size);
}

/* Gives the number of columns that it has filled. */
static uint16_t put_cells(struct csv *csv, const struct cells *cells,
			  void (*put)(struct csv *csv, const struct cell *cell))
{
	uint16_t filled = 0;

	for (const struct cell *cell = cells->items; cell < cells->items + cells->count; cell++) {
		buf_fill(&csv->row, ',', cell->column + 1U - filled);
		put(csv, cell);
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

static struct sdt_error *make_layout(struct csv *csv, const struct trace_site *site, enum side side,
				     struct layout *layout)
{
	for (uint8_t i = 0; i < site->argument_count; i++) {
		struct column column = { site->arguments[i].name, side };

		TRY(find_column(&csv->values, column, &layout->values[i]));
		layout->labels[i] = NO_COLUMN;
		if (site->arguments[i].labels)
			TRY(find_column(&csv->labels, column, &layout->labels[i]));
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

static const char *side_prefix(enum side side)
{
	return side == SIDE_END ? "end." : "";
}

static void put_flagged_names(struct csv *csv, const struct cells *cells, bool truncated)
{
	csv->text.size = 0;
	for (const struct cell *cell = cells->items; cell < cells->items + cells->count; cell++)
		if (truncated ? cell->value->truncated : cell->value->state == VALUE_UNAVAILABLE)
			buf_printf(&csv->text, "%s%s%s", csv->text.size ? " " : "",
				   side_prefix(csv->values.items[cell->column].side),
				   cell->argument->name);
	put_text_cell(&csv->row, csv->text.data, csv->text.size);
}

static struct sdt_error *spool_error(void)
{
	return error_hint(error_system(errno, "cannot keep the rows in a temporary file"),
			  "set TMPDIR to a folder with room for the whole export");
}

/* Adds the arguments and the last columns. Either hit may be NULL, and so may the stack. */
static struct sdt_error *end_row(struct csv *csv, const struct trace_event *const hits[SIDE_COUNT],
				 const char *stack)
{
	struct cells values, labels;
	struct buf *row = &csv->row;
	struct spooled spooled;

	values.count = labels.count = 0;
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		const struct trace_hit *hit = hits[side] ? &hits[side]->hit : NULL;
		struct layout *layout = hit ? &csv->layouts.items[hit->site->id][side] : NULL;

		if (!hit)
			continue;
		if (!layout->is_made)
			TRY(make_layout(csv, hit->site, side, layout));
		add_cells(&values, hit, layout->values);
		add_cells(&labels, hit, layout->labels);
	}
	spooled.values = put_cells(csv, &values, put_value);
	spooled.gap_at = (uint32_t)row->size;
	put_flagged_names(csv, &values, true);
	put_flagged_names(csv, &values, false);
	put_text_cell(row, stack, stack ? strlen(stack) : 0);
	spooled.labels = put_cells(csv, &labels, put_label);
	TRY(buf_check(&csv->text));
	TRY(buf_check(&csv->key));
	TRY(buf_check(row));
	spooled.size = (uint32_t)row->size;
	if (!fwrite_unlocked(&spooled, sizeof(spooled), 1, csv->spool) ||
	    !fwrite_unlocked(row->data, row->size, 1, csv->spool))
		return spool_error();
	row->size = 0;
	return NULL;
}

static void put_thread(struct buf *row, const struct trace_thread *thread)
{
	put_id_cell(row, thread->pid);
	put_id_cell(row, thread->tid);
	put_text_cell(row, thread->comm, strlen(thread->comm));
}

/* NULL if the hit has none. */
static const char *stack_text(struct csv *csv, const struct trace_hit *hit)
{
	if (!hit->stack)
		return NULL;
	csv->key.size = 0;
	export_stack_names(&csv->key, hit->stack, ';');
	return buf_text(&csv->key);
}

static struct sdt_error *put_hit(struct csv *csv, const struct trace_event *event)
{
	struct buf *row = &csv->row;

	buf_unsigned(row, event->time_ns);
	put_id_cell(row, event->cpu);
	put_thread(row, &event->thread);
	put_text_cell(row, event->hit.site->probe, strlen(event->hit.site->probe));
	return end_row(csv, (const struct trace_event *[]){ event, NULL },
		       stack_text(csv, &event->hit));
}

/* The time on the monotonic clock, since 1970, and as a date in UTC that SQL and spreadsheets read.
 */
static void put_times(struct csv *csv, uint64_t time_ns)
{
	uint64_t wall_ns = csv->header->wall_ns + (time_ns - csv->header->start_ns);
	time_t seconds = (time_t)(wall_ns / NS_PER_S);
	struct buf *row = &csv->row;
	char date[32];
	struct tm utc;

	buf_unsigned(row, time_ns);
	put_number_cell(row, true, wall_ns);
	buf_put(row, date, strftime(date, sizeof(date), ",%FT%T.", gmtime_r(&seconds, &utc)));
	print_digits(row, wall_ns % NS_PER_S, 9);
	buf_putc(row, 'Z');
}

static void put_durations(struct csv *csv, const struct call *call)
{
	uint64_t states[SHARE_BLOCKED + 1] = { 0 };

	put_number_cell(&csv->row, call_is_timed(call), call->duration_ns);
	put_number_cell(&csv->row, call_is_timed(call), call->self_ns);
	vec_each(share, &call->parts.shares)
		states[share->state] += share->ns;
	for (enum share_state state = SHARE_ON_CPU; state <= SHARE_BLOCKED; state++)
		put_number_cell(&csv->row, call_is_timed(call) && csv->header->has_waits,
				states[state]);
}

static struct sdt_error *put_call(struct csv *csv, const struct call *call)
{
	static const char *const outcomes[] = {
		[CALL_WHOLE] = ",whole",	   [CALL_FAILED] = ",failed",
		[CALL_SPANS_LOSS] = ",spans_loss", [CALL_NO_END] = ",no_end",
		[CALL_NO_BEGIN] = ",no_begin",
	};
	struct buf *row = &csv->row;

	if (call->begin)
		put_times(csv, call->begin->time_ns);
	else
		buf_puts(row, ",,");
	put_durations(csv, call);
	put_thread(row, &(call->begin ? call->begin : call->end)->thread);
	put_text_cell(row, call->pair->name, strlen(call->pair->name));
	buf_puts(row, call->guessed && call->outcome == CALL_WHOLE ? ",guessed"
								   : outcomes[call->outcome]);
	csv->text.size = 0;
	call_key(call, &csv->key);
	TRY(buf_check(&csv->key));
	key_text(&csv->text, call->pair->key, csv->key.data);
	put_text_cell(row, csv->text.data, csv->text.size);
	return end_row(csv, (const struct trace_event *[]){ call->begin, export_own_end(call) },
		       call->user);
}

/* A call does not keep the stack of its begin, so it waits in the call's `user`. */
static struct sdt_error *begin_call(void *context, struct call *call, const struct trace_event *hit)
{
	const char *stack = stack_text(context, &hit->hit);

	if (stack)
		TRY_ALLOC(call->user = strdup(stack));
	return NULL;
}

static void drop_stack(struct call *call)
{
	free(TAKE(call->user));
}

static struct sdt_error *end_call(void *context, struct call *call)
{
	if (call->selected)
		TRY(put_call(context, call));
	drop_stack(call);
	return NULL;
}

static struct sdt_error *csv_put(void *exporter, const struct trace_event *event)
{
	struct csv *csv = exporter;

	if (event->type == TRACE_HEADER)
		csv->header = event->header;
	if (event->type == TRACE_SITE) {
		TRY(vec_reserve(&csv->layouts, (size_t)event->site->id + 1));
		memset(csv->layouts.items[event->site->id], 0, sizeof(*csv->layouts.items));
	}
	if (csv->calls)
		return calls_put(csv->calls, event);
	return export_wants(event) ? put_hit(csv, event) : NULL;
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

static void put_heading(struct csv *csv, struct buf *out)
{
	const char *first = csv->calls ? CALL_COLUMNS : HIT_COLUMNS;

	buf_puts(out, first);
	vec_each(column, &csv->values) {
		bool is_taken =
			column->side == SIDE_BEGIN && (is_among(column->argument, first) ||
						       is_among(column->argument, LAST_COLUMNS));

		put_column(out, is_taken ? "args." : side_prefix(column->side), column->argument,
			   "");
	}
	buf_puts(out, "," LAST_COLUMNS);
	vec_each(column, &csv->labels)
		put_column(out, side_prefix(column->side), column->argument, ".label");
	buf_putc(out, '\n');
}

static struct sdt_error *csv_finish(void *exporter)
{
	struct csv *csv = exporter;
	struct buf *out = &csv->output->buf, *row = &csv->row;
	struct spooled spooled;

	if (csv->calls) {
		TRY(key_check(&csv->options->report->calls.by, "--by"));
		TRY(calls_finish(csv->calls));
	}
	if (fflush(csv->spool) != 0 || fseek(csv->spool, 0, SEEK_SET) != 0)
		return spool_error();
	put_heading(csv, out);
	/* The row's buffer has held each of them. */
	while (fread_unlocked(&spooled, sizeof(spooled), 1, csv->spool)) {
		if (!fread_unlocked(row->data, spooled.size, 1, csv->spool))
			return spool_error();
		buf_put(out, row->data, spooled.gap_at);
		buf_fill(out, ',', csv->values.count - spooled.values);
		buf_put(out, row->data + spooled.gap_at, spooled.size - spooled.gap_at);
		buf_fill(out, ',', csv->labels.count - spooled.labels);
		buf_putc(out, '\n');
		TRY(output_buffer_flush_if_full(csv->output));
	}
	return ferror(csv->spool) ? spool_error() : output_buffer_flush(csv->output);
}

static struct sdt_error *csv_open(const struct export_options *options,
				  struct output_buffer *output, void **exporter)
{
	const char *folder = getenv("TMPDIR");
	struct csv *csv = calloc(1, sizeof(*csv));
	AUTO(buf) path = { 0 };
	AUTO_FD int fd = -1;

	TRY_ALLOC(*exporter = csv);
	*csv = (struct csv){ .options = options, .output = output };
	buf_printf(&path, "%s/sdt-export-XXXXXX", folder && *folder ? folder : P_tmpdir);
	TRY(buf_check(&path));
	fd = mkostemp(path.data, O_CLOEXEC);
	if (fd < 0 || unlink(path.data) < 0 || !(csv->spool = fdopen(fd, "w+")))
		return spool_error();
	fd_take(&fd);
	if (!options->calls)
		return NULL;
	options->report->calls.wants_parts = true;
	return calls_new(&options->report->calls,
			 (struct calls_consumer){ .begin = begin_call,
						  .end = end_call,
						  .discard = drop_stack,
						  .context = csv },
			 &csv->calls);
}

static void csv_close(void *exporter)
{
	struct csv *csv = exporter;

	if (csv->spool)
		fclose(csv->spool);
	if (csv->calls)
		calls_free(csv->calls);
	vec_free(&csv->values);
	vec_free(&csv->labels);
	vec_free(&csv->layouts);
	buf_release(&csv->row);
	buf_release(&csv->text);
	buf_release(&csv->key);
	free(csv);
}

const struct export_format csv_format = {
	.name = "csv",
	.open = csv_open,
	.put = csv_put,
	.finish = csv_finish,
	.close = csv_close,
};
