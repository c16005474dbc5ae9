/*
 * What DWARF says of each site. An operand gets a variable's name and type only if, at the site,
 * that variable lies exactly where the operand does, has its size and sign, and no other variable
 * of the same scope does too. The innermost scope that has any such variable decides.
 */
#include <dwarf.h>

#include "probe-cache/dwarf/debug_data.h"

#define TEXT_LENGTH_MAX 4096U

struct describer {
	struct debug_data *data;
	struct binary *binary;
	Elf *elf; /* of the binary, which keeps .eh_frame when it is stripped */
	Dwarf_CFI *eh_frame;
	Dwarf_Off unit;
	struct intmap walked;  /* the units that are done */
	struct intmap statics; /* from an address to the Dwarf_Die of its variable */
	struct strmap texts;   /* those copied for the binary so far */
	struct arena scratch;
};

/* A register, or the memory at an offset from one. */
struct place {
	bool is_memory;
	uint64_t number; /* DWARF's, of the register */
	int64_t offset;
};

static void describer_release(struct describer *describer)
{
	dwarf_cfi_end(describer->eh_frame);
	elf_end(describer->elf);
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

static bool is_register(enum arch arch, uint64_t number, const char *name)
{
	static const char x86_64[][4] = { "ax", "dx", "cx",  "bx",  "si",  "di",  "bp",	 "sp",
					  "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15" };
	static const char ia32[][4] = { "ax", "cx", "dx", "bx", "sp", "bp", "si", "di" };

	if (arch == ARCH_X86_64)
		return number < ARRAY_SIZE(x86_64) && strcmp(name, x86_64[number]) == 0;
	if (arch == ARCH_I386)
		return number < ARRAY_SIZE(ia32) && strcmp(name, ia32[number]) == 0;
	return number == (*name == 'x' ? strtoull(name + 1, NULL, 10) : 31);
}

static bool is_at(enum arch arch, const struct place *place, const struct fetch *fetch)
{
	bool same_kind = place->is_memory ? fetch->kind == FETCH_MEMORY &&
						    fetch->anchor == ANCHOR_REGISTER &&
						    fetch->offset == place->offset
					  : fetch->kind == FETCH_REGISTER && !fetch->shift;

	return same_kind && is_register(arch, place->number, fetch->base);
}

static bool place_of_step(const Dwarf_Op *step, struct place *place)
{
	if (step->atom >= DW_OP_reg0 && step->atom <= DW_OP_reg31)
		*place = (struct place){ false, step->atom - DW_OP_reg0, 0 };
	else if (step->atom >= DW_OP_breg0 && step->atom <= DW_OP_breg31)
		*place = (struct place){ true, step->atom - DW_OP_breg0, (int64_t)step->number };
	else if (step->atom == DW_OP_bregx)
		*place = (struct place){ true, step->number, (int64_t)step->number2 };
	else
		return false;
	return true;
}

/* The location that an attribute gives at the site, if it is one of a single step. */
static const Dwarf_Op *single_step(const struct describer *describer, Dwarf_Die *die,
				   unsigned int name, const struct site *site)
{
	Dwarf_Attribute attribute;
	Dwarf_Op *steps;
	size_t count;

	if (!die || !dwarf_attr(die, name, &attribute) ||
	    dwarf_getlocation_addr(&attribute, site->address - describer->data->bias, &steps,
				   &count, 1) != 1)
		return NULL;
	return count == 1 ? steps : NULL;
}

static bool find_cfa(Dwarf_CFI *frames, uint64_t address, struct place *place)
{
	AUTO_FREE Dwarf_Frame *frame = NULL;
	Dwarf_Op *steps;
	size_t count;

	return frames && dwarf_cfi_addrframe(frames, address, &frame) == 0 &&
	       dwarf_frame_cfa(frame, &steps, &count) == 0 && count == 1 &&
	       place_of_step(steps, place);
}

static bool find_frame_base(const struct describer *describer, Dwarf_Die *function,
			    const struct site *site, struct place *place)
{
	const Dwarf_Op *step = single_step(describer, function, DW_AT_frame_base, site);

	if (!step || step->atom != DW_OP_call_frame_cfa)
		return step && place_of_step(step, place);
	return find_cfa(describer->eh_frame, site->address, place) ||
	       find_cfa(dwarf_getcfi(describer->data->dwarf), site->address - describer->data->bias,
			place);
}

static bool find_place(const struct describer *describer, Dwarf_Die *variable, Dwarf_Die *function,
		       const struct site *site, struct place *place)
{
	const Dwarf_Op *step = single_step(describer, variable, DW_AT_location, site);

	if (!step || step->atom != DW_OP_fbreg)
		return step && place_of_step(step, place);
	if (!find_frame_base(describer, function, site, place))
		return false;
	place->is_memory = true;
	place->offset = (int64_t)((uint64_t)place->offset + step->number);
	return true;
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
	Dwarf_Die type;
	const char *target;

	operand->has_type = false;
	if (!dwarf_diename(variable) || !find_type(variable, &type))
		return false;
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
		struct place place;

		if ((tag != DW_TAG_variable && tag != DW_TAG_formal_parameter) ||
		    !find_place(describer, &variable, function, site, &place))
			continue;
		for (uint8_t i = 0; i < site->operand_count; i++)
			if (is_at(describer->binary->arch, &place, &site->operands[i].fetch))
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
		TRY(match_scope(describer, die, function, site));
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
	describer.elf = elf_begin(elf->fd, ELF_C_READ, NULL);
	describer.eh_frame = describer.elf ? dwarf_getcfi_elf(describer.elf) : NULL;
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
