#include "probe-cache/dwarf/c_type.h"

#include <dwarf.h>

/* Damaged debug data can make a type contain itself. Real types stay far below these. */
#define NESTING_MAX 32U
#define MEMBERS_MAX 65536U
#define ENUMERATOR_NAME_MAX 255U
#define TYPE_SIZE_MAX (UINT64_C(1) << 40)

static bool follow(Dwarf_Die *die, unsigned int name, Dwarf_Die *target)
{
	Dwarf_Attribute attribute;

	return dwarf_formref_die(dwarf_attr_integrate(die, name, &attribute), target);
}

static bool number_of(Dwarf_Die *die, unsigned int name, uint64_t *number)
{
	Dwarf_Attribute attribute;

	return dwarf_formudata(dwarf_attr(die, name, &attribute), number) == 0;
}

static uint64_t number_or_zero(Dwarf_Die *die, unsigned int name)
{
	uint64_t number;

	return number_of(die, name, &number) ? number : 0;
}

static bool is_character(const char *name)
{
	static const char *const names[] = { "char", "wchar_t", "char8_t", "char16_t", "char32_t" };

	for (size_t i = 0; name && i < ARRAY_SIZE(names); i++)
		if (strcmp(name, names[i]) == 0)
			return true;
	return false;
}

struct bare_type {
	Dwarf_Die die;
	int tag; /* 0 for void */
	const char *name;
	bool is_character; /* in C, the wide ones are only typedefs */
};

/* Takes off typedefs and qualifiers, and goes from a type's signature to its type unit. */
static struct bare_type bare(const Dwarf_Die *die)
{
	struct bare_type type = { .die = *die };

	for (unsigned int i = 0; die->addr && i < NESTING_MAX; i++) {
		int tag = dwarf_tag(&type.die);
		const char *name = dwarf_diename(&type.die);

		type.name = type.name ? type.name : name;
		type.is_character |= is_character(name);
		if (follow(&type.die, DW_AT_signature, &type.die))
			continue;
		if (tag != DW_TAG_typedef && tag != DW_TAG_const_type &&
		    tag != DW_TAG_volatile_type && tag != DW_TAG_restrict_type &&
		    tag != DW_TAG_atomic_type) {
			type.tag = tag;
			break;
		}
		if (!follow(&type.die, DW_AT_type, &type.die))
			break;
	}
	return type;
}

static Dwarf_Die type_die(Dwarf_Die *owner)
{
	Dwarf_Die die;

	return follow(owner, DW_AT_type, &die) ? die : (Dwarf_Die){ 0 };
}

/* Gives how many dimensions an array has, the count of one, and the elements from that one on. */
static unsigned int measure(Dwarf_Die *array, uint8_t dimension, uint64_t *count,
			    uint64_t *elements)
{
	unsigned int dimensions = 0;
	Dwarf_Die range;

	*count = 0;
	*elements = 1;
	for (int end = dwarf_child(array, &range); !end && dimensions < NESTING_MAX;
	     end = dwarf_siblingof(&range, &range), dimensions++) {
		uint64_t length = number_or_zero(&range, DW_AT_count);

		if (number_of(&range, DW_AT_upper_bound, &length))
			length++;
		if (dimensions == dimension)
			*count = length;
		if (dimensions >= dimension && __builtin_mul_overflow(*elements, length, elements))
			*elements = 0;
	}
	return dimensions;
}

static void describe_number(Dwarf_Die *die, struct c_type *type)
{
	uint64_t encoding = number_or_zero(die, DW_AT_encoding);

	type->is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
	if (!size_is_scalar((uint32_t)MIN(type->size, UINT32_MAX)))
		type->kind = C_OTHER;
	else if (encoding == DW_ATE_float)
		type->kind = type->size >= 4 ? C_FLOAT : C_OTHER;
	else if (encoding == DW_ATE_boolean)
		type->kind = C_BOOL;
	else
		type->kind = encoding == DW_ATE_complex_float || encoding == DW_ATE_decimal_float
				     ? C_OTHER
				     : C_INTEGER;
}

