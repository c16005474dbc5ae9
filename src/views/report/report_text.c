/* A report as tables and histograms for a person. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/escape.h"
#include "base/units.h"
#include "sum/numbers.h"
#include "views/print/render.h"
#include "views/print/table.h"
#include "views/report/call_text.h"
#include "views/report/report.h"

#define BAR_WIDTH 40
/* A longer run of empty bars is shown as one line. */
#define EMPTY_BARS_MAX 6
#define HISTOGRAMS_MAX 10
#define DIM "\033[2m"

struct page {
	struct report *report;
	const struct report_style *style;
	struct output_buffer *output;
	struct buf *out;
};

typedef struct short_text number_format(double number);

static struct short_text as_duration(double ns)
{
	return format_duration(ns < 0x1p64 ? (uint64_t)ns : UINT64_MAX);
}

static struct short_text as_number(double number)
{
	struct short_text out;

	if (number == trunc(number) && fabs(number) <= 0x1p53)
		snprintf(out.text, sizeof(out.text), "%s%.28s", number < 0 ? "-" : "",
			 format_count((uint64_t)fabs(number)).text);
	else
		snprintf(out.text, sizeof(out.text), "%.6g", number);
	return out;
}

static struct short_text as_rate(uint64_t count, uint64_t span_ns)
{
	double rate = span_ns ? (double)count * NS_PER_S / (double)span_ns : 0;
	struct short_text out = { "-" };

	if (rate >= 99.5)
		return as_number(nearest_whole(rate));
	if (span_ns)
		snprintf(out.text, sizeof(out.text), rate >= 1 ? "%.1f" : "%.2g", rate);
	return out;
}

static void put_name(struct buf *out, const char *name)
{
	escape_terminal(out, name, strlen(name));
}

struct sdt_error *report_table(struct text_table *table, bool has_heading,
			       const struct report_style *style, struct output_buffer *output)
{
	const char *heading = has_heading && style->colour ? DIM : NULL;

	return text_table_write(table, &(struct text_table_style){ style->width, heading }, output);
}

static struct sdt_error *put_table(const struct page *page, struct text_table *table,
				   bool has_heading)
{
	return report_table(table, has_heading, page->style, page->output);
}

static void end_heading(struct text_table *table, const struct key *key)
{
	key_names_text(text_table_last_cell(table), key);
	text_table_end_row(table);
}

void report_rest(struct buf *out, uint64_t keys)
{
	if (keys)
		buf_printf(out, "  and %s more; --top 0 shows all\n", format_count(keys).text);
}

static struct sdt_error *put_counts(const struct page *page)
{
	const struct report *report = page->report;
	AUTO(group_list) ranked = { 0 };
	AUTO(text_table) table = { 0 };

	TRY(groups_rank(&report->counts, ORDER_COUNT, page->style->top, &ranked));
	text_table_cells(&table, (const char *[]){ "hits", "per second", "share", NULL });
	end_heading(&table, report_hit_key(report));
	vec_each(group, &ranked) {
		char share[16];

		snprintf(share, sizeof(share), "%.1f%%",
			 100 * (double)(*group)->count / (double)report->coverage.hits);
		text_table_cell(&table, format_count((*group)->count).text);
		text_table_cell(&table,
				as_rate((*group)->count, coverage_span_ns(&report->coverage)).text);
		text_table_cell(&table, share);
		key_text(text_table_last_cell(&table), report_hit_key(report), (*group)->key);
		text_table_end_row(&table);
	}
	buf_putc(page->out, '\n');
	TRY(put_table(page, &table, true));
	report_rest(page->out, report->counts.list.count - ranked.count);
	return NULL;
}

static void put_bar(const struct page *page, struct text_table *table, const struct bar *bar,
		    uint64_t tallest, number_format *format)
{
	static const char *const eighths[] = { "", "▏", "▎", "▍", "▌", "▋", "▊", "▉" };
	size_t width = page->style->width && page->style->width < 80 ? BAR_WIDTH / 2 : BAR_WIDTH;
	size_t length = (size_t)ceil(8 * (double)width * (double)bar->count / (double)tallest);

	text_table_cell(table, format(bar->from).text);
	text_table_cell(table, bar->from == 0 ? "" : "to");
	text_table_cell(table, bar->from == 0 ? "" : format(bar->to).text);
	text_table_cell(table, format_count(bar->count).text);
	for (size_t i = 0; i < (page->style->unicode ? length : length + 7) / 8; i++)
		buf_puts(text_table_last_cell(table), page->style->unicode ? "█" : "#");
	buf_puts(text_table_last_cell(table), page->style->unicode ? eighths[length % 8] : "");
	text_table_end_row(table);
}

