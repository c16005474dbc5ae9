#include "base/io.h"
#include "views/print/printer_style.h"

#define WRITE_SIZE ((size_t)60 * 1024)
/* A longer name pushes its own arguments to the right, and no others. */
#define PROBE_WIDTH_MAX 40

struct sdt_error *printer_new(int fd, const struct printer_options *options,
			      struct printer **printer)
{
	TRY_ALLOC(*printer = calloc(1, sizeof(**printer)));
	(*printer)->fd = fd;
	(*printer)->options = *options;
	(*printer)->style = options->json ? &printer_json_style : &printer_text_style;
	return NULL;
}

void printer_free(struct printer *printer)
{
	if (!printer)
		return;
	for (size_t i = 0; i < PRINTED_THREADS; i++)
		buf_release(&printer->threads[i].text);
	buf_release(&printer->date.text);
	buf_release(&printer->labels);
	buf_release(&printer->out);
	vec_free(&printer->sites);
	free(printer);
}

void printer_put_thread(struct printer *printer, const struct trace_event *event)
{
	struct printed_thread *last = &printer->threads[(uint32_t)event->cpu % PRINTED_THREADS];

	if (!last->text.size || last->cpu != event->cpu ||
	    memcmp(&last->thread, &event->thread, sizeof(last->thread)) != 0) {
		last->cpu = event->cpu;
		last->thread = event->thread;
		last->text.size = 0;
		printer->style->thread(event, &last->text);
		printer->out.failed |= last->text.failed;
	}
	buf_put(&printer->out, last->text.data, last->text.size);
}

static struct sdt_error *add_site(struct printer *printer, const struct trace_site *site)
{
	struct printed_site printed = { .start = printer->labels.size };

	if (site->id != printer->sites.count)
		return error_new(ERROR_FAILED, "a site of '%s' is out of order", site->probe);
	for (uint8_t i = 0; i <= site->argument_count; i++) {
		printer->style->label(printer, site, i, &printer->labels);
		printed.ends[i] = (uint32_t)(printer->labels.size - printed.start);
	}
	TRY(buf_check(&printer->labels));
	for (const char *at = site->probe; *at; at++)
		printed.width += (*at & 0xc0) != 0x80;
	if (printed.width <= PROBE_WIDTH_MAX)
		printer->probe_width = MAX(printer->probe_width, printed.width);
	return vec_push(&printer->sites, printed);
}

/* The sites of a binary are armed together, and get one line. */
static bool is_shown(struct printer *printer, const struct trace_event *event)
{
	const char *before = TAKE(printer->just_armed);

	if (event->type == TRACE_SITE && event->site->late) {
		printer->just_armed = event->site->binary;
		return !before || strcmp(before, event->site->binary) != 0;
	}
	if (event->type == TRACE_NOTE)
		return event->note.is_warning;
	return event->type != TRACE_HEADER && event->type != TRACE_SITE &&
	       event->type != TRACE_END && event->type != TRACE_THREAD_END &&
	       event->type != TRACE_PAIR;
}

static struct sdt_error *flush(void *context)
{
	struct printer *printer = context;
	size_t size = printer->out.size;

	printer->out.size = 0;
	TRY(buf_check(&printer->out));
	return io_write_all(printer->fd, "standard output", printer->out.data, size);
}

static struct sdt_error *put(void *context, const struct trace_event *event)
{
	struct printer *printer = context;

	if (event->type == TRACE_HEADER) {
		printer->start_ns = event->header->start_ns;
		printer->wall_ns = event->header->wall_ns;
	} else if (event->type == TRACE_SITE) {
		TRY(add_site(printer, event->site));
	}
	if (!is_shown(printer, event))
		return NULL;
	if (event->type != TRACE_HIT)
		printer->style->other(printer, event);
	else if (event->hit.site->id < printer->sites.count)
		printer->style->hit(printer, event);
	else
		return error_new(ERROR_FAILED, "a hit of '%s' has no site", event->hit.site->probe);
	return printer->out.size >= WRITE_SIZE ? flush(printer) : NULL;
}

struct trace_sink printer_sink(struct printer *printer)
{
	return (struct trace_sink){ put, flush, printer };
}