static struct c_type describe(const struct binary *binary, Dwarf_Die die, uint8_t dimension,
			      unsigned int depth)
{
	struct bare_type found = bare(&die), underlying;
	struct c_type type = { .name = found.name, .die = die, .dimension = dimension };
	uint64_t elements;
	Dwarf_Die inner;

	if (!found.tag || depth > NESTING_MAX)
		return type;
	type.size = number_or_zero(&found.die, DW_AT_byte_size);
	inner = type_die(&found.die);
	switch (found.tag) {
	case DW_TAG_base_type:
		describe_number(&found.die, &type);
		if (found.is_character && type.kind == C_INTEGER && type.size <= 4)
			type.text_unit = (uint8_t)type.size;
		break;
	case DW_TAG_enumeration_type:
		underlying = bare(&inner);
		if (!type.size && underlying.tag)
			type.size = number_or_zero(&underlying.die, DW_AT_byte_size);
		describe_number(underlying.tag ? &underlying.die : &found.die, &type);
		break;
	case DW_TAG_pointer_type:
	case DW_TAG_reference_type:
	case DW_TAG_rvalue_reference_type:
		type.kind = C_POINTER;
		type.size = binary->pointer_size;
		type.is_reference = found.tag != DW_TAG_pointer_type;
		break;
	case DW_TAG_array_type:
		type.kind = C_ARRAY;
		measure(&found.die, dimension, &type.count, &elements);
		if (__builtin_mul_overflow(elements, describe(binary, inner, 0, depth + 1).size,
					   &type.size))
			type.size = 0;
		break;
	case DW_TAG_structure_type:
	case DW_TAG_class_type:
	case DW_TAG_union_type:
		type.kind = C_RECORD;
		break;
	default:
		type.kind = C_OTHER;
	}
	if (type.size > TYPE_SIZE_MAX)
		type.size = 0;
	return type;
}

struct c_type c_type_of(const struct binary *binary, Dwarf_Die *owner)
{
	return describe(binary, type_die(owner), 0, 0);
}

struct c_type c_type_pointer_to(const struct binary *binary, const struct c_type *type)
{
	return (struct c_type){ .kind = C_POINTER,
				.size = binary->pointer_size,
				.die = type->die,
				.dimension = type->dimension,
				.pointers = type->pointers + 1U };
}

struct c_type c_type_target(const struct binary *binary, const struct c_type *type)
{
	struct bare_type found = bare(&type->die);
	struct c_type target = *type;
	uint64_t count, elements;

	if (type->pointers)
		return --target.pointers ? target : describe(binary, type->die, type->dimension, 0);
	if (type->kind == C_ARRAY &&
	    type->dimension + 1U < measure(&found.die, 0, &count, &elements))
		return describe(binary, type->die, type->dimension + 1U, 0);
	if (type->kind == C_ARRAY || type->kind == C_POINTER)
		return c_type_of(binary, &found.die);
	return (struct c_type){ 0 };
}

bool c_type_is_same(const struct binary *binary, const struct c_type *one,
		    const struct c_type *other)
{
	struct c_type left = *one, right = *other;

	for (unsigned int i = 0;
	     i < NESTING_MAX && left.kind == C_POINTER && right.kind == C_POINTER; i++) {
		left = c_type_target(binary, &left);
		right = c_type_target(binary, &right);
	}
	return left.kind == right.kind && left.dimension == right.dimension &&
	       (left.kind == C_UNKNOWN || bare(&left.die).die.addr == bare(&right.die).die.addr);
}

/* Two units may each have a type of one name. This tells whether they lay it out alike. */
static uint64_t layout_hash(struct debug_names *names, const struct c_type *type)
{
	struct bare_type found = bare(&type->die);
	uint64_t facts[4] = { type->size, type->kind };
	Dwarf_Die member;

	for (int end = found.tag ? dwarf_child(&found.die, &member) : 1;
	     !end && debug_data_step(&names->data); end = dwarf_siblingof(&member, &member)) {
		const char *name = dwarf_diename(&member);

		if (dwarf_tag(&member) != DW_TAG_member ||
		    dwarf_hasattr(&member, DW_AT_declaration))
			continue;
		facts[0] = hash_bytes(facts, sizeof(facts));
		facts[1] = name ? hash_bytes(name, strlen(name)) : 0;
		facts[2] = dwarf_hasattr(&member, DW_AT_bit_size)
				   ? number_or_zero(&member, DW_AT_bit_size)
				   : number_or_zero(&member, DW_AT_data_member_location);
		facts[3] = c_type_of(names->binary, &member).kind;
	}
	return hash_bytes(facts, sizeof(facts));
}

