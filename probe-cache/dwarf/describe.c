/*
 * What DWARF says of each site. An operand gets a variable's name and type only if, at the site,
 * that variable lies exactly where the operand does, has its size and sign, and no other variable
 * of the same scope does too. The innermost scope that has any such variable decides.
 */
#include <dwarf.h>

#include "probe-cache/dwarf/c_type.h"

#define TEXT_LENGTH_MAX 4096U

struct describer {
	struct debug_data *data;
	struct binary *binary;
	struct locator locator;
	Dwarf_Off unit;
	struct intmap walked;  /* the units that are done */
	struct intmap statics; /* from an address to the Dwarf_Die of its variable */
	struct strmap texts;   /* those copied for the binary so far */
	struct arena scratch;
};

static void describer_release(struct describer *describer)
{
	locator_release(&describer->locator);
	intmap_release(&describer->walked);
	intmap_release(&describer->statics);
	strmap_release(&describer->texts);
	arena_release(&describer->scratch);
}

/* Gives a copy that outlives the DWARF, or NULL for a text that is missing or too long. */
static struct sdt_error *keep_text(struct describer *describer, const char *text, const char **kept)
{
	size_t size = text ? strnlen(text, TEXT_LENGTH_MAX) : 0;
	char *copy;

	*kept = NULL;
	if (!size || size == TEXT_LENGTH_MAX || (*kept = strmap_get(&describer->texts, text, size)))
		return NULL;
	TRY_ALLOC(*kept = copy = arena_copy(&describer->binary->arena, text, size));
	return strmap_put(&describer->texts, text, size, copy);
}

static const char *text_attribute(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

/* Without typedefs and qualifiers. `die` and `type` may be the same. */
static bool find_type(Dwarf_Die *die, Dwarf_Die *type)
{
	Dwarf_Attribute attribute;

	return dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &attribute), type) &&
	       dwarf_peel_type(type, type) == 0;
}

static bool fits_base_type(Dwarf_Die *type, struct operand *operand)
{
	Dwarf_Attribute attribute;
	Dwarf_Word encoding = 0;
	bool is_signed;

	dwarf_formudata(dwarf_attr(type, DW_AT_encoding, &attribute), &encoding);
	if (encoding == DW_ATE_float) {
		operand->has_type = operand->size == 4 || operand->size == 8;
		operand->type = operand->size == 4 ? TYPE_F32 : TYPE_F64;
		return true;
	}
	if (encoding == DW_ATE_boolean) {
		operand->has_type = true;
		operand->type = TYPE_BOOL;
		return !operand->is_float;
	}
	is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
	operand->has_type = operand->size <= 8 && !(operand->size & (operand->size - 1));
	if (operand->has_type)
		operand->type = value_type_integer((uint8_t)operand->size, is_signed);
	return !operand->is_float && is_signed == operand->is_signed;
}

/* Whether the operand can be the variable, and not a cast or part of it. Sets its type. */
static bool fits(const struct binary *binary, Dwarf_Die *variable, struct operand *operand)
{
	const struct c_type declared = c_type_of(binary, variable);
	Dwarf_Die type;
	const char *target;

	operand->has_type = false;
	if (!dwarf_diename(variable) || !find_type(variable, &type))
		return false;
	operand->is_enum_or_wide = dwarf_tag(&type) == DW_TAG_enumeration_type ||
				   c_type_target(binary, &declared).text_unit > 1;
	if (dwarf_tag(&type) != DW_TAG_pointer_type)
		return dwarf_bytesize(&type) == (int)operand->size &&
		       (dwarf_tag(&type) != DW_TAG_base_type || fits_base_type(&type, operand));
	target = find_type(&type, &type) && dwarf_tag(&type) == DW_TAG_base_type
			 ? dwarf_diename(&type)
			 : NULL;
	operand->has_type = true;
	operand->type = target && strcmp(target, "char") == 0 ? TYPE_STR : TYPE_PTR;
	return operand->size == binary->pointer_size && !operand->is_signed && !operand->is_float;
}

/* `rivals` counts the variables of one scope that fit. Two give no name, and one type or none. */
static struct sdt_error *adopt(struct describer *describer, Dwarf_Die *variable,
			       struct operand *operand, size_t *rivals)
{
	struct operand named = *operand;

	if (!fits(describer->binary, variable, &named))
		return NULL;
	if ((*rivals)++) {
		operand->name = NULL;
		operand->has_type &= named.has_type && named.type == operand->type;
		return NULL;
	}
	*operand = named;
	return keep_text(describer, dwarf_diename(variable), &operand->name);
}

