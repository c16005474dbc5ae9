#include "select/resolve.h"

#include <inttypes.h>

#include "select/evaluate.h"

#define MEMBERS_LISTED_MAX 256U

/* A type as a spec gives it, or as it would have to. */
struct shape {
	enum value_type type;
	uint32_t count;
	const struct access *counter;
};

static enum value_type text_type(uint8_t unit)
{
	return unit == 1 ? TYPE_STR : unit == 2 ? TYPE_STR16 : TYPE_STR32;
}

static bool is_number(const struct c_type *type)
{
	return type->kind == C_INTEGER || type->kind == C_BOOL || type->kind == C_FLOAT ||
	       type->kind == C_POINTER;
}

static enum value_type number_type(const struct c_type *type)
{
	if (type->kind == C_FLOAT)
		return type->size == 4 ? TYPE_F32 : TYPE_F64;
	if (type->kind == C_INTEGER)
		return value_type_integer((uint8_t)type->size, type->is_signed);
	return type->kind == C_BOOL ? TYPE_BOOL : TYPE_PTR;
}

/* Several dimensions become one. What is not made of numbers is bytes. */
static enum value_type array_type(const struct binary *binary, const struct c_type *array)
{
	struct c_type element = c_type_target(binary, array);

	if (element.text_unit)
		return text_type(element.text_unit);
	for (int i = 0; element.kind == C_ARRAY && i < EXPRESSION_STEPS_MAX; i++)
		element = c_type_target(binary, &element);
	if (!is_number(&element) || element.text_unit == 1 || number_type(&element) == TYPE_U8)
		return TYPE_BYTES;
	return value_type_array(number_type(&element));
}

static enum value_type natural_type(const struct binary *binary, const struct c_type *type)
{
	uint8_t unit = c_type_target(binary, type).text_unit;

	if (type->kind == C_ARRAY)
		return array_type(binary, type);
	if (unit)
		return text_type(unit);
	return is_number(type) ? number_type(type) : TYPE_BYTES;
}

/* A value's pointers have 8 bytes, so an array of a 32-bit program's is one of x32. */
static enum value_type stored_type(const struct binary *binary, enum value_type type)
{
	return type == value_type_array(TYPE_PTR) && binary->pointer_size == 4
		       ? value_type_array(TYPE_X32)
		       : type;
}

static uint8_t unit_of(enum value_type type)
{
	if (value_type_is_array(type))
		return value_type_size(value_type_element(type));
	return type == TYPE_STR16 ? 2 : type == TYPE_STR32 ? 4 : 1;
}

static struct sdt_error *read_number(const struct wanted_site *wanted, const struct term *term,
				     enum value_type type, struct access *access)
{
	const struct c_type *known = is_number(&term->type) ? &term->type : NULL;
	uint64_t size = type == TYPE_PTR ? wanted->binary->pointer_size : value_type_size(type);

	if (term->is_address)
		return error_hint(
			error_new(ERROR_USAGE, "it is an address, which sdt only reads at"),
			"write *(...) for what lies there");
	if (term->size && term->size < size && !size_is_scalar((uint32_t)term->size))
		return error_new(ERROR_USAGE, "it has only %" PRIu64 " bytes", term->size);
	if (term->size && term->size <= 8 && size_is_scalar((uint32_t)term->size) &&
	    (known || term->type.kind == C_UNKNOWN || term->size < size))
		size = term->size;
	TRY(term_as_number(wanted, term, (uint32_t)size, access));
	if (term->position < 0) {
		access->is_signed = known ? known->is_signed : value_type_is_signed(type);
		access->is_float = known ? known->kind == C_FLOAT : value_type_is_float(type);
	}
	if (value_type_is_float(type)
		    ? size < 4 || (!access->is_float && size != value_type_size(type))
		    : access->is_float && (type < TYPE_X8 || type > TYPE_X64))
		return error_new(ERROR_USAGE, "it cannot be read as %s", value_type_name(type));
	if (value_type_is_float(type) && access->size != size)
		return error_new(ERROR_USAGE, "it is a float that fills only part of a register");
	return NULL;
}

