/* Folded stacks, for flame graphs: "thread;outermost;...;innermost;probe weight". */
#include "export/profile.h"

/* Hits stand under no calls here, so that their stacks are those of other profilers. */
static struct sdt_error *folded_open(struct export *export)
{
	if (export->weight != WEIGHT_HITS)
		export->options->also = profile_consumer(export->state);
	return profile_init(export->state, export, export->weight, true);
}

static struct sdt_error *folded_put(struct export *export, const struct trace_event *event)
{
	return export->weight == WEIGHT_HITS ? profile_event(export->state, event, NULL) : NULL;
}

/* A semicolon inside a frame would split it. */
static void put_frame(struct buf *line, const char *name)
{
	size_t start = line->size;

	buf_puts(line, name);
	for (size_t at = start; at < line->size; at++)
		if (line->data[at] == ';')
			line->data[at] = ':';
}

static struct sdt_error *folded_finish(struct export *export)
{
	struct frame_walk walk = profile_walk(export->state, export->weight, 1);
	size_t sizes[PROFILE_DEPTH_MAX + 1] = { 0 }; /* of the line, up to each depth */
	struct buf *out = &export->output->buf;
	AUTO(buf) line = { 0 };

	profile_explain_empty(&walk);
	TRY_ALLOC(buf_grow(&line, 1));
	while (profile_next(&walk)) {
		line.size = sizes[walk.depth - 1];
		buf_puts(&line, walk.depth > 1 ? ";" : "");
		put_frame(&line, walk.name);
		TRY(buf_check(&line));
		sizes[walk.depth] = line.size;
		if (!walk.own)
			continue;
		buf_put(out, line.data, line.size);
		buf_putc(out, ' ');
		buf_unsigned(out, walk.own);
		buf_putc(out, '\n');
		TRY(output_buffer_flush_if_full(export->output));
	}
	return NULL;
}

static void folded_close(void *state)
{
	profile_release(state);
}

const struct export_format folded_format = {
	.name = "folded",
	.state_size = sizeof(struct profile),
	.open = folded_open,
	.put = folded_put,
	.finish = folded_finish,
	.close = folded_close,
};