static struct sdt_error *match_scope(struct describer *describer, Dwarf_Die *scope,
				     Dwarf_Die *function, struct site *site)
{
	size_t rivals[ARGS_MAX] = { 0 };
	Dwarf_Die variable;

	if (!site->operand_count || dwarf_child(scope, &variable) != 0)
		return NULL;
	do {
		int tag = dwarf_tag(&variable);
		struct fetch fetch;

		if ((tag != DW_TAG_variable && tag != DW_TAG_formal_parameter) ||
		    !locator_find(&describer->locator, &variable, function, site->address, &fetch))
			continue;
		for (uint8_t i = 0; i < site->operand_count; i++)
			if (fetch_is_same(&fetch, &site->operands[i].fetch))
				TRY(adopt(describer, &variable, &site->operands[i], &rivals[i]));
	} while (debug_data_step(describer->data) && dwarf_siblingof(&variable, &variable) == 0);
	return NULL;
}

static struct sdt_error *remember_static(struct describer *describer, Dwarf_Die *variable)
{
	uint64_t address;
	Dwarf_Die *copy;

	if (!debug_data_address_of(describer->data, variable, &address))
		return NULL;
	TRY_ALLOC(copy = arena_copy(&describer->scratch, variable, sizeof(*variable)));
	return intmap_put(&describer->statics, address, copy);
}

static struct sdt_error *enter_scope(struct describer *describer, Dwarf_Die *die,
				     Dwarf_Die *function, struct site *site)
{
	const struct site_scope scope = { describer->unit, dwarf_dieoffset(die),
					  function ? dwarf_dieoffset(function) : 0,
					  dwarf_tag(die) != DW_TAG_lexical_block, site->scope };

	TRY_ALLOC(site->scope = arena_copy(&describer->binary->arena, &scope, sizeof(scope)));
	return match_scope(describer, die, function, site);
}

static struct sdt_error *visit(void *context, Dwarf_Die *die, Dwarf_Die *function)
{
	struct describer *describer = context;
	struct debug_data *data = describer->data;
	const int tag = dwarf_tag(die);

	if (tag == DW_TAG_variable)
		return remember_static(describer, die);
	for (struct site_walk walk = { .die = die }; debug_data_next_site(data, &walk);) {
		struct site *site = data->index->items[walk.position].site;

		if (data->units[walk.position] != describer->unit)
			continue;
		if (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine) {
			const char *mangled = text_attribute(die, DW_AT_linkage_name);

			TRY(keep_text(describer,
				      mangled && *mangled == '_' && mangled[1] == 'Z'
					      ? mangled
					      : dwarf_diename(die),
				      &site->function));
		}
		TRY(enter_scope(describer, die, function, site));
	}
	return NULL;
}

static struct sdt_error *match_statics(struct describer *describer, struct site *site)
{
	for (uint8_t i = 0; i < site->operand_count; i++) {
		const struct fetch *fetch = &site->operands[i].fetch;
		uint64_t address = (uint64_t)fetch->offset + site->address - site->offset;
		Dwarf_Die *variable = intmap_get(&describer->statics, address);
		size_t rivals = 0;

		if (variable && fetch->kind == FETCH_MEMORY && fetch->anchor == ANCHOR_FILE)
			TRY(adopt(describer, variable, &site->operands[i], &rivals));
	}
	return NULL;
}

static struct sdt_error *find_line(struct describer *describer, struct site *site)
{
	AUTO(buf) path = { 0 };
	const char *file, *folder;
	Dwarf_Line *line;
	Dwarf_Die unit;
	int number;

	if (!dwarf_offdie(describer->data->dwarf, describer->unit, &unit))
		return NULL;
	line = dwarf_getsrc_die(&unit, site->address - describer->data->bias);
	file = line ? dwarf_linesrc(line, NULL, NULL) : NULL;
	if (!file || dwarf_lineno(line, &number) != 0 || number <= 0)
		return NULL;
	folder = text_attribute(&unit, DW_AT_comp_dir);
	if (*file != '/' && folder && *folder == '/')
		buf_printf(&path, "%.*s/", TEXT_LENGTH_MAX, folder);
	buf_put(&path, file, strnlen(file, TEXT_LENGTH_MAX));
	TRY(buf_check(&path));
	TRY(keep_text(describer, buf_text(&path), &site->file));
	site->line = site->file ? (uint32_t)number : 0;
	return NULL;
}

struct sdt_error *debug_data_describe(struct debug_data *data, const struct elf_file *elf,
				      struct binary *binary)
{
	AUTO(describer) describer = { .data = data, .binary = binary };

	if (!data->dwarf)
		return NULL;
	describer.locator = locator_make(data, elf, binary->arch);
	for (size_t i = 0; i < data->index->count; i++) {
		describer.unit = data->units[i];
		if (!describer.unit)
			continue;
		if (!intmap_get(&describer.walked, describer.unit)) {
			TRY(intmap_put(&describer.walked, describer.unit, data));
			TRY(debug_data_walk(data, describer.unit, visit, &describer));
		}
		TRY(match_statics(&describer, data->index->items[i].site));
		TRY(find_line(&describer, data->index->items[i].site));
	}
	return NULL;
}
