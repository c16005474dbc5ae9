#include "views/report/call_text.h"

#include "base/json.h"
#include "views/print/render.h"

void thread_json(struct buf *out, const struct trace_thread *thread)
{
	json_id(out, "\"pid\":", thread->pid);
	json_id(out, ",\"tid\":", thread->tid);
	json_text(out, ",\"comm\":", thread->comm);
}

void call_json(struct buf *out, const struct call *call)
{
	json_unsigned(out, call->end ? "\"duration_ns\":" : "\"open_ns\":", call->duration_ns);
	json_unsigned(out, ",\"time_ns\":", call->begin->time_ns);
	buf_putc(out, ',');
	thread_json(out, &call->begin->thread);
	buf_putc(out, ',');
	arguments_json(out, &call->begin->hit);
	if (call_own_end(call)) {
		buf_puts(out, ",\"end\":{");
		arguments_json(out, &call->end->hit);
		buf_putc(out, '}');
	}
	buf_puts(out, call->outcome == CALL_FAILED ? ",\"failed\":true" : "");
	buf_puts(out, call->guessed ? ",\"guessed\":true" : "");
}

void call_arguments(struct buf *out, const struct call *call)
{
	call_arguments_text(out, &call->begin->hit, call_own_end(call) ? &call->end->hit : NULL);
}

void pair_key_json(struct buf *out, const struct pair *pair, const char *bytes)
{
	if (pair->key->count)
		key_json(out, pair->key, bytes);
	else
		json_text(out, "\"key\":", pair->name);
}