/* The empty bars between two others of one sign. */
static void put_gap(const struct page *page, struct text_table *table, double from, double to,
		    number_format *format)
{
	int steps = (from > 0 && to > 0) || (from < 0 && to < 0)
			    ? exponent_of(to) - exponent_of(from)
			    : 0;

	if (abs(steps) > EMPTY_BARS_MAX + 1) {
		text_table_cell(table, "...");
		text_table_end_row(table);
		return;
	}
	for (int i = 1; i < abs(steps); i++) {
		double empty = ldexp(from, steps < 0 ? -i : i);

		put_bar(page, table, &(struct bar){ empty, 2 * empty, 0 }, 1, format);
	}
}

static struct sdt_error *put_histogram(const struct page *page, struct distribution *numbers,
				       number_format *format)
{
	AUTO(bars) bars = { 0 };
	AUTO(text_table) table = { 0 };
	uint64_t tallest = 1;

	TRY(distribution_bars(numbers, &bars));
	vec_each(bar, &bars)
		tallest = MAX(tallest, bar->count);
	vec_each(bar, &bars) {
		if (bar > bars.items)
			put_gap(page, &table, bar[-1].from, bar->from, format);
		put_bar(page, &table, bar, tallest, format);
	}
	return put_table(page, &table, false);
}

static void put_spread(struct text_table *table, struct distribution *numbers,
		       number_format *format)
{
	text_table_cell(table, format_count(numbers->count).text);
	if (!numbers->count) {
		text_table_cells(table, (const char *[]){ "-", "-", "-", "-", NULL });
		return;
	}
	text_table_cell(table, format(numbers->total).text);
	text_table_cell(table, format(distribution_percentile(numbers, 50)).text);
	text_table_cell(table, format(distribution_percentile(numbers, 99)).text);
	text_table_cell(table, format(numbers->most).text);
}

static struct sdt_error *put_values(const struct page *page)
{
	const struct report *report = page->report;
	AUTO(group_list) ranked = { 0 };
	AUTO(text_table) table = { 0 };

	TRY(groups_rank(&report->values, page->style->order, page->style->top, &ranked));
	text_table_cells(&table, (const char *[]){ "count", "total", "p50", "p99", "max", "min",
						   "missing", NULL });
	end_heading(&table, report_hit_key(report));
	vec_each(group, &ranked) {
		struct distribution *numbers = &(*group)->numbers;

		put_spread(&table, numbers, as_number);
		text_table_cell(&table, numbers->count ? as_number(numbers->least).text : "-");
		text_table_cell(&table, format_count((*group)->count - numbers->count).text);
		key_text(text_table_last_cell(&table), report_hit_key(report), (*group)->key);
		text_table_end_row(&table);
	}
	text_title(page->out, report->options->hist.names[0], page->style->colour);
	buf_putc(page->out, '\n');
	TRY(put_table(page, &table, true));
	report_rest(page->out, report->values.list.count - ranked.count);
	for (size_t i = 0; i < ranked.count && i < HISTOGRAMS_MAX; i++) {
		if (!ranked.items[i]->numbers.count)
			continue;
		buf_puts(page->out, "\n  ");
		key_text(page->out, report_hit_key(report), ranked.items[i]->key);
		buf_putc(page->out, '\n');
		TRY(put_histogram(page, &ranked.items[i]->numbers, as_number));
	}
	return NULL;
}

static void put_latency_row(struct text_table *table, struct group *group, const struct group *all)
{
	put_spread(table, &group->numbers, as_duration);
	if (all->unmatched_begins || all->unmatched_ends)
		text_table_cell(table,
				format_count(group->unmatched_begins + group->unmatched_ends).text);
	if (all->spanning_loss)
		text_table_cell(table, format_count(group->spanning_loss).text);
}

static struct sdt_error *put_latency_table(const struct page *page,
					   const struct latencies *latencies)
{
	const struct key *by = latencies->pair->key;
	const struct group *all = latencies->all;
	AUTO(group_list) ranked = { 0 };
	AUTO(text_table) table = { 0 };

	TRY(groups_rank(&latencies->groups, page->style->order, page->style->top, &ranked));
	text_table_cells(&table, (const char *[]){ "count", "total", "p50", "p99", "max", NULL });
	if (all->unmatched_begins || all->unmatched_ends)
		text_table_cell(&table, "unmatched");
	if (all->spanning_loss)
		text_table_cell(&table, "span loss");
	end_heading(&table, by);
	if (by->count && latencies->groups.list.count != 1) {
		put_latency_row(&table, latencies->all, all);
		buf_puts(text_table_last_cell(&table), "(all)");
		text_table_end_row(&table);
	}
	vec_each(group, &ranked) {
		put_latency_row(&table, *group, all);
		key_text(text_table_last_cell(&table), by, (*group)->key);
		text_table_end_row(&table);
	}
	TRY(put_table(page, &table, true));
	report_rest(page->out, latencies->groups.list.count - ranked.count);
	return NULL;
}

