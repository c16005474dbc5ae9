#include "export/export.h"

#include "base/escape.h"
#include "views/print/render.h"

struct sdt_error *export_open(struct export *export)
{
	for (size_t i = 0; i < MASK_COUNT; i++)
		TRY(masks_add_key(&export->masks[i], &export->options->calls.by));
	TRY_ALLOC(export->state = calloc(1, export->format->state_size));
	export->options->latency = false;
	TRY(export->format->open(export));
	return sums_new(export->options, &export->sums);
}

struct sdt_error *export_put(void *context, const struct trace_event *event)
{
	struct export *export = context;

	for (size_t i = 0; event->type != TRACE_HIT && i < MASK_COUNT; i++)
		TRY(masks_put(&export->masks[i], event));
	TRY(sums_put(export->sums, event));
	return export->format->put ? export->format->put(export, event) : NULL;
}

struct sdt_error *export_finish(struct export *export)
{
	TRY(sums_finish(export->sums));
	TRY(buf_check(&export->key));
	TRY(buf_check(&export->stack));
	if (export->format->finish)
		TRY(export->format->finish(export));
	return output_buffer_flush(export->output);
}

void export_release(struct export *export)
{
	size_t position = 0;

	if (export->state)
		export->format->close(export->state);
	free(export->state);
	sums_auto_free(&export->sums);
	for (size_t i = 0; i < MASK_COUNT; i++)
		masks_release(&export->masks[i]);
	for (char *stack; (stack = intmap_next(&export->stacks, &position));)
		free(stack);
	intmap_release(&export->stacks);
	buf_release(&export->key);
	buf_release(&export->stack);
}

const struct trace_event *export_masked_hit(struct export *export, const struct trace_event *hit)
{
	return export->masks_literals ? mask_hit(&export->masks[MASK_OF_HIT], hit) : hit;
}

const struct call *export_masked_call(struct export *export, const struct call *call)
{
	if (!export->masks_literals)
		return call;
	export->masked = *call;
	export->masked.begin = mask_hit(&export->masks[MASK_OF_HIT], call->begin);
	export->masked.end = mask_hit(&export->masks[MASK_OF_END], call->end);
	return &export->masked;
}

void export_key_text(struct export *export, struct buf *out, const struct key *key,
		     const char *bytes)
{
	if (export->masks_literals)
		bytes = mask_key(&export->masks[MASK_OF_KEY], key, bytes);
	key_text(out, key, bytes);
}

void export_text(struct export *export, struct buf *out, const struct value *text)
{
	static const struct key one_part = { .count = 1 };
	AUTO(buf) bytes = { 0 };

	key_encode_text(&bytes, text);
	out->failed |= bytes.failed;
	if (!bytes.failed)
		export_key_text(export, out, &one_part, bytes.data);
}

bool export_own_key(struct export *export, const struct open_call *open)
{
	const struct trace_event *begin = open->call.begin, *end = call_own_end(&open->call);
	const struct key *key = open->call.pair->key;

	for (uint8_t i = 0; i < key->count; i++)
		if ((begin && key_has_part(key, i, begin)) || (end && key_has_part(key, i, end)))
			return calls_key(open, &export->key) && !export->key.failed;
	return false;
}

void export_state_name(struct buf *out, enum share_state state, const char *syscall)
{
	static const char *const names[] = {
		[SHARE_ON_CPU] = "on CPU",
		[SHARE_RUNNABLE] = "runnable",
		[SHARE_BLOCKED] = "blocked",
		[SHARE_UNKNOWN] = "unknown",
	};

	buf_puts(out, names[state]);
	if (state == SHARE_BLOCKED && syscall) {
		buf_puts(out, " in ");
		escape_terminal(out, syscall, strlen(syscall));
	}
}

uint64_t export_part_ns(const struct call *call, const struct pair *part)
{
	uint64_t ns = 0;

	vec_each(share, &call->parts.shares)
		ns += share->pair == part ? share->ns : 0;
	return ns;
}

const char *export_stack(struct export *export, const struct trace_hit *hit)
{
	const struct trace_stack *stack = hit->stack;
	struct buf *out = &export->stack;

	if (!stack)
		return NULL;
	out->size = 0;
	for (uint32_t i = 0; i < stack->count; i++) {
		buf_puts(out, i ? "\n" : "");
		frame_name(out, &stack->frames[i]);
	}
	if (stack->cut)
		buf_puts(out, stack->count ? "\n[cut]" : "[cut]");
	return buf_text(out);
}

struct sdt_error *export_keep_stack(struct export *export, const struct call *call,
				    const struct trace_event *begin)
{
	AUTO_FREE char *copy = NULL;

	if (!begin->hit.stack)
		return NULL;
	TRY_ALLOC(copy = strdup(export_stack(export, &begin->hit)));
	TRY(intmap_put(&export->stacks, call->id, copy));
	copy = NULL;
	return NULL;
}

char *export_take_stack(struct export *export, const struct call *call)
{
	return export->stacks.count ? intmap_remove(&export->stacks, call->id) : NULL;
}
