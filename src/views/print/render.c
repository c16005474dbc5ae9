#include "views/print/render.h"

#include "base/escape.h"
#include "base/word.h"

bool text_is_plain(const struct value *value)
{
	static const char *const marks[] = { "NULL",	"<unavailable>", "(none)", "(all)",
					     "(other)", "(other keys)",	 "\"\"" };

	for (size_t i = 0; i < ARRAY_SIZE(marks); i++)
		if (word_is((struct word){ value->bytes, value->size }, marks[i]))
			return false;
	if (value->size >= 3 && memcmp(value->bytes + value->size - 3, "...", 3) == 0)
		return false;
	return value->size;
}

/* What describes the thread, such as a database, stands in brackets after the statement. */
static void open_part(struct buf *out, const struct key *key, uint8_t part)
{
	buf_puts(out, !part ? "" : key->verbatim >> part & 1 ? " [" : ", ");
}

static void close_part(struct buf *out, const struct key *key, uint8_t part)
{
	buf_puts(out, part && key->verbatim >> part & 1 ? "]" : "");
}

void key_names_text(struct buf *out, const struct key *key)
{
	for (uint8_t i = 0; i < key->count; i++) {
		open_part(out, key, i);
		put_escaped(out, key->names[i]);
		close_part(out, key, i);
	}
}

void key_text(struct buf *out, const struct key *key, const char *bytes)
{
	for (uint8_t i = 0; i < key->count; i++) {
		struct key_part part;

		bytes = key_decode(bytes, &part);
		open_part(out, key, i);
		if (part.absent) {
			buf_puts(out, "(none)");
		} else if (part.label.size) {
			escape_terminal(out, part.label.text, part.label.size);
		} else if (part.type == TYPE_STR && text_is_plain(&part.value) &&
			   !(i && memmem(part.value.bytes, part.value.size, ", ", 2))) {
			escape_terminal(out, part.value.bytes, part.value.size);
			buf_puts(out, part.value.truncated ? "..." : "");
		} else {
			print_value_text(out, part.type, &part.value);
		}
		close_part(out, key, i);
	}
}

static void put_key_labels(struct buf *out, const struct key *key, const char *bytes)
{
	buf_puts(out, key->count > 1 ? ",\"key_label\":[" : ",\"key_label\":");
	for (uint8_t i = 0; i < key->count; i++) {
		struct key_part part;

		bytes = key_decode(bytes, &part);
		buf_puts(out, i ? "," : "");
		if (part.label.size)
			escape_json(out, part.label.text, part.label.size);
		else
			buf_puts(out, "null");
	}
	buf_puts(out, key->count > 1 ? "]" : "");
}

void key_json(struct buf *out, const struct key *key, const char *bytes)
{
	bool truncated = false, unavailable = false, has_label = false;
	const char *start = bytes;

	buf_puts(out, key->count > 1 ? "\"key\":[" : "\"key\":");
	for (uint8_t i = 0; i < key->count; i++) {
		struct key_part part;

		bytes = key_decode(bytes, &part);
		buf_puts(out, i ? "," : "");
		print_value_json(out, part.type, &part.value);
		truncated |= part.value.truncated;
		has_label |= part.label.size > 0;
		unavailable |= part.absent || part.value.state == VALUE_UNAVAILABLE;
	}
	buf_puts(out, key->count > 1 ? "]" : "");
	if (has_label)
		put_key_labels(out, key, start);
	buf_puts(out, truncated ? ",\"key_truncated\":true" : "");
	buf_puts(out, unavailable ? ",\"key_unavailable\":true" : "");
}

void argument_text(struct buf *out, const struct argument *argument, const struct value *value)
{
	put_escaped(out, argument->name);
	buf_putc(out, '=');
	print_argument_text(out, argument, value);
}

