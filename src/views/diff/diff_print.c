#include "views/diff/diff_print.h"

#include <math.h>
#include <stdio.h>

#include "base/json.h"
#include "base/units.h"
#include "sum/numbers.h"
#include "views/print/render.h"
#include "views/report/call_text.h"
#include "views/why/why.h"

/* Of the parts of a key's time, so many are shown, if they are at least a hundredth of its mean. */
#define PARTS_SHOWN 5
/* Wide enough for any duration, so that the columns of all keys line up. */
#define HEADINGS "   before", "    after", "    change"

static const char *const side_names[DIFF_SIDES] = { "before", "after" };

/* A number of both traces. NAN where a trace has none. */
struct both {
	double sides[DIFF_SIDES];
};

/* The time that a mean call spent in an inner pair, or in one state of its own. */
struct compared_part {
	const struct pair *pair; /* or NULL */
	const char *state;	 /* without a pair */
	struct both mean_ns;
};

DEFINE_LIST(compared_parts, struct compared_part)

static bool has_waits(const struct diff *diff, enum diff_side side)
{
	return diff->reports[side]->coverage.header->has_waits;
}

static const char *status_of(const struct diff_row *row)
{
	return !row->sides[DIFF_BEFORE].group  ? "new"
	       : !row->sides[DIFF_AFTER].group ? "vanished"
					       : "both";
}

