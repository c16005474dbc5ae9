#include "views/print/call_text.h"

#include <inttypes.h>

#include "base/json.h"
#include "views/print/render.h"

void thread_text(struct buf *out, const struct trace_thread *thread, bool has_name)
{
	if (thread->pid < 0)
		buf_puts(out, "pid ?");
	else
		buf_printf(out, "pid %" PRId32, thread->pid);
	if (thread->tid != thread->pid)
		buf_printf(out, " tid %" PRId32, thread->tid);
	if (has_name && *thread->comm) {
		buf_puts(out, " (");
		put_escaped(out, thread->comm);
		buf_putc(out, ')');
	}
}

void thread_json(struct buf *out, const struct trace_thread *thread)
{
	json_id(out, "\"pid\":", thread->pid);
	json_id(out, ",\"tid\":", thread->tid);
	json_text(out, ",\"comm\":", thread->comm);
}

void context_text(struct buf *out, const struct context *context)
{
	size_t start = out->size;

	for (uint8_t i = 0; context && i < context->count; i++) {
		if (context->values[i].value.state != VALUE_PRESENT)
			continue;
		buf_puts(out, out->size > start ? " " : "");
		argument_text(out, context->values[i].argument, &context->values[i].value);
	}
}

void context_json(struct buf *out, const struct context *context)
{
	for (uint8_t i = 0; context && i < context->count; i++) {
		const struct context_value *each = &context->values[i];

		json_text(out, i ? "," : ",\"context\":{", each->argument->name);
		buf_putc(out, ':');
		print_value_json(out, each->argument->type, &each->value);
		buf_puts(out, i + 1 == context->count ? "}" : "");
	}
}

void pair_words(struct buf *out, const struct pair *pair)
{
	const char *colon = strchr(pair->name, ':');
	const char *name = colon && !strchr(colon + 1, ':') ? colon + 1 : pair->name;

	for (const char *gap; (gap = strstr(name, "__")); name = gap + 2) {
		escape_terminal(out, name, (size_t)(gap - name));
		buf_putc(out, ' ');
	}
	put_escaped(out, name);
}

static const struct trace_hit *own_end(const struct call *call)
{
	return call_own_end(call) ? &call->end->hit : NULL;
}

void call_arguments(struct buf *out, const struct call *call)
{
	call_arguments_text(out, &call->begin->hit, own_end(call));
}

static bool is_text(const struct trace_hit *hit, int index)
{
	return hit->site->arguments[index].type == TYPE_STR &&
	       hit->values[index].state == VALUE_PRESENT && hit->values[index].size;
}

static void put_lone_text(struct buf *out, const struct value *text)
{
	escape_terminal(out, text->bytes, text->size);
	buf_puts(out, text->truncated ? "..." : "");
}

static bool put_declared_words(struct buf *out, const struct pair *pair,
			       const struct trace_event *event)
{
	for (uint8_t i = 0; pair->words && event && i < event->hit.site->argument_count; i++) {
		if (strcmp(event->hit.site->arguments[i].name, pair->words) == 0 &&
		    is_text(&event->hit, i)) {
			put_lone_text(out, &event->hit.values[i]);
			return true;
		}
	}
	return false;
}

void call_brief_arguments(struct buf *out, const struct call *call, const char *before,
			  bool only_key)
{
	const struct trace_hit *begin = &call->begin->hit;
	const struct trace_hit *end = call->error ? NULL : own_end(call);
	const struct key *key = call->pair->key;
	uint32_t shown = telling_arguments(begin->site), of_key = 0;
	size_t start = out->size;

	buf_puts(out, before);
	if (put_declared_words(out, call->pair, call->begin) ||
	    put_declared_words(out, call->pair, call->end))
		return;
	for (uint8_t i = 0; i < key->count; i++)
		of_key |= 1U << key_source_of(begin->site, key->names[i]) & shown;
	/* The rest of a status describes the thread. */
	if (call->pair->is_status && shown & 1 && is_text(begin, 0))
		shown = 1;
	else if (of_key && (only_key || call->pair->is_status))
		shown = of_key;
	/* A lone text, such as a query, needs no name. */
	if (__builtin_popcount(shown) == 1 && is_text(begin, __builtin_ctz(shown))) {
		put_lone_text(out, &begin->values[__builtin_ctz(shown)]);
		end_arguments_text(out, begin, end);
		return;
	}
	arguments_text(out, begin, shown);
	end_arguments_text(out, begin, end);
	if (out->size == start + strlen(before))
		out->size = start;
}

void call_words(struct buf *out, const struct call *call)
{
	pair_words(out, call->pair);
	call_brief_arguments(out, call, ": ", false);
}

void call_json(struct buf *out, const struct call *call)
{
	json_unsigned(out,
		      call_is_timed(call) ? "\"duration_ns\":" : "\"open_ns\":", call->duration_ns);
	json_unsigned(out, ",\"time_ns\":", call->begin->time_ns);
	buf_putc(out, ',');
	thread_json(out, &call->begin->thread);
	buf_putc(out, ',');
	arguments_json(out, &call->begin->hit);
	if (own_end(call)) {
		buf_puts(out, ",\"end\":{");
		arguments_json(out, own_end(call));
		buf_putc(out, '}');
	}
	buf_puts(out, call->outcome == CALL_FAILED ? ",\"failed\":true" : "");
	if (call->error) {
		buf_puts(out, ",\"error\":");
		print_value_json(out, TYPE_STR, call->error);
	}
	buf_puts(out, call->guessed ? ",\"guessed\":true" : "");
	buf_puts(out, call->began_before ? ",\"began_before\":true" : "");
	context_json(out, call->context);
}
