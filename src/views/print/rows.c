#include "views/print/rows.h"

#include <math.h>
#include <stdio.h>

#include "base/json.h"
#include "sum/numbers.h"
#include "views/print/call_text.h"
#include "views/print/parts.h"
#include "views/print/render.h"

#define PARTS_WIDTH_MIN 15
#define PARTS_WIDTH_MAX 64
#define BAR_WIDTH 40
/* A longer run of empty bars is shown as one line. */
#define EMPTY_BARS_MAX 6

static const char *const headings[] = {
	[COLUMN_COUNT] = "count",
	[COLUMN_CALLS] = "calls",
	[COLUMN_HITS] = "hits",
	[COLUMN_MISSING] = "missing",
	[COLUMN_RUN] = "run",
	[COLUMN_CALL_RATE] = "calls/s",
	[COLUMN_HIT_RATE] = "per second",
	[COLUMN_SHARE] = "share",
	[COLUMN_TOTAL] = "total",
	[COLUMN_SELF] = "self",
	[COLUMN_MIN] = "min",
	[COLUMN_P50] = "p50",
	[COLUMN_P99] = "p99",
	[COLUMN_MAX] = "max",
	[COLUMN_FAILED] = "failed",
	[COLUMN_GUESSED] = "guessed",
	[COLUMN_RUNNING] = "running",
	[COLUMN_UNMATCHED] = "unmatched",
	[COLUMN_SPAN_LOSS] = "span loss",
	[COLUMN_HELPERS] = "helpers",
	[COLUMN_HOT] = "hottest",
	[COLUMN_PARTS] = "where the time went",
};

static struct short_text format_number(double number, bool of_values)
{
	struct short_text out;

	if (!of_values)
		return format_duration(number < 0x1p64 ? (uint64_t)number : UINT64_MAX);
	if (number == trunc(number) && fabs(number) <= 0x1p53)
		snprintf(out.text, sizeof(out.text), "%s%.28s", number < 0 ? "-" : "",
			 format_count((uint64_t)fabs(number)).text);
	else
		snprintf(out.text, sizeof(out.text), "%.6g", number);
	return out;
}

struct short_text format_rate(uint64_t count, uint64_t span_ns)
{
	double rate = span_ns ? (double)count * NS_PER_S / (double)span_ns : 0;
	struct short_text out = { "-" };

	if (rate >= 99.5)
		return format_number(nearest_whole(rate), true);
	if (span_ns)
		snprintf(out.text, sizeof(out.text), rate >= 1 ? "%.1f" : "%.2g", rate);
	return out;
}

/* What a column shows of a node, if that is one number; else NAN. */
static double number_in(enum column column, struct figures *figures)
{
	struct distribution *times = &figures->times;

	switch (column) {
	case COLUMN_COUNT:
	case COLUMN_CALLS:
		return (double)times->count;
	case COLUMN_HITS:
		return (double)figures->hits;
	case COLUMN_MISSING:
		return (double)(figures->hits - times->count);
	case COLUMN_RUN:
	case COLUMN_RUNNING:
		return (double)figures->running;
	case COLUMN_FAILED:
		return (double)figures->failed;
	case COLUMN_GUESSED:
		return (double)figures->guessed;
	case COLUMN_UNMATCHED:
		return (double)figures_unmatched(figures);
	case COLUMN_SPAN_LOSS:
		return (double)figures->spanning_loss;
	case COLUMN_HELPERS:
		return figures->parts.helpers.count
			       ? (double)shares_total_ns(&figures->parts.helpers)
			       : NAN;
	case COLUMN_HOT:
		return hot_tells(&figures->parts);
	case COLUMN_P50:
	case COLUMN_P99:
		return times->count ? distribution_percentile(times, column == COLUMN_P50 ? 50 : 99)
				    : NAN;
	default:
		return !times->count	       ? NAN
		       : column == COLUMN_SELF ? (double)figures->self_ns
		       : column == COLUMN_MIN  ? times->least
		       : column == COLUMN_MAX  ? times->most
					       : times->total;
	}
}

/* A row whose calls all still run shows the parts of its oldest. */
static const struct shares *shares_of(const struct node *node)
{
	if (!node->figures.times.count && node->name->pair)
		vec_each(slow, &node->parent->figures.lists[LIST_RUNNING])
			if (slow->row == node)
				return &slow->call->parts.shares;
	return &node->figures.parts.shares;
}

static void put_cell(struct buf *out, const struct rows *rows, enum column column,
		     struct node *node, size_t room)
{
	struct figures *figures = &node->figures;
	bool is_time = (column >= COLUMN_TOTAL && column <= COLUMN_MAX) || column == COLUMN_HELPERS;
	double number = number_in(column, figures);
	size_t start = out->size;

