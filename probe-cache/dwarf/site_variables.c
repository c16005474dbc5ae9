#include "probe-cache/dwarf/site_variables.h"

#include <dwarf.h>

#include "probe-cache/operand/variables.h"
#include "probe-cache/operand/x86_moves.h"

/* How far before a site the moves that fill its operands are looked for. */
#define MOVES_BYTES_MAX 256U

/* Walks the variables of one scope. All zeros but for `names` and `scope` is the start. */
struct scope_walk {
	struct debug_names *names;
	const struct site_scope *scope;
	Dwarf_Die variable;
};

static bool next_variable(struct scope_walk *walk)
{
	struct debug_data *data = &walk->names->data;
	Dwarf_Die *die = &walk->variable, scope;

	while (debug_data_step(data)) {
		if (die->addr
			    ? dwarf_siblingof(die, die) != 0
			    : !debug_data_die(data, walk->scope->unit, walk->scope->die, &scope) ||
				      dwarf_child(&scope, die) != 0)
			return false;
		if (dwarf_tag(die) == DW_TAG_variable || dwarf_tag(die) == DW_TAG_formal_parameter)
			return true;
	}
	return false;
}

static bool locate(struct scope_walk *walk, uint64_t address, struct fetch *fetch)
{
	Dwarf_Off offset = walk->scope->function;
	Dwarf_Die function;

	return locator_find(
		&walk->names->locator, &walk->variable,
		offset ? debug_data_die(&walk->names->data, walk->scope->unit, offset, &function)
		       : NULL,
		address, fetch);
}

static struct fetch fetch_at(const struct site *site, uint64_t address)
{
	return (struct fetch){ .kind = FETCH_MEMORY,
			       .anchor = ANCHOR_FILE,
			       .offset = (int64_t)(address + site->offset - site->address) };
}

static void take_type(struct debug_names *names, Dwarf_Die *die, struct variable *variable)
{
	variable->exists = true;
	variable->type = c_type_of(names->binary, die);
	variable->size = variable->type.size;
}

struct sdt_error *site_find_local(struct debug_names *names, const struct site *site,
				  const char *name, struct variable *variable)
{
	*variable = (struct variable){
		.fetch.reason = "the compiler keeps it in no one register or address at this site"
	};
	for (const struct site_scope *scope = site->scope; scope && names->data.dwarf;
	     scope = scope->is_function ? NULL : scope->outer) {
		for (struct scope_walk walk = { .names = names, .scope = scope };
		     next_variable(&walk);) {
			const char *found = dwarf_diename(&walk.variable);
			struct fetch fetch;
			uint64_t address;

			if (!found || strcmp(found, name) != 0 ||
			    dwarf_hasattr(&walk.variable, DW_AT_declaration))
				continue;
			take_type(names, &walk.variable, variable);
			if (locate(&walk, site->address, &fetch))
				variable->fetch = fetch;
			else if (debug_data_address_of(&names->data, &walk.variable, &address))
				variable->fetch = fetch_at(site, address);
			return NULL;
		}
	}
	return NULL;
}

/* In C++ a definition may stand outside the namespace or class that its declaration is in. */
static bool is_variable_in(const struct named_die *all, const struct named_die *named,
			   uint64_t wanted)
{
	Dwarf_Die die = named->die, declaration;
	uint64_t scope = named->scope;
	Dwarf_Attribute attribute;

	if (dwarf_formref_die(dwarf_attr(&die, DW_AT_specification, &attribute), &declaration))
		named_die_scope(all, &declaration, &scope);
	return dwarf_tag(&die) == DW_TAG_variable && scope == wanted;
}

/*
 * As in C, a static variable of the site's file goes before a global one. Static variables of other
 * files come last.
 */
enum rank {
	RANK_NONE,
	RANK_OTHER_STATIC,
	RANK_DECLARED,
	RANK_DEFINED,
	RANK_OWN_STATIC,
};

static enum rank rank_of(struct debug_names *names, const struct site *site, Dwarf_Die *die,
			 uint64_t *address)
{
	bool has_address = debug_data_address_of(&names->data, die, address);

	if (dwarf_hasattr_integrate(die, DW_AT_external))
		return has_address ? RANK_DEFINED : RANK_DECLARED;
	if (debug_names_in_unit(names, site, die))
		return has_address || !dwarf_hasattr(die, DW_AT_declaration) ? RANK_OWN_STATIC
									     : RANK_NONE;
	return has_address ? RANK_OTHER_STATIC : RANK_NONE;
}