static bool is_timed(const struct diff_calls *calls)
{
	return calls->group && calls->group->count;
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

/* Such as "-20%", or "x12" from twice as much on. */
static struct short_text as_ratio(struct both numbers)
{
	double ratio = numbers.sides[DIFF_AFTER] / numbers.sides[DIFF_BEFORE];
	struct short_text out = { "" };

	if (isfinite(ratio) && ratio >= 2)
		snprintf(out.text, sizeof(out.text), "x%.28s", as_amount(ratio).text);
	else if (isfinite(ratio))
		snprintf(out.text, sizeof(out.text), "%+d%%",
			 (int)nearest_whole(100 * (ratio - 1)));
	return out;
}

static double difference(struct both numbers)
{
	return numbers.sides[DIFF_AFTER] - numbers.sides[DIFF_BEFORE];
}

static struct short_text as_difference(struct both ns)
{
	double more_ns = difference(ns);
	struct short_text out = { "" };

	if (!isnan(more_ns))
		snprintf(out.text, sizeof(out.text), "%c%.28s", more_ns < 0 ? '-' : '+',
			 as_duration(fabs(more_ns)).text);
	return out;
}

/* Leaves the row open for what it is of. */
static struct buf *open_line(struct text_table *table, struct both numbers,
			     struct short_text (*format)(double), struct short_text change,
			     bool is_unsure)
{
	char marked[sizeof(change.text) + 1];

	snprintf(marked, sizeof(marked), "%s%s", change.text, is_unsure && *change.text ? "?" : "");
	text_table_cell(table, format(numbers.sides[DIFF_BEFORE]).text);
	text_table_cell(table, format(numbers.sides[DIFF_AFTER]).text);
	text_table_cell(table, marked);
	return text_table_last_cell(table);
}

static void put_line(struct text_table *table, const char *name, struct both numbers,
		     struct short_text (*format)(double), bool is_unsure)
{
	buf_puts(open_line(table, numbers, format, as_ratio(numbers), is_unsure), name);
	text_table_end_row(table);
}

static struct both percentiles(const struct diff_row *row, unsigned int percent)
{
	struct both found = { { NAN, NAN } };

	for (enum diff_side side = 0; side < DIFF_SIDES; side++)
		if (is_timed(&row->sides[side]))
			found.sides[side] =
				distribution_percentile(&row->sides[side].group->numbers, percent);
	return found;
}

static const char *name_of(const struct compared_part *part)
{
	return part->pair ? part->pair->name : part->state;
}

static struct sdt_error *add_share(struct compared_parts *parts, const struct diff_row *row,
				   enum diff_side side, const struct share *share, bool by_state)
{
	struct compared_part wanted = { share->pair,
					by_state ? share_state_name(share) : "self",
					{ { 0, 0 } } };
	size_t at = 0;

	while (at < parts->count && strcmp(name_of(&parts->items[at]), name_of(&wanted)) != 0)
		at++;
	if (!is_timed(&row->sides[!side]))
		wanted.mean_ns.sides[!side] = NAN;
	if (at == parts->count)
		TRY(vec_push(parts, wanted));
	parts->items[at].mean_ns.sides[side] +=
		(double)share->ns / (double)row->sides[side].group->count;
	return NULL;
}

static double greater(struct both numbers)
{
	const double *sides = numbers.sides;

	return isnan(sides[0]) || sides[1] > sides[0] ? sides[1] : sides[0];
}

static double weight_of(const struct compared_part *part)
{
	return isnan(difference(part->mean_ns)) ? greater(part->mean_ns)
						: fabs(difference(part->mean_ns));
}

static int compare_parts(const void *left, const void *right)
{
	double a = weight_of(left), b = weight_of(right);

	return a != b ? (a > b ? -1 : 1) : strcmp(name_of(left), name_of(right));
}

/* The greatest change first. A call's own time is split by state only if both traces have waits. */
static struct sdt_error *find_parts(const struct diff *diff, const struct diff_row *row,
				    struct compared_parts *parts)
{
	bool by_state = has_waits(diff, DIFF_BEFORE) && has_waits(diff, DIFF_AFTER);

	for (enum diff_side side = 0; side < DIFF_SIDES; side++)
		if (is_timed(&row->sides[side]))
			vec_each(share, &report_parts(row->sides[side].group)->shares)
				TRY(add_share(parts, row, side, share, by_state));
	if (parts->count)
		qsort(parts->items, parts->count, sizeof(*parts->items), compare_parts);
	return NULL;
}

static struct sdt_error *put_mean(struct text_table *table, const struct diff *diff,
				  const struct diff_row *row, bool is_unsure)
{
	AUTO(compared_parts) parts = { 0 };
	struct both mean_ns;
	size_t shown = 0;

	for (enum diff_side side = 0; side < DIFF_SIDES; side++)
		mean_ns.sides[side] = is_timed(&row->sides[side]) ? row->sides[side].mean_ns : NAN;
	TRY(find_parts(diff, row, &parts));
	if (parts.count == 1 && strcmp(name_of(parts.items), "self") == 0)
		parts.count = 0;
	buf_puts(open_line(table, mean_ns, as_duration, as_difference(mean_ns), is_unsure),
		 parts.count ? "mean, of which" : "mean");
	text_table_end_row(table);
	vec_each(part, &parts) {
		struct buf *name;

		if (greater(part->mean_ns) < greater(mean_ns) / 100 || shown++ >= PARTS_SHOWN)
			continue;
		name = open_line(table, part->mean_ns, as_duration, as_difference(part->mean_ns),
				 is_unsure);
		buf_puts(name, "  ");
		if (part->pair)
			pair_words(name, part->pair);
		else
			escape_terminal(name, part->state, strlen(part->state));
		text_table_end_row(table);
	}
	return NULL;
}

static void put_counts(struct text_table *table, const struct diff_row *row, bool is_unsure)
{
	struct both calls = { { 0, 0 } }, failed = calls, untimed = calls, rates = calls;

	for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
		const struct group *group = row->sides[side].group;

		if (!group)
			continue;
		calls.sides[side] = (double)group->count;
		failed.sides[side] = (double)group->failed;
		untimed.sides[side] = (double)(group->unmatched_begins - group->failed +
					       group->unmatched_ends + group->spanning_loss);
		rates.sides[side] = row->sides[side].per_second;
	}
	put_line(table, "calls", calls, as_amount, is_unsure);
	if (greater(failed) > 0)
		put_line(table, "failed", failed, as_amount, is_unsure);
	if (greater(untimed) > 0)
		put_line(table, "not timed", untimed, as_amount, is_unsure);
	put_line(table, "calls a second", rates, as_amount, is_unsure);
}