void arguments_text(struct buf *out, const struct trace_hit *hit, uint32_t chosen)
{
	size_t start = out->size;

	for (uint8_t i = 0; i < hit->site->argument_count; i++) {
		if (!(chosen >> i & 1))
			continue;
		buf_puts(out, out->size > start ? " " : "");
		argument_text(out, &hit->site->arguments[i], &hit->values[i]);
	}
}

uint32_t telling_arguments(const struct trace_site *site)
{
	uint32_t telling = 0;

	for (uint8_t i = 0; i < site->argument_count; i++) {
		const struct argument *argument = &site->arguments[i];
		const char *text = i && argument[-1].type == TYPE_STR ? argument[-1].name : NULL;
		size_t size = text ? strlen(text) : 0;

		if (!text || strncmp(argument->name, text, size) != 0 ||
		    strncmp(argument->name + size, "_len", strlen("_len")) != 0)
			telling |= 1U << i;
	}
	return telling;
}

static bool is_same_value(enum value_type type, const struct value *a, const struct value *b)
{
	if (a->state != VALUE_PRESENT || b->state != VALUE_PRESENT)
		return a->state == b->state;
	if (!value_type_is_buffer(type))
		return a->u == b->u;
	return a->size == b->size && (!a->size || memcmp(a->bytes, b->bytes, a->size) == 0);
}

static bool repeats(const struct trace_hit *begin, const struct trace_hit *end, uint8_t index)
{
	const struct argument *argument = &end->site->arguments[index];

	for (uint8_t i = 0; i < begin->site->argument_count; i++)
		if (begin->site->arguments[i].type == argument->type &&
		    strcmp(begin->site->arguments[i].name, argument->name) == 0)
			return is_same_value(argument->type, &begin->values[i],
					     &end->values[index]);
	return false;
}

void end_arguments_text(struct buf *out, const struct trace_hit *begin, const struct trace_hit *end)
{
	uint32_t chosen = end ? telling_arguments(end->site) : 0;

	for (uint8_t i = 0; end && i < end->site->argument_count; i++)
		chosen &= ~((uint32_t)repeats(begin, end, i) << i);
	if (chosen) {
		buf_puts(out, begin->site->argument_count ? " -> " : "-> ");
		arguments_text(out, end, chosen);
	}
}

void call_arguments_text(struct buf *out, const struct trace_hit *begin,
			 const struct trace_hit *end)
{
	arguments_text(out, begin, UINT32_MAX);
	end_arguments_text(out, begin, end);
}

static void put_flagged(struct buf *out, const struct trace_hit *hit, bool truncated)
{
	bool any = false;

	for (uint8_t i = 0; i < hit->site->argument_count; i++) {
		const struct value *value = &hit->values[i];

		if (truncated ? !value->truncated : value->state != VALUE_UNAVAILABLE)
			continue;
		buf_puts(out, any ? "," : truncated ? ",\"truncated\":[" : ",\"unavailable\":{");
		escape_json_text(out, hit->site->arguments[i].name);
		if (!truncated) {
			buf_putc(out, ':');
			escape_json_text(out, value->reason);
		}
		any = true;
	}
	if (any)
		buf_putc(out, truncated ? ']' : '}');
}

void arguments_json(struct buf *out, const struct trace_hit *hit)
{
	buf_puts(out, "\"args\":{");
	for (uint8_t i = 0; i < hit->site->argument_count; i++) {
		buf_puts(out, i ? "," : "");
		escape_json_text(out, hit->site->arguments[i].name);
		buf_putc(out, ':');
		print_value_json(out, hit->site->arguments[i].type, &hit->values[i]);
	}
	buf_putc(out, '}');
	print_labels_json(out, hit);
	put_flagged(out, hit, true);
	put_flagged(out, hit, false);
}

void frame_name(struct buf *out, const struct trace_frame *frame)
{
	const char *name = frame->binary ? basename(frame->binary) : "unknown";

	if (frame->function) {
		put_escaped(out, frame->function);
		return;
	}
	buf_putc(out, '[');
	put_escaped(out, name);
	buf_putc(out, ']');
}
