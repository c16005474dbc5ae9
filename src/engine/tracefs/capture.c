/*
 * Memory is fetched as arrays of a fixed size, never with ":string", so every record has a size
 * that is known here and that the kernel accepts. Numbers are placed first. Buffers share what
 * is left of the record, and the stack takes the rest.
 */
#include "engine/tracefs/capture.h"

#include <inttypes.h>
#include <stdio.h>

#include "reconcile/fetch_syntax.h"

#define WORD 8U
/* Room that windows leave for the numbers after them, and for buffers. */
#define WINDOW_RESERVE 1024U
#define STACK_MIN 512U
/* Sites whose stacks have one size can share a kernel event. */
#define STACK_STEP 256U
/* Fields that paths of pointers leave for the operands after them, for buffers and the stack. */
#define FIELD_RESERVE 72U
#define STACK_FIELDS 6U

struct builder {
	struct field_request fields[REQUEST_FIELDS_MAX];
	uint8_t count;
	uint32_t room;
};

static const char too_long[] = "its address is too long an expression for tracefs";
static const char no_room[] = "the probe has more to fetch than fits in one record of tracefs";

static uint32_t whole_words(uint32_t bytes)
{
	return (bytes + WORD - 1) / WORD * WORD;
}

/* Prints the memory `skip` bytes past where the first `depth` steps lead. */
static bool print_access(const struct access *access, uint8_t depth, int64_t skip,
			 struct field_request *field)
{
	const struct fetch *fetch = &access->operand->fetch;
	char *out = field->expression;

	if (!depth)
		return fetch_expression(fetch, skip, out, EXPRESSION_SIZE);
	for (uint8_t i = 0; i < depth; i++) {
		int64_t offset = (int64_t)((uint64_t)access->offsets[i] +
					   (i + 1 == depth ? (uint64_t)skip : 0));
		char inner[EXPRESSION_SIZE];

		memcpy(inner, out, sizeof(inner));
		if (i ? snprintf(out, EXPRESSION_SIZE, "%+" PRId64 "(%s)", offset, inner) >=
				    EXPRESSION_SIZE
		      : !fetch_target_expression(fetch, offset, out, EXPRESSION_SIZE))
			return false;
	}
	return true;
}

/* Gives NO_FIELD if it is not there yet and fewer than `reserve` fields would be left. */
static int8_t add_field(struct builder *builder, const struct field_request *field, uint8_t reserve)
{
	for (uint8_t i = 0; i < builder->count; i++) {
		struct field_request *other = &builder->fields[i];

		if (other->size != field->size || other->count != field->count ||
		    strcmp(other->expression, field->expression) != 0)
			continue;
		other->is_optional &= field->is_optional;
		return (int8_t)i;
	}
	if (builder->count + reserve >= REQUEST_FIELDS_MAX)
		return NO_FIELD;
	builder->room -= field->size * (uint32_t)MAX(field->count, 1);
	builder->fields[builder->count] = *field;
	return (int8_t)builder->count++;
}

static int8_t add_scalar(struct builder *builder, const struct fetch *fetch, uint8_t width)
{
	struct field_request field = { .size = width };

	if (!fetch_expression(fetch, 0, field.expression, sizeof(field.expression)))
		return NO_FIELD;
	return add_field(builder, &field, STACK_FIELDS);
}

static int8_t add_register(struct builder *builder, const char *name, uint8_t width)
{
	return add_scalar(builder, &(struct fetch){ .kind = FETCH_REGISTER, .base = name }, width);
}

/* The functions below that return a text return why the value is unavailable, or NULL. */
static const char *add_run(struct builder *builder, const struct access *access, uint32_t bytes,
			   uint8_t unit, uint8_t reserve, struct field_run *run)
{
	const uint32_t array_bytes = REQUEST_ARRAY_MAX * unit;

	*run = (struct field_run){ .first = builder->count, .size = (uint16_t)whole_words(bytes) };
	for (uint32_t at = 0; at < run->size; at += array_bytes) {
		struct field_request field = {
			.size = unit, .count = (uint8_t)(MIN(run->size - at, array_bytes) / unit)
		};

		if (run->first + run->count + reserve >= REQUEST_FIELDS_MAX)
			return no_room;
		if (!print_access(access, access->depth, at, &field))
			return too_long;
		builder->fields[run->first + run->count++] = field;
	}
	builder->count += run->count;
	builder->room -= run->size;
	return NULL;
}

