#include "select/evaluate.h"

#include <inttypes.h>

#include "probe-cache/dwarf/debug_package.h"
#include "probe-cache/dwarf/site_variables.h"
#include "select/signature/build.h"
#include "select/spec/nearest.h"

#define OFFSET_FORM "give an offset and a type, as in n=*(arg0+16):u32"
#define MEMBERS_SHOWN 12

struct sdt_error *error_of_unknown_type(const struct wanted_site *wanted)
{
	const struct binary *binary = wanted->binary;
	AUTO(buf) package = { 0 };

	if (wanted->site->scope)
		return error_hint(
			error_new(ERROR_USAGE, "the debug data does not tell its type"),
			"name the type, as in ((struct request *)arg0)->id, or " OFFSET_FORM);
	if (binary->debug_refusal)
		return error_hint(error_new(ERROR_USAGE, "'%s' gives no types: %s", binary->path,
					    binary->debug_refusal),
				  OFFSET_FORM);
	if (!debug_package_put(binary, &package))
		buf_puts(&package, "its -dbgsym or -debuginfo package, or build it with -g");
	return error_hint(
		error_new(ERROR_USAGE, "'%s' has no debug data to tell its type", binary->path),
		"install %s; or " OFFSET_FORM, buf_text(&package));
}

static void set_type(struct term *term, struct c_type type)
{
	term->type = type;
	term->size = type.size;
	term->position = -1;
}

bool term_lacks_address(const struct term *term)
{
	enum fetch_kind kind = term->at.operand->fetch.kind;

	return !term->at.depth && (kind == FETCH_REGISTER || kind == FETCH_CONSTANT);
}

/* The site's operands are shared, so a term changes only a copy. */
static struct operand *own_operand(const struct wanted_site *wanted, struct access *access)
{
	struct operand *copy = arena_copy(&wanted->binary->arena, access->operand, sizeof(*copy));

	access->operand = copy;
	return copy;
}

static struct sdt_error *displace(const struct wanted_site *wanted, struct term *term,
				  uint64_t bytes)
{
	struct access *at = &term->at;
	struct operand *operand;

	if (at->depth) {
		bytes += (uint64_t)at->offsets[--at->depth];
		return access_follow(at, (int64_t)bytes, &wanted->binary->arena);
	}
	if (term_lacks_address(term)) {
		if (bytes >= at->operand->size - at->bit_offset / 8U)
			return error_new(ERROR_USAGE, "it lies outside the operand");
		at->bit_offset += (uint8_t)(bytes * 8);
		return NULL;
	}
	TRY_ALLOC(operand = own_operand(wanted, at));
	operand->fetch.offset = (int64_t)((uint64_t)operand->fetch.offset + bytes);
	return NULL;
}

struct sdt_error *term_as_number(const struct wanted_site *wanted, const struct term *term,
				 uint32_t size, struct access *access)
{
	struct operand *operand;

	*access = term->at;
	access->size = access->bit_size ? access->size : size;
	if (term_lacks_address(term)) {
		access->size = access->operand->size;
		if (!access->bit_size && size < access->size)
			access->bit_size = (uint8_t)(size * 8);
		if (access->bit_offset + MAX(access->bit_size, 1U) > access->size * 8)
			return error_new(ERROR_USAGE, "it lies outside the operand");
	} else if (!access->depth) {
		TRY_ALLOC(operand = own_operand(wanted, access));
		operand->size = access->size;
	}
	return NULL;
}

static struct sdt_error *follow_pointer(const struct wanted_site *wanted, struct term *term)
{
	struct binary *binary = wanted->binary;
	enum c_kind kind = term->type.kind;
	struct operand *pointer;

	if (term->position >= 0 && kind == C_UNKNOWN &&
	    operand_may_be_array(wanted->binary, term->at.operand)) {
		TRY_ALLOC(pointer = own_operand(wanted, &term->at));
		TRY(binary_operand_as_pointer(binary, wanted->site, (uint8_t)term->position,
					      pointer));
	} else if ((kind != C_POINTER && kind != C_INTEGER && kind != C_UNKNOWN) ||
		   term->at.bit_size || term->at.bit_offset || term->at.is_float ||
		   (term->size && term->size != binary->pointer_size &&
		    term->at.operand->fetch.kind != FETCH_CONSTANT)) {
		return error_new(ERROR_USAGE, "it follows something that is not a pointer");
	} else {
		TRY(term_as_number(wanted, term, binary->pointer_size, &term->at));
	}
	if (term->at.depth == ACCESS_DEPTH_MAX)
		return error_new(ERROR_USAGE, "it follows more than the limit of %d pointers",
				 ACCESS_DEPTH_MAX);
	term->at.is_signed = false;
	return access_follow(&term->at, 0, &binary->arena);
}

