#include "sum/coverage.h"

#include "base/units.h"

static void add_loss(struct gaps *gaps, const struct trace_loss *loss)
{
	gaps->lost[loss->kind] += loss->count;
	if (loss->kind != LOSS_HITS)
		return;
	gaps->losses++;
	gaps->pauses += trace_loss_is_pause(loss);
	gaps->lacks_parts |= !loss->count && !trace_loss_is_pause(loss);
}

struct sdt_error *coverage_put_other(struct coverage *coverage, const struct trace_event *event)
{
	if (event->type == TRACE_LOST) {
		add_loss(&coverage->gaps, &event->loss);
	} else if (event->type == TRACE_OMITTED) {
		coverage->omitted.slower_than_ns =
			MAX(coverage->omitted.slower_than_ns, event->omitted.slower_than_ns);
		coverage->omitted.calls += event->omitted.calls;
		coverage->omitted.total_ns += event->omitted.total_ns;
	} else if (event->type == TRACE_RESTART) {
		coverage->restarts++;
	} else if (event->type == TRACE_SITE) {
		coverage->has_state |= event->site->is_state;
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

double trace_second(const struct trace_header *header, uint64_t time_ns)
{
	return (double)(int64_t)(time_ns - header->start_ns) / NS_PER_S;
}

/* A command that sdt launched had no calls before. */
bool coverage_misses_earlier(const struct coverage *coverage)
{
	const char *line = coverage->header->command_line;

	return !coverage->has_state && !(line && strstr(line, " -- "));
}

/* Lost waits count as process events. */
void gaps_text(struct buf *out, const struct gaps *gaps, bool has_waits)
{
	uint64_t events = gaps->lost[LOSS_PROCESS_EVENTS], samples = gaps->lost[LOSS_SAMPLES];

	if (events)
		buf_printf(out, ", %s %sprocess event%s lost", format_count(events).text,
			   !has_waits	 ? ""
			   : events == 1 ? "wait or "
					 : "waits or ",
			   plural(events));
	if (samples)
		buf_printf(out, ", %s sample%s lost", format_count(samples).text, plural(samples));
}

void coverage_text(struct buf *out, const struct coverage *coverage)
{
	const struct gaps *gaps = &coverage->gaps;

	buf_printf(out, "%s hit%s in %s, %s lost%s", format_count(coverage->hits).text,
		   plural(coverage->hits), format_duration(coverage_span_ns(coverage)).text,
		   gaps->lost[LOSS_HITS] ? format_count(gaps->lost[LOSS_HITS]).text : "none",
		   gaps->lacks_parts ? " in these files, but parts are missing"
		   : gaps->pauses    ? " but for the pauses, which lower every rate"
				     : "");
	gaps_text(out, gaps, coverage->header->has_waits);
	buf_putc(out, '\n');
	if (coverage->omitted.slower_than_ns) {
		omitted_text(out, &coverage->omitted);
		buf_putc(out, '\n');
	}
}

void omitted_text(struct buf *out, const struct trace_omitted *sum)
{
	buf_printf(out,
		   "the trace is a selection of calls slower than %s: it leaves out %s call%s of "
		   "%s in all",
		   format_duration(sum->slower_than_ns).text, format_count(sum->calls).text,
		   plural(sum->calls), format_duration(sum->total_ns).text);
}
