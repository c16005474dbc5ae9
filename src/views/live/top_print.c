#include "views/live/top_print.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/json.h"
#include "base/units.h"
#include "views/print/render.h"
#include "views/why/why.h"

#define PIPE_WIDTH 120
#define PIPE_RUNNING 5
/* What the numbers of a row take. */
#define NUMBERS_WIDTH 33

const char *top_order_name(enum top_order order)
{
	static const char *const names[] = {
		"total time", "calls", "p50", "p99", "max", "running"
	};

	return names[order];
}

static uint64_t percentile(struct top_row *row, unsigned int percent)
{
	return row->durations.count ? (uint64_t)distribution_percentile(&row->durations, percent)
				    : 0;
}

static uint64_t weight(struct top_row *row, enum top_order order)
{
	switch (order) {
	case TOP_BY_COUNT:
		return row->count;
	case TOP_BY_P50:
		return percentile(row, 50);
	case TOP_BY_P99:
		return percentile(row, 99);
	case TOP_BY_MAX:
		return (uint64_t)row->durations.most;
	case TOP_BY_RUNNING:
		return row->running;
	default:
		return (uint64_t)row->durations.total;
	}
}

static int heavier_first(const void *left, const void *right, void *order)
{
	struct top_row *a = *(struct top_row *const *)left, *b = *(struct top_row *const *)right;
	const enum top_order orders[] = { *(enum top_order *)order, TOP_BY_TOTAL, TOP_BY_RUNNING,
					  TOP_BY_COUNT };

	for (size_t i = 0; i < ARRAY_SIZE(orders); i++)
		if (weight(a, orders[i]) != weight(b, orders[i]))
			return weight(a, orders[i]) < weight(b, orders[i]) ? 1 : -1;
	return 0;
}

void top_sort(struct top_interval *interval, enum top_order order)
{
	if (interval->rows.count)
		qsort_r(interval->rows.items, interval->rows.count, sizeof(*interval->rows.items),
			heavier_first, &order);
}

/* "1.23 ms" without its space, which a narrow table needs for the key. */
static struct short_text tight_duration(uint64_t ns)
{
	struct short_text duration = format_duration(ns);
	char *space = strchr(duration.text, ' ');

	if (space)
		memmove(space, space + 1, strlen(space));
	return duration;
}

static struct short_text rate(const struct top_interval *interval, uint64_t count)
{
	double per_second =
		(double)count * NS_PER_S / (double)(interval->end_ns - interval->start_ns);
	struct short_text text = format_count((uint64_t)(per_second + 0.5));

	if (count && per_second < 9.95)
		snprintf(text.text, sizeof(text.text), "%.2g", per_second);
	return text;
}

void top_print_summary(struct buf *out, const struct top_interval *interval)
{
	uint64_t calls = 0, failed = 0, untimed = 0;
	time_t seconds = (time_t)(interval->wall_end_ns / NS_PER_S);
	char clock[16] = "";

	vec_each(row, &interval->rows) {
		calls += (*row)->is_probe ? 0 : (*row)->count;
		failed += (*row)->failed;
		untimed += (*row)->untimed;
	}
	strftime(clock, sizeof(clock), "%T", localtime_r(&seconds, &(struct tm){ 0 }));
	buf_puts(out, clock);
	buf_printf(out, "  %s lost", format_count(interval->lost_hits).text);
	if (interval->lost_so_far != interval->lost_hits)
		buf_printf(out, " (%s in all)", format_count(interval->lost_so_far).text);
	if (interval->has_uncounted_loss)
		buf_puts(out, " and a pause");
	buf_printf(out, ", %s hits/s, %s calls/s, %s running", rate(interval, interval->hits).text,
		   rate(interval, calls).text, format_count(interval->running).text);
	if (failed)
		buf_printf(out, ", %s failed", format_count(failed).text);
	if (untimed)
		buf_printf(out, ", %s not timed", format_count(untimed).text);
}

/* A third of what the numbers leave. */
static size_t parts_width(size_t width)
{
	return MIN(MAX((width - MIN(width, (size_t)NUMBERS_WIDTH)) / 3, (size_t)15), (size_t)48);
}

void top_print_heading(struct buf *out, size_t width)
{
	buf_printf(out, "%7s%7s%7s%7s%4s %-*s %s", "CALLS/S", "P50", "P99", "MAX", "RUN",
		   (int)parts_width(width), "TIME GOES TO", "KEY");
}

void top_print_key(struct buf *out, const struct top_row *row)
{
	bool has_key = row->key->count && !row->is_rest;

	if (row->is_probe || !has_key)
		escape_terminal(out, row->name, strlen(row->name));
	if (row->is_rest)
		buf_puts(out, " (other keys)");
	if (has_key && row->is_probe)
		buf_putc(out, ' ');
	if (has_key)
		key_text(out, row->key, row->key_bytes);
}

