/* Events as aligned lines: time, CPU, name, pid/tid, and what happened. */
#include <inttypes.h>

#include "base/escape.h"
#include "base/units.h"
#include "trace/records.h"
#include "views/print/printer_style.h"
#include "views/print/printer_value.h"

#define BOLD "\033[1m"
#define DIM "\033[2m"
#define RED "\033[1;31m"
#define CYAN "\033[36m"
#define PLAIN "\033[0m"

#define SECONDS_WIDTH 4
#define ID_WIDTH 7 /* Linux's ids end at 4,194,304 */
#define FRAME_INDENT "        "

static void paint(const struct printer *printer, const char *colour, struct buf *out)
{
	if (printer->options.colour)
		buf_puts(out, colour);
}

static void put_label(const struct printer *printer, const struct trace_site *site, uint8_t index,
		      struct buf *out)
{
	if (index)
		buf_putc(out, ' ');
	paint(printer, index ? CYAN : BOLD, out);
	put_escaped(out, index ? site->arguments[index - 1].name : site->probe);
	paint(printer, PLAIN, out);
	if (index)
		buf_putc(out, '=');
}

static void put_id(struct buf *out, int32_t id, size_t width)
{
	if (id >= 0) {
		print_right(out, (uint64_t)id, width);
		return;
	}
	buf_fill(out, ' ', width - 1);
	buf_putc(out, '-');
}

static void put_thread(const struct trace_event *event, struct buf *out)
{
	const struct trace_thread *thread = &event->thread;
	size_t start;

	buf_puts(out, " [");
	if (event->cpu < 0)
		buf_puts(out, "---");
	else if (event->cpu < 1000)
		print_digits(out, (uint64_t)event->cpu, 3);
	else
		buf_unsigned(out, (uint64_t)event->cpu);
	buf_puts(out, "] ");
	start = out->size;
	put_escaped(out, *thread->comm ? thread->comm : "-");
	print_pad(out, start, COMM_SIZE - 1);
	buf_putc(out, ' ');
	put_id(out, thread->pid, ID_WIDTH);
	buf_putc(out, '/');
	start = out->size;
	put_id(out, thread->tid, 1);
	print_pad(out, start, ID_WIDTH);
	buf_putc(out, ' ');
}

static void put_date(struct printer *printer, uint64_t second)
{
	if (!printer->date.text.size || printer->date.second != second) {
		printer->date.second = second;
		printer->date.text.size = 0;
		print_date(&printer->date.text, second, false);
		printer->out.failed |= printer->date.text.failed;
	}
	buf_put(&printer->out, printer->date.text.data, printer->date.text.size);
}

static void put_time(struct printer *printer, uint64_t time_ns)
{
	struct buf *out = &printer->out;
	uint64_t ns;

	if (printer->options.wall_clock) {
		ns = printer_wall_ns(printer, time_ns);
		put_date(printer, ns / NS_PER_S);
	} else if (time_ns >= printer->start_ns) {
		ns = time_ns - printer->start_ns;
		print_right(out, ns / NS_PER_S, SECONDS_WIDTH);
	} else {
		ns = printer->start_ns - time_ns;
		buf_fill(out, ' ', SECONDS_WIDTH - 2);
		buf_printf(out, "-%" PRIu64, ns / NS_PER_S);
	}
	buf_putc(out, '.');
	print_digits(out, ns % NS_PER_S / 1000, 6);
}

static void put_frame(struct buf *out, const struct trace_frame *frame)
{
	buf_puts(out, FRAME_INDENT);
	if (frame->function)
		put_escaped(out, frame->function);
	if (frame->function && !frame->line)
		buf_putc(out, '+');
	if (!frame->line)
		buf_hex(out, frame->function ? frame->function_offset : frame->address);
	if (frame->binary) {
		buf_puts(out, " (");
		put_escaped(out, frame->binary);
		if (frame->line)
			buf_printf(out, ":%u", frame->line);
		buf_putc(out, ')');
	}
	buf_putc(out, '\n');
}

static void put_stack(struct buf *out, const struct trace_stack *stack)
{
	for (uint32_t i = 0; i < stack->count; i++)
		put_frame(out, &stack->frames[i]);
	if (stack->cut) {
		buf_puts(out, FRAME_INDENT "... (");
		put_escaped(out, stack->cut);
		buf_puts(out, ")\n");
	}
}

static void put_hit(struct printer *printer, const struct trace_event *event)
{
	const struct trace_site *site = event->hit.site;
	const struct printed_site *printed = &printer->sites.items[site->id];
	struct buf *out = &printer->out;

	put_time(printer, event->time_ns);
	printer_put_thread(printer, event);
	printer_put_label(printer, printed, 0);
	if (site->argument_count && printed->width < printer->probe_width)
		buf_fill(out, ' ', printer->probe_width - printed->width);
	for (uint8_t i = 0; i < site->argument_count; i++) {
		printer_put_label(printer, printed, i + 1);
		print_argument_text(out, &site->arguments[i], &event->hit.values[i]);
	}
	buf_putc(out, '\n');
	if (event->hit.stack)
		put_stack(out, event->hit.stack);
}

