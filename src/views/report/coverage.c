#include "views/report/coverage.h"

#include "base/units.h"

struct sdt_error *coverage_put_other(struct coverage *coverage, const struct trace_event *event)
{
	if (event->type == TRACE_LOST && event->loss.kind == LOSS_HITS) {
		coverage->lost_hits += event->loss.count;
		coverage->has_pauses |= trace_loss_is_pause(&event->loss);
		coverage->lacks_parts |= !event->loss.count && !trace_loss_is_pause(&event->loss);
	} else if (event->type == TRACE_OMITTED) {
		omitted_add(&coverage->omitted, &event->omitted);
	} else if (event->type == TRACE_HEADER) {
		coverage->header = event->header;
		coverage->first_ns = event->header->part ? event->time_ns : event->header->start_ns;
		return time_range_between(&coverage->since, &coverage->until, event,
					  &coverage->selected);
	}
	return NULL;
}

uint64_t coverage_span_ns(const struct coverage *coverage)
{
	uint64_t start_ns = coverage->header->start_ns;
	uint64_t from = MAX(coverage->first_ns, start_ns) - start_ns;
	uint64_t to = MAX(coverage->last_ns, start_ns) - start_ns;

	from = MAX(from, coverage->selected.since_ns);
	to = MIN(to, coverage->selected.until_ns);
	return to > from ? to - from : 0;
}

double coverage_second(const struct coverage *coverage, uint64_t time_ns)
{
	return (double)(int64_t)(time_ns - coverage->header->start_ns) / NS_PER_S;
}

void coverage_text(struct buf *out, const struct coverage *coverage)
{
	buf_printf(out, "%s hit%s in %s, %s lost%s\n", format_count(coverage->hits).text,
		   plural(coverage->hits), format_duration(coverage_span_ns(coverage)).text,
		   coverage->lost_hits ? format_count(coverage->lost_hits).text : "none",
		   coverage->lacks_parts  ? " in these files, but parts are missing"
		   : coverage->has_pauses ? " but for the pauses, which lower every rate"
					  : "");
	if (coverage->omitted.slower_than_ns) {
		omitted_text(out, &coverage->omitted);
		buf_putc(out, '\n');
	}
}

void omitted_add(struct trace_omitted *sum, const struct trace_omitted *more)
{
	sum->slower_than_ns = MAX(sum->slower_than_ns, more->slower_than_ns);
	sum->calls += more->calls;
	sum->total_ns += more->total_ns;
}

void omitted_text(struct buf *out, const struct trace_omitted *sum)
{
	buf_printf(out,
		   "the trace is a selection of calls slower than %s: it leaves out %s call%s of "
		   "%s in all",
		   format_duration(sum->slower_than_ns).text, format_count(sum->calls).text,
		   plural(sum->calls), format_duration(sum->total_ns).text);
}
