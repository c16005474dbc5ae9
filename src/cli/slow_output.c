#include "cli/slow_output.h"

#include <inttypes.h>

#include "base/units.h"
#include "cli/output.h"
#include "views/print/render.h"

#define TIME_MAX_NS (365 * 86400 * NS_PER_S)

enum {
	FLAG_SLOWER_THAN = SLOW_FLAGS_FIRST,
	FLAG_BEFORE,
};

const struct flag slow_flags[] = {
	{ FLAG_SLOWER_THAN, "slower-than", "TIME",
	  "keep only the calls that take longer, such as 500ms,\nwith all that happens inside "
	  "them" },
	{ FLAG_BEFORE, "before", "TIME", "also keep what all threads did this long before each" },
	{ 0 },
};

struct sdt_error *slow_output_take_flag(struct slow_output *slow, int id, const char *value)
{
	uint64_t *ns = id == FLAG_BEFORE ? &slow->options.before_ns : &slow->options.slower_than_ns;

	TRY(parse_duration(value, ns));
	return *ns && *ns <= TIME_MAX_NS
		       ? NULL
		       : error_new(ERROR_USAGE, "it must be more than 0, and at most a year");
}

static void say_notice(void *context, enum notice_level level, const char *text)
{
	struct slow_output *slow = context;
	const struct trace_event note = { TRACE_NOTE, -1, slow->time_ns, NO_THREAD,
					  .note = { level == NOTICE_WARNING, text } };

	notify(&say_notifier, level, "%s", text);
	error_free(slow->inner_sink.put(slow->inner_sink.context, &note));
}

static void say_call(void *context, const struct call *call)
{
	static const char *const outcomes[] = {
		[CALL_WHOLE] = "",
		[CALL_FAILED] = ", failed",
		[CALL_RUNNING] = " and still running",
		[CALL_NO_END] = " and no end",
	};
	struct slow_output *slow = context;
	const struct trace_event *begin =
		slow->keeps_literals ? call->begin : mask_hit(&slow->masks, call->begin);
	uint64_t ago_ns = clock_ns(CLOCK_MONOTONIC) - call->begin->time_ns;
	AUTO(buf) date = { 0 }, arguments = { 0 };

	print_date(&date, (clock_ns(CLOCK_REALTIME) - ago_ns) / NS_PER_S, false);
	call_arguments_text(&arguments, &begin->hit, NULL);
	say("slow: %s  %s%s%s%s  pid %" PRId32 "  %s %s", buf_text(&date),
	    call->began_before ? "at least " : "", format_duration(call->duration_ns).text,
	    call->guessed ? ", a guess" : "", outcomes[call->outcome], begin->thread.pid,
	    call->pair->name, buf_text(&arguments));
}

static struct sdt_error *put(void *context, const struct trace_event *event)
{
	struct slow_output *slow = context;

	TRY(masks_put(&slow->masks, event));
	return slow->filter_sink.put(slow->filter_sink.context, event);
}

static struct sdt_error *flush(void *context)
{
	const struct trace_sink *sink = &((struct slow_output *)context)->filter_sink;

	return sink->flush(sink->context);
}

static struct sdt_error *prepare(void *context)
{
	const struct recorder_output *inner = &((struct slow_output *)context)->inner;

	return inner->prepare ? inner->prepare(inner->context) : NULL;
}

static struct sdt_error *open_filter(void *context, struct trace_sink *sink)
{
	struct slow_output *slow = context;

	TRY(slow->inner.open(slow->inner.context, &slow->inner_sink));
	TRY(slow_filter_new(&slow->options, slow->inner_sink, &slow->filter));
	slow->filter_sink = slow_filter_sink(slow->filter);
	*sink = (struct trace_sink){ put, flush, slow };
	return NULL;
}

static void set_time(void *context, uint64_t time_ns)
{
	struct slow_output *slow = context;

	slow->time_ns = MAX(slow->time_ns, time_ns);
	slow_filter_set_time(slow->filter, time_ns);
}

static bool summarize(void *context, struct buf *line)
{
	const struct slow_output *slow = context;
	struct slow_filter_totals totals = slow_filter_totals(slow->filter);

	buf_printf(line, "; %s of %s call%s slow, %s hit%s kept",
		   format_count(totals.slow_calls).text, format_count(totals.calls).text,
		   totals.calls == 1 ? " was" : "s were", format_count(totals.kept_hits).text,
		   plural(totals.kept_hits));
	if (totals.lost_hits)
		buf_printf(line, " and %s more lost", format_count(totals.lost_hits).text);
	return !slow->inner.summarize || slow->inner.summarize(slow->inner.context, line);
}

struct sdt_error *slow_output_wrap(struct slow_output *slow, enum literals literals,
				   struct recorder_output *output)
{
	if (!slow->options.slower_than_ns)
		return slow->options.before_ns
			       ? error_new(ERROR_USAGE, "--before needs --slower-than")
			       : NULL;
	slow->notifier = (struct notifier){ say_notice, slow };
	slow->options.memory_max = SLOW_FILTER_MEMORY_MAX;
	slow->keeps_literals = literals == LITERALS_KEEP;
	slow->options.report = say_call;
	slow->options.context = slow;
	slow->options.notifier = &slow->notifier;
	slow->inner = *output;
	output->prepare = prepare;
	output->open = open_filter;
	output->set_time = set_time;
	output->summarize = summarize;
	output->context = slow;
	/* Its lines take the place of the running count. */
	output->hides_count = true;
	return NULL;
}

void slow_output_release(struct slow_output *slow)
{
	slow_filter_auto_free(&slow->filter);
	masks_release(&slow->masks);
}