static struct sdt_error *find_symbol(struct debug_names *names, const struct site *site,
				     const char *name, struct variable *variable)
{
	struct global_symbol symbol;

	TRY(variables_find(&names->elf, names->binary, site, name, &symbol));
	variable->exists |= symbol.exists;
	variable->size = variable->size ? variable->size : symbol.size;
	variable->is_indirect = symbol.is_indirect;
	variable->fetch = symbol.unknown ? (struct fetch){ .reason = symbol.unknown }
					 : fetch_at(site, symbol.address);
	return NULL;
}

struct sdt_error *site_find_global(struct debug_names *names, const struct site *site,
				   const char *name, struct variable *variable)
{
	const struct named_die *found;
	enum rank best = RANK_NONE;
	uint64_t scope, address = 0;
	Dwarf_Attribute attribute;
	bool has_rival = false;
	Dwarf_Die chosen;

	*variable = (struct variable){ 0 };
	TRY(debug_names_find(names, debug_names_split(name, &scope), &found));
	for (const struct named_die *each = found; each; each = each->next) {
		Dwarf_Die die = each->die;
		uint64_t at = 0;
		enum rank rank = is_variable_in(found, each, scope)
					 ? rank_of(names, site, &die, &at)
					 : RANK_NONE;

		has_rival |= rank == best && at != address;
		if (rank > best) {
			best = rank;
			chosen = die;
			address = at;
			has_rival = false;
		}
	}
	if (best == RANK_NONE)
		return find_symbol(names, site, name, variable);
	take_type(names, &chosen, variable);
	if (best == RANK_DECLARED || best == RANK_DEFINED)
		return find_symbol(names, site,
				   dwarf_formstring(dwarf_attr_integrate(
					   &chosen, DW_AT_linkage_name, &attribute))
					   ?: name,
				   variable);
	if (has_rival)
		variable->fetch.reason = "several files have a static variable of that name";
	else if (address < names->index.code_start)
		variable->fetch.reason = "the compiler gave it no fixed address";
	else
		variable->fetch = fetch_at(site, address);
	return NULL;
}

static bool says_nothing(struct debug_names *names, const struct c_type *type)
{
	return type->kind == C_POINTER && c_type_target(names->binary, type).kind == C_UNKNOWN;
}

/* What is sought: a variable of this size that lies at `fetch` when the code is at `address`. */
struct sought {
	struct fetch fetch; /* ANCHOR_FILE counts from address 0 */
	uint64_t address;
	uint32_t size; /* or 0 for any */
};

/* The innermost scope with such a variable decides. Those in it must agree, but for "void *". */
static struct c_type local_type(struct debug_names *names, const struct site *site,
				const struct sought *sought)
{
	struct c_type best = { 0 };

	for (const struct site_scope *scope = site->scope;
	     scope && (best.kind == C_UNKNOWN || says_nothing(names, &best));
	     scope = scope->outer) {
		for (struct scope_walk walk = { .names = names, .scope = scope };
		     next_variable(&walk);) {
			struct c_type type = c_type_of(names->binary, &walk.variable);
			struct fetch fetch;

			if ((sought->size && type.size != sought->size) ||
			    !locate(&walk, sought->address, &fetch) ||
			    !fetch_is_same(&fetch, &sought->fetch))
				continue;
			if (best.kind == C_UNKNOWN || says_nothing(names, &best))
				best = type;
			else if (!says_nothing(names, &type) &&
				 !c_type_is_same(names->binary, &best, &type))
				return (struct c_type){ 0 };
		}
	}
	return best;
}

static struct sdt_error *type_at(struct debug_names *names, const struct site *site,
				 const struct sought *sought, struct c_type *type)
{
	Dwarf_Die *global;

	if (sought->fetch.kind != FETCH_MEMORY || sought->fetch.anchor != ANCHOR_FILE) {
		*type = local_type(names, site, sought);
		return NULL;
	}
	TRY(debug_names_at(names, (uint64_t)sought->fetch.offset, &global));
	*type = global ? c_type_of(names->binary, global) : (struct c_type){ 0 };
	if (sought->size && type->size != sought->size)
		*type = (struct c_type){ 0 };
	return NULL;
}

/* As in C, the address of an array stands for that of its first element. */
static struct sdt_error *pointer_type(struct debug_names *names, const struct site *site,
				      const struct sought *sought, struct c_type *type)
{
	TRY(type_at(names, site, sought, type));
	if (type->kind == C_ARRAY)
		*type = c_type_target(names->binary, type);
	if (type->kind != C_UNKNOWN)
		*type = c_type_pointer_to(names->binary, type);
	return NULL;
}

