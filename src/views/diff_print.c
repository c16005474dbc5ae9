/* A comparison of two traces, for a person and as JSON Lines. */
#include <math.h>
#include <stdio.h>

#include "base/json.h"
#include "sum/numbers.h"
#include "views/diff.h"
#include "views/print/parts.h"
#include "views/print/render.h"
#include "views/print/rows.h"
#include "views/report.h"

/* Of a key's parts and functions, so many are shown, if they are at least a hundredth of its mean.
 */
#define PARTS_SHOWN 5
#define HOT_SHOWN 3

static const char *const side_names[DIFF_SIDES] = { "before", "after" };

/* The time that a mean call spent in each part, or in each function. */
struct means {
	VEC(struct mean {
		const char *name; /* escaped */
		struct both ns;
	}) list;
	struct strmap numbers; /* each one's index plus 1, by its name */
	struct arena arena;
	struct buf name;
};

static void means_release(struct means *means)
{
	vec_free(&means->list);
	strmap_release(&means->numbers);
	arena_release(&means->arena);
	buf_release(&means->name);
}

static const struct trace_header *header_of(const struct diff *diff, enum diff_side side)
{
	return diff->sums[side]->coverage.header;
}

static const char *status_of(const struct diff_row *row)
{
	return !row->sides[DIFF_BEFORE] ? "new" : !row->sides[DIFF_AFTER] ? "vanished" : "both";
}

static struct short_text as_duration(double ns)
{
	return isnan(ns) ? (struct short_text){ "-" }
			 : format_duration(ns < 0x1p64 ? (uint64_t)nearest_whole(ns) : UINT64_MAX);
}

static struct short_text as_amount(double number)
{
	struct short_text out;

	if (number >= 99.5 || number == trunc(number))
		return format_count((uint64_t)MIN(nearest_whole(number), 0x1p63));
	snprintf(out.text, sizeof(out.text), "%.3g", number);
	return out;
}

static double difference(struct both numbers)
{
	return numbers.sides[DIFF_AFTER] - numbers.sides[DIFF_BEFORE];
}

static double greater(struct both numbers)
{
	const double *sides = numbers.sides;

	return isnan(sides[0]) || sides[1] > sides[0] ? sides[1] : sides[0];
}

enum line_kind {
	LINE_AMOUNT, /* changes as in "-20%", or "x12" from twice as much on */
	LINE_TIME,   /* likewise */
	LINE_MEAN,   /* changes as in "+2.90 ms" */
};

static void put_line(struct table *table, enum line_kind kind, const char *name,
		     struct both numbers, bool is_unsure)
{
	double ratio = numbers.sides[DIFF_AFTER] / numbers.sides[DIFF_BEFORE];
	double more = difference(numbers);

	for (enum diff_side side = 0; side < DIFF_SIDES; side++)
		table_cell(
			table,
			(kind == LINE_AMOUNT ? as_amount : as_duration)(numbers.sides[side]).text);
	if (kind == LINE_MEAN && !isnan(more))
		buf_printf(&table->cells, "%c%s", more < 0 ? '-' : '+',
			   as_duration(fabs(more)).text);
	else if (isfinite(ratio) && ratio >= 2)
		buf_printf(&table->cells, "x%s", as_amount(ratio).text);
	else if (isfinite(ratio))
		buf_printf(&table->cells, "%+d%%", (int)nearest_whole(100 * (ratio - 1)));
	table_cell(table, is_unsure && table->cells.size > table->start ? "?" : "");
	table_end_row(table, name);
}

/* Adds to the one that means->name names, and empties that. */
static struct sdt_error *add_time(struct means *means, const struct diff_row *row,
				  enum diff_side side, double ns)
{
	const char *name = buf_text(&means->name);
	uintptr_t number = (uintptr_t)strmap_get(&means->numbers, name, means->name.size);
	struct both zero = diff_means(row);

	TRY(buf_check(&means->name));
	if (!number) {
		zero = (struct both){ { 0 * zero.sides[0], 0 * zero.sides[1] } };
		TRY_ALLOC(name = arena_printf(&means->arena, "  %s", name));
		TRY(vec_push(&means->list, (struct mean){ name, zero }));
		number = means->list.count;
		TRY(strmap_put(&means->numbers, means->name.data, means->name.size,
			       (void *)number));
	}
	means->list.items[number - 1].ns.sides[side] +=
		ns / (double)row->sides[side]->figures.times.count;
	means->name.size = 0;
	return NULL;
}