static const char *add_indexed(struct builder *builder, struct captured_operand *number)
{
	const struct fetch *fetch = &number->operand->fetch;
	const struct access first = access_of_operand(number->operand);
	uint32_t bytes = (WINDOW_ELEMENTS - 1U) * fetch->scale + number->operand->size;
	const char *reason;

	if (bytes + WINDOW_RESERVE > builder->room)
		return "the probe has more indexed operands than fit in one record";
	/* A window may start before its mapping does, and a unit that starts there is all zeros. */
	reason = add_run(builder, &first, bytes, MIN(fetch->scale, WORD), STACK_FIELDS + 1,
			 &number->window);
	if (reason)
		return reason;
	number->width = fetch->index_size ? fetch->index_size : WORD;
	number->field = add_register(builder, fetch->index, number->width);
	return NULL;
}

static const char *add_operand(struct builder *builder, const struct operand *operand,
			       uint8_t least_width, struct captured_operand *number)
{
	const struct fetch *fetch = &operand->fetch;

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
	return number->field == NO_FIELD ? no_room : NULL;
}

/* Members that lie near each other share one field. Without room there is none. */
static struct surroundings add_surroundings(struct builder *builder, const struct access *access,
					    uint8_t depth, uint8_t size)
{
	const uint64_t offset = (uint64_t)access->offsets[depth - 1];
	const uint64_t skip = -(offset % (SURROUNDINGS_SIZE / 2) + SURROUNDINGS_SIZE / 4);
	struct field_request field = { .size = WORD, .count = size / WORD };
	struct surroundings around = { NO_FIELD, size, (int64_t)(offset + skip) };

	if (builder->room >= size + WINDOW_RESERVE &&
	    print_access(access, depth, (int64_t)skip, &field))
		around.field = add_field(builder, &field, FIELD_RESERVE);
	return around;
}

/*
 * Every pointer on the way is fetched too. A field behind a bad one keeps the bytes of an earlier
 * record, and the kernel follows all 64 bits of each.
 */
static const char *add_access(struct builder *builder, const struct access *access, bool is_buffer,
			      struct captured_access *captured)
{
	const struct operand *operand = access->operand;
	const uint8_t depth = access->depth - is_buffer;
	const char *reason;

	*captured = (struct captured_access){ .access = *access,
					      .start = { .operand = operand, .field = NO_FIELD },
					      .around.field = NO_FIELD };
	if (access->depth && operand->fetch.kind == FETCH_INDEXED)
		return "tracefs cannot follow a pointer whose place needs an index register";
	if (access->depth && operand->fetch.kind != FETCH_UNAVAILABLE && operand->size < 4)
		return "the operand is too small for an address";
	reason = add_operand(builder, operand, access->depth ? WORD : 1, &captured->start);
	for (uint8_t i = 0; i < depth && !reason; i++) {
		struct field_request field = { .size = i + 1 < access->depth
							       ? WORD
							       : (uint8_t)access->size };

		if (!print_access(access, i + 1, 0, &field))
			return too_long;
		captured->fields[i] = add_field(builder, &field, FIELD_RESERVE);
		if (captured->fields[i] == NO_FIELD)
			return no_room;
	}
	if (depth && !reason)
		captured->around = add_surroundings(builder, access, depth, SURROUNDINGS_SIZE);
	return reason;
}

/* Not the thread's own stack, or a variable of the binary. */
static bool is_behind_pointer(const struct fetch *fetch)
{
	return (fetch->kind == FETCH_MEMORY || fetch->kind == FETCH_INDEXED) &&
	       fetch->anchor == ANCHOR_REGISTER && strcmp(fetch->base, "sp") != 0 &&
	       (fetch->offset >= 0 ||
		(strcmp(fetch->base, "bp") != 0 && strcmp(fetch->base, "x29") != 0));
}

/* An operand such as 8(%rax) is read as 0 if the pointer is NULL, so that is fetched too. */
static void check_address(struct builder *builder, struct captured_argument *argument,
			  struct captured_operand *number)
{
	const struct fetch *fetch = number->operand ? &number->operand->fetch : NULL;
	struct field_request base = { .size = WORD, .is_optional = true };