	if (column == COLUMN_PARTS) {
		parts_text(out, shares_of(node), rows->has_waits, room);
	} else if (column == COLUMN_HOT) {
		hot_text(out, &figures->parts, 1);
		text_cut(out, start, room);
	} else if (column == COLUMN_SHARE) {
		buf_printf(out, "%.1f%%", 100 * (double)figures->hits / (double)rows->hits);
	} else if (node->name->kind == NAME_THREAD) {
		buf_putc(out, '-');
	} else if (column == COLUMN_CALL_RATE || column == COLUMN_HIT_RATE) {
		buf_puts(out,
			 format_rate(figures->times.count + figures->hits, rows->span_ns).text);
	} else {
		buf_puts(out, isnan(number)
				      ? "-"
				      : format_number(number, rows->of_values || !is_time).text);
	}
}

/* Leaves out the optional columns that are empty. Gives the room of each that has words. */
static size_t choose_columns(const struct writer *writer, const struct rows *rows,
			     const struct nodes *nodes, enum column *chosen)
{
	size_t left = writer->width, sharers = !rows->key || rows->key->count;

	for (const enum column *column = rows->columns; *column; column++) {
		bool is_used = *column < COLUMN_FAILED;

		for (size_t i = 0; !is_used && i < nodes->count; i++)
			is_used = number_in(*column, &nodes->items[i]->figures) > 0;
		if (is_used && (*column == COLUMN_PARTS || *column == COLUMN_HOT))
			sharers++;
		else if (is_used)
			left -= MIN(left, writer->tight ? 7U : 9U);
		if (is_used)
			*chosen++ = *column;
	}
	if (!writer->width)
		return PARTS_WIDTH_MAX;
	/* On the screen of top, the key counts twice. */
	return MIN(MAX(left / MAX(sharers + writer->tight, 1U), PARTS_WIDTH_MIN), PARTS_WIDTH_MAX);
}

struct sdt_error *rows_table(struct writer *writer, const struct rows *rows,
			     const struct nodes *nodes)
{
	AUTO(table) table = { .has_heading = true, .has_keys = true };
	enum column columns[TABLE_COLUMNS_MAX] = { 0 };
	size_t room = choose_columns(writer, rows, nodes, columns);
	/* Of several pairs, some may not have what --by names. */
	bool lacks_key = nodes->count == 1 && nodes->items[0]->name->kind == NAME_KEY &&
			 nodes->items[0]->name->pair && !name_has_key(nodes->items[0]->name);

	for (size_t i = 0; columns[i]; i++) {
		bool has_words = columns[i] == COLUMN_PARTS || columns[i] == COLUMN_HOT;

		table.left |= (uint32_t)has_words << i;
		/* The columns of a live table should not jump. */
		if (writer->tight && columns[i] != COLUMN_RUN)
			table.widths[i] = has_words ? PARTS_WIDTH_MIN : 6;
		table_cell(&table, writer->tight && columns[i] == COLUMN_PARTS
					   ? "time goes to"
					   : headings[columns[i]]);
	}
	if (!rows->heading && !lacks_key)
		key_names_text(&table.cells, rows->key);
	table_end_row(&table, rows->heading ? rows->heading : "");
	vec_each(node, nodes) {
		for (const enum column *column = columns; *column; column++) {
			put_cell(&table.cells, rows, *column, *node, room);
			if (writer->tight && *column >= COLUMN_TOTAL && *column <= COLUMN_MAX)
				table_tighten(&table);
			table_cell(&table, "");
		}
		if (rows->name)
			rows->name(&table.cells, *node, rows);
		else if (!lacks_key)
			name_text(&table.cells, (*node)->name);
		table_end_row(&table, "");
	}
	return writer_table(writer, &table);
}

void advice_lines(struct buf *out, const struct pair *pair, const char *label)
{
	AUTO(buf) advice = { 0 };

	pair_advice(&advice, pair);
	for (const char *line = buf_text(&advice); *line; line += *line == '\n') {
		size_t size = strcspn(line, "\n");

		put_escaped(out, label);
		buf_puts(out, *label ? ": " : "  ");
		escape_terminal(out, line, size);
		buf_putc(out, '\n');
		line += size;
	}
}

