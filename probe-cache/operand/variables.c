/*
 * A note holds a symbol as text, without a relocation, so the linker never resolved it. The name
 * meant one thing in its object file; in the linked file it may mean several, or none.
 */
#include "probe-cache/operand/variables.h"

#include <dwarf.h>

#include "base/map.h"
#include "base/units.h"
#include "probe-cache/dwarf/debug_data.h"
#include "probe-cache/elf/got.h"
#include "probe-cache/operand/operand.h"

#define GOT_NAME "_GLOBAL_OFFSET_TABLE_"
#define NO_OBJECT UINT32_MAX
#define SYMBOL_NAME_MAX 4096U
/* Among more variables of one name, none is chosen. */
#define NAMESAKES_MAX 256U

struct candidate {
	struct symbol symbol;
	bool exported;		/* another file can define it instead */
	uint32_t dynamic_index; /* of an exported one, in .dynsym */
	struct candidate *next;
};

struct namesakes {
	struct candidate *first;
	size_t count;
};

/* That a unit defines the variable at an address, or declares a global one of a name. */
struct mention {
	Dwarf_Off unit;
	uint64_t address;
	const struct namesakes *global;
};

struct resolver {
	const struct elf_file *elf;
	struct binary *binary;
	bool is_library, has_symtab;
	bool hides_globals; /* the linker made them look like static variables, as mold does */
	uint64_t got;
	struct debug_file debug;
	struct strmap by_name; /* of struct namesakes */
	struct site_index index;
	struct symbol *functions; /* for each site of the index */
	struct arena arena;

	/* What DWARF says, opened when symbols leave a doubt. */
	struct debug_data data;
	bool data_is_open;
	Dwarf_Off unit;
	struct intmap walked;	/* the units that were read */
	struct strmap mentions; /* of struct mention */

	/* Of the table being read. */
	struct cursor names;
	bool is_dynamic;
};

static void resolver_release(struct resolver *resolver)
{
	debug_data_release(&resolver->data);
	intmap_release(&resolver->walked);
	strmap_release(&resolver->mentions);
	debug_file_release(&resolver->debug);
	strmap_release(&resolver->by_name);
	site_index_release(&resolver->index);
	free(resolver->functions);
	arena_release(&resolver->arena);
}

static struct sdt_error *find_if_library(struct resolver *resolver)
{
	const struct elf_file *elf = resolver->elf;
	const GElf_Shdr *section = elf_file_section_of_type(elf, SHT_DYNAMIC);
	bool has_soname = false;
	struct cursor entries;

	if (elf->header.e_type != ET_DYN || !section)
		return NULL;
	TRY(elf_file_load(elf, section, 16 * MIB, &resolver->arena, &entries));
	while (entries.left) {
		uint64_t tag = elf_file_word(elf, &entries), value = elf_file_word(elf, &entries);

		if (tag == DT_FLAGS_1 && value & DF_1_PIE)
			return NULL;
		has_soname |= tag == DT_SONAME;
	}
	resolver->is_library = has_soname || !elf_file_segment(elf, PT_INTERP);
	return NULL;
}

static struct sdt_error *want(struct resolver *resolver, struct word name)
{
	struct namesakes *namesakes;

	if (strmap_get(&resolver->by_name, name.text, name.size))
		return NULL;
	TRY_ALLOC(namesakes = arena_alloc(&resolver->arena, 1, sizeof(*namesakes)));
	return strmap_put(&resolver->by_name, name.text, name.size, namesakes);
}

static bool is_same_variable(const struct symbol *one, const struct symbol *other)
{
	if (one->section == SHN_UNDEF || other->section == SHN_UNDEF)
		return one->section == other->section;
	return one->address == other->address;
}

static struct sdt_error *add_candidate(void *context, const struct symbol *symbol)
{
	struct resolver *resolver = context;
	const char *name =
		(const char *)resolver->names.at + MIN(symbol->name, resolver->names.left);
	size_t length = strnlen(name, SYMBOL_NAME_MAX);
	const char *version = memchr(name, '@', length);
	struct namesakes *namesakes =
		strmap_get(&resolver->by_name, name, version ? (size_t)(version - name) : length);
	struct candidate *candidate;

	if (symbol->type == STT_FUNC && symbol->address == resolver->elf->header.e_entry)
		resolver->hides_globals |= symbol->binding == STB_LOCAL && !resolver->is_library;
	if (!namesakes || namesakes->count > NAMESAKES_MAX || symbol->type == STT_SECTION)
		return NULL;
	candidate = namesakes->first;
	while (candidate && !is_same_variable(&candidate->symbol, symbol))
		candidate = candidate->next;
	if (!candidate) {
		TRY_ALLOC(candidate = arena_alloc(&resolver->arena, 1, sizeof(*candidate)));
		*candidate = (struct candidate){ .symbol = *symbol, .next = namesakes->first };
		*namesakes = (struct namesakes){ candidate, namesakes->count + 1 };
	}
	if (resolver->is_dynamic)
		candidate->dynamic_index = symbol->index;
	candidate->exported |= resolver->is_dynamic && symbol->binding != STB_LOCAL &&
			       symbol->visibility == STV_DEFAULT;
	return NULL;
}