struct sdt_error *term_follow(const struct wanted_site *wanted, struct term *term)
{
	if (!term->is_address && term->type.kind != C_ARRAY)
		TRY(follow_pointer(wanted, term));
	term->is_address = false;
	set_type(term, c_type_target(wanted->binary, &term->type));
	return NULL;
}

static struct sdt_error *take_address(const struct wanted_site *wanted, struct term *term)
{
	if (term->is_address || term->at.bit_size || term_lacks_address(term))
		return error_new(ERROR_USAGE, "it takes the address of something that has none");
	term->is_address = true;
	set_type(term, c_type_pointer_to(wanted->binary, &term->type));
	return NULL;
}

static struct sdt_error *no_such_member(const struct c_type *record, const char *name,
					const struct c_members *members)
{
	struct sdt_error *error = error_new(ERROR_USAGE, "%.100s has no member '%s'",
					    record->name ? record->name : "the struct", name);
	AUTO(buf) hint = { 0 };
	struct nearest nearest = { 0 };

	vec_each(member, members)
		nearest_consider(&nearest, name, member->name);
	if (nearest_put(&nearest, &hint) || !members->count)
		return error_hint(error, "%s", members->count ? buf_text(&hint) : OFFSET_FORM);
	for (size_t i = 0; i < MIN(members->count, MEMBERS_SHOWN); i++)
		buf_printf(&hint, "%s%.100s", i ? ", " : "", members->items[i].name);
	return error_hint(error, "it has %s%s", buf_text(&hint),
			  members->count > MEMBERS_SHOWN ? " and more; see 'sdt list -v'" : "");
}

/* A class's own member hides those of its bases. */
static struct sdt_error *find_member(struct debug_names *names, struct c_type *record,
				     const char *name, struct c_member *found)
{
	AUTO(c_members) members = { 0 };
	bool has_rival = false;

	TRY(c_type_complete(names, record));
	TRY(c_type_members(names, record, &members));
	if (!record->size && !members.count)
		return error_hint(error_new(ERROR_USAGE, "the debug data only declares %.100s",
					    record->name ? record->name : "the struct"),
				  OFFSET_FORM);
	vec_each(member, &members) {
		if (strcmp(member->name, name) != 0 ||
		    (found->name && member->inherited > found->inherited))
			continue;
		has_rival = found->name && member->inherited == found->inherited;
		*found = *member;
	}
	if (!found->name)
		return no_such_member(record, name, &members);
	if (has_rival)
		return error_hint(error_new(ERROR_USAGE, "several base classes have a '%s'", name),
				  "name the class first, as in object->Base.%s", name);
	return NULL;
}

/* The bytes that are read for a bit field stay inside its record if they can. */
static struct sdt_error *take_bit_field(const struct wanted_site *wanted, struct term *term,
					const struct c_member *member, uint64_t record_size)
{
	uint64_t first = member->bit_offset / 8;
	uint32_t size = 1;

	while (size * 8 < member->bit_offset % 8 + member->bit_size)
		size *= 2;
	if (size > sizeof(uint64_t) || (term->type.kind != C_INTEGER && term->type.kind != C_BOOL))
		return error_new(ERROR_USAGE, "the bit field '%s' spans more than 8 bytes",
				 member->name);
	if (size <= record_size && first < record_size)
		first = MIN(first, record_size - size);
	TRY(displace(wanted, term, first));
	term->at.size = size;
	term->at.bit_offset += (uint8_t)(member->bit_offset - first * 8);
	term->at.bit_size = member->bit_size;
	return NULL;
}

static struct sdt_error *make_unavailable(const struct wanted_site *wanted, struct term *term,
					  const char *reason)
{
	struct operand *operand;

	term->at = (struct access){ .operand = term->at.operand };
	TRY_ALLOC(operand = own_operand(wanted, &term->at));
	operand->fetch = (struct fetch){ .reason = reason };
	return NULL;
}