static void put_loss(struct buf *out, const struct trace_event *event)
{
	const struct trace_loss *loss = &event->loss;

	buf_printf(out, "LOST %s %s%s", loss->count ? format_count(loss->count).text : "uncounted",
		   loss_noun(loss->kind), plural(loss->count));
	if (loss->until_ns > event->time_ns)
		buf_printf(out, " in the next %s",
			   format_duration(loss->until_ns - event->time_ns).text);
	buf_puts(out, ": ");
	put_escaped(out, loss->reason);
}

static void put_quoted(struct buf *out, const char *label, const char *text)
{
	if (text) {
		buf_puts(out, label);
		escape_terminal_quoted(out, text, strlen(text));
	}
}

static void put_wait(struct buf *out, const struct trace_event *event)
{
	const struct trace_wait *wait = &event->wait;

	buf_printf(out, "%s %s for %s", wait->goes_on ? "has been" : "was",
		   wait->kind == WAIT_UNKNOWN ? "left out" : wait_kind_name(wait->kind),
		   format_duration(event->time_ns - MIN(wait->since_ns, event->time_ns)).text);
	if (wait->syscall) {
		buf_puts(out, " in ");
		put_escaped(out, wait->syscall);
	}
	if (wait->waker.tid >= 0)
		buf_printf(out, ", woken by %d/%d", wait->waker.pid, wait->waker.tid);
	else if (wait->source)
		buf_printf(out, ", woken by the %s", wake_source_name(wait->source));
}

static void put_omitted(struct buf *out, const struct trace_omitted *omitted)
{
	if (!*omitted->pair) {
		buf_printf(out, "this trace is a selection of the calls that take over %s",
			   format_duration(omitted->slower_than_ns).text);
		return;
	}
	buf_printf(out, "left out %s call%s of ", format_count(omitted->calls).text,
		   plural(omitted->calls));
	put_escaped(out, omitted->pair);
	buf_printf(out, " that took at most %s", format_duration(omitted->slower_than_ns).text);
}

static void put_what(struct buf *out, const struct trace_event *event)
{
	switch (event->type) {
	case TRACE_LOST:
		put_loss(out, event);
		break;
	case TRACE_FORK:
		buf_puts(out, "fork child=");
		buf_signed(out, event->child_pid);
		break;
	case TRACE_EXEC:
		buf_puts(out, "exec");
		put_quoted(out, " path=", event->exec_path);
		break;
	case TRACE_RENAME:
		buf_puts(out, "rename");
		put_quoted(out, " from=", event->old_comm);
		break;
	case TRACE_EXIT:
		buf_puts(out, "exit");
		if (event->exit.kind != EXIT_UNKNOWN)
			buf_printf(out,
				   event->exit.kind == EXIT_STATUS ? " status=%d" : " signal=%d",
				   event->exit.number);
		break;
	case TRACE_SITE:
		put_quoted(out, "armed binary=", event->site->binary);
		break;
	case TRACE_WAIT:
		put_wait(out, event);
		break;
	case TRACE_SAMPLE:
		buf_printf(out, "on CPU for %s%s", format_duration(event->sample.period_ns).text,
			   event->sample.in_kernel ? ", in the kernel" : "");
		break;
	case TRACE_RESTART:
		put_quoted(out, "restart target=", event->restarted);
		break;
	case TRACE_OMITTED:
		put_omitted(out, &event->omitted);
		break;
	default:
		buf_puts(out, "warning: ");
		put_escaped(out, event->note.text);
	}
}

static void put_other(struct printer *printer, const struct trace_event *event)
{
	bool is_trouble = event->type == TRACE_LOST || event->type == TRACE_NOTE;
	struct trace_event plain = *event;

	if (is_trouble || event->type == TRACE_SITE)
		plain.thread = (struct trace_thread){ .pid = -1, .tid = -1 };
	if (event->type == TRACE_NOTE || event->type == TRACE_SITE)
		plain.cpu = -1;
	put_time(printer, event->time_ns);
	printer_put_thread(printer, &plain);
	paint(printer, is_trouble ? RED : DIM, &printer->out);
	put_what(&printer->out, event);
	paint(printer, PLAIN, &printer->out);
	buf_putc(&printer->out, '\n');
	if (event->type == TRACE_SAMPLE)
		put_stack(&printer->out, event->sample.stack);
}

const struct printer_style printer_text_style = { put_label, put_thread, put_hit, put_other };
