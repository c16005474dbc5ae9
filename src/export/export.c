#include "export/export.h"

#include "base/escape.h"
#include "views/print/render.h"
#include "views/report/call_text.h"

const struct trace_event *export_masked_hit(const struct export_options *options,
					    const struct trace_event *hit)
{
	return options->masks ? mask_hit(&options->masks[MASK_OF_HIT], hit) : hit;
}

struct call export_masked_call(const struct export_options *options, const struct call *call)
{
	struct call masked = *call;

	masked.begin = export_masked_hit(options, call->begin);
	if (options->masks)
		masked.end = mask_hit(&options->masks[MASK_OF_END], call->end);
	return masked;
}

void export_key_text(struct buf *out, const struct export_options *options, const struct key *key,
		     const char *bytes)
{
	if (options->masks)
		bytes = mask_key(&options->masks[MASK_OF_KEY], key, bytes);
	key_text(out, key, bytes);
}

void export_arguments(struct buf *out, const struct export_options *options,
		      const struct call *call)
{
	struct call masked = export_masked_call(options, call);

	call_arguments(out, &masked);
}

bool export_own_key(const struct call *call, struct buf *out)
{
	const struct trace_event *end = call_own_end(call);
	const struct key *key = call->pair->key;

	for (uint8_t i = 0; i < key->count; i++)
		if (key_has_part(key, i, call->begin) || (end && key_has_part(key, i, end)))
			return call_key(call, out) && !out->failed;
	return false;
}

void export_wait_name(struct buf *out, bool is_blocked, const char *syscall)
{
	buf_puts(out, !is_blocked ? "runnable" : syscall ? "blocked in " : "blocked");
	if (is_blocked && syscall)
		escape_terminal(out, syscall, strlen(syscall));
}

void export_stack_names(struct buf *out, const struct trace_stack *stack, char separator)
{
	for (uint32_t i = 0; i < stack->count; i++) {
		buf_fill(out, separator, i > 0);
		frame_name(out, &stack->frames[i]);
	}
	if (stack->cut) {
		buf_fill(out, separator, stack->count > 0);
		buf_puts(out, "[cut]");
	}
}