static struct sdt_error *take_member(const struct wanted_site *wanted, struct term *term,
				     const char *name)
{
	struct c_member member = { 0 };
	struct c_type record;

	if (term->type.kind == C_POINTER || term->type.kind == C_ARRAY)
		TRY(term_follow(wanted, term));
	record = term->type;
	if (record.kind == C_UNKNOWN)
		return error_of_unknown_type(wanted);
	if (record.kind != C_RECORD)
		return error_new(ERROR_USAGE,
				 "what precedes '%s' is not a struct or a pointer to one", name);
	TRY(find_member(wanted->binary->names, &record, name, &member));
	set_type(term, member.type);
	if (member.no_offset)
		return make_unavailable(wanted, term, member.no_offset);
	if (member.bit_size)
		return take_bit_field(wanted, term, &member, record.size);
	return displace(wanted, term, member.bit_offset / 8);
}

/* Without debug data an element has the size `assumed`, if that is not 0. */
static struct sdt_error *take_element(const struct wanted_site *wanted, struct term *term,
				      int64_t index, uint8_t assumed)
{
	/* An array of one element is an old way to write one of any length. */
	uint64_t count = term->type.kind == C_ARRAY ? term->type.count : 0, size;

	if (count > 1 && (uint64_t)index >= count)
		return error_new(ERROR_USAGE,
				 "%" PRId64 " is outside an array of %" PRIu64 " elements", index,
				 count);
	TRY(term_follow(wanted, term));
	TRY(c_type_complete(wanted->binary->names, &term->type));
	size = term->type.kind == C_UNKNOWN ? assumed : term->type.size;
	if (!size && index)
		return error_of_unknown_type(wanted);
	return displace(wanted, term, (uint64_t)index * size);
}

static struct sdt_error *take_offset(const struct wanted_site *wanted, struct term *term,
				     const struct step *step)
{
	int64_t bytes = step->number;

	TRY(term_follow(wanted, term));
	if (step->name &&
	    !signatures_offset(wanted->signatures, wanted->binary, step->name, &bytes))
		TRY(make_unavailable(
			wanted, term,
			"no signature has checked offsets for this version of the program"));
	TRY(displace(wanted, term, (uint64_t)bytes));
	term->type = (struct c_type){ 0 };
	return take_address(wanted, term);
}

static struct sdt_error *take_cast(const struct wanted_site *wanted, struct term *term,
				   const struct step *cast)
{
	struct binary *binary = wanted->binary;
	struct c_type type;

	if (!binary->names->data.dwarf)
		return error_of_unknown_type(wanted);
	TRY(c_type_named(binary->names, wanted->site, cast->name, &type));
	if (type.kind == C_UNKNOWN)
		return error_new(ERROR_USAGE, "the debug data has no type '%s'", cast->name);
	for (int64_t i = 1; i < MIN(cast->number, ACCESS_DEPTH_MAX + 2); i++)
		type = c_type_pointer_to(binary, &type);
	TRY(term_follow(wanted, term));
	term->type = type;
	return take_address(wanted, term);
}

/* `element_size` is for an element of unknown type. */
static struct sdt_error *take_step(const struct wanted_site *wanted, struct term *term,
				   const struct step *step, uint8_t element_size)
{
	switch (step->kind) {
	case STEP_MEMBER:
		return take_member(wanted, term, step->name);
	case STEP_ELEMENT:
		return take_element(wanted, term, step->number, element_size);
	case STEP_TARGET:
		return term_follow(wanted, term);
	case STEP_ADDRESS:
		return take_address(wanted, term);
	case STEP_OFFSET:
		return take_offset(wanted, term, step);
	default:
		return take_cast(wanted, term, step);
	}
}

struct sdt_error *evaluate_operand(const struct wanted_site *wanted, uint8_t position,
				   struct term *term)
{
	const struct operand *operand = &wanted->site->operands[position];
	struct debug_names *names;

	*term = (struct term){ .at = access_of_operand(operand),
			       .size = operand->size,
			       .position = (int8_t)position };
	TRY(debug_names_of(wanted->binary, &names));
	TRY(site_operand_type(names, wanted->site, operand, &term->type));
	term->type.is_reference = false; /* The probe was given its address. */
	return NULL;
}

static struct sdt_error *no_such_name(const struct wanted_site *wanted, const char *name)
{
	struct nearest nearest = { 0 };
	AUTO(buf) hint = { 0 };

	for (uint8_t i = 0; i < wanted->argument_count; i++)
		nearest_consider(&nearest, name, wanted->arguments[i].name);
	if (!nearest_put(&nearest, &hint))
		buf_puts(&hint,
			 wanted->site->scope
				 ? "name the probe's arguments first, or write arg0"
				 : "write arg0 for an argument; a stripped file has only the "
				   "variables that it exports");
	return error_hint(error_new(ERROR_USAGE, "'%s' is not an argument, nor a variable of '%s'",
				    name, wanted->binary->path),
			  "%s", buf_text(&hint));
}

