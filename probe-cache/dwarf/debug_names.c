#include "probe-cache/dwarf/debug_names.h"

#include <dwarf.h>

#define SCOPE_DEPTH_MAX 16U
/* Each search reads every unit. This is enough for dozens in the largest file that is opened. */
#define SEARCH_STEPS_MAX 200000000U

static struct sdt_error *open_names(struct debug_names *names)
{
	struct binary *binary = names->binary;

	TRY(elf_file_open(&names->elf, binary->fd, binary->path));
	TRY(debug_file_find(&names->elf, binary->build_id, &names->debug));
	TRY(site_index_make(&names->elf, binary, &names->index));
	TRY(debug_data_open(&names->data, &names->elf, &names->debug, &names->index));
	names->data.steps_left = SEARCH_STEPS_MAX;
	if (names->data.dwarf)
		names->locator = locator_make(&names->data, &names->elf, binary->arch);
	return NULL;
}

struct sdt_error *debug_names_of(struct binary *binary, struct debug_names **names)
{
	struct sdt_error *error = NULL;

	if (!binary->names) {
		TRY_ALLOC(binary->names = malloc(sizeof(*binary->names)));
		*binary->names = (struct debug_names){ .binary = binary,
						       .debug = DEBUG_FILE_NONE,
						       .data = DEBUG_DATA_NONE };
		error = open_names(binary->names);
	}
	if (error)
		debug_names_close(binary);
	*names = binary->names;
	return error;
}

void debug_names_close(struct binary *binary)
{
	AUTO_FREE struct debug_names *names = TAKE(binary->names);

	if (!names)
		return;
	locator_release(&names->locator);
	debug_data_release(&names->data);
	site_index_release(&names->index);
	debug_file_release(&names->debug);
	elf_file_release(&names->elf);
	strmap_release(&names->searches);
	intmap_release(&names->statics);
	arena_release(&names->arena);
}

static uint64_t inner_scope(uint64_t outer, const char *name, size_t size)
{
	const uint64_t both[] = { outer, hash_bytes(name, size) };

	return hash_bytes(both, sizeof(both));
}

struct name_search {
	struct debug_names *names;
	const char *name; /* or NULL, to note the address of every variable */
	const struct named_die *found;
};

static struct sdt_error *consider(struct name_search *search, Dwarf_Die *die, uint64_t scope)
{
	struct debug_names *names = search->names;
	const char *name = search->name ? dwarf_diename(die) : NULL;
	struct named_die *named;
	uint64_t address = 0;

	if (search->name ? !name || strcmp(name, search->name) != 0
			 : !debug_data_address_of(&names->data, die, &address))
		return NULL;
	TRY_ALLOC(named = arena_alloc(&names->arena, 1, sizeof(*named)));
	*named = (struct named_die){ *die, scope, search->found };
	search->found = named;
	return search->name ? NULL : intmap_put(&names->statics, address, &named->die);
}

static bool is_record(int tag)
{
	return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

/* In C a struct holds only its members, so there is no need to look inside it. */
static struct sdt_error *search_scope(struct name_search *search, Dwarf_Die *parent, uint64_t scope,
				      bool is_c, unsigned int depth)
{
	Dwarf_Die die;

	if (depth > SCOPE_DEPTH_MAX || dwarf_child(parent, &die) != 0)
		return NULL;
	do {
		int tag = dwarf_tag(&die);
		const char *name;

		if (is_record(tag) || tag == DW_TAG_typedef || tag == DW_TAG_variable ||
		    tag == DW_TAG_base_type || tag == DW_TAG_enumeration_type ||
		    (tag == DW_TAG_member && dwarf_hasattr(&die, DW_AT_declaration)))
			TRY(consider(search, &die, scope));
		if (tag != DW_TAG_namespace && (is_c || !is_record(tag)))
			continue;
		name = dwarf_diename(&die);
		TRY(search_scope(search, &die,
				 name ? inner_scope(scope, name, strlen(name)) : scope, is_c,
				 depth + 1));
	} while (debug_data_step(&search->names->data) && dwarf_siblingof(&die, &die) == 0);
	return NULL;
}

static struct sdt_error *search_file(struct name_search *search, Dwarf *dwarf)
{
	Dwarf_CU *unit = NULL;
	Dwarf_Die die;

	/* Asked for a unit's second DIE, libdw would open the .dwo file that the unit names. */
	while (dwarf && debug_data_step(&search->names->data) &&
	       dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0) {
		int language;

		debug_data_follow_split(&search->names->data, &die);
		language = dwarf_srclang(&die);
		TRY(search_scope(search, &die, 0,
				 language == DW_LANG_C89 || language == DW_LANG_C99 ||
					 language == DW_LANG_C11,
				 0));
	}
	return NULL;
}

static struct sdt_error *search_all(struct name_search *search)
{
	struct debug_names *names = search->names;

	if (!names->data.dwarf)
		return NULL;
	TRY(search_file(search, names->data.dwarf));
	TRY(search_file(search, names->data.shared_dwarf));
	if (!names->data.steps_left)
		return error_new(ERROR_LIMIT, "the debug data of '%s' is too large to search",
				 names->binary->path);
	return NULL;
}

struct sdt_error *debug_names_find(struct debug_names *names, const char *name,
				   const struct named_die **found)
{
	struct name_search *search = strmap_get(&names->searches, name, strlen(name));

	if (!search) {
		TRY_ALLOC(search = arena_alloc(&names->arena, 1, sizeof(*search)));
		*search = (struct name_search){ .names = names, .name = name };
		TRY(search_all(search));
		TRY(strmap_put(&names->searches, name, strlen(name), search));
	}
	*found = search->found;
	return NULL;
}

const char *debug_names_split(const char *qualified, uint64_t *scope)
{
	*scope = 0;
	for (const char *colons; (colons = strstr(qualified, "::")); qualified = colons + 2)
		*scope = inner_scope(*scope, qualified, (size_t)(colons - qualified));
	return qualified;
}

bool named_die_scope(const struct named_die *found, const Dwarf_Die *die, uint64_t *scope)
{
	while (found && found->die.addr != die->addr)
		found = found->next;
	if (found)
		*scope = found->scope;
	return found;
}

struct sdt_error *debug_names_at(struct debug_names *names, uint64_t address, Dwarf_Die **variable)
{
	if (!names->has_statics)
		TRY(search_all(&(struct name_search){ .names = names }));
	names->has_statics = true;
	*variable = intmap_get(&names->statics, address);
	return NULL;
}

bool debug_names_in_unit(struct debug_names *names, const struct site *site, Dwarf_Die *die)
{
	Dwarf_Die scope;

	return site->scope && names->data.dwarf &&
	       debug_data_die(&names->data, site->scope->unit, site->scope->die, &scope) &&
	       scope.cu == die->cu;
}