	number->base_field = NO_FIELD;
	if (fetch && fetch->may_wrap) {
		number->base_field = add_register(builder, fetch->base, 4);
		if (number->base_field == NO_FIELD)
			argument->unavailable = no_room;
		argument->caveat =
			"is null if its address wraps at 4 GiB, because tracefs adds in 64 bits";
	} else if (fetch && is_behind_pointer(fetch)) {
		snprintf(base.expression, sizeof(base.expression), "%%%s", fetch->base);
		number->base_field = add_field(builder, &base, STACK_FIELDS);
	}
	argument->checks_address |= number->base_field != NO_FIELD;
}

static bool is_plain(const struct captured_argument *argument)
{
	const struct captured_operand *number = &argument->at.start;
	const struct access *access = &argument->at.access;

	return (argument->type <= TYPE_X64 || argument->type == TYPE_PTR) && !access->depth &&
	       !access->bit_size && number->field != NO_FIELD && !number->window.count &&
	       !number->operand->fetch.may_wrap && number->width == number->operand->size &&
	       number->width == value_type_size(argument->type);
}

static enum capture_form form_of(const struct reading *reading)
{
	if (reading->kind == READ_NUMBER)
		return FORM_NUMBER;
	if (reading->at.depth)
		return FORM_POINTED;
	return reading->at.operand->fetch.kind == FETCH_MEMORY ? FORM_INLINE : FORM_NUMBER_BYTES;
}

static void add_length(struct builder *builder, struct captured_argument *argument)
{
	const struct access *counter = argument->reading.counter;
	uint64_t size;

	if (add_access(builder, counter, false, &argument->length))
		argument->unavailable = "its length cannot be fetched";
	if (!counter->depth && counter->operand->fetch.kind == FETCH_CONSTANT &&
	    reading_run_size(&argument->reading, counter->operand->fetch.constant, &size))
		argument->limit = (uint16_t)MIN((uint64_t)argument->limit, size);
}

static bool follows_short_pointer(const struct access *access, uint8_t pointer_size)
{
	return (access->depth > 1 && pointer_size == 4) ||
	       (access->depth && access->operand->size == 4 &&
		access->operand->fetch.kind == FETCH_MEMORY);
}

static const char *caveat_of(const struct captured_argument *argument, uint8_t pointer_size,
			     bool is_own)
{
	if (argument->at.start.window.count || argument->length.start.window.count)
		return "is null unless its index is from 0 to 63, because tracefs has no index "
		       "registers";
	if (argument->caveat)
		return argument->caveat;
	if (follows_short_pointer(&argument->at.access, pointer_size))
		return "is null unless the 4 bytes after its 32-bit pointer are zero, because "
		       "tracefs follows only 64-bit pointers";
	if ((argument->reading.at.depth && !is_own) || argument->length.access.depth)
		return "is null if it and the memory around it are all zeros, because tracefs "
		       "reads unreadable memory as zeros too";
	return NULL;
}

/* A probe's own text or counted bytes is seldom all zeros, and shows what lies after its start. */
static bool is_own_buffer(const struct wanted_argument *wanted)
{
	return wanted->position != NO_POSITION && !wanted->reading.is_fixed &&
	       (wanted->type == TYPE_STR || wanted->type == TYPE_BYTES);
}

static void add_argument(struct builder *builder, const struct wanted_argument *wanted,
			 uint32_t max_string, uint8_t pointer_size,
			 struct captured_argument *argument)
{
	const struct reading *reading = &wanted->reading;
	const bool is_own = is_own_buffer(wanted);

