/*
 * The hits of a probe have few stacks, so each is defined whole. Most samples have a stack of their
 * own, but share its outer part: a path is one frame on top of another path.
 */
#include "trace/encoder.h"

#define STACK_LOAD 96

static uint64_t hash_text(uint64_t hash, const char *text)
{
	return hash * 31 + (text ? hash_bytes(text, strlen(text)) : 0);
}

/* The addresses and lines themselves, and a hash of all that names them. */
static void put_key(struct buf *key, const struct trace_stack *stack)
{
	uint64_t hash = hash_text(0, stack->cut);

	key->size = 0;
	for (uint32_t i = 0; i < stack->count; i++) {
		const struct trace_frame *frame = &stack->frames[i];
		uint64_t place = frame->address ^ (uint64_t)frame->line << 32;

		buf_put(key, &place, sizeof(place));
		hash = hash_text(hash_text(hash, frame->function), frame->binary) +
		       frame->function_offset;
	}
	buf_put(key, &hash, sizeof(hash));
}

/* The id of the key in the scratch buffer. The caller must define one that is new. */
static struct sdt_error *find_id(struct encoder *encoder, uint64_t *id, bool *is_new)
{
	const struct buf *key = &encoder->scratch;

	TRY(buf_check(key));
	*id = (uintptr_t)strmap_get(&encoder->stacks, key->data, key->size);
	*is_new = !*id;
	if (*id)
		return NULL;
	*id = ++encoder->last_stack_id;
	encoder->load += STACK_LOAD + key->size;
	return strmap_put(&encoder->stacks, key->data, key->size, (void *)(uintptr_t)*id);
}

static struct sdt_error *check_depth(const struct trace_stack *stack)
{
	if (stack->count > STACK_FRAMES_MAX)
		return error_new(ERROR_LIMIT, "a stack is over the limit of %d frames",
				 STACK_FRAMES_MAX);
	return NULL;
}

static struct sdt_error *define_stack(struct encoder *encoder, const struct trace_stack *stack,
				      uint64_t id)
{
	for (uint32_t i = 0; i < stack->count; i++) {
		const struct trace_frame *frame = &stack->frames[i];

		TRY(ENCODE(encoder, RECORD_FRAME, NUMBER(frame->address), TEXT(frame->function),
			   NUMBER(frame->function_offset), TEXT(frame->binary)));
		if (frame->line)
			TRY(ENCODE(encoder, RECORD_LINE, NUMBER(frame->line)));
	}
	return ENCODE(encoder, RECORD_STACK, NUMBER(id), NUMBER(stack->count), TEXT(stack->cut));
}

struct sdt_error *encode_stack(struct encoder *encoder, const struct trace_stack *stack)
{
	uint64_t id;
	bool is_new;

	TRY(check_depth(stack));
	put_key(&encoder->scratch, stack);
	TRY(find_id(encoder, &id, &is_new));
	if (is_new)
		TRY(define_stack(encoder, stack, id));
	return ENCODE(encoder, RECORD_WITH_STACK, NUMBER(id));
}

/* Replaces the id of the caller's path by that of the frame's. */
static struct sdt_error *extend_path(struct encoder *encoder, const struct trace_frame *frame,
				     uint64_t *id)
{
	uint64_t caller = *id;
	bool is_new;

	put_key(&encoder->scratch, &(struct trace_stack){ frame, 1, NULL });
	buf_put(&encoder->scratch, &caller, sizeof(caller));
	buf_putc(&encoder->scratch, '/');
	TRY(find_id(encoder, id, &is_new));
	if (!is_new)
		return NULL;
	return ENCODE(encoder, RECORD_PATH, NUMBER(*id), NUMBER(caller), NUMBER(frame->address),
		      TEXT(frame->function), NUMBER(frame->function_offset), TEXT(frame->binary),
		      NUMBER(frame->line));
}

struct sdt_error *encode_sample(struct encoder *encoder, const struct trace_event *event)
{
	const struct trace_sample *sample = &event->sample;
	uint64_t id = 0;

	TRY(check_depth(sample->stack));
	for (uint32_t i = sample->stack->count; i > 0; i--)
		TRY(extend_path(encoder, &sample->stack->frames[i - 1], &id));
	return ENCODE(encoder, RECORD_SAMPLE, NUMBER(event->cpu), NUMBER(event->thread.pid),
		      NUMBER(event->thread.tid), TEXT(event->thread.comm),
		      NUMBER(sample->period_ns), NUMBER(sample->in_kernel), NUMBER(id),
		      TEXT(sample->stack->cut));
}