/* With a site, any type of that name will do. Without one, only a record. */
static struct sdt_error *choose_definition(struct debug_names *names, const struct site *site,
					   const struct named_die *found, uint64_t scope,
					   struct c_type *chosen)
{
	struct c_type declared = *chosen;
	bool differ = false;

	for (uint64_t layout = 0; found; found = found->next) {
		Dwarf_Die die = found->die;
		int tag = dwarf_tag(&die);
		struct c_type type = describe(names->binary, die, 0, 0);

		if (found->scope != scope || tag == DW_TAG_variable || tag == DW_TAG_member ||
		    (!site && (tag == DW_TAG_typedef || type.kind != C_RECORD)))
			continue;
		if (!type.size) {
			declared = type;
		} else if (site && debug_names_in_unit(names, site, &die)) {
			*chosen = type;
			return NULL;
		} else if (!chosen->size) {
			*chosen = type;
			layout = layout_hash(names, &type);
		} else {
			differ |= layout != layout_hash(names, &type);
		}
	}
	if (!chosen->size)
		*chosen = declared;
	if (!differ)
		return NULL;
	return error_hint(error_new(ERROR_USAGE, "'%s' has several different types named '%.100s'",
				    names->binary->path, chosen->name ? chosen->name : ""),
			  "give the offset instead, as in *(arg0+16):u32");
}

struct sdt_error *c_type_named(struct debug_names *names, const struct site *site, const char *name,
			       struct c_type *type)
{
	const struct named_die *found;
	uint64_t scope;

	*type = (struct c_type){ 0 };
	TRY(debug_names_find(names, debug_names_split(name, &scope), &found));
	return choose_definition(names, site, found, scope, type);
}

struct sdt_error *c_type_complete(struct debug_names *names, struct c_type *type)
{
	struct bare_type declared = bare(&type->die);
	const struct named_die *found;
	uint64_t scope = 0;
	const char *name;

	if (type->kind != C_RECORD || !dwarf_hasattr(&declared.die, DW_AT_declaration) ||
	    !(name = dwarf_diename(&declared.die)))
		return NULL;
	TRY(debug_names_find(names, name, &found));
	named_die_scope(found, &declared.die, &scope);
	return choose_definition(names, NULL, found, scope, type);
}

/* Before DWARF 5, a bit field is placed from the most significant bit of a storage unit. */
static uint64_t bit_offset_of(Dwarf_Die *die, const struct c_member *member, uint64_t byte_offset)
{
	uint64_t unit = number_or_zero(die, DW_AT_byte_size), from_top;

	/* The offset is negative in a packed struct, and the sum wraps to the right number. */
	if (number_of(die, DW_AT_bit_offset, &from_top))
		return (byte_offset + (unit ? unit : member->type.size)) * 8 - from_top -
		       member->bit_size;
	return byte_offset * 8 + number_or_zero(die, DW_AT_data_bit_offset);
}

/* DWARF 2 writes a fixed offset as an expression of one step. */
static bool byte_offset_of(Dwarf_Die *die, uint64_t *offset)
{
	Dwarf_Attribute attribute;
	Dwarf_Op *steps;
	size_t count;

	*offset = 0;
	if (!dwarf_attr(die, DW_AT_data_member_location, &attribute) ||
	    dwarf_formudata(&attribute, offset) == 0)
		return true;
	if (dwarf_getlocation(&attribute, &steps, &count) != 0 || count != 1)
		return false;
	*offset = steps->number;
	return steps->atom == DW_OP_plus_uconst;
}

/*
 * clang 14 describes a bit field that is as wide as its type as a plain member. In a packed struct
 * it may start inside a byte, and then seems to overlap the bit field before it.
 */
static void check_overlap(struct c_member *member, uint64_t *bit_fields_end)
{
	if (member->bit_size) {
		*bit_fields_end = member->bit_offset + member->bit_size;
	} else if (member->type.kind == C_INTEGER && member->bit_offset < *bit_fields_end) {
		member->no_offset =
			"the compiler left the position of this bit field out of the debug data";
		*bit_fields_end = member->bit_offset + member->type.size * 8 + 1;
	}
}

