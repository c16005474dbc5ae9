/* Events as JSON Lines. docs/scripting.md lists the fields, which may grow but never change. */
#include "base/escape.h"
#include "base/json.h"
#include "trace/records.h"
#include "views/print/printer_style.h"
#include "views/print/printer_value.h"

static void put_label(const struct printer *printer, const struct trace_site *site, uint8_t index,
		      struct buf *out)
{
	(void)printer;
	if (!index) {
		json_text(out, ",\"probe\":", site->probe);
		buf_printf(out, ",\"site\":%u,\"args\":{", site->id);
		return;
	}
	if (index > 1)
		buf_putc(out, ',');
	escape_json_text(out, site->arguments[index - 1].name);
	buf_putc(out, ':');
}

static void put_thread(const struct trace_event *event, struct buf *out)
{
	json_id(out, ",\"cpu\":", event->cpu);
	json_id(out, ",\"pid\":", event->thread.pid);
	json_id(out, ",\"tid\":", event->thread.tid);
	json_text(out, ",\"comm\":", event->thread.comm);
}

static void put_time(struct printer *printer, uint64_t time_ns)
{
	buf_unsigned(&printer->out, time_ns);
	if (printer->options.wall_clock) {
		buf_puts(&printer->out, ",\"wall_ns\":");
		buf_unsigned(&printer->out, printer_wall_ns(printer, time_ns));
	}
}

enum remark {
	REMARK_UNAVAILABLE,
	REMARK_TRUNCATED,
	REMARK_RAW,
	REMARK_COUNT,
};

/* `arguments` has a bit for each that the remark applies to. */
static void put_remark(struct buf *out, const struct trace_hit *hit, enum remark remark,
		       unsigned int arguments)
{
	static const char *const openings[] = { ",\"unavailable\":{", ",\"truncated\":[",
						",\"raw\":{" };

	for (const char *before = openings[remark]; arguments; arguments &= arguments - 1) {
		int i = __builtin_ctz(arguments);

		json_text(out, before, hit->site->arguments[i].name);
		before = ",";
		if (remark == REMARK_UNAVAILABLE)
			json_text(out, ":", hit->values[i].reason);
		if (remark == REMARK_RAW) {
			buf_putc(out, ':');
			print_value_json(out, TYPE_BYTES, &hit->values[i]);
		}
	}
	buf_putc(out, remark == REMARK_TRUNCATED ? ']' : '}');
}

static void put_stack(struct buf *out, const struct trace_stack *stack)
{
	buf_puts(out, ",\"stack\":[");
	for (uint32_t i = 0; i < stack->count; i++) {
		const struct trace_frame *frame = &stack->frames[i];

		json_text(out, i ? ",{\"function\":" : "{\"function\":", frame->function);
		buf_puts(out, ",\"offset\":");
		if ((frame->function && !frame->line) || frame->function_offset)
			buf_unsigned(out, frame->function_offset);
		else
			buf_puts(out, "null");
		json_text(out, ",\"binary\":", frame->binary);
		if (frame->line)
			json_unsigned(out, ",\"line\":", frame->line);
		buf_puts(out, ",\"address\":\"");
		buf_hex(out, frame->address);
		buf_puts(out, "\"}");
	}
	buf_putc(out, ']');
	if (stack->cut)
		json_text(out, ",\"stack_cut\":", stack->cut);
}

static void put_hit(struct printer *printer, const struct trace_event *event)
{
	const struct trace_hit *hit = &event->hit;
	const struct printed_site *printed = &printer->sites.items[hit->site->id];
	struct buf *out = &printer->out;
	unsigned int remarks[REMARK_COUNT] = { 0 };

	buf_puts(out, "{\"type\":\"hit\",\"time_ns\":");
	put_time(printer, event->time_ns);
	printer_put_thread(printer, event);
	printer_put_label(printer, printed, 0);
	for (uint8_t i = 0; i < hit->site->argument_count; i++) {
		const struct value *value = &hit->values[i];

		printer_put_label(printer, printed, i + 1);
		remarks[REMARK_RAW] |= !print_value_json(out, hit->site->arguments[i].type, value)
				       << i;
		remarks[REMARK_UNAVAILABLE] |= (value->state == VALUE_UNAVAILABLE) << i;
		remarks[REMARK_TRUNCATED] |= value->truncated << i;
	}
	buf_putc(out, '}');
	print_labels_json(out, hit);
	for (enum remark remark = 0; remark < REMARK_COUNT; remark++)
		if (remarks[remark])
			put_remark(out, hit, remark, remarks[remark]);
	if (hit->stack)
		put_stack(out, hit->stack);
	buf_puts(out, "}\n");
}