/* An array, a struct or a character is itself the buffer. Anything else gives its address. */
static bool lies_in_place(const struct binary *binary, const struct term *term,
			  const struct shape *shape)
{
	if (term->is_address)
		return false;
	if (shape->type == TYPE_BYTES && !shape->count && !shape->counter)
		return true;
	if (term->type.kind == C_UNKNOWN) /* a variable with the size that its symbol gives */
		return term->position < 0 && term->size && term->size != binary->pointer_size;
	return !is_number(&term->type) || term->type.text_unit == unit_of(shape->type);
}

static struct sdt_error *read_buffer(const struct wanted_site *wanted, struct term term,
				     const struct shape *shape, struct reading *reading)
{
	const bool is_text = value_type_of_values(shape->type) == TYPE_STR;
	uint64_t bound = 0;

	*reading = (struct reading){ .kind = is_text && !shape->counter ? READ_TEXT : READ_RUN,
				     .unit = unit_of(shape->type),
				     .count = shape->count,
				     .counter = shape->counter,
				     .is_fixed = shape->count || (!is_text && !shape->counter) };
	if (!lies_in_place(wanted->binary, &term, shape)) {
		reading->is_nullable = !term.is_address;
		if (term.position >= 0 && operand_may_be_array(wanted->binary, term.at.operand))
			bound = term.size;
		TRY(term_follow(wanted, &term));
	} else if (term_lacks_address(&term) || term.at.bit_size) {
		return error_new(ERROR_USAGE, "it has no address at which to read %s",
				 value_type_name(shape->type));
	} else if (!is_text || term.size > reading->unit) { /* "char name[1]" has any length */
		bound = term.size;
	}
	if (!reading->count && !reading->counter)
		reading->count = (uint32_t)MIN(bound / reading->unit, UINT32_MAX);
	if (reading->kind == READ_RUN && !reading->count && !reading->counter)
		return error_hint(error_new(ERROR_USAGE, "its length is not known"),
				  "give a count, as in bytes[16] or s32[n]");
	reading->at = term.at;
	return NULL;
}

/* What has the size of an IP address is one, unless it is known to be a pointer. */
static struct sdt_error *read_address(const struct wanted_site *wanted, struct term term,
				      enum value_type type, struct reading *reading)
{
	const uint8_t size = value_type_address_size(type);
	const struct operand *own = term.position >= 0 ? term.at.operand : NULL;
	bool is_pointer = term.type.kind == C_POINTER ||
			  (own && own->has_type && own->type == TYPE_PTR) ||
			  (own && own->fetch.kind != FETCH_MEMORY &&
			   operand_may_be_array(wanted->binary, own));

	*reading = (struct reading){ READ_RUN, .unit = 1, .count = size, .is_fixed = true };
	if (term.is_address || is_pointer ||
	    (term.type.kind == C_UNKNOWN && term.size && term.size != size)) {
		reading->is_nullable = !term.is_address;
		TRY(term_follow(wanted, &term));
	} else if ((term.size && term.size < size) || term.at.bit_size) {
		return error_new(ERROR_USAGE, "it does not have the %d bytes of %s", size,
				 value_type_name(type));
	}
	reading->at = term.at;
	reading->at.size = size;
	return NULL;
}

static struct sdt_error *choose_type(const struct wanted_site *wanted,
				     const struct spec_argument *item, struct term *term,
				     enum value_type *type)
{
	const struct binary *binary = wanted->binary;

	TRY(c_type_complete(binary->names, &term->type));
	term->size = term->size ? term->size : term->type.size;
	if (item->has_type)
		*type = item->type;
	else if (term->type.kind != C_UNKNOWN)
		*type = natural_type(binary, &term->type);
	else if (term->position >= 0)
		*type = type_in_note(term->at.operand);
	else
		return error_of_unknown_type(wanted);
	return NULL;
}