static struct sdt_error *read_table(struct resolver *resolver, const struct symtab *table,
				    bool is_dynamic)
{
	AUTO(arena) names = { 0 };

	TRY(symtab_load_names(table, &names, &resolver->names));
	resolver->is_dynamic = is_dynamic;
	return symtab_walk(table, add_candidate, resolver);
}

static struct sdt_error *read_symbols(struct resolver *resolver)
{
	const struct symtab dynamic = symtab_of(resolver->elf, SHT_DYNSYM, 0);
	const struct namesakes *got = strmap_get(&resolver->by_name, GOT_NAME, strlen(GOT_NAME));
	struct symtab full;

	TRY(debug_file_find(resolver->elf, resolver->binary->build_id, &resolver->debug));
	full = debug_file_symtab(resolver->elf, &resolver->debug);
	resolver->has_symtab = full.elf && !resolver->debug.is_mini;
	TRY(read_table(resolver, &full, false));
	TRY(read_table(resolver, &dynamic, true));
	TRY(got_find(resolver->elf, got->count == 1 ? got->first->symbol.address : 0,
		     &resolver->got));
	TRY(site_index_make(resolver->elf, resolver->binary, &resolver->index));
	return symtab_find_functions(&full, &resolver->index, &resolver->functions);
}

/* A static variable of the site's own file hides all others, and those of other files are out. */
static const struct candidate *choose_by_object(const struct namesakes *namesakes, uint32_t object)
{
	const struct candidate *own = NULL, *global = NULL;
	size_t own_count = 0, global_count = 0;

	for (const struct candidate *each = namesakes->first; each; each = each->next) {
		if (each->symbol.object == object) {
			own = each;
			own_count++;
		} else if (!each->symbol.object) {
			global = each;
			global_count++;
		}
	}
	if (own_count)
		return own_count == 1 ? own : NULL;
	return global_count == 1 ? global : NULL;
}

static struct sdt_error *add_mention(void *context, Dwarf_Die *die, Dwarf_Die *function)
{
	struct resolver *resolver = context;
	struct mention mention = { .unit = resolver->unit };
	const char *name = dwarf_diename(die);

	(void)function;
	if (!debug_data_address_of(&resolver->data, die, &mention.address) && name &&
	    dwarf_tag(die) == DW_TAG_variable && dwarf_hasattr(die, DW_AT_external))
		mention.global =
			strmap_get(&resolver->by_name, name, strnlen(name, SYMBOL_NAME_MAX));
	if (!mention.address && !mention.global)
		return NULL;
	return strmap_put(&resolver->mentions, &mention, sizeof(mention), resolver);
}

static bool is_mentioned(const struct resolver *resolver, struct mention mention)
{
	return strmap_get(&resolver->mentions, &mention, sizeof(mention));
}

/* The variable that the site's compilation unit defines, or the global one that it declares. */
static struct sdt_error *choose_by_unit(struct resolver *resolver, size_t position,
					const struct namesakes *namesakes,
					const struct candidate **chosen)
{
	const struct candidate *own = NULL;
	Dwarf_Off unit;

	if (!resolver->data_is_open)
		TRY(debug_data_open(&resolver->data, resolver->elf, &resolver->debug,
				    &resolver->index));
	resolver->data_is_open = true;
	resolver->unit = unit = resolver->data.units[position];
	if (unit && !intmap_get(&resolver->walked, unit)) {
		TRY(intmap_put(&resolver->walked, unit, resolver));
		TRY(debug_data_walk(&resolver->data, unit, add_mention, resolver));
	}
	for (const struct candidate *each = namesakes->first; each; each = each->next)
		if (is_mentioned(resolver, (struct mention){ unit, each->symbol.address, NULL })) {
			if (own)
				return NULL;
			own = each;
		}
	if (!own && is_mentioned(resolver, (struct mention){ unit, 0, namesakes }))
		own = choose_by_object(namesakes, NO_OBJECT);
	*chosen = own;
	return NULL;
}