void rows_notes(struct writer *writer, const struct node *pair, bool with_running)
{
	const struct figures *figures = &pair->figures;
	const struct {
		uint64_t count;
		const char *noun, *why;
	} untimed[] = {
		{ figures->no_end + (with_running ? figures->running : 0), "begin",
		  "without an end" },
		{ figures->no_begin, "end", "without a begin" },
		{ figures->spanning_loss, "call", "during a loss" },
	};
	struct buf *out = &writer->output.buf;
	size_t start = out->size, cut = 0;

	for (size_t i = 0; i < ARRAY_SIZE(untimed); i++)
		if (untimed[i].count)
			buf_printf(out, "%s%s %s%s %s", out->size > start ? ", " : "  not timed: ",
				   format_count(untimed[i].count).text, untimed[i].noun,
				   plural(untimed[i].count), untimed[i].why);
	buf_puts(out, out->size > start ? "\n" : "");
	if (figures->guessed)
		buf_printf(out, "  guessed: which begin belongs to the end, in %s call%s\n",
			   format_count(figures->guessed).text, plural(figures->guessed));
	if (figures->began_before)
		buf_printf(out, "  longer than shown: %s call%s that began before the recording\n",
			   format_count(figures->began_before).text, plural(figures->began_before));
	node_each(row, pair)
		cut += name_is_cut(row->name);
	if (cut)
		buf_printf(out,
			   "  cut: %s key%s in \"...\", and may stand for several texts; record "
			   "with a larger --max-string\n",
			   format_count(cut).text, cut == 1 ? " ends" : "s end");
	advice_lines(out, pair->name->pair, "");
}

static void put_bar(const struct writer *writer, struct table *table, struct bar bar,
		    uint64_t tallest, bool of_values)
{
	static const char *const eighths[] = { "", "▏", "▎", "▍", "▌", "▋", "▊", "▉" };
	size_t width = writer->width && writer->width < 80 ? BAR_WIDTH / 2 : BAR_WIDTH;
	size_t length = (size_t)ceil(8 * (double)width * (double)bar.count / (double)tallest);

	table_cell(table, format_number(bar.from, of_values).text);
	table_cell(table, bar.from == 0 ? "" : "to");
	table_cell(table, bar.from == 0 ? "" : format_number(bar.to, of_values).text);
	table_cell(table, format_count(bar.count).text);
	for (size_t i = 0; i < (writer->unicode ? length : length + 7) / 8; i++)
		buf_puts(&table->cells, writer->unicode ? "█" : "#");
	table_end_row(table, writer->unicode ? eighths[length % 8] : "");
}

struct sdt_error *rows_histogram(struct writer *writer, struct distribution *numbers,
				 bool of_values)
{
	AUTO(bars) bars = { 0 };
	AUTO(table) table = { 0 };
	uint64_t tallest = 1;

	TRY(distribution_bars(numbers, &bars));
	vec_each(bar, &bars)
		tallest = MAX(tallest, bar->count);
	vec_each(bar, &bars) {
		/* Empty bars are shown only between two of one sign. */
		double last = bar > bars.items ? bar[-1].from : 0;
		bool same_sign = (last > 0 && bar->from > 0) || (last < 0 && bar->from < 0);
		int steps = same_sign ? exponent_of(bar->from) - exponent_of(last) : 0;

		if (abs(steps) > EMPTY_BARS_MAX + 1)
			table_row(&table, (const char *[]){ "...", "", NULL });
		for (int i = 1; abs(steps) <= EMPTY_BARS_MAX + 1 && i < abs(steps); i++) {
			double empty = ldexp(last, steps < 0 ? -i : i);

			put_bar(writer, &table, (struct bar){ empty, 2 * empty, 0 }, 1, of_values);
		}
		put_bar(writer, &table, *bar, tallest, of_values);
	}
	return writer_table(writer, &table);
}

void name_text(struct buf *out, const struct name *name)
{
	if (name->kind == NAME_KEY)
		key_text(out, name->key, name->bytes);
	else if (name->kind == NAME_THREAD)
		thread_text(out, name_thread(name), true);
	else if (name->kind == NAME_PAIR || name->kind == NAME_REST)
		buf_puts(out, name->kind == NAME_PAIR ? "(all)" : "(other keys)");
	else
		escape_terminal(out, name->bytes, name->size);
}

void name_json(struct buf *out, const struct name *name)
{
	if (name->key && name->key->count)
		key_json(out, name->key, name->bytes);
	else
		json_text(out, "\"key\":", name->pair->name);
}

bool name_has_key(const struct name *name)
{
	struct key_part part = { .absent = true };
	const char *bytes = name->bytes;

	for (uint8_t i = 0; i < name->key->count && part.absent; i++)
		bytes = key_decode(bytes, &part);
	return !part.absent;
}

bool name_is_cut(const struct name *name)
{
	const char *bytes = name->bytes;
	struct key_part part = { 0 };

	for (uint8_t i = 0; name->key && i < name->key->count && !part.value.truncated; i++)
		bytes = key_decode(bytes, &part);
	return part.value.truncated;
}