static struct sdt_error *find_counter(const struct wanted_site *wanted,
				      const struct spec_argument *item, int8_t position,
				      const struct access **counter)
{
	enum value_type type = TYPE_U64;
	struct access access = { 0 };
	struct term term;

	if (position >= wanted->site->operand_count)
		return error_new(ERROR_USAGE, "the probe has no arg%d to give a length", position);
	if (position >= 0) {
		access = access_of_operand(&wanted->site->operands[position]);
		type = type_in_note(access.operand);
		for (uint8_t i = 0; i < wanted->argument_count; i++)
			if (wanted->arguments[i].position == (uint8_t)position &&
			    value_type_is_big_endian(wanted->arguments[i].type))
				type = wanted->arguments[i].type;
	} else if (item && item->counter) {
		TRY(evaluate(wanted, item->counter, &term));
		TRY(choose_type(wanted, item->counter, &term, &type));
		if (value_type_is_integer(type))
			TRY(read_number(wanted, &term, type, &access));
	} else {
		return NULL;
	}
	if (value_type_is_big_endian(type))
		return error_new(ERROR_USAGE, "its length cannot be in network order");
	if (!value_type_is_integer(type))
		return error_new(ERROR_USAGE, "its length is not an integer");
	TRY_ALLOC(*counter = arena_copy(&wanted->binary->arena, &access, sizeof(access)));
	return NULL;
}

/* A call that returns a long may give an errno or a large number, which must not be cut. */
static struct sdt_error *add_labels(struct binary *binary, const struct c_type *type,
				    struct wanted_argument *argument)
{
	if (argument->type == TYPE_ERRNO) {
		TRY_ALLOC(argument->labels = labels_of_errno(&binary->arena));
		if (argument->reading.at.size == 8 && !argument->reading.at.bit_size)
			argument->type = TYPE_S64;
	}
	if (argument->labels || !value_type_is_integer(argument->type) || type->kind != C_INTEGER ||
	    (value_type_size(argument->type) < type->size))
		return NULL;
	return c_type_labels(binary->names, type, &argument->labels);
}

static struct sdt_error *resolve_further(const struct wanted_site *wanted,
					 const struct spec_argument *item,
					 struct wanted_argument *argument)
{
	struct binary *binary = wanted->binary;
	struct shape shape = { .count = item->count };
	struct term term;

	*argument = (struct wanted_argument){ .name = item->name,
					      .position = NO_POSITION,
					      .length_position = item->length_position,
					      .item = item };
	TRY(evaluate(wanted, item, &term));
	TRY(choose_type(wanted, item, &term, &shape.type));
	argument->type = shape.type = stored_type(binary, shape.type);
	TRY(find_counter(wanted, item, item->length_position, &shape.counter));
	if (value_type_address_size(shape.type))
		return read_address(wanted, term, shape.type, &argument->reading);
	if (value_type_is_buffer(shape.type))
		return read_buffer(wanted, term, &shape, &argument->reading);
	TRY(read_number(wanted, &term, shape.type, &argument->reading.at));
	return add_labels(binary, &term.type, argument);
}

/* Debug data is opened only if it may have something to add. */
static struct sdt_error *consult_debug_data(struct wanted_site *wanted,
					    struct wanted_argument *argument, struct term *term)
{
	const struct operand *operand = term->at.operand;
	uint8_t unit;

	if (!wanted->site->scope ||
	    !(operand->is_enum_or_wide || (argument->item && !operand->name) ||
	      (argument->item && !operand_is_scalar(operand))))
		return NULL;
	TRY(evaluate_operand(wanted, argument->position, term));
	unit = c_type_target(wanted->binary, &term->type).text_unit;
	if (unit <= 1 || term->type.kind != C_POINTER || value_type_is_buffer(argument->type))
		return NULL;
	if (!argument->item || !argument->item->has_type)
		argument->type = text_type(unit);
	return NULL;
}

static struct sdt_error *resolve_own(struct wanted_site *wanted, struct wanted_argument *argument)
{
	const struct operand *operand = &wanted->site->operands[argument->position];
	struct term term = { .at = access_of_operand(operand),
			     .size = operand->size,
			     .position = (int8_t)argument->position };
	struct shape shape = { .count = argument->item ? argument->item->count : 0 };

	argument->reading = (struct reading){ .at = term.at };
	TRY(consult_debug_data(wanted, argument, &term));
	argument->type = shape.type = stored_type(wanted->binary, argument->type);
	if (!value_type_is_buffer(shape.type))
		return add_labels(wanted->binary, &term.type, argument);
	if (value_type_address_size(shape.type))
		return read_address(wanted, term, shape.type, &argument->reading);
	TRY(find_counter(wanted, argument->item, argument->length_position, &shape.counter));
	if (shape.type == TYPE_BYTES && !shape.count && !shape.counter) {
		argument->reading =
			(struct reading){ READ_RUN, term.at, .unit = 1, .count = operand->size };
		return NULL;
	}
	if (term.type.kind != C_RECORD || operand_is_scalar(operand))
		term.type = (struct c_type){ 0 };
	return read_buffer(wanted, term, &shape, &argument->reading);
}