static struct sdt_error *choose(struct resolver *resolver, const struct site *site,
				const struct namesakes *namesakes, const struct candidate **chosen)
{
	const size_t position = site_index_from(&resolver->index, site->address);
	/* A static function shows which object file its site is in. */
	const bool is_indexed = position < resolver->index.count &&
				resolver->index.items[position].address == site->address;
	const uint32_t object = is_indexed ? resolver->functions[position].object : 0;

	*chosen = NULL;
	if (namesakes->count > NAMESAKES_MAX)
		return NULL;
	if (namesakes->count == 1 && (!object || resolver->hides_globals))
		*chosen = namesakes->first;
	else if (object)
		*chosen = choose_by_object(namesakes, object);
	if (*chosen || !namesakes->count || !is_indexed)
		return NULL;
	return choose_by_unit(resolver, position, namesakes, chosen);
}

/* Why the variable cannot be fetched, as the end of a sentence about its name; or NULL. */
static const char *find_fault(const struct resolver *resolver, struct word name,
			      const struct namesakes *namesakes, const struct candidate *chosen)
{
	/* Every object file has labels of the same few names, and linkers keep at most some. */
	if (name.size > 2 && strncmp(name.text, ".L", 2) == 0)
		return "is an assembler's label, not a symbol";
	if (!namesakes->count && !resolver->has_symtab)
		return "was stripped from the file; install its debug symbols";
	if (!namesakes->count)
		return "is not in the symbol table";
	if (!chosen && namesakes->count == 1)
		return "is in the symbol table only as another file's static variable";
	if (!chosen)
		return "is the name of several variables; debug data (-g) can tell them apart";
	if (chosen->symbol.section == SHN_UNDEF)
		return "is defined in another file";
	if (chosen->symbol.type == STT_TLS || chosen->symbol.type == STT_GNU_IFUNC ||
	    chosen->symbol.section == SHN_ABS)
		return "has no fixed place in the file";
	if (chosen->exported && resolver->is_library)
		return "is exported, so the program may use another file's copy of it";
	return NULL;
}

static struct sdt_error *resolve(struct resolver *resolver, const struct variable_use *use)
{
	const struct word name = use->location.symbol;
	const struct namesakes *namesakes = strmap_get(&resolver->by_name, name.text, name.size);
	struct symbol_value value = { .got = resolver->got,
				      .is_fixed = resolver->elf->header.e_type == ET_EXEC };
	const struct candidate *chosen;
	const char *fault;

	TRY(choose(resolver, use->site, namesakes, &chosen));
	fault = find_fault(resolver, name, namesakes, chosen);
	if (fault)
		TRY_ALLOC(value.unknown =
				  arena_printf(&resolver->binary->arena, "'%.*s' %s",
					       (int)MIN(name.size, 100U), name.text, fault));
	if (chosen)
		value.address = chosen->symbol.address;
	operand_plan(resolver->binary, use->site, &use->location, &value, use->operand);
	return NULL;
}

struct sdt_error *variables_resolve(const struct elf_file *elf, struct binary *binary,
				    const struct variable_uses *uses)
{
	AUTO(resolver) resolver = {
		.elf = elf, .binary = binary, .debug = DEBUG_FILE_NONE, .data = DEBUG_DATA_NONE
	};

	if (!uses->count)
		return NULL;
	TRY(want(&resolver, word_of(GOT_NAME)));
	vec_each(use, uses)
		TRY(want(&resolver, use->location.symbol));
	TRY(find_if_library(&resolver));
	TRY(read_symbols(&resolver));
	vec_each(use, uses)
		TRY(resolve(&resolver, use));
	return NULL;
}

struct sdt_error *variables_find(const struct elf_file *elf, struct binary *binary,
				 const struct site *site, const char *name,
				 struct global_symbol *symbol)
{
	AUTO(resolver) resolver = {
		.elf = elf, .binary = binary, .debug = DEBUG_FILE_NONE, .data = DEBUG_DATA_NONE
	};
	const struct namesakes *namesakes;
	const struct candidate *chosen;
	const char *fault;
	uint64_t slot = 0;

	TRY(want(&resolver, word_of(GOT_NAME)));
	TRY(want(&resolver, word_of(name)));
	TRY(find_if_library(&resolver));
	TRY(read_symbols(&resolver));
	namesakes = strmap_get(&resolver.by_name, name, strlen(name));
	TRY(choose(&resolver, site, namesakes, &chosen));
	if (namesakes->count == 1) /* Unlike an operand, a user may mean another file's. */
		chosen = namesakes->first;
	fault = find_fault(&resolver, word_of(name), namesakes, chosen);
	if (fault && chosen && chosen->exported)
		TRY(got_find_slot(elf, chosen->dynamic_index, &slot));
	*symbol = (struct global_symbol){ .exists = namesakes->count, .is_indirect = slot };
	if (chosen) {
		symbol->address = slot ? slot : chosen->symbol.address;
		symbol->size = chosen->symbol.size;
	}
	if (fault && !slot)
		TRY_ALLOC(symbol->unknown =
				  arena_printf(&binary->arena, "'%.100s' %s", name, fault));
	return NULL;
}