static void put_loss(struct buf *out, const struct trace_event *event)
{
	json_id(out, ",\"cpu\":", event->cpu);
	json_text(out, ",\"what\":", loss_kind_name(event->loss.kind));
	buf_puts(out, ",\"count\":");
	buf_unsigned(out, event->loss.count);
	buf_puts(out, ",\"until_ns\":");
	buf_unsigned(out, event->loss.until_ns);
	json_text(out, ",\"reason\":", event->loss.reason);
}

static void put_process_event(struct printer *printer, const struct trace_event *event)
{
	struct buf *out = &printer->out;

	printer_put_thread(printer, event);
	if (event->type == TRACE_FORK) {
		json_id(out, ",\"child_pid\":", event->child_pid);
	} else if (event->type == TRACE_EXEC) {
		json_text(out, ",\"path\":", event->exec_path);
	} else if (event->type == TRACE_RENAME) {
		json_text(out, ",\"old_comm\":", event->old_comm);
	} else {
		json_id(out,
			",\"status\":", event->exit.kind == EXIT_STATUS ? event->exit.number : -1);
		json_id(out,
			",\"signal\":", event->exit.kind == EXIT_SIGNAL ? event->exit.number : -1);
	}
}

static void put_wait(struct printer *printer, const struct trace_event *event)
{
	const struct trace_wait *wait = &event->wait;
	struct buf *out = &printer->out;

	printer_put_thread(printer, event);
	json_text(out, ",\"state\":", wait_kind_name(wait->kind));
	json_unsigned(out, ",\"since_ns\":", wait->since_ns);
	json_text(out, ",\"syscall\":", wait->syscall);
	json_id(out, ",\"waker_pid\":", wait->waker.pid);
	json_id(out, ",\"waker_tid\":", wait->waker.tid);
	if (wait->source)
		json_text(out, ",\"woken_by\":", wake_source_name(wait->source));
	if (wait->goes_on)
		buf_puts(out, ",\"goes_on\":true");
}

static void put_sample(struct printer *printer, const struct trace_event *event)
{
	struct buf *out = &printer->out;

	printer_put_thread(printer, event);
	json_unsigned(out, ",\"period_ns\":", event->sample.period_ns);
	buf_puts(out, event->sample.in_kernel ? ",\"in_kernel\":true" : ",\"in_kernel\":false");
	put_stack(out, event->sample.stack);
}

static void put_omitted(struct buf *out, const struct trace_omitted *omitted)
{
	json_text(out, ",\"pair\":", omitted->pair);
	json_unsigned(out, ",\"slower_than_ns\":", omitted->slower_than_ns);
	json_unsigned(out, ",\"count\":", omitted->calls);
	json_unsigned(out, ",\"total_ns\":", omitted->total_ns);
}

static void put_other(struct printer *printer, const struct trace_event *event)
{
	static const char *const types[] = {
		[TRACE_SITE] = "armed",	     [TRACE_LOST] = "lost",	[TRACE_FORK] = "fork",
		[TRACE_EXEC] = "exec",	     [TRACE_RENAME] = "rename", [TRACE_EXIT] = "exit",
		[TRACE_NOTE] = "warning",    [TRACE_WAIT] = "wait",	[TRACE_RESTART] = "restart",
		[TRACE_OMITTED] = "omitted", [TRACE_SAMPLE] = "sample",
	};
	struct buf *out = &printer->out;

	json_text(out, "{\"type\":", types[event->type]);
	buf_puts(out, ",\"time_ns\":");
	put_time(printer, event->time_ns);
	if (event->type == TRACE_SITE)
		json_text(out, ",\"binary\":", event->site->binary);
	else if (event->type == TRACE_NOTE)
		json_text(out, ",\"text\":", event->note.text);
	else if (event->type == TRACE_LOST)
		put_loss(out, event);
	else if (event->type == TRACE_WAIT)
		put_wait(printer, event);
	else if (event->type == TRACE_SAMPLE)
		put_sample(printer, event);
	else if (event->type == TRACE_RESTART)
		json_text(out, ",\"target\":", event->restarted);
	else if (event->type == TRACE_OMITTED)
		put_omitted(out, &event->omitted);
	else
		put_process_event(printer, event);
	buf_puts(out, "}\n");
}

const struct printer_style printer_json_style = { put_label, put_thread, put_hit, put_other };