static struct sdt_error *in_context(struct sdt_error *error, const struct wanted_site *wanted,
				    const struct wanted_argument *argument)
{
	const struct spec_argument *item = argument->item;

	if (!error || error->kind == ERROR_MEMORY)
		return error;
	return error_context(error, "cannot read '%s' at %s",
			     item && item->expression ? item->expression->text : argument->name,
			     wanted->probe);
}

struct sdt_error *resolve_own_arguments(struct wanted_site *wanted)
{
	for (uint8_t i = 0; i < wanted->argument_count; i++)
		TRY(in_context(resolve_own(wanted, &wanted->arguments[i]), wanted,
			       &wanted->arguments[i]));
	return NULL;
}

struct sdt_error *resolve_further_argument(struct wanted_site *wanted,
					   const struct spec_argument *item)
{
	struct wanted_argument argument;

	if (wanted->argument_count == ARGS_MAX)
		return error_hint(error_new(ERROR_USAGE,
					    "with '%s', %s is over the limit of %d arguments",
					    item->name, wanted->probe, ARGS_MAX),
				  "drop some of its own with _");
	TRY(in_context(resolve_further(wanted, item, &argument), wanted, &argument));
	wanted->arguments[wanted->argument_count++] = argument;
	return NULL;
}

static void put_member_type(struct buf *out, const struct binary *binary, const struct c_type *type)
{
	struct c_type target = c_type_target(binary, type);
	enum value_type natural;

	if (type->is_reference)
		type = &target;
	natural = natural_type(binary, type);
	if (type->kind == C_RECORD || target.kind == C_RECORD) {
		const char *name = type->kind == C_RECORD ? type->name : target.name;

		buf_printf(out, "%.100s%s", name ? name : "struct",
			   type->kind == C_POINTER ? " *" : "");
	} else {
		buf_puts(out, value_type_name(value_type_element(natural)));
	}
	if (type->kind == C_ARRAY && type->count)
		buf_printf(out, "[%" PRIu64 "]",
			   target.kind == C_RECORD ? type->count : type->size / unit_of(natural));
	else if (type->kind == C_ARRAY)
		buf_puts(out, "[]");
}

static struct sdt_error *list_members(const struct wanted_site *wanted,
				      struct wanted_argument *argument)
{
	struct binary *binary = wanted->binary;
	AUTO(c_members) members = { 0 };
	AUTO(buf) type = { 0 };
	struct offered_member *offered;
	struct term term;

	TRY(evaluate_operand(wanted, argument->position, &term));
	argument->is_pointer = term.type.kind == C_POINTER;
	if (argument->is_pointer)
		term.type = c_type_target(binary, &term.type);
	TRY(c_type_members(binary->names, &term.type, &members));
	members.count = MIN(members.count, MEMBERS_LISTED_MAX);
	TRY_ALLOC(argument->members = offered =
			  arena_alloc(&binary->arena, members.count + 1, sizeof(*offered)));
	vec_each(member, &members) {
		if (member->is_base || member->no_offset)
			continue;
		type.size = 0;
		put_member_type(&type, binary, &member->type);
		TRY_ALLOC(offered->name = arena_printf(&binary->arena, "%.200s", member->name));
		TRY_ALLOC(offered++->type = arena_strdup(&binary->arena, buf_text(&type)));
	}
	return buf_check(&type);
}

/* Debug data that is damaged or ambiguous costs only the members. */
struct sdt_error *resolve_members(struct wanted_site *wanted)
{
	for (uint8_t i = 0; i < wanted->argument_count && wanted->site->scope; i++) {
		struct wanted_argument *argument = &wanted->arguments[i];
		AUTO_PTR(sdt_error) error =
			argument->position == NO_POSITION ? NULL : list_members(wanted, argument);

		if (error && error->kind == ERROR_MEMORY)
			return TAKE(error);
	}
	return NULL;
}