/* An instruction starts at each row of the line table. The earliest row that leaves only moves. */
static void read_moves(struct debug_names *names, const struct site *site, struct moves *moves)
{
	const uint64_t bias = names->data.bias;
	uint8_t code[MOVES_BYTES_MAX];
	size_t size = MIN(sizeof(code), site->offset), usable = 0;
	AUTO_PTR(sdt_error) error = elf_file_read(&names->elf, site->offset - size, code, size);
	Dwarf_Die unit;
	Dwarf_Addr start;

	moves->count = 0;
	if (error || names->binary->arch != ARCH_X86_64 ||
	    !dwarf_offdie(names->data.dwarf, site->scope->unit, &unit))
		return;
	while (dwarf_lineaddr(dwarf_getsrc_die(&unit, site->address - bias - usable - 1), &start) ==
	       0) {
		uint64_t back = site->address - bias - start;

		if (back <= usable || back > size ||
		    !x86_moves_decode(cursor_over(code + size - back, back), start + bias, moves))
			break;
		usable = back;
	}
	x86_moves_decode(cursor_over(code + size - usable, usable), site->address - usable, moves);
}

/* The type of the one member of this size at an offset from a pointer. */
static struct sdt_error *member_type(struct debug_names *names, const struct sought *sought,
				     struct c_type *type)
{
	const struct c_type record =
		type->kind == C_POINTER ? c_type_target(names->binary, type) : (struct c_type){ 0 };
	AUTO(c_members) members = { 0 };
	size_t matches = 0;

	TRY(c_type_members(names, &record, &members));
	vec_each(member, &members) {
		if (member->bit_offset != (uint64_t)sought->fetch.offset * 8 || member->is_base ||
		    member->no_offset || member->bit_size || member->type.size != sought->size)
			continue;
		*type = member->type;
		matches++;
	}
	if (matches != 1 || type->kind == C_RECORD || type->kind == C_ARRAY)
		*type = (struct c_type){ 0 };
	return NULL;
}

/* Goes back through the moves before `position` until a variable explains what is sought. */
static struct sdt_error *trace_type(struct debug_names *names, const struct site *site,
				    const struct moves *moves, size_t position,
				    const struct sought *sought, struct c_type *type)
{
	const struct sought base = { { .kind = FETCH_REGISTER, .base = sought->fetch.base },
				     sought->address,
				     names->binary->pointer_size };
	size_t earlier = position;
	const struct move *move = moves_find_source(moves, &earlier, &sought->fetch, sought->size);

	TRY(type_at(names, site, sought, type));
	if (type->kind != C_UNKNOWN)
		return NULL;
	if (move && move->takes_address && move->size == 8)
		return pointer_type(names, site, &(struct sought){ move->from, move->address, 0 },
				    type);
	if (move && !move->takes_address)
		return trace_type(names, site, moves, earlier,
				  &(struct sought){ move->from, move->address, sought->size },
				  type);
	if (sought->fetch.kind != FETCH_MEMORY || sought->fetch.anchor != ANCHOR_REGISTER)
		return NULL;
	TRY(trace_type(names, site, moves, position, &base, type));
	return member_type(names, sought, type);
}

struct sdt_error *site_operand_type(struct debug_names *names, const struct site *site,
				    const struct operand *operand, struct c_type *type)
{
	struct sought sought = { operand->fetch, site->address, operand->size };
	const uint64_t constant = operand->fetch.constant;
	struct moves moves;

	*type = (struct c_type){ 0 };
	if (!names->data.dwarf || !site->scope)
		return NULL;
	if (sought.fetch.kind == FETCH_CONSTANT && sought.size == names->binary->pointer_size &&
	    names->elf.header.e_type == ET_EXEC && constant > names->index.code_start) {
		const struct fetch target = { FETCH_MEMORY, ANCHOR_FILE,
					      .offset = (int64_t)constant };

		return pointer_type(names, site, &(struct sought){ .fetch = target }, type);
	}
	if (sought.fetch.anchor == ANCHOR_FILE)
		sought.fetch.offset =
			(int64_t)((uint64_t)sought.fetch.offset + site->address - site->offset);
	read_moves(names, site, &moves);
	return trace_type(names, site, &moves, moves.count, &sought, type);
}
