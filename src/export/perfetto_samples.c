/*
 * A sample refers to its stack by a number, and a stack to its frames. Each is defined in the first
 * packet that uses it. A stack is a node of a profile, and a frame is one of its names.
 */
#include "export/perfetto_samples.h"

#include "export/protobuf.h"

enum {
	INTERNED_FUNCTION_NAME = 5,
	INTERNED_FRAME = 6,
	INTERNED_STACK = 7,
	INTERNED_MAPPING = 19,

	ITEM_ID = 1, /* of each of those */
	STRING_TEXT = 2,
	FRAME_FUNCTION_NAME_ID = 2,
	FRAME_MAPPING_ID = 3,
	FRAME_OFFSET = 4,
	STACK_FRAME_ID = 2,

	SAMPLE_CPU = 1,
	SAMPLE_PID = 2,
	SAMPLE_TID = 3,
	SAMPLE_STACK_ID = 4,
	SAMPLE_MODE = 5,
};

#define SEQUENCE_OF_SAMPLES 2
#define SEQUENCE_STARTS 1
#define SEQUENCE_USES_INTERNED 2
#define MODE_KERNEL 1
#define MODE_USER 2
#define ONLY_MAPPING 1
/* So far outwards a call with a key is looked for. */
#define AROUND_MAX 64

static size_t open_item(struct buf *out, uint32_t field, uint64_t id)
{
	size_t start = protobuf_open(out, field);

	protobuf_number(out, ITEM_ID, id);
	return start;
}

static void put_frame(struct buf *out, const struct name *name)
{
	uint64_t id = (uint64_t)name->index + 1;
	size_t start = open_item(out, INTERNED_FUNCTION_NAME, id);

	protobuf_string(out, STRING_TEXT, name->bytes);
	protobuf_close(out, start);
	start = open_item(out, INTERNED_FRAME, id);
	protobuf_number(out, FRAME_FUNCTION_NAME_ID, id);
	protobuf_number(out, FRAME_MAPPING_ID, ONLY_MAPPING);
	protobuf_number(out, FRAME_OFFSET, id);
	protobuf_close(out, start);
}

/* Names from `first_new` on are defined too. */
static struct sdt_error *put_stack(struct buf *out, struct node *leaf, size_t first_new)
{
	size_t data = protobuf_open(out, PACKET_INTERNED_DATA), start;
	AUTO(nodes) path = { 0 };

	if (!first_new)
		protobuf_close(out, open_item(out, INTERNED_MAPPING, ONLY_MAPPING));
	for (struct node *node = leaf; node->parent; node = node->parent) {
		TRY(vec_push(&path, node));
		if (node->name->index >= first_new && node->name->node == node)
			put_frame(out, node->name);
	}
	start = open_item(out, INTERNED_STACK, (uint64_t)leaf->id + 1);
	while (path.count)
		protobuf_number(out, STACK_FRAME_ID,
				(uint64_t)path.items[--path.count]->name->index + 1);
	protobuf_close(out, start);
	protobuf_close(out, data);
	return NULL;
}

/* The nearest call that has a key, or else the innermost. The slices show the others. */
static const struct open_call *find_call(struct export *export, const struct trace_event *sample)
{
	const struct open_call *innermost = calls_innermost(export->sums->calls, &sample->thread);
	const struct open_call *open = innermost;

	for (size_t i = 0; open && i < AROUND_MAX; i++, open = open->around)
		if (export_own_key(export, open))
			return open;
	return innermost;
}

struct sdt_error *perfetto_put_sample(struct profile *stacks, const struct trace_event *sample,
				      const struct trace_thread *thread)
{
	const struct open_call *open = find_call(stacks->export, sample);
	struct buf *out = &stacks->export->output->buf;
	size_t known_names = stacks->tree.name_count, packet, body;
	struct node *node = stacks->root;

	if (open)
		TRY(profile_descend_to_call(stacks, open, &node));
	TRY(profile_descend_to_sample(stacks, sample, &node));
	packet = protobuf_open(out, TRACE_PACKET);
	protobuf_number(out, PACKET_SEQUENCE_ID, SEQUENCE_OF_SAMPLES);
	protobuf_number(out, PACKET_SEQUENCE_FLAGS,
			known_names ? SEQUENCE_USES_INTERNED : SEQUENCE_STARTS);
	protobuf_number(out, PACKET_TIMESTAMP, sample->time_ns);
	protobuf_number(out, PACKET_CLOCK_ID, BUILTIN_CLOCK_MONOTONIC);
	if (!node->figures.hits++)
		TRY(put_stack(out, node, known_names));
	body = protobuf_open(out, PACKET_PERF_SAMPLE);
	protobuf_number(out, SAMPLE_CPU, (uint64_t)MAX(sample->cpu, 0));
	protobuf_number(out, SAMPLE_PID, (uint64_t)thread->pid);
	protobuf_number(out, SAMPLE_TID, (uint64_t)thread->tid);
	protobuf_number(out, SAMPLE_STACK_ID, (uint64_t)node->id + 1);
	protobuf_number(out, SAMPLE_MODE, sample->sample.in_kernel ? MODE_KERNEL : MODE_USER);
	protobuf_close(out, body);
	protobuf_close(out, packet);
	return output_buffer_flush_if_full(stacks->export->output);
}
