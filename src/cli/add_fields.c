#include "cli/add_fields.h"

#include <inttypes.h>
#include <stdio.h>

#include "reconcile/fetch_syntax.h"

struct printer {
	const struct site_request *request;
	bool printed[REQUEST_FIELDS_MAX];
	struct buf *out;
};

static char type_letter(enum value_type type)
{
	if (value_type_is_signed(type))
		return 's';
	return (type >= TYPE_U8 && type <= TYPE_U64) || type == TYPE_BOOL ? 'u' : 'x';
}

/* Returns why the argument cannot be one field, or NULL. */
static const char *print_number(struct printer *printer, const struct operand *operand,
				const struct wanted_argument *argument)
{
	struct fetch fetch = operand->fetch;
	char expression[EXPRESSION_SIZE];
	uint8_t size = (uint8_t)operand->size;

	if (fetch.kind == FETCH_UNAVAILABLE)
		return fetch.reason;
	if (fetch.kind == FETCH_INDEXED)
		return "tracefs has no index registers";
	if (__builtin_popcount(operand->size) != 1 || operand->size > sizeof(uint64_t))
		return "it is not of 1, 2, 4 or 8 bytes";
	fetch.constant = bits_extend(fetch.constant, size, false);
	if (!fetch_expression(&fetch, 0, expression, sizeof(expression)))
		return "its address is too long an expression for tracefs";
	buf_printf(printer->out, " arg%d=%s:", argument->position + 1, expression);
	if (fetch.kind == FETCH_REGISTER && fetch.shift) {
		buf_printf(printer->out, "b%d@%d/64", size * 8, fetch.shift);
		return NULL;
	}
	buf_printf(printer->out, "%c%d", type_letter(argument->type), size * 8);
	for (size_t i = 0; i < printer->request->field_count; i++) {
		const struct field_request *field = &printer->request->fields[i];

		printer->printed[i] |= !field->count && field->size <= size &&
				       strcmp(field->expression, expression) == 0;
	}
	return NULL;
}

static void print_field(struct printer *printer, size_t index, const char *name)
{
	const struct field_request *field = &printer->request->fields[index];

	buf_printf(printer->out, " %s=%s:x%d", name, field->expression, field->size * 8);
	if (field->count)
		buf_printf(printer->out, "[%d]", field->count);
	printer->printed[index] = true;
}

static void print_buffer(struct printer *printer, const struct wanted_argument *argument,
			 const struct field_run *run)
{
	for (uint8_t i = 0; i < run->count; i++) {
		char name[32];

		snprintf(name, sizeof(name), "arg%d_bytes%.0d", argument->position + 1, i);
		print_field(printer, run->first + i, name);
	}
}

struct sdt_error *add_fields_print(const struct wanted_site *wanted, const struct capture *capture,
				   const struct notifier *notifier, struct buf *out)
{
	struct printer printer = { .request = &capture->request, .out = out };

	for (uint8_t i = 0; i < wanted->argument_count; i++) {
		const struct wanted_argument *argument = &wanted->arguments[i];
		const struct captured_argument *captured = &capture->arguments[i];
		const char *reason;

		if (argument->position == NO_POSITION) /* its fields are among the raw ones */
			continue;
		reason = print_number(&printer, argument->reading.at.operand, argument);
		if (captured->form == FORM_POINTED || captured->form == FORM_INLINE)
			print_buffer(&printer, argument, &captured->buffer);
		if (reason && captured->form != FORM_INLINE)
			notify(notifier, NOTICE_WARNING, "%s at 0x%" PRIx64 " gets no arg%d: %s",
			       wanted->probe, wanted->site->offset, argument->position + 1, reason);
	}
	for (size_t i = 0; i < capture->request.field_count; i++) {
		char name[32];

		snprintf(name, sizeof(name), "raw%zu", i);
		if (!printer.printed[i])
			print_field(&printer, i, name);
	}
	return buf_check(out);
}