static struct sdt_error *put_key(const struct diff *diff, const struct diff_row *row,
				 const struct report_style *style, struct output_buffer *output)
{
	const struct diff_calls *named = diff_named_side(row);
	const struct pair *pair = named->latencies->pair;
	bool is_unsure = diff_has_fewer(row, DIFF_CALLS_MIN);
	AUTO(text_table) table = { 0 };
	AUTO(buf) title = { 0 };

	if (!row->sides[DIFF_BEFORE].group || !row->sides[DIFF_AFTER].group)
		buf_printf(&title, "%s%s: ", status_of(row), is_unsure ? "?" : "");
	escape_terminal(&title, pair->name, strlen(pair->name));
	buf_puts(&title, pair->key->count ? "  " : "");
	key_text(&title, pair->key, named->group->key);
	text_cut(&title, 0, style->width);
	text_title(&output->buf, buf_text(&title), style->colour);
	buf_putc(&output->buf, '\n');
	TRY(buf_check(&title));
	text_table_cells(&table, (const char *[]){ HEADINGS, NULL });
	buf_puts(text_table_last_cell(&table), is_unsure ? "(too few calls to tell)" : "");
	text_table_end_row(&table);
	put_counts(&table, row, is_unsure);
	put_line(&table, "p50", percentiles(row, 50), as_duration, is_unsure);
	put_line(&table, "p99", percentiles(row, 99), as_duration,
		 diff_has_fewer(row, DIFF_P99_CALLS_MIN));
	TRY(put_mean(&table, diff, row, is_unsure));
	return report_table(&table, true, style, output);
}

struct sdt_error *diff_text(const struct diff *diff, const char *const names[DIFF_SIDES],
			    const struct report_style *style, struct output_buffer *output)
{
	size_t shown = MIN(diff->rows.count, style->top);
	struct buf *out = &output->buf;
	bool any_marked = false;

	for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
		buf_printf(out, "%-6s  ", side_names[side]);
		escape_terminal(out, names[side], strlen(names[side]));
		buf_puts(out, ": ");
		coverage_text(out, &diff->reports[side]->coverage);
	}
	for (size_t i = 0; i < shown; i++) {
		TRY(put_key(diff, &diff->rows.items[i], style, output));
		any_marked |= diff_has_fewer(&diff->rows.items[i], DIFF_P99_CALLS_MIN);
	}
	buf_puts(out, shown < diff->rows.count ? "\n" : "");
	report_rest(out, diff->rows.count - shown);
	if (!diff->rows.count)
		buf_puts(out, "\n" NO_CALLS_TEXT "\n");
	if (any_marked)
		buf_printf(out,
			   "\n? may be chance: a trace has fewer than %d calls of the key, or %d "
			   "for p99\n",
			   DIFF_CALLS_MIN, DIFF_P99_CALLS_MIN);
	return output_buffer_flush(output);
}

static struct sdt_error *put_side_json(struct buf *out, const struct diff *diff,
				       const struct diff_row *row, enum diff_side side)
{
	const struct diff_calls *calls = &row->sides[side];

	buf_printf(out, ",\"%s\":", side_names[side]);
	if (!calls->group) {
		buf_puts(out, "null");
		return NULL;
	}
	TRY(report_latency_json(out, calls->latencies, calls->group));
	buf_printf(out, ",\"per_second\":%.6f", calls->per_second);
	TRY(parts_json(out, is_timed(calls) ? report_parts(calls->group) : &(struct breakdown){ 0 },
		       has_waits(diff, side)));
	buf_putc(out, '}');
	return NULL;
}

struct sdt_error *diff_json(const struct diff *diff, const struct report_style *style,
			    struct output_buffer *output)
{
	struct buf *out = &output->buf;

	for (size_t i = 0; i < MIN(diff->rows.count, style->top); i++) {
		const struct diff_row *row = &diff->rows.items[i];
		const struct diff_calls *named = diff_named_side(row);

		json_text(out, "{\"type\":\"diff\",\"pair\":", named->latencies->pair->name);
		buf_putc(out, ',');
		pair_key_json(out, named->latencies->pair, named->group->key);
		json_text(out, ",\"status\":", status_of(row));
		buf_printf(out, ",\"change_ns\":%.0f,\"few_calls\":%s,\"few_calls_for_p99\":%s",
			   row->change_ns, diff_has_fewer(row, DIFF_CALLS_MIN) ? "true" : "false",
			   diff_has_fewer(row, DIFF_P99_CALLS_MIN) ? "true" : "false");
		for (enum diff_side side = 0; side < DIFF_SIDES; side++)
			TRY(put_side_json(out, diff, row, side));
		buf_puts(out, "}\n");
		TRY(output_buffer_flush_if_full(output));
	}
	return output_buffer_flush(output);
}