/* Own time is split by state, and functions are compared, only if both traces tell of them. */
static struct sdt_error *find_means(const struct diff *diff, const struct diff_row *row,
				    enum diff_side side, struct means *parts, struct means *hot)
{
	const struct trace_header *own = header_of(diff, side), *other = header_of(diff, !side);
	const struct breakdown *breakdown = &row->sides[side]->figures.parts;
	bool by_state = own->has_waits && other->has_waits;
	AUTO(causes) causes = { 0 };

	TRY(causes_find(&breakdown->shares, by_state, &causes));
	vec_each(cause, &causes) {
		cause_words(&parts->name, cause, by_state);
		TRY(add_time(parts, row, side, (double)cause->ns));
	}
	for (size_t i = 0; own->sample_hz && other->sample_hz && i < breakdown->hot.count; i++) {
		hot_name(&hot->name, breakdown->hot.items[i].function);
		TRY(add_time(hot, row, side,
			     (double)breakdown->hot.items[i].samples * NS_PER_S / own->sample_hz));
	}
	return NULL;
}

static double weight_of(const struct mean *mean)
{
	return isnan(difference(mean->ns)) ? greater(mean->ns) : fabs(difference(mean->ns));
}

static int compare_means(const void *left, const void *right)
{
	const struct mean *a = left, *b = right;

	return weight_of(a) != weight_of(b) ? (weight_of(a) > weight_of(b) ? -1 : 1)
					    : strcmp(a->name, b->name);
}

static void sort_means(struct means *means)
{
	if (means->list.count)
		qsort(means->list.items, means->list.count, sizeof(struct mean), compare_means);
}

/* Those that grew by more than a handful of samples can explain. */
static void put_hot(struct table *table, const struct diff *diff, const struct diff_row *row,
		    struct means *hot, bool is_unsure)
{
	size_t shown = 0;

	sort_means(hot);
	vec_each(mean, &hot->list) {
		double more_ns = difference(mean->ns);

		if (!(more_ns >= greater(diff_means(row)) / 100) || shown == HOT_SHOWN ||
		    more_ns * (double)row->sides[DIFF_AFTER]->figures.times.count *
				    header_of(diff, DIFF_AFTER)->sample_hz <
			    HOT_SAMPLES_MIN * NS_PER_S)
			continue;
		if (!shown++)
			table_row(table,
				  (const char *[]){ "", "", "", "functions that grew", NULL });
		put_line(table, LINE_MEAN, mean->name, mean->ns, is_unsure);
	}
}

static struct sdt_error *put_mean(struct table *table, const struct diff *diff,
				  const struct diff_row *row, bool is_unsure)
{
	AUTO(means) parts = { 0 }, hot = { 0 };
	struct both mean_ns = diff_means(row);
	size_t shown = 0;

	for (enum diff_side side = 0; side < DIFF_SIDES; side++)
		if (!isnan(mean_ns.sides[side]))
			TRY(find_means(diff, row, side, &parts, &hot));
	if (parts.list.count == 1 && strcmp(parts.list.items->name, "  self") == 0)
		parts.list.count = 0;
	put_line(table, LINE_MEAN, parts.list.count ? "mean, of which" : "mean", mean_ns,
		 is_unsure);
	sort_means(&parts);
	vec_each(part, &parts.list)
		if (greater(part->ns) >= greater(mean_ns) / 100 && shown++ < PARTS_SHOWN)
			put_line(table, LINE_MEAN, part->name, part->ns, is_unsure);
	put_hot(table, diff, row, &hot, is_unsure);
	return NULL;
}

static void put_counts(struct table *table, const struct diff_row *row, bool is_unsure)
{
	static const char *const names[] = { "calls", "failed", "guessed", "not timed" };
	struct both counts[ARRAY_SIZE(names)] = { 0 };

	for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
		const struct figures *figures =
			row->sides[side] ? &row->sides[side]->figures : NULL;

		if (!figures)
			continue;
		counts[0].sides[side] = (double)figures->times.count;
		counts[1].sides[side] = (double)figures->failed;
		counts[2].sides[side] = (double)figures->guessed;
		counts[3].sides[side] = (double)(figures->running + figures_untimed(figures));
	}
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (!i || greater(counts[i]) > 0)
			put_line(table, LINE_AMOUNT, names[i], counts[i], is_unsure);
}

