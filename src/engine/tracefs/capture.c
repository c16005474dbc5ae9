/*
 * Memory is fetched as arrays of a fixed size, never with ":string", so every record has a size
 * that is known here and that the kernel accepts. Numbers are placed first. Buffers share what
 * is left of the record, and the stack takes the rest.
 */
#include "engine/tracefs/capture.h"

#include <stdio.h>

#include "reconcile/fetch_syntax.h"

#define WORD 8U
/* Room that windows leave for the numbers after them, and for buffers. */
#define WINDOW_RESERVE 1024U
#define STACK_MIN 512U
/* Sites whose stacks have one size can share a kernel event. */
#define STACK_STEP 256U

struct builder {
	struct field_request fields[REQUEST_FIELDS_MAX];
	uint8_t count;
	uint32_t room;
};

typedef bool expression_printer(const struct fetch *fetch, int64_t skip, char *out, size_t size);

static const char too_long[] = "its address is too long an expression for tracefs";

static uint32_t whole_words(uint32_t bytes)
{
	return (bytes + WORD - 1) / WORD * WORD;
}

static int8_t add_scalar(struct builder *builder, const struct fetch *fetch, uint8_t width)
{
	struct field_request field = { .size = width };

	if (!fetch_expression(fetch, 0, field.expression, sizeof(field.expression)))
		return NO_FIELD;
	for (uint8_t i = 0; i < builder->count; i++)
		if (memcmp(&builder->fields[i], &field, sizeof(field)) == 0)
			return (int8_t)i;
	builder->room -= width;
	builder->fields[builder->count] = field;
	return (int8_t)builder->count++;
}

static int8_t add_register(struct builder *builder, const char *name, uint8_t width)
{
	return add_scalar(builder, &(struct fetch){ .kind = FETCH_REGISTER, .base = name }, width);
}

static bool add_run(struct builder *builder, expression_printer *print, const struct fetch *fetch,
		    uint32_t bytes, uint8_t unit, struct field_run *run)
{
	const uint32_t array_bytes = REQUEST_ARRAY_MAX * unit;

	*run = (struct field_run){ .first = builder->count, .size = (uint16_t)whole_words(bytes) };
	for (uint32_t at = 0; at < run->size; at += array_bytes) {
		struct field_request *field = &builder->fields[run->first + run->count++];

		*field = (struct field_request){ .size = unit };
		field->count = (uint8_t)(MIN(run->size - at, array_bytes) / unit);
		if (!print(fetch, at, field->expression, sizeof(field->expression)))
			return false;
	}
	builder->count += run->count;
	builder->room -= run->size;
	return true;
}

/* The functions below return why the value is unavailable, or NULL. */
static const char *add_indexed(struct builder *builder, struct captured_number *number)
{
	const struct fetch *fetch = &number->operand->fetch;
	uint32_t bytes = (WINDOW_ELEMENTS - 1U) * fetch->scale + number->operand->size;

	if (bytes + WINDOW_RESERVE > builder->room)
		return "the probe has more indexed operands than fit in one record";
	/* A window may start before its mapping does, and a unit that starts there is all zeros. */
	if (!add_run(builder, fetch_expression, fetch, bytes, MIN(fetch->scale, WORD),
		     &number->window))
		return too_long;
	number->width = fetch->index_size ? fetch->index_size : WORD;
	number->field = add_register(builder, fetch->index, number->width);
	return NULL;
}

static const char *add_number(struct builder *builder, const struct operand *operand,
			      uint8_t least_width, struct captured_number *number)
{
	const struct fetch *fetch = &operand->fetch;

	*number = (struct captured_number){ .operand = operand, .field = NO_FIELD };
	if (fetch->kind == FETCH_UNAVAILABLE)
		return fetch->reason;
	if (!size_is_scalar(operand->size))
		return "the operand is not of 1, 2, 4 or 8 bytes";
	if (fetch->kind == FETCH_CONSTANT)
		return NULL;
	if (fetch->kind == FETCH_INDEXED)
		return add_indexed(builder, number);
	number->width = MAX(fetch_width(fetch, (uint8_t)operand->size), least_width);
	number->field = add_scalar(builder, fetch, number->width);
	return number->field == NO_FIELD ? too_long : NULL;
}

static const char *add_pointer(struct builder *builder, const struct operand *operand,
			       const struct operand *length, struct captured_argument *argument)
{
	const char *reason;

	if (operand->fetch.kind == FETCH_INDEXED)
		return "tracefs cannot follow a pointer whose place needs an index register";
	if (operand->fetch.kind != FETCH_UNAVAILABLE && operand->size < 4)
		return "the operand is too small for an address";
	/* The kernel follows all 64 bits, so all are fetched, to see where it went. */
	reason = add_number(builder, operand, WORD, &argument->number);
	if (!reason && length && add_number(builder, length, 1, &argument->length))
		reason = "its length cannot be fetched";
	if (length && length->fetch.kind == FETCH_CONSTANT)
		argument->limit = (uint16_t)MIN((uint64_t)argument->limit, length->fetch.constant);
	if (operand->size == 4 && operand->fetch.kind == FETCH_MEMORY)
		argument->caveat = "is null unless the 4 bytes after its 32-bit pointer are zero, "
				   "because tracefs follows only 64-bit pointers";
	return reason;
}

static void guard_against_wrap(struct builder *builder, struct captured_argument *argument,
			       struct captured_number *number)
{
	if (!number->operand || !number->operand->fetch.may_wrap)
		return;
	number->base_field = add_register(builder, number->operand->fetch.base, 4);
	argument->may_wrap = true;
	argument->caveat = "is null if its address wraps at 4 GiB, because tracefs adds in 64 bits";
}