static struct sdt_error *evaluate_variable(const struct wanted_site *wanted, const char *name,
					   struct term *term)
{
	const struct site *site = wanted->site;
	struct binary *binary = wanted->binary;
	struct debug_names *names;
	struct variable variable;
	struct operand *operand;

	TRY(debug_names_of(binary, &names));
	TRY(site_find_local(names, site, name, &variable));
	if (!variable.exists)
		TRY(site_find_global(names, site, name, &variable));
	if (!variable.exists)
		return no_such_name(wanted, name);
	TRY_ALLOC(operand = arena_alloc(&binary->arena, 1, sizeof(*operand)));
	*operand = (struct operand){ .text = name,
				     .size = binary->pointer_size,
				     .fetch = variable.fetch };
	if (variable.fetch.kind == FETCH_REGISTER && variable.size > binary->pointer_size)
		operand->fetch = (struct fetch){ .reason = "it spans several registers" };
	*term = (struct term){
		.at.operand = operand, .type = variable.type, .size = variable.size, .position = -1
	};
	return variable.is_indirect ? access_follow(&term->at, 0, &binary->arena) : NULL;
}

static bool needs_type_of_root(const struct spec_argument *item)
{
	const struct expression *expression = item->expression;

	for (uint8_t i = 0; i < expression->step_count; i++) {
		enum step_kind kind = expression->steps[i].kind;

		if (kind == STEP_MEMBER || kind == STEP_CAST || kind == STEP_OFFSET)
			return kind == STEP_MEMBER;
	}
	return expression->step_count && !item->has_type;
}

/*
 * An argument of unknown type gives way to the function's variable of its name. To lend it that
 * variable's type would be a guess.
 */
static struct sdt_error *evaluate_root(const struct wanted_site *wanted,
				       const struct spec_argument *item, struct term *term)
{
	const char *name = item->expression->root;
	int position = argument_position(word_of(name));
	struct variable local;

	/* What a spec or a "state" line has given a name goes before a signature's item of it. */
	for (uint8_t i = 0; i < wanted->argument_count; i++) {
		const struct wanted_argument *argument = &wanted->arguments[i];

		if (argument->position == NO_POSITION && strcmp(argument->name, name) == 0 &&
		    argument->item != item && strcmp(item->name, name) != 0)
			return evaluate(wanted, argument->item, term);
	}
	for (const struct spec_argument *other = item->previous; other; other = other->previous)
		if (strcmp(other->name, name) == 0)
			return evaluate(wanted, other, term);
	for (uint8_t i = 0; i < wanted->argument_count; i++)
		if (wanted->arguments[i].position != NO_POSITION &&
		    strcmp(wanted->arguments[i].name, name) == 0)
			position = wanted->arguments[i].position;
	if (position >= wanted->site->operand_count)
		return error_new(ERROR_USAGE, "the probe has no %s", name);
	if (position < 0)
		return evaluate_variable(wanted, name, term);
	TRY(evaluate_operand(wanted, (uint8_t)position, term));
	if (term->type.kind != C_UNKNOWN || !needs_type_of_root(item))
		return NULL;
	TRY(site_find_local(wanted->binary->names, wanted->site, name, &local));
	return local.exists ? evaluate_variable(wanted, name, term) : NULL;
}

static uint8_t size_in_memory(const struct binary *binary, enum value_type type)
{
	if (value_type_address_size(type))
		return value_type_address_size(type);
	return type == TYPE_PTR || value_type_is_buffer(type) ? binary->pointer_size
							      : value_type_size(type);
}

struct sdt_error *evaluate(const struct wanted_site *wanted, const struct spec_argument *item,
			   struct term *term)
{
	const struct expression *expression = item->expression;
	const struct binary *binary = wanted->binary;
	const uint8_t last_size = item->has_type ? size_in_memory(binary, item->type) : 0;

	TRY(evaluate_root(wanted, item, term));
	for (uint8_t i = 0;; i++) {
		if (term->type.is_reference)
			TRY(term_follow(wanted, term));
		if (i == expression->step_count)
			return NULL;
		TRY(take_step(wanted, term, &expression->steps[i],
			      i + 1 == expression->step_count ? last_size : binary->pointer_size));
	}
}
