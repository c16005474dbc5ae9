#include "cli/show_raw.h"

#include "base/escape.h"
#include "cli/output.h"
#include "cli/signals.h"
#include "evtr/query.h"

#define WRITE_SIZE ((size_t)60 * 1024)

struct raw_printer {
	struct buf out, text;
};

static void raw_printer_release(struct raw_printer *printer)
{
	buf_release(&printer->out);
	buf_release(&printer->text);
}

/* Time, CPU, thread, file:line and text, with tabs between them. */
static void put_match(struct raw_printer *printer, const struct evtr_match *match)
{
	const struct evtr_event *event = match->event;
	struct buf *out = &printer->out;

	buf_unsigned(out, event->time);
	buf_putc(out, '\t');
	buf_unsigned(out, event->cpu);
	buf_putc(out, '\t');
	if (match->thread_name)
		escape_terminal(out, match->thread_name, strlen(match->thread_name));
	else if (match->has_thread)
		buf_hex(out, match->thread);
	else
		buf_putc(out, '-');
	buf_putc(out, '\t');
	if (event->file)
		escape_terminal(out, event->file->text, event->file->size);
	else
		buf_puts(out, "<unknown>");
	buf_putc(out, ':');
	buf_unsigned(out, event->line);
	buf_putc(out, '\t');
	printer->text.size = 0;
	evtr_format_render(event->format, event->values, &printer->text);
	out->failed |= printer->text.failed;
	escape_terminal(out, printer->text.data, printer->text.size);
	buf_putc(out, '\n');
}

static struct sdt_error *write_lines(void *out)
{
	return output_write(out);
}

static struct sdt_error *put_all(struct raw_printer *printer, struct evtr_query *query,
				 bool only_count)
{
	for (struct evtr_match match;;) {
		TRY(evtr_query_next(query, &match));
		if (!match.event)
			return NULL;
		if (!only_count)
			put_match(printer, &match);
		if (printer->out.size >= WRITE_SIZE)
			TRY(output_write(&printer->out));
	}
}

static struct sdt_error *answer(struct raw_printer *printer, struct evtr_query *query,
				const struct raw_options *options)
{
	struct evtr_match last = { 0 };
	struct sdt_error *error = options->last ? evtr_query_last(query, &last)
						: put_all(printer, query, options->count);

	if (last.event)
		put_match(printer, &last);
	if (options->count) {
		buf_unsigned(&printer->out, evtr_query_count(query));
		buf_putc(&printer->out, '\n');
	}
	return error_first(error, output_write(&printer->out));
}

struct sdt_error *show_raw(const char *path, const struct view *view,
			   const struct raw_options *options)
{
	const struct selector_options *selection = &view->selection;
	struct evtr_filter filter = {
		.cpus = selection->cpus.items,
		.cpu_count = selection->cpus.count,
		.formats = options->formats.items,
		.format_count = options->formats.count,
		.since = selection->since.ns,
		.until = selection->until.ns,
		.has_until = selection->until.kind != MOMENT_NONE,
	};
	AUTO_PTR(evtr_reader) reader = NULL;
	AUTO_PTR(evtr_query) query = NULL;
	AUTO(raw_printer) printer = { 0 };

	if (selection->specs.count || selection->pids.count || selection->tids.count ||
	    selection->filter)
		return error_hint(
			error_new(ERROR_USAGE, "--raw knows nothing of probes and processes"),
			"select with --format, --cpu, --since and --until");
	if (moment_is_by_clock(&selection->since) || moment_is_by_clock(&selection->until))
		return error_hint(error_new(ERROR_USAGE, "--raw knows no time of day"),
				  "give --since and --until in seconds after the start");
	if (strcmp(path, "-") == 0)
		signals_outlast_writer();
	TRY(evtr_reader_open(path, &reader));
	evtr_input_set_waiter(evtr_reader_input(reader),
			      (struct evtr_waiter){ write_lines, &printer.out });
	TRY(evtr_query_new(reader, &filter, &query));
	return answer(&printer, query, options);
}
