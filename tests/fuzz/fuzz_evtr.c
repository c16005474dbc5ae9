/* Any bytes as an evtr file: through the query layer, and as a trace through what prints it. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/io.h"
#include "evtr/query.h"
#include "trace/reader.h"
#include "views/info.h"
#include "views/print/printer.h"

/* A few compressed bytes can stand for a million events, which teach nothing more. */
#define EVENTS_MAX 2000

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct sdt_error *read_raw(const char *path)
{
	AUTO_PTR(evtr_reader) reader = NULL;
	AUTO_PTR(evtr_query) query = NULL;
	AUTO(buf) text = { 0 };
	struct evtr_match match;

	TRY(evtr_reader_open(path, &reader));
	TRY(evtr_query_new(reader, &(struct evtr_filter){ 0 }, &query));
	while (evtr_query_count(query) < EVENTS_MAX) {
		TRY(evtr_query_next(query, &match));
		if (!match.event)
			return evtr_query_last(query, &match);
		text.size = 0;
		buf_puts(&text, match.thread_name ? match.thread_name : "");
		evtr_format_render(match.event->format, match.event->values, &text);
	}
	return NULL;
}

static struct sdt_error *feed(struct trace_reader *reader, const struct trace_sink *sinks,
			      size_t count)
{
	const struct trace_event *event;

	for (int i = 0; i < EVENTS_MAX; i++) {
		TRY(trace_reader_next(reader, &event));
		if (!event)
			break;
		for (size_t k = 0; k < count; k++)
			TRY(sinks[k].put(sinks[k].context, event));
	}
	return NULL;
}

static struct sdt_error *read_trace(const char *path, bool wall_clock)
{
	AUTO_FD int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
	AUTO_PTR(trace_reader) reader = NULL;
	AUTO_PTR(printer) text = NULL;
	AUTO_PTR(printer) json = NULL;
	AUTO(summary) summary = { 0 };
	AUTO(buf) out = { 0 };

	TRY(trace_reader_open(path, &reader));
	TRY(printer_new(nowhere, &(struct printer_options){ .wall_clock = wall_clock }, &text));
	TRY(printer_new(nowhere, &(struct printer_options){ .json = true }, &json));
	error_free(feed(reader,
			(struct trace_sink[]){ printer_sink(text), printer_sink(json),
					       summary_sink(&summary) },
			3));
	if (!summary.header)
		return NULL;
	summary_print_text(&summary, &(struct summary_file){ .path = path }, &out);
	summary_print_json(&summary, &(struct summary_file){ .path = path }, &out);
	if (memchr(out.data, '\033', out.size))
		abort();
	return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FD int fd = memfd_create("trace", MFD_CLOEXEC);
	char path[32];

	if (io_write_all(fd, "the input", data, size))
		abort();
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	error_free(read_raw(path));
	error_free(read_trace(path, size % 16 == 0));
	return 0;
}
