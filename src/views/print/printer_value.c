#include "views/print/printer_value.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <time.h>

#include "base/escape.h"

void print_digits(struct buf *out, uint64_t number, size_t width)
{
	if (!buf_reserve(out, width))
		return;
	out->size += width;
	for (char *at = out->data + out->size; width--; number /= 10)
		*--at = (char)('0' + number % 10);
}

void print_right(struct buf *out, uint64_t number, size_t width)
{
	size_t digits = 1;

	for (uint64_t rest = number; rest >= 10; rest /= 10)
		digits++;
	if (width > digits)
		buf_fill(out, ' ', width - digits);
	print_digits(out, number, digits);
}

void print_pad(struct buf *out, size_t start, size_t width)
{
	for (size_t at = start; at < out->size && width; at++)
		width -= (out->data[at] & 0xc0) != 0x80;
	buf_fill(out, ' ', width);
}

void print_date(struct buf *out, uint64_t seconds, bool zone)
{
	struct tm date = { 0 };
	char text[64];

	localtime_r(&(time_t){ (time_t)seconds }, &date);
	buf_put(out, text, strftime(text, sizeof(text), zone ? "%F %T %z" : "%F %T", &date));
}

/* Few digits if those read back as the same number, and never a text that looks like an integer. */
static void print_finite(struct buf *out, double number, bool is_narrow)
{
	char text[32];

	for (int digits = is_narrow ? FLT_DIG : DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
		snprintf(text, sizeof(text), "%.*g", digits, number);
		if ((is_narrow ? strtof(text, NULL) : strtod(text, NULL)) == number)
			break;
	}
	buf_puts(out, text);
	if (!strpbrk(text, ".e"))
		buf_puts(out, ".0");
}

static bool is_hex(enum value_type type)
{
	return (type >= TYPE_X8 && type <= TYPE_X64) || type == TYPE_PTR;
}

static void print_plain(struct buf *out, enum value_type type, const struct value *value)
{
	if (value_type_is_signed(type))
		buf_signed(out, value->s);
	else if (is_hex(type))
		buf_hex(out, value->u);
	else if (type == TYPE_BOOL)
		buf_puts(out, value->u ? "true" : "false");
	else if (type == TYPE_BYTES)
		buf_hex_bytes(out, value->bytes, value->size);
	else if (!value_type_is_float(type))
		buf_unsigned(out, value->u);
	else if (isfinite(value->f))
		print_finite(out, value->f, type == TYPE_F32);
	else
		buf_puts(out, isnan(value->f) ? "NaN" : value->f < 0 ? "-Infinity" : "Infinity");
}

/* Also for bytes. What JSON has no number for is a string. */
static void print_number_json(struct buf *out, enum value_type type, const struct value *value)
{
	bool is_quoted = is_hex(type) || type == TYPE_BYTES ||
			 (value_type_is_float(type) && !isfinite(value->f));

	if (is_quoted)
		buf_putc(out, '"');
	print_plain(out, type, value);
	if (is_quoted)
		buf_putc(out, '"');
}

static void print_array(struct buf *out, enum value_type type, const struct value *value,
			bool as_json)
{
	buf_putc(out, '[');
	for (uint32_t i = 0; i < value_element_count(type, value); i++) {
		struct value element = value_element(type, value, i);

		buf_fill(out, ',', i > 0);
		if (as_json)
			print_number_json(out, value_type_element(type), &element);
		else
			print_plain(out, value_type_element(type), &element);
	}
	buf_putc(out, ']');
}

void print_value_text(struct buf *out, enum value_type type, const struct value *value)
{
	if (value->state != VALUE_PRESENT) {
		buf_puts(out, value->state == VALUE_NULL ? "NULL" : "<unavailable>");
	} else if (type == TYPE_STR) {
		escape_terminal_quoted(out, value->bytes, value->size);
	} else if (value_type_is_array(type)) {
		print_array(out, type, value, false);
	} else if (type == TYPE_BYTES) {
		buf_putc(out, '[');
		print_plain(out, type, value);
		buf_putc(out, ']');
	} else {
		print_plain(out, type, value);
	}
	if (value->truncated)
		buf_puts(out, "...");
}

bool print_value_json(struct buf *out, enum value_type type, const struct value *value)
{
	if (value->state != VALUE_PRESENT) {
		buf_puts(out, "null");
	} else if (type == TYPE_STR) {
		return escape_json(out, value->bytes, value->size);
	} else if (value_type_is_array(type)) {
		print_array(out, type, value, true);
	} else {
		print_number_json(out, type, value);
	}
	return true;
}

void print_argument_text(struct buf *out, const struct argument *argument,
			 const struct value *value)
{
	print_value_text(out, argument->type, value);
	if (argument->labels) {
		AUTO(buf) name = { 0 };

		if (!label_put(&name, argument, value))
			return;
		buf_putc(out, '(');
		escape_terminal(out, name.data, name.size);
		buf_putc(out, ')');
		out->failed |= name.failed;
	}
}

void print_labels_json(struct buf *out, const struct trace_hit *hit)
{
	struct buf name = { 0 };
	bool any = false;

	for (uint8_t i = 0; i < hit->site->argument_count; i++) {
		const struct argument *argument = &hit->site->arguments[i];

		name.size = 0;
		if (likely(!argument->labels) || !label_put(&name, argument, &hit->values[i]))
			continue;
		buf_puts(out, any ? "," : ",\"labels\":{");
		escape_json_text(out, argument->name);
		buf_putc(out, ':');
		escape_json(out, name.data, name.size);
		any = true;
	}
	if (!any)
		return;
	buf_putc(out, '}');
	out->failed |= name.failed;
	buf_release(&name);
}
