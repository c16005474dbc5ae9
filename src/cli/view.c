#include "cli/view.h"

#include <malloc.h>

#include "base/units.h"
#include "cli/output.h"
#include "cli/signals.h"
#include "trace/parts.h"
#include "trace/series.h"

enum {
	FLAG_TID = VIEW_FLAGS_FIRST,
	FLAG_CPU,
	FLAG_SINCE,
	FLAG_UNTIL,
	FLAG_FILTER,
};

const struct flag view_flags[] = {
	{ 'e', "event", "SPEC", "only these probes: provider:name, a glob or a list" },
	{ 'p', "pid", "PID[,PID]", "only these processes" },
	{ FLAG_TID, "tid", "TID[,TID]", "only these threads" },
	{ FLAG_CPU, "cpu", "CPU[,CPU]", "only these CPUs" },
	{ FLAG_SINCE, "since", "TIME",
	  "only from TIME on: 1.5 or 20ms after the start,\nor a time of day such as 14:05:30" },
	{ FLAG_UNTIL, "until", "TIME", "only up to TIME" },
	{ FLAG_FILTER, "filter", "EXPR", "only hits for which EXPR holds, such as 'size > 100'" },
	{ 0 },
};

static struct sdt_error *take_moment(struct selector_options *options, struct moment *moment,
				     const char *text)
{
	TRY(moment_parse(text, moment));
	if (options->since.kind == MOMENT_ELAPSED && options->until.kind == MOMENT_ELAPSED &&
	    options->until.ns < options->since.ns)
		return error_new(ERROR_USAGE, "--until is earlier than --since");
	return NULL;
}

struct sdt_error *view_take_flag(struct view *view, int id, const char *value)
{
	struct selector_options *options = &view->selection;

	switch (id) {
	case 'e':
		return specs_parse(&options->specs, value);
	case 'p':
		return selector_add_ids(&options->pids, value);
	case FLAG_TID:
		return selector_add_ids(&options->tids, value);
	case FLAG_CPU:
		return selector_add_ids(&options->cpus, value);
	case FLAG_SINCE:
		return take_moment(options, &options->since, value);
	case FLAG_UNTIL:
		return take_moment(options, &options->until, value);
	default:
		if (options->filter)
			return error_new(ERROR_USAGE, "give it once, and join conditions with &&");
		return filter_parse(value, &options->filter);
	}
}

void view_release(struct view *view)
{
	selector_options_release(&view->selection);
	trace_series_close(TAKE(view->series));
}

struct view_files view_files(const struct words *words)
{
	static const char *const default_trace = DEFAULT_TRACE;

	if (!words->count)
		return (struct view_files){ &default_trace, 1 };
	return (struct view_files){ (const char *const *)words->items, (size_t)words->count };
}

static struct sdt_error *feed(struct trace_series *series, struct trace_sink sink)
{
	for (const struct trace_event *event;;) {
		TRY(trace_series_next(series, &event));
		if (!event)
			return NULL;
		TRY(sink.put(sink.context, event));
	}
}

/* Who names all parts wants the whole time, and a restart of the recorder has split that. */
static void mention_earlier_recording(struct view_files files)
{
	AUTO(buf) old = { 0 };

	buf_printf(&old, "%s" PARTS_OLD, files.paths[0]);
	if (files.count > 1 && access(buf_text(&old), F_OK) == 0)
		say("this leaves out what was recorded before sdt last started: name '%s' and its "
		    "parts to read that",
		    buf_text(&old));
}

struct sdt_error *view_read(struct view *view, struct view_files files,
			    const struct trace_sink *sink)
{
	AUTO_PTR(selector) selector = NULL;
	struct evtr_input *input;
	struct sdt_error *error;

	/* The reader frees and refills a megabyte of strings over and over: keep its pages. */
	mallopt(M_TRIM_THRESHOLD, 4 * MIB);
	mallopt(M_MMAP_THRESHOLD, MIB);
	if (strcmp(files.paths[0], "-") == 0)
		signals_outlast_writer();
	TRY(selector_new(&view->selection, view->mode, *sink, &selector));
	trace_series_close(TAKE(view->series));
	TRY(trace_series_open(files.paths, files.count, &view->series));
	mention_earlier_recording(files);
	if (view->is_live)
		evtr_input_set_waiter(trace_series_input(view->series),
				      (struct evtr_waiter){ sink->flush, sink->context });
	error = feed(view->series, selector_sink(selector));
	if (sink->flush)
		error = error_first(error, sink->flush(sink->context));
	filter_report(view->selection.filter, &say_notifier);
	input = trace_series_input(view->series);
	return error ? error : selector_check(selector, evtr_input_name(input));
}