static bool is_plain(const struct captured_argument *argument)
{
	const struct captured_number *number = &argument->number;

	return (argument->type <= TYPE_X64 || argument->type == TYPE_PTR) &&
	       number->field != NO_FIELD && !number->window.count && !argument->may_wrap &&
	       number->width == number->operand->size &&
	       number->width == value_type_size(argument->type);
}

static void add_argument(struct builder *builder, const struct site *site,
			 const struct wanted_argument *wanted, struct captured_argument *argument)
{
	const struct operand *operand = &site->operands[wanted->position];
	bool has_length = wanted->length_position >= 0;

	argument->type = wanted->type;
	if (wanted->type == TYPE_STR || (wanted->type == TYPE_BYTES && has_length)) {
		const struct operand *length =
			has_length ? &site->operands[wanted->length_position] : NULL;

		argument->form = FORM_POINTED;
		argument->unavailable = add_pointer(builder, operand, length, argument);
	} else if (wanted->type == TYPE_BYTES && operand->fetch.kind == FETCH_MEMORY) {
		argument->form = FORM_INLINE;
		argument->number.operand = operand;
		argument->limit = (uint16_t)MIN((uint32_t)argument->limit, operand->size);
	} else {
		argument->form = wanted->type == TYPE_BYTES ? FORM_NUMBER_BYTES : FORM_NUMBER;
		argument->unavailable = add_number(builder, operand, 1, &argument->number);
	}
	guard_against_wrap(builder, argument, &argument->number);
	guard_against_wrap(builder, argument, &argument->length);
	if (argument->unavailable)
		argument->form = FORM_UNAVAILABLE;
	else if (argument->form == FORM_NUMBER && is_plain(argument))
		argument->form = FORM_PLAIN;
	else if (argument->number.window.count || argument->length.window.count)
		argument->caveat = "is null unless its index is from 0 to 63, because tracefs has "
				   "no index registers";
}

/* A text that a NUL ends needs one byte more, to tell a whole one from a cut one. */
static uint32_t spare_bytes(const struct captured_argument *argument)
{
	return argument->form == FORM_POINTED && !argument->length.operand;
}

static uint32_t buffer_bytes(const struct captured_argument *argument)
{
	bool has_buffer = argument->form == FORM_POINTED || argument->form == FORM_INLINE;

	return has_buffer ? whole_words(argument->limit + spare_bytes(argument)) : 0;
}

/* The largest size for each buffer at which all of them fit. */
static uint32_t fair_share(const struct capture *capture, uint32_t room)
{
	for (uint32_t share = whole_words(TEXT_MAX + 1);; share -= WORD) {
		uint32_t total = 0;

		for (uint8_t i = 0; i < capture->argument_count; i++)
			total += MIN(buffer_bytes(&capture->arguments[i]), share);
		if (total <= room || share == WORD)
			return share;
	}
}

/*
 * Of an element that runs off its mapping, x86 keeps every byte before the edge, and arm64 only
 * the first. In an element of two bytes, that is all there is.
 */
static uint8_t buffer_unit(enum arch arch)
{
	return arch == ARCH_AARCH64 ? 2 : WORD;
}

static struct sdt_error *add_buffer(struct builder *builder, uint32_t share, uint8_t unit,
				    struct arena *arena, struct captured_argument *argument)
{
	if (buffer_bytes(argument) > share) {
		argument->limit = (uint16_t)(share - spare_bytes(argument));
		TRY_ALLOC(argument->caveat = arena_printf(
				  arena, "is cut at %u bytes, because one record holds no more",
				  argument->limit));
	}
	if (!add_run(builder,
		     argument->form == FORM_INLINE ? fetch_expression : fetch_target_expression,
		     &argument->number.operand->fetch, buffer_bytes(argument), unit,
		     &argument->buffer)) {
		argument->form = FORM_UNAVAILABLE;
		argument->unavailable = too_long;
	}
	return NULL;
}

static void add_stack(struct builder *builder, struct capture *capture)
{
	const struct fetch top = { .kind = FETCH_MEMORY,
				   .anchor = ANCHOR_REGISTER,
				   .base = capture->registers->stack_pointer };

	add_run(builder, fetch_expression, &top, builder->room / STACK_STEP * STACK_STEP, WORD,
		&capture->stack);
}

struct sdt_error *capture_make(const struct wanted_site *wanted,
			       const struct capture_options *options, struct arena *arena,
			       struct capture *capture)
{
	struct builder builder = { .room = REQUEST_BYTES_MAX };
	const struct register_set *set =
		options->stack ? register_set_of(wanted->binary->arch) : NULL;
	uint32_t share;

	*capture = (struct capture){ .argument_count = wanted->argument_count, .registers = set };
	for (uint8_t i = 0; set && i < set->count; i++)
		capture->register_fields[i] = add_register(&builder, set->names[i], WORD);
	for (uint8_t i = 0; i < wanted->argument_count; i++) {
		capture->arguments[i].limit = (uint16_t)options->max_string;
		add_argument(&builder, wanted->site, &wanted->arguments[i], &capture->arguments[i]);
	}
	share = fair_share(capture, builder.room - (set ? STACK_MIN : 0));
	for (uint8_t i = 0; i < capture->argument_count; i++)
		if (buffer_bytes(&capture->arguments[i]))
			TRY(add_buffer(&builder, share, buffer_unit(wanted->binary->arch), arena,
				       &capture->arguments[i]));
	if (set)
		add_stack(&builder, capture);

	capture->request = request_for(wanted);
	capture->request.fields =
		arena_copy(arena, builder.fields, builder.count * sizeof(*builder.fields));
	capture->request.field_count = builder.count;
	TRY_ALLOC(capture->request.fields);
	return NULL;
}