void report_untimed(struct buf *out, const struct untimed *untimed)
{
	const struct {
		uint64_t count;
		const char *noun, *why;
	} parts[] = {
		{ untimed->failed, "call", "that failed" },
		{ untimed->begins, "begin", "without an end" },
		{ untimed->ends, "end", "without a begin" },
		{ untimed->spanning_loss, "pair", "during a loss" },
	};
	bool any = false;

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		if (!parts[i].count)
			continue;
		buf_printf(out, "%s%s %s%s %s",
			   any ? ", " : "  not timed: ", format_count(parts[i].count).text,
			   parts[i].noun, plural(parts[i].count), parts[i].why);
		any = true;
	}
	buf_puts(out, any ? "\n" : "");
	if (untimed->guessed)
		buf_printf(out,
			   "  guessed: the begin of %s call%s, since the arguments left doubt; "
			   "--match names those that tell\n",
			   format_count(untimed->guessed).text, plural(untimed->guessed));
}

/* Calls inside others of their pair count twice in the total. */
static void put_nesting(struct buf *out, const struct group *all)
{
	if ((double)all->outermost_ns < all->numbers.total)
		buf_printf(out, "  these calls nest: %s in the outermost, %s of self time\n",
			   format_duration(all->outermost_ns).text,
			   format_duration(all->self_ns).text);
	else if ((double)all->self_ns < all->numbers.total)
		buf_printf(out, "  self time, less that of inner calls: %s\n",
			   format_duration(all->self_ns).text);
}

static struct sdt_error *put_calls(const struct page *page, const char *heading,
				   const struct slow_calls *calls)
{
	AUTO(text_table) table = { 0 };

	if (!calls->count)
		return NULL;
	text_table_cells(&table, (const char *[]){ heading, "at second", "tid", NULL });
	buf_puts(text_table_last_cell(&table), "arguments");
	text_table_end_row(&table);
	vec_each(slow, calls) {
		const struct trace_event *begin = slow->call->begin;
		char text[32];

		text_table_cell(&table, format_duration(slow->call->duration_ns).text);
		snprintf(text, sizeof(text), "%.6f",
			 coverage_second(&page->report->coverage, begin->time_ns));
		text_table_cell(&table, text);
		snprintf(text, sizeof(text), "%" PRId32, begin->thread.tid);
		text_table_cell(&table, begin->thread.tid < 0 ? "?" : text);
		call_arguments(text_table_last_cell(&table), slow->call);
		text_table_end_row(&table);
	}
	buf_putc(page->out, '\n');
	return put_table(page, &table, true);
}

static struct sdt_error *put_latencies(const struct page *page, const struct latencies *latencies)
{
	const struct pair *pair = latencies->pair;
	struct group *all = latencies->all;

	text_title(page->out, pair->is_status ? pair->name : pair->begin, page->style->colour);
	if (!pair->is_status) {
		buf_puts(page->out, " to ");
		put_name(page->out, pair->end);
	}
	buf_putc(page->out, '\n');
	if (all->count || (latencies->pair->key->count && latencies->groups.list.count))
		TRY(put_latency_table(page, latencies));
	else
		buf_puts(page->out, "  " NO_CALLS_TEXT "\n");
	put_nesting(page->out, all);
	report_untimed(page->out,
		       &(struct untimed){ all->failed, all->unmatched_begins - all->failed,
					  all->unmatched_ends, all->spanning_loss, all->guessed });
	if (all->count > 1) {
		buf_putc(page->out, '\n');
		TRY(put_histogram(page, &all->numbers, as_duration));
	}
	TRY(put_calls(page, "slowest", &latencies->slowest));
	return put_calls(page, "open for at least", &latencies->open);
}

struct sdt_error *report_text(struct report *report, const struct report_style *style,
			      struct output_buffer *output)
{
	const struct page page = { report, style, output, &output->buf };

	coverage_text(page.out, &report->coverage);
	if (report->counts.list.count)
		TRY(put_counts(&page));
	if (report->values.list.count)
		TRY(put_values(&page));
	vec_each(latencies, &report->latencies)
		if (report_shows(latencies))
			TRY(put_latencies(&page, latencies));
	if (report_emptiness(report))
		buf_printf(page.out, "\n%s\n", report_emptiness(report));
	return output_buffer_flush(output);
}
