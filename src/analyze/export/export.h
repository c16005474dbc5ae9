/* A trace in the formats of other tools. */
#pragma once

#include "analyze/report/report.h"

/* Of a report's options, --by names slices, and ends folded stacks. */
struct export_format {
	const char *name;
	bool is_binary;
	bool draws_calls; /* it pairs hits, and shows losses */
	/* The options and the output must outlive the exporter, and so must the trace's sites. */
	struct sdt_error *(*open)(struct report_options *options, struct output_buffer *output,
				  void **exporter);
	/* Takes every event, selected or not. */
	struct sdt_error *(*put)(void *exporter, const struct trace_event *event);
	/* After the last event, also of a trace that was cut short. */
	struct sdt_error *(*finish)(void *exporter);
	/* Also after `open` failed, if that set the exporter. */
	void (*close)(void *exporter);
};

extern const struct export_format perfetto_format, chrome_format, folded_format, csv_format,
	html_format;

static inline bool export_wants(const struct trace_event *event)
{
	return event->type == TRACE_HIT && event->selection == EVENT_SELECTED;
}