static struct sdt_error *add_members(struct debug_names *names, const struct c_member *outer,
				     unsigned int depth, struct c_members *members)
{
	struct c_type record = outer->type;
	uint64_t bit_fields_end = 0;
	Dwarf_Die parent, die;

	TRY(c_type_complete(names, &record));
	parent = bare(&record.die).die;
	if (record.kind != C_RECORD || depth > NESTING_MAX || dwarf_child(&parent, &die) != 0)
		return NULL;
	do {
		struct c_member member = { .is_base = dwarf_tag(&die) == DW_TAG_inheritance,
					   .inherited = outer->inherited + outer->is_base };
		uint64_t offset;

		if (!member.is_base &&
		    (dwarf_tag(&die) != DW_TAG_member || dwarf_hasattr(&die, DW_AT_declaration)))
			continue;
		member.type = c_type_of(names->binary, &die);
		member.name = member.is_base ? member.type.name : dwarf_diename(&die);
		member.bit_size = (uint8_t)MIN(number_or_zero(&die, DW_AT_bit_size), UINT8_MAX);
		member.no_offset = byte_offset_of(&die, &offset)
					   ? outer->no_offset
					   : "it lies in a virtual base class, at no fixed offset";
		member.bit_offset = outer->bit_offset + bit_offset_of(&die, &member, offset);
		if (dwarf_tag(&parent) != DW_TAG_union_type)
			check_overlap(&member, &bit_fields_end);
		if (member.name)
			TRY(vec_push(members, member));
		if (member.is_base || !member.name)
			TRY(add_members(names, &member, depth + 1, members));
	} while (members->count < MEMBERS_MAX && debug_data_step(&names->data) &&
		 dwarf_siblingof(&die, &die) == 0);
	return NULL;
}

struct sdt_error *c_type_members(struct debug_names *names, const struct c_type *record,
				 struct c_members *members)
{
	return add_members(names, &(struct c_member){ .type = *record }, 0, members);
}

/*
 * DWARF does not mark an enum of flags. It counts as one if most of its values are single bits,
 * the others are sums of those, and it does not simply count up, as 0, 1, 2 does.
 */
static bool are_flags(const struct label *items, uint32_t count)
{
	uint64_t single_bits = 0, all_bits = 0, highest = 0;
	int sums = 0;

	for (uint32_t i = 0; i < count; i++) {
		int bits = __builtin_popcountll(items[i].value);

		single_bits |= bits == 1 ? items[i].value : 0;
		all_bits |= items[i].value;
		highest = MAX(highest, items[i].value);
		sums += bits > 1;
	}
	return all_bits == single_bits && __builtin_popcountll(single_bits) > MAX(sums, 1) &&
	       highest > (uint64_t)__builtin_popcountll(single_bits) + (uint64_t)sums;
}

struct sdt_error *c_type_labels(struct debug_names *names, const struct c_type *type,
				const struct labels **labels)
{
	struct arena *arena = &names->binary->arena;
	struct bare_type found = bare(&type->die);
	struct labels made = { 0 };
	AUTO_FREE struct label *items = NULL;
	Dwarf_Die die;

	*labels = NULL;
	if (type->kind != C_INTEGER || found.tag != DW_TAG_enumeration_type ||
	    dwarf_child(&found.die, &die) != 0)
		return NULL;
	TRY_ALLOC(items = malloc(LABELS_MAX * sizeof(*items)));
	do {
		const char *name = dwarf_diename(&die);
		struct label *label = &items[made.count];

		if (!name || !number_of(&die, DW_AT_const_value, &label->value) ||
		    strnlen(name, ENUMERATOR_NAME_MAX + 1) > ENUMERATOR_NAME_MAX)
			continue;
		label->value = bits_extend(label->value, (uint8_t)type->size, type->is_signed);
		TRY_ALLOC(label->name = arena_strdup(arena, name));
		made.count++;
	} while (made.count < LABELS_MAX && debug_data_step(&names->data) &&
		 dwarf_siblingof(&die, &die) == 0);
	made.are_flags = are_flags(items, made.count);
	TRY_ALLOC(made.items = arena_copy(arena, items, made.count * sizeof(*items)));
	TRY_ALLOC(*labels = arena_copy(arena, &made, sizeof(made)));
	return NULL;
}