void top_print_row(struct buf *out, const struct top_interval *interval, struct top_row *row,
		   size_t width)
{
	static const unsigned int percents[] = { 50, 99, 100 };
	size_t start;

	buf_printf(out, "%7s", rate(interval, row->count).text);
	for (size_t i = 0; i < ARRAY_SIZE(percents); i++) {
		uint64_t ns = percents[i] < 100 ? percentile(row, percents[i])
						: (uint64_t)row->durations.most;

		buf_printf(out, " %6s", row->durations.count ? tight_duration(ns).text : "-");
	}
	buf_printf(out, " %3s ", row->is_probe ? "-" : format_count(row->running).text);
	start = out->size;
	parts_text(out, &row->parts, interval->has_waits, parts_width(width));
	print_pad(out, start, parts_width(width));
	buf_putc(out, ' ');
	top_print_key(out, row);
}

void top_print_running_heading(struct buf *out)
{
	buf_printf(out, "%7s %7s  %s", "RUNNING", "TID", "CALL");
}

void top_print_running(struct buf *out, const struct top_running *running)
{
	buf_printf(out, "%7s %7" PRId32 "  ", tight_duration(running->for_ns).text,
		   running->thread.tid);
	if (running->inside) {
		buf_puts(out, "[in ");
		pair_words(out, running->inside);
		buf_puts(out, "] ");
	}
	if (*running->arguments)
		buf_puts(out, running->arguments);
	else
		top_print_key(out, running->row);
}

void top_print_call(struct buf *out, const struct call *call)
{
	buf_printf(out, "%7s  tid %" PRId32 "%s  ", tight_duration(call->duration_ns).text,
		   call->begin->thread.tid, call->outcome == CALL_FAILED ? ", failed" : "");
	call_arguments_text(out, &call->begin->hit, NULL);
}

void top_print_text(struct buf *out, struct top_interval *interval, size_t rows)
{
	top_print_summary(out, interval);
	buf_putc(out, '\n');
	if (interval->rows.count) {
		top_print_heading(out, PIPE_WIDTH);
		buf_putc(out, '\n');
	}
	for (size_t i = 0; i < MIN(interval->rows.count, rows); i++) {
		top_print_row(out, interval, interval->rows.items[i], PIPE_WIDTH);
		buf_putc(out, '\n');
	}
	if (interval->rows.count > rows)
		buf_printf(out, "... and %zu more keys; --json has all\n",
			   interval->rows.count - rows);
	if (interval->longest_count) {
		top_print_running_heading(out);
		buf_putc(out, '\n');
	}
	for (size_t i = 0; i < MIN(interval->longest_count, (size_t)PIPE_RUNNING); i++) {
		top_print_running(out, &interval->longest[i]);
		buf_putc(out, '\n');
	}
	buf_putc(out, '\n');
}

static void put_duration(struct buf *out, const char *before, bool is_known, uint64_t ns)
{
	buf_puts(out, before);
	if (is_known)
		buf_unsigned(out, ns);
	else
		buf_puts(out, "null");
}

static void put_row_json(struct buf *out, const struct top_interval *interval, struct top_row *row)
{
	const struct top_running *oldest = interval->longest;
	bool is_timed = row->durations.count;

	while (oldest < interval->longest + interval->longest_count && oldest->row != row)
		oldest++;
	json_unsigned(out, "{\"time_ns\":", interval->end_ns);
	json_unsigned(out, ",\"wall_ns\":", interval->wall_end_ns);
	json_unsigned(out, ",\"interval_ns\":", interval->end_ns - interval->start_ns);
	json_text(out, row->is_probe ? ",\"probe\":" : ",\"pair\":", row->name);
	buf_putc(out, ',');
	if (row->key && row->key->count && !row->is_rest)
		key_json(out, row->key, row->key_bytes);
	else
		buf_puts(out, row->is_rest ? "\"key\":null,\"other_keys\":true" : "\"key\":null");
	json_unsigned(out, ",\"count\":", row->count);
	json_unsigned(out, ",\"running\":", row->running);
	json_unsigned(out, ",\"failed\":", row->failed);
	json_unsigned(out, ",\"untimed\":", row->untimed);
	put_duration(out, ",\"total_ns\":", !row->is_probe, (uint64_t)row->durations.total);
	put_duration(out, ",\"p50_ns\":", is_timed, percentile(row, 50));
	put_duration(out, ",\"p99_ns\":", is_timed, percentile(row, 99));
	put_duration(out, ",\"max_ns\":", is_timed, (uint64_t)row->durations.most);
	if (oldest < interval->longest + interval->longest_count)
		json_unsigned(out, ",\"longest_running_ns\":", oldest->for_ns);
	json_unsigned(out, ",\"lost\":", interval->lost_hits);
	buf_puts(out, interval->has_uncounted_loss ? ",\"paused\":true" : "");
}

struct sdt_error *top_print_json(struct buf *out, struct top_interval *interval)
{
	vec_each(row, &interval->rows) {
		put_row_json(out, interval, *row);
		TRY(parts_json(out, &(*row)->parts, interval->has_waits));
		buf_puts(out, "}\n");
	}
	/* A loss is told also if nothing else came. */
	if (!interval->rows.count && (interval->lost_hits || interval->has_uncounted_loss)) {
		put_row_json(out, interval, &(struct top_row){ 0 });
		buf_puts(out, "}\n");
	}
	return NULL;
}
