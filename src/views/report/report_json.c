/* A report as JSON Lines: one line for each key of each table. */
#include <math.h>

#include "base/escape.h"
#include "base/json.h"
#include "base/units.h"
#include "sum/numbers.h"
#include "views/print/render.h"
#include "views/report/call_text.h"
#include "views/report/report.h"

struct lines {
	struct report *report;
	const struct report_style *style;
	struct output_buffer *output;
	struct buf *out;
	struct group_list ranked;
	struct bars bars;
};

static void lines_release(struct lines *lines)
{
	group_list_release(&lines->ranked);
	bars_release(&lines->bars);
}

static void put_number(struct buf *out, double number)
{
	if (!isfinite(number))
		buf_puts(out, "null");
	else if (fabs(number) < 0x1p63 && number == (double)(int64_t)number)
		buf_signed(out, (int64_t)number);
	else
		print_value_json(out, TYPE_F64, &(struct value){ .f = number });
}

static void put_field(struct buf *out, const char *name, const char *unit, double number)
{
	buf_puts(out, ",\"");
	buf_puts(out, name);
	buf_puts(out, unit);
	buf_puts(out, "\":");
	put_number(out, number);
}

/* Null where there is no number. */
static struct sdt_error *put_spread(struct buf *out, struct bars *bars,
				    struct distribution *numbers, const char *unit)
{
	bool any = numbers->count;

	put_field(out, "count", "", (double)numbers->count);
	put_field(out, "total", unit, numbers->total);
	put_field(out, "min", unit, any ? numbers->least : NAN);
	put_field(out, "p50", unit, any ? distribution_percentile(numbers, 50) : NAN);
	put_field(out, "p90", unit, any ? distribution_percentile(numbers, 90) : NAN);
	put_field(out, "p99", unit, any ? distribution_percentile(numbers, 99) : NAN);
	put_field(out, "max", unit, any ? numbers->most : NAN);
	TRY(distribution_bars(numbers, bars));
	buf_puts(out, ",\"histogram\":[");
	vec_each(bar, bars) {
		buf_puts(out, bar > bars->items ? ",{\"count\":" : "{\"count\":");
		buf_unsigned(out, bar->count);
		put_field(out, "from", unit, bar->from);
		put_field(out, "to", unit, bar->to);
		buf_putc(out, '}');
	}
	buf_putc(out, ']');
	return NULL;
}

static struct sdt_error *end_line(struct lines *lines)
{
	buf_puts(lines->out, "}\n");
	return output_buffer_flush_if_full(lines->output);
}

static struct sdt_error *put_counts(struct lines *lines)
{
	const struct report *report = lines->report;
	double seconds = (double)coverage_span_ns(&report->coverage) / NS_PER_S;

	TRY(groups_rank(&report->counts, ORDER_COUNT, lines->style->top, &lines->ranked));
	vec_each(group, &lines->ranked) {
		group_list_prefetch(&lines->ranked, group);
		buf_puts(lines->out, "{\"type\":\"count\",");
		key_json(lines->out, report_hit_key(report), (*group)->key);
		put_field(lines->out, "count", "", (double)(*group)->count);
		put_field(lines->out, "per_second", "",
			  seconds > 0 ? nearest_whole(1e6 * (double)(*group)->count / seconds) / 1e6
				      : NAN);
		TRY(end_line(lines));
	}
	return NULL;
}

static struct sdt_error *put_values(struct lines *lines)
{
	const struct report *report = lines->report;

	TRY(groups_rank(&report->values, lines->style->order, lines->style->top, &lines->ranked));
	vec_each(group, &lines->ranked) {
		group_list_prefetch(&lines->ranked, group);
		json_text(lines->out,
			  "{\"type\":\"hist\",\"argument\":", report->options->hist.names[0]);
		buf_putc(lines->out, ',');
		key_json(lines->out, report_hit_key(report), (*group)->key);
		put_field(lines->out, "missing", "",
			  (double)((*group)->count - (*group)->numbers.count));
		TRY(put_spread(lines->out, &lines->bars, &(*group)->numbers, ""));
		TRY(end_line(lines));
	}
	return NULL;
}

/* Those of one group, or all if it is NULL. */
static void put_calls(struct buf *out, const char *member, const struct slow_calls *calls,
		      const struct group *group)
{
	bool any = false;

	buf_puts(out, member);
	buf_putc(out, '[');
	vec_each(slow, calls) {
		if (group && slow->tag != group)
			continue;
		buf_puts(out, any ? "," : "");
		buf_putc(out, '{');
		call_json(out, slow->call);
		buf_putc(out, '}');
		any = true;
	}
	buf_putc(out, ']');
}

struct sdt_error *report_latency_json(struct buf *out, const struct latencies *latencies,
				      struct group *group)
{
	AUTO(bars) bars = { 0 };

	json_text(out, "{\"type\":\"latency\",\"begin\":", latencies->pair->begin);
	json_text(out, ",\"end\":", latencies->pair->end);
	buf_puts(out, group == latencies->all ? ",\"key\":" : ",");
	if (group == latencies->all)
		escape_json_text(out, latencies->pair->name);
	else
		key_json(out, latencies->pair->key, group->key);
	put_field(out, "unmatched", "", (double)(group->unmatched_begins + group->unmatched_ends));
	put_field(out, "unmatched_begins", "", (double)group->unmatched_begins);
	put_field(out, "unmatched_ends", "", (double)group->unmatched_ends);
	put_field(out, "spanning_loss", "", (double)group->spanning_loss);
	put_field(out, "failed", "", (double)group->failed);
	put_field(out, "guessed", "", (double)group->guessed);
	TRY(put_spread(out, &bars, &group->numbers, "_ns"));
	json_unsigned(out, ",\"outermost_ns\":", group->outermost_ns);
	json_unsigned(out, ",\"self_ns\":", group->self_ns);
	put_calls(out, ",\"slowest\":", &latencies->slowest,
		  group == latencies->all ? NULL : group);
	put_calls(out, ",\"open\":", &latencies->open, group == latencies->all ? NULL : group);
	return NULL;
}

struct sdt_error *report_json(struct report *report, const struct report_style *style,
			      struct output_buffer *output)
{
	AUTO(lines) lines = {
		.report = report, .style = style, .output = output, .out = &output->buf
	};

	TRY(put_counts(&lines));
	TRY(put_values(&lines));
	vec_each(latencies, &report->latencies) {
		if (!report_shows(latencies))
			continue;
		TRY(groups_rank(&latencies->groups, style->order, style->top, &lines.ranked));
		vec_each(group, &lines.ranked) {
			group_list_prefetch(&lines.ranked, group);
			TRY(report_latency_json(lines.out, latencies, *group));
			TRY(end_line(&lines));
		}
	}
	return output_buffer_flush(output);
}