	*argument = (struct captured_argument){ .form = form_of(reading),
						.type = wanted->type,
						.reading = *reading,
						.around_buffer.field = NO_FIELD };
	if (reading->kind != READ_NUMBER)
		argument->limit = (uint16_t)MIN(reading_limit(reading, max_string), SHORT_TEXT_MAX);
	if (argument->form == FORM_INLINE)
		argument->at.start.operand = reading->at.operand;
	else if (argument->form == FORM_NUMBER_BYTES &&
		 reading->at.operand->fetch.kind == FETCH_INDEXED &&
		 wanted->position == NO_POSITION)
		argument->unavailable = "tracefs has no index registers";
	else
		argument->unavailable = add_access(builder, &reading->at,
						   argument->form == FORM_POINTED, &argument->at);
	if (reading->counter && !argument->unavailable)
		add_length(builder, argument);
	if (argument->form == FORM_POINTED && !argument->unavailable)
		argument->around_buffer =
			add_surroundings(builder, &reading->at, reading->at.depth,
					 is_own ? SURROUNDINGS_SIZE / 4 : SURROUNDINGS_SIZE);
	check_address(builder, argument, &argument->at.start);
	check_address(builder, argument, &argument->length.start);
	if (argument->unavailable)
		argument->form = FORM_UNAVAILABLE;
	else if (argument->form == FORM_NUMBER && is_plain(argument))
		argument->form = FORM_PLAIN;
	else
		argument->caveat = caveat_of(argument, pointer_size, is_own);
}

/* A text that a NUL ends needs one element more, to tell a whole one from a cut one. */
static uint32_t spare_bytes(const struct captured_argument *argument)
{
	return argument->reading.kind == READ_TEXT ? argument->reading.unit : 0;
}

static uint32_t buffer_bytes(const struct captured_argument *argument)
{
	bool has_buffer = argument->form == FORM_POINTED || argument->form == FORM_INLINE;

	return has_buffer ? whole_words(argument->limit + spare_bytes(argument)) : 0;
}

/* The largest size for each buffer at which all of them fit. */
static uint32_t fair_share(const struct capture *capture, uint32_t room)
{
	for (uint32_t share = whole_words(SHORT_TEXT_MAX + 1);; share -= WORD) {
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
				    uint32_t max_string, struct arena *arena,
				    struct captured_argument *argument)
{
	bool is_cut = argument->limit == SHORT_TEXT_MAX &&
		      reading_limit(&argument->reading, max_string) > SHORT_TEXT_MAX;

	if (buffer_bytes(argument) > share) {
		argument->limit = (uint16_t)(share - spare_bytes(argument));
		is_cut = true;
	}
	if (is_cut)
		TRY_ALLOC(argument->caveat = arena_printf(
				  arena, "is cut at %u bytes, because one record holds no more",
				  argument->limit));
	argument->unavailable = add_run(builder, &argument->reading.at, buffer_bytes(argument),
					unit, STACK_FIELDS, &argument->buffer);
	if (argument->unavailable)
		argument->form = FORM_UNAVAILABLE;
	return NULL;
}

static void add_stack(struct builder *builder, struct capture *capture)
{
	const struct operand top = { .fetch = { .kind = FETCH_MEMORY,
						.anchor = ANCHOR_REGISTER,
						.base = capture->registers->stack_pointer } };

	add_run(builder, &(struct access){ .operand = &top },
		builder->room / STACK_STEP * STACK_STEP, WORD, 0, &capture->stack);
}

struct sdt_error *capture_make(const struct wanted_site *wanted,
			       const struct capture_options *options, struct arena *arena,
			       struct capture *capture)
{
	struct builder builder = { .room = REQUEST_BYTES_MAX };
	const struct register_set *set =
		options->stack ? register_set_of(wanted->binary->arch) : NULL;
	uint32_t share;

	*capture = (struct capture){ .argument_count = wanted->argument_count,
				     .pointer_size = wanted->binary->pointer_size,
				     .registers = set };
	for (uint8_t i = 0; set && i < set->count; i++)
		capture->register_fields[i] = add_register(&builder, set->names[i], WORD);
	for (uint8_t i = 0; i < wanted->argument_count; i++)
		add_argument(&builder, &wanted->arguments[i], options->max_string,
			     capture->pointer_size, &capture->arguments[i]);
	share = fair_share(capture, builder.room - (set ? STACK_MIN : 0));
	for (uint8_t i = 0; i < capture->argument_count; i++)
		if (buffer_bytes(&capture->arguments[i]))
			TRY(add_buffer(&builder, share, buffer_unit(wanted->binary->arch),
				       options->max_string, arena, &capture->arguments[i]));
	if (set)
		add_stack(&builder, capture);

	capture->request = request_for(wanted);
	capture->request.fields =
		arena_copy(arena, builder.fields, builder.count * sizeof(*builder.fields));
	capture->request.field_count = builder.count;
	TRY_ALLOC(capture->request.fields);
	return NULL;
}