static struct sdt_error *put_key(struct writer *writer, const struct diff *diff,
				 const struct diff_row *row)
{
	bool is_unsure = diff_has_fewer(row, DIFF_CALLS_MIN);
	const struct name *name = row->name;
	/* Wide enough for any duration, so that the columns of all keys line up. */
	AUTO(table) table = { .has_heading = true, .widths = { 9, 9, 10 } };
	struct buf *out = &writer->output.buf;

	buf_putc(out, '\n');
	writer_open_line(writer, 0);
	if (!row->sides[DIFF_BEFORE] || !row->sides[DIFF_AFTER])
		buf_printf(out, "%s%s: ", status_of(row), is_unsure ? "?" : "");
	put_escaped(out, name->pair->name);
	buf_puts(out, name->key->count ? "  " : "");
	name_text(out, name);
	writer_close_line(writer);
	table_row(&table, (const char *[]){ "before", "after", "change",
					    is_unsure ? "(too few calls to tell)" : "", NULL });
	put_counts(&table, row, is_unsure);
	put_line(&table, LINE_AMOUNT, "calls a second", diff_rates(diff, row), is_unsure);
	put_line(&table, LINE_TIME, "p50", diff_percentiles(row, 50), is_unsure);
	put_line(&table, LINE_TIME, "p99", diff_percentiles(row, 99),
		 diff_has_fewer(row, DIFF_P99_CALLS_MIN));
	TRY(put_mean(&table, diff, row, is_unsure));
	return writer_table(writer, &table);
}

static struct sdt_error *put_text(struct writer *writer, const struct diff *diff, size_t shown)
{
	struct buf *out = &writer->output.buf;
	bool any_marked = false;

	for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
		buf_printf(out, "%-6s  ", side_names[side]);
		put_escaped(out, diff->names[side]);
		buf_puts(out, ": ");
		coverage_text(out, &diff->sums[side]->coverage);
	}
	for (size_t i = 0; i < shown; i++) {
		TRY(put_key(writer, diff, &diff->rows.items[i]));
		any_marked |= diff_has_fewer(&diff->rows.items[i], DIFF_P99_CALLS_MIN);
	}
	buf_puts(out, shown < diff->rows.count ? "\n" : "");
	writer_rest(writer, diff->rows.count - shown);
	if (!diff->rows.count)
		buf_puts(out, "\n" NO_CALLS_TEXT "\n");
	if (any_marked)
		buf_printf(out,
			   "\n? may be chance: a trace has fewer than %d calls of the key, or %d "
			   "for p99\n",
			   DIFF_CALLS_MIN, DIFF_P99_CALLS_MIN);
	return NULL;
}

static struct sdt_error *put_object(struct writer *writer, const struct diff *diff,
				    const struct diff_row *row)
{
	struct buf *out = &writer->output.buf;

	json_text(out, "{\"type\":\"diff\",\"pair\":", row->name->pair->name);
	buf_putc(out, ',');
	name_json(out, row->name);
	json_text(out, ",\"status\":", status_of(row));
	number_json(out, "change", "_ns", nearest_whole(row->change_ns));
	json_bool(out, ",\"few_calls\":", diff_has_fewer(row, DIFF_CALLS_MIN));
	json_bool(out, ",\"few_calls_for_p99\":", diff_has_fewer(row, DIFF_P99_CALLS_MIN));
	for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
		json_text(out, ",", side_names[side]);
		buf_puts(out, row->sides[side] ? ":" : ":null");
		if (!row->sides[side])
			continue;
		TRY(report_latency_json(out, diff->sums[side], row->sides[side]));
		buf_printf(out, ",\"per_second\":%.6f", diff_rates(diff, row).sides[side]);
		TRY(parts_json(out, &row->sides[side]->figures.parts, header_of(diff, side)));
		buf_putc(out, '}');
	}
	return writer_end_object(writer);
}

struct sdt_error *diff_print(struct writer *writer, const struct diff *diff)
{
	size_t shown = MIN(diff->rows.count, writer->top);

	if (!writer->json)
		TRY(put_text(writer, diff, shown));
	for (size_t i = 0; writer->json && i < shown; i++)
		TRY(put_object(writer, diff, &diff->rows.items[i]));
	return output_buffer_flush(&writer->output);
}
