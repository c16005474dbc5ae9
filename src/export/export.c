#include "export/export.h"

#include "base/escape.h"
#include "views/print/render.h"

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
