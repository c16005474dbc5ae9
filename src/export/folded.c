/* Folded stacks, for flame graphs: "thread;outermost;...;innermost;probe weight". */
#include "export/profile.h"

struct folded {
	struct output_buffer *output;
	struct profile *profile;
	struct buf line;
};

static struct sdt_error *folded_open(const struct export_options *options,
				     struct output_buffer *output, void **exporter)
{
	struct folded *folded = calloc(1, sizeof(*folded));

	TRY_ALLOC(*exporter = folded);
	folded->output = output;
	return profile_new(options, options->weight,
			   FRAMES_OF_STACK | (options->weight == WEIGHT_TIME ? FRAMES_OF_CALLS : 0),
			   &folded->profile);
}

static struct sdt_error *folded_put(void *exporter, const struct trace_event *event)
{
	return profile_put(((struct folded *)exporter)->profile, event);
}

/* A semicolon inside a frame would split it. */
static void put_frame(struct buf *line, const struct profile_name *name)
{
	size_t start = line->size;

	buf_puts(line, name->text);
	for (size_t at = start; at < line->size; at++)
		if (line->data[at] == ';')
			line->data[at] = ':';
}

static struct sdt_error *folded_finish(void *exporter)
{
	struct folded *folded = exporter;
	struct buf *out = &folded->output->buf, *line = &folded->line;
	size_t sizes[PROFILE_DEPTH_MAX + 1] = { 0 }; /* of the line, up to each depth */
	const struct profile_node *node;

	TRY(profile_finish(folded->profile, &node));
	while ((node = profile_next(node, 1))) {
		line->size = sizes[node->depth - 1];
		buf_puts(line, node->depth > 1 ? ";" : "");
		put_frame(line, node->name);
		TRY(buf_check(line));
		sizes[node->depth] = line->size;
		if (!node->weight)
			continue;
		buf_put(out, line->data, line->size);
		buf_putc(out, ' ');
		buf_unsigned(out, node->weight);
		buf_putc(out, '\n');
		TRY(output_buffer_flush_if_full(folded->output));
	}
	return output_buffer_flush(folded->output);
}

static void folded_close(void *exporter)
{
	struct folded *folded = exporter;

	profile_free(folded->profile);
	buf_release(&folded->line);
	free(folded);
}

const struct export_format folded_format = {
	.name = "folded",
	.open = folded_open,
	.put = folded_put,
	.finish = folded_finish,
	.close = folded_close,
};
