/* Chrome's Trace Event Format: JSON, with times in microseconds. */
#include "analyze/export/timeline.h"
#include "analyze/print/render.h"
#include "base/escape.h"
#include "base/json.h"

struct chrome {
	struct timeline *timeline;
	struct output_buffer *output;
	struct buf name;
	uint64_t events;
};

static void put_time(struct buf *out, const char *field, uint64_t ns)
{
	buf_puts(out, field);
	buf_unsigned(out, ns / 1000);
	buf_putc(out, '.');
	print_digits(out, ns % 1000, 3);
}

static struct buf *open_event(struct chrome *chrome, const char *phase, const char *name,
			      const struct trace_thread *thread)
{
	struct buf *out = &chrome->output->buf;

	buf_puts(out, chrome->events++ ? ",\n{\"ph\":\"" : "\n{\"ph\":\"");
	buf_puts(out, phase);
	json_text(out, "\",\"name\":", name);
	json_signed(out, ",\"pid\":", thread->pid);
	json_signed(out, ",\"tid\":", thread->tid);
	return out;
}

static void put_name(struct chrome *chrome, const char *of_what, const struct trace_thread *thread)
{
	struct buf *out = open_event(chrome, "M", of_what, thread);

	json_text(out, ",\"args\":{\"name\":", thread->comm);
	buf_puts(out, "}}");
}

static struct sdt_error *put_track(void *context, const struct track *track)
{
	struct chrome *chrome = context;

	if (track->is_side)
		return NULL;
	if (track->thread.pid == track->thread.tid)
		put_name(chrome, "process_name", &track->thread);
	put_name(chrome, "thread_name", &track->thread);
	return output_buffer_flush_if_full(chrome->output);
}

/* Each member is followed by a comma. */
static void put_members(struct chrome *chrome, const struct trace_hit *hit, const char *prefix)
{
	struct buf *out = &chrome->output->buf, *name = &chrome->name;

	for (uint8_t i = 0; i < hit->site->argument_count; i++) {
		const struct argument *argument = &hit->site->arguments[i];

		escape_json_text(out, annotation_name(name, prefix, argument->name, false));
		buf_putc(out, ':');
		print_value_json(out, argument->type, &hit->values[i]);
		buf_putc(out, ',');
		if (hit->values[i].truncated) {
			escape_json_text(out, annotation_name(name, prefix, argument->name, true));
			buf_puts(out, ":true,");
		}
	}
}

static void open_arguments(struct chrome *chrome, const struct trace_event *hit)
{
	struct buf *out = &chrome->output->buf;

	json_text(out, ",\"cat\":", hit->hit.site->provider);
	put_time(out, ",\"ts\":", hit->time_ns);
	buf_puts(out, ",\"args\":{");
	put_members(chrome, &hit->hit, "");
}

static void close_arguments(struct buf *out)
{
	if (!out->failed && out->data[out->size - 1] == ',')
		out->size--;
	buf_puts(out, "}}");
}

static void put_async_id(struct buf *out, const struct track *track)
{
	buf_puts(out, ",\"id\":\"");
	buf_hex(out, track->index);
	buf_putc(out, '"');
}

static struct sdt_error *put_slice(void *context, const struct track *track,
				   const struct call *call, const char *name)
{
	struct chrome *chrome = context;
	struct buf *out = open_event(chrome, track->is_side ? "b" : "X", name, &track->thread);

	if (track->is_side)
		put_async_id(out, track);
	else
		put_time(out, ",\"dur\":", call->duration_ns);
	open_arguments(chrome, call->begin);
	put_members(chrome, &call->end->hit, END_PREFIX);
	close_arguments(out);
	if (track->is_side) {
		put_async_id(open_event(chrome, "e", name, &track->thread), track);
		json_text(out, ",\"cat\":", call->begin->hit.site->provider);
		put_time(out, ",\"ts\":", call->end->time_ns);
		buf_putc(out, '}');
	}
	return output_buffer_flush_if_full(chrome->output);
}

static struct sdt_error *put_instant(void *context, const struct track *track,
				     const struct trace_event *hit, const char *unpaired)
{
	struct chrome *chrome = context;
	struct buf *out = open_event(chrome, "i", hit->hit.site->probe, &track->thread);

	buf_puts(out, ",\"s\":\"t\"");
	open_arguments(chrome, hit);
	if (unpaired)
		buf_printf(out, "\"" UNPAIRED_ANNOTATION "\":\"%s\"", unpaired);
	close_arguments(out);
	return output_buffer_flush_if_full(chrome->output);
}

static struct sdt_error *put_loss(struct chrome *chrome, const struct trace_event *event)
{
	const struct trace_thread nobody = { TRACK_UNKNOWN_ID, TRACK_UNKNOWN_ID, "" };
	AUTO(buf) name = { 0 };
	struct buf *out;

	timeline_loss_name(&name, &event->loss);
	out = open_event(chrome, "i", buf_text(&name), &nobody);
	put_time(out, ",\"s\":\"g\",\"cat\":\"" LOSS_CATEGORY "\",\"ts\":", event->time_ns);
	json_unsigned(out, ",\"args\":{\"until_ns\":", event->loss.until_ns);
	json_text(out, ",\"reason\":", event->loss.reason);
	close_arguments(out);
	TRY(buf_check(&name));
	return output_buffer_flush_if_full(chrome->output);
}

static struct sdt_error *chrome_open(struct report_options *options, struct output_buffer *output,
				     void **exporter)
{
	static const struct timeline_painter painter = { put_track, put_slice, put_instant };
	struct chrome *chrome = calloc(1, sizeof(*chrome));

	TRY_ALLOC(*exporter = chrome);
	chrome->output = output;
	buf_puts(&output->buf, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[");
	return timeline_new(options, &painter, chrome, &chrome->timeline);
}

static struct sdt_error *chrome_put(void *exporter, const struct trace_event *event)
{
	struct chrome *chrome = exporter;

	if (event->type == TRACE_LOST)
		TRY(put_loss(chrome, event));
	return timeline_put(chrome->timeline, event);
}

static struct sdt_error *chrome_finish(void *exporter)
{
	struct chrome *chrome = exporter;

	TRY(timeline_finish(chrome->timeline));
	TRY(buf_check(&chrome->name));
	buf_puts(&chrome->output->buf, "\n]}\n");
	return output_buffer_flush(chrome->output);
}

static void chrome_close(void *exporter)
{
	struct chrome *chrome = exporter;

	timeline_free(chrome->timeline);
	buf_release(&chrome->name);
	free(chrome);
}

const struct export_format chrome_format = {
	.name = "chrome",
	.draws_calls = true,
	.open = chrome_open,
	.put = chrome_put,
	.finish = chrome_finish,
	.close = chrome_close,
};
