/* Chrome's Trace Event Format: JSON, with times in microseconds. */
#include "base/escape.h"
#include "base/json.h"
#include "export/timeline.h"
#include "views/print/render.h"

static const struct trace_thread nobody = { TRACK_UNKNOWN_ID, TRACK_UNKNOWN_ID, "" };

struct chrome {
	struct timeline timeline;
	struct output_buffer *output;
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

	if (track->kind != TRACK_OF_THREAD)
		return NULL;
	if (track->thread.pid == track->thread.tid)
		put_name(chrome, "process_name", &track->thread);
	put_name(chrome, "thread_name", &track->thread);
	return output_buffer_flush_if_full(chrome->output);
}

/* Each member is followed by a comma. */
static void put_member(struct buf *out, const struct annotation *annotation)
{
	escape_json_text(out, annotation->name);
	buf_putc(out, ':');
	print_value_json(out, annotation->type, &annotation->value);
	buf_putc(out, ',');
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

/* Ends the event. */
static void put_arguments(struct chrome *chrome, const struct mark *mark)
{
	struct buf *out = &chrome->output->buf;

	json_text(out, ",\"cat\":", mark->event->hit.site->provider);
	put_time(out, ",\"ts\":", mark->event->time_ns);
	buf_puts(out, ",\"args\":{");
	timeline_annotate(&chrome->timeline, mark, put_member, out);
	close_arguments(out);
}

static struct sdt_error *put_slice(void *context, const struct mark *mark)
{
	const struct track *track = mark->track;
	bool is_async = track->kind == TRACK_OF_OVERLAPS;
	struct chrome *chrome = context;
	struct buf *out = open_event(chrome, is_async ? "b" : "X", mark->name, &track->thread);

	if (is_async)
		put_async_id(out, track);
	else
		put_time(out, ",\"dur\":", mark->call->duration_ns);
	put_arguments(chrome, mark);
	if (is_async) {
		put_async_id(open_event(chrome, "e", mark->name, &track->thread), track);
		json_text(out, ",\"cat\":", mark->event->hit.site->provider);
		put_time(out, ",\"ts\":", mark->call->end->time_ns);
		buf_putc(out, '}');
	}
	return output_buffer_flush_if_full(chrome->output);
}

static struct sdt_error *put_instant(void *context, const struct mark *mark)
{
	struct chrome *chrome = context;

	buf_puts(open_event(chrome, "i", mark->name, &mark->track->thread), ",\"s\":\"t\"");
	put_arguments(chrome, mark);
	return output_buffer_flush_if_full(chrome->output);
}

static struct sdt_error *put_loss(struct chrome *chrome, const struct trace_event *event)
{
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

static void put_restart(struct chrome *chrome, const struct trace_event *event)
{
	struct buf *out = open_event(chrome, "i", "restart", &nobody);

	put_time(out, ",\"s\":\"g\",\"cat\":\"" RESTART_CATEGORY "\",\"ts\":", event->time_ns);
	json_text(out, ",\"args\":{\"target\":", event->restarted);
	close_arguments(out);
}

static struct sdt_error *chrome_open(struct export *export)
{
	static const struct timeline_painter painter = { put_track, put_slice, put_instant, NULL };
	struct chrome *chrome = export->state;

	chrome->output = export->output;
	buf_puts(&export->output->buf, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[");
	timeline_init(&chrome->timeline, export, &painter, chrome);
	return NULL;
}

static struct sdt_error *chrome_put(struct export *export, const struct trace_event *event)
{
	struct chrome *chrome = export->state;

	if (event->type == TRACE_LOST)
		TRY(put_loss(chrome, event));
	if (event->type == TRACE_RESTART)
		put_restart(chrome, event);
	return timeline_put(&chrome->timeline, event);
}

static struct sdt_error *chrome_finish(struct export *export)
{
	buf_puts(&export->output->buf, "\n]}\n");
	return NULL;
}

static void chrome_close(void *state)
{
	timeline_release(&((struct chrome *)state)->timeline);
}

const struct export_format chrome_format = {
	.name = "chrome",
	.state_size = sizeof(struct chrome),
	.open = chrome_open,
	.put = chrome_put,
	.finish = chrome_finish,
	.close = chrome_close,
};
