/* Folded stacks, for flame graphs: "thread;outermost;...;innermost;probe hits". */
#include "analyze/aggregate/groups.h"
#include "analyze/export/export.h"
#include "analyze/print/render.h"
#include "base/escape.h"

struct folded {
	struct report_options *options;
	struct output_buffer *output;
	struct groups stacks;
	struct buf line, key;
	size_t spent;
};

/* Ends the frame that starts at `start`. A semicolon inside would split it. */
static void close_frame(struct buf *line, size_t start)
{
	if (line->size == start)
		buf_puts(line, "[unknown]");
	for (size_t at = start; at < line->size; at++)
		if (line->data[at] == ';')
			line->data[at] = ':';
	buf_putc(line, ';');
}

static void put_frame(struct buf *line, const char *name)
{
	size_t start = line->size;

	escape_terminal(line, name, strlen(name));
	close_frame(line, start);
}

static void put_stack(struct buf *line, const struct trace_stack *stack)
{
	if (stack->cut)
		put_frame(line, "[cut]");
	for (uint32_t i = stack->count; i--;) {
		size_t start = line->size;

		frame_name(line, &stack->frames[i]);
		close_frame(line, start);
	}
}

/* flamegraph.pl takes a last frame that ends in a space and a number for a second count. */
static void put_key(struct folded *folded, const struct trace_event *hit)
{
	size_t start = folded->line.size;

	if (!key_encode(&folded->options->calls.by, hit, NULL, &folded->key) || folded->key.failed)
		return;
	buf_putc(&folded->line, '[');
	key_text(&folded->line, &folded->options->calls.by, folded->key.data);
	buf_putc(&folded->line, ']');
	close_frame(&folded->line, start);
}

static struct sdt_error *folded_put(void *exporter, const struct trace_event *event)
{
	struct folded *folded = exporter;
	struct buf *line = &folded->line;
	struct group *stack;

	if (event->type == TRACE_SITE)
		return key_bind(&folded->options->calls.by, event->site);
	if (!export_wants(event))
		return NULL;
	line->size = 0;
	put_frame(line, event->thread.comm);
	if (event->hit.stack)
		put_stack(line, event->hit.stack);
	put_frame(line, event->hit.site->probe);
	if (folded->options->calls.by.count)
		put_key(folded, event);
	TRY(buf_check(&folded->key));
	TRY(buf_check(line));
	TRY(groups_get(&folded->stacks, line->data, line->size - 1, &folded->spent, &stack));
	stack->count++;
	return NULL;
}

static struct sdt_error *folded_open(struct report_options *options, struct output_buffer *output,
				     void **exporter)
{
	struct folded *folded = calloc(1, sizeof(*folded));

	TRY_ALLOC(*exporter = folded);
	*folded = (struct folded){ .options = options, .output = output };
	return NULL;
}

static struct sdt_error *folded_finish(void *exporter)
{
	struct folded *folded = exporter;
	struct buf *out = &folded->output->buf;

	TRY(key_check(&folded->options->calls.by, "--by"));
	vec_each(stack, &folded->stacks.list) {
		buf_put(out, (*stack)->key, (*stack)->key_size);
		buf_putc(out, ' ');
		buf_unsigned(out, (*stack)->count);
		buf_putc(out, '\n');
		TRY(output_buffer_flush_if_full(folded->output));
	}
	return output_buffer_flush(folded->output);
}

static void folded_close(void *exporter)
{
	struct folded *folded = exporter;

	groups_release(&folded->stacks);
	buf_release(&folded->line);
	buf_release(&folded->key);
	free(folded);
}

const struct export_format folded_format = {
	.name = "folded",
	.open = folded_open,
	.put = folded_put,
	.finish = folded_finish,
	.close = folded_close,
};
