#include "probe-cache/dwarf/debug_data.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>

#include "base/units.h"
#include "probe-cache/dwarf/compressed.h"
#include "probe-cache/dwarf/debug_sup.h"
#include "probe-cache/dwarf/split_unit.h"

/* libdw reads and unpacks whole sections. */
#define DWARF_MAX (256 * MIB)
#define TOO_LARGE "its debug data is over the limit of 256 MiB"
#define DEPTH_MAX 128U
#define STEPS_MAX 50000000U

bool debug_data_exists(const struct elf_file *elf)
{
	const GElf_Shdr *info = elf_file_section(elf, ".debug_info");

	return (info && info->sh_type != SHT_NOBITS) || elf_file_section(elf, ".zdebug_info");
}

static uint64_t unpacked_size(const struct elf_file *elf, const struct elf_section *section)
{
	const bool is_gnu = strstr(section->name, ".zdebug");
	uint8_t bytes[16] = { 0 };
	struct cursor header = elf_file_cursor(elf, bytes, sizeof(bytes));
	uint64_t size;

	if (!is_gnu && !(section->header.sh_flags & SHF_COMPRESSED))
		return section->header.sh_size;
	error_free(elf_file_read(elf, section->header.sh_offset, bytes, sizeof(bytes)));
	cursor_bytes(&header, is_gnu || !elf->is_64 ? 4 : 8);
	if (is_gnu)
		header.swap = __BYTE_ORDER__ != __ORDER_BIG_ENDIAN__;
	size = is_gnu ? cursor_u64(&header) : elf_file_word(elf, &header);
	return MAX(size, section->header.sh_size);
}

/* Of DWARF_MAX, once the file is unpacked; 0 if it does not fit. */
static uint64_t room_left(const struct elf_file *elf)
{
	uint64_t room = DWARF_MAX;

	for (const struct elf_section *section = elf->sections;
	     section < elf->sections + elf->section_count; section++) {
		uint64_t size;

		if (!strstr(section->name, "debug") && !strstr(section->name, ".eh_frame") &&
		    !(section->header.sh_flags & SHF_COMPRESSED))
			continue;
		size = unpacked_size(elf, section);
		if (size > room)
			return 0;
		room -= size;
	}
	return room;
}

/* Some versions of libdw read past the end of a section whose last text has no NUL. */
static bool texts_are_ended(const struct elf_file *file, Elf *elf)
{
	for (size_t i = 0; i < file->section_count; i++) {
		const char *name = file->sections[i].name;
		const Elf_Data *texts;

		if (!strstr(name, "debug_line_str") &&
		    (!strstr(name, "debug_str") || strstr(name, "_offsets")))
			continue;
		texts = elf_getdata(elf_getscn(elf, i), NULL);
		if (texts && texts->d_buf && texts->d_size &&
		    ((const char *)texts->d_buf)[texts->d_size - 1])
			return false;
	}
	return true;
}

static const char *begin(const struct elf_file *file, struct arena *arena, Elf **elf, Dwarf **dwarf)
{
	if (!room_left(file))
		return TOO_LARGE;
	*elf = elf_begin(file->fd, ELF_C_READ, NULL);
	*dwarf = *elf && sections_expand_zstd(*elf, arena)
			 ? dwarf_begin_elf(*elf, DWARF_C_READ, NULL)
			 : NULL;
	return *dwarf && texts_are_ended(file, *elf) ? NULL : "its debug data is damaged";
}

/* Left to itself, libdw would open and map whatever path the file names, be it a FIFO. */
static struct sdt_error *attach_shared(struct debug_data *data, const struct elf_file *file)
{
	const char *name;
	const void *build_id;
	ssize_t size = dwelf_dwarf_gnu_debugaltlink(data->dwarf, &name, &build_id);
	bool has_supplement = false;

	if (!size)
		TRY(debug_file_find_supplement(file, &data->shared, &has_supplement));
	if (!size && !has_supplement)
		return NULL;
	if (size > 0)
		TRY(debug_file_find_shared(file, name, cursor_over(build_id, (size_t)size),
					   &data->shared));
	data->refusal = data->shared.fd < 0
				? "the file that holds the shared part of its debug data is missing"
				: begin(&data->shared.elf, &data->arena, &data->shared_elf,
					&data->shared_dwarf);
	if (!data->refusal && dwelf_dwarf_gnu_debugaltlink(data->shared_dwarf, &name, &build_id))
		data->refusal = "the shared part of its debug data names yet another file";
	if (!data->refusal && has_supplement &&
	    !debug_sup_use_gnu_forms(data->dwarf, file, &data->arena))
		data->refusal =
			"sdt cannot follow its references to the shared part of its debug data";
	if (!data->refusal)
		dwarf_setalt(data->dwarf, data->shared_dwarf);
	return NULL;
}

/* Not by .debug_aranges, which clang does not write. */
static void find_units(struct debug_data *data)
{
	Dwarf_Off next;
	size_t header_size;

	for (Dwarf_Off at = 0;
	     dwarf_nextcu(data->dwarf, at, &next, &header_size, NULL, NULL, NULL) == 0 &&
	     next > at && debug_data_step(data);
	     at = next) {
		Dwarf_Die unit;

		if (!dwarf_offdie(data->dwarf, at + header_size, &unit))
			continue;
		/* Each unit that uses an inline function claims its one copy; the first made it. */
		for (struct site_walk walk = { .die = &unit }; debug_data_next_site(data, &walk);)
			if (!data->units[walk.position])
				data->units[walk.position] = at + header_size;
	}
}

struct sdt_error *debug_data_open(struct debug_data *data, const struct elf_file *binary,
				  const struct debug_file *debug, const struct site_index *index)
{
	const struct elf_file *file = debug_data_exists(binary) ? binary : &debug->elf;

	data->index = index;
	data->path = binary->path;
	data->dwarf_path = file->path;
	data->bias = file == binary ? 0 : debug->bias;
	data->steps_left = STEPS_MAX;
	TRY_ALLOC(data->units = calloc(index->count + 1, sizeof(*data->units)));
	if (!index->count || !debug_data_exists(file))
		return NULL;
	data->refusal = begin(file, &data->arena, &data->elf, &data->dwarf);
	if (!data->refusal)
		TRY(attach_shared(data, file));
	if (data->refusal)
		dwarf_end(TAKE(data->dwarf));
	else
		find_units(data);
	return NULL;
}

void debug_data_release(struct debug_data *data)
{
	dwarf_end(data->dwarf);
	dwarf_end(data->shared_dwarf);
	elf_end(data->elf);
	elf_end(data->shared_elf);
	debug_file_release(&data->shared);
	free(data->units);
	intmap_release(&data->splits);
	arena_release(&data->arena);
}

/* Whether the file passes the checks that the binary did, and has the unit with that id. */
static bool is_split_file(struct debug_data *data, int fd, const char *path, uint64_t id)
{
	AUTO(elf_file) file = { 0 };
	AUTO(arena) arena = { 0 };
	AUTO_PTR(Elf) elf = NULL;
	AUTO_PTR(sdt_error) error = elf_file_open(&file, fd, path);
	Dwarf *dwarf = NULL;
	Dwarf_CU *unit = NULL;
	uint64_t found = ~id;

	if (!error && !begin(&file, &arena, &elf, &dwarf) &&
	    !elf_file_section(&file, ".gnu_debugaltlink"))
		while (found != id && debug_data_step(data) &&
		       dwarf_get_units(dwarf, unit, &unit, NULL, NULL, NULL, NULL) == 0)
			dwarf_cu_info(unit, NULL, NULL, NULL, NULL, &found, NULL, NULL);
	dwarf_end(dwarf);
	data->split_size += found == id ? DWARF_MAX - room_left(&file) : 0;
	return found == id && data->split_size <= DWARF_MAX;
}

static bool open_split(struct debug_data *data, Dwarf_Die *skeleton, uint64_t id, Dwarf_Die *unit)
{
	AUTO(buf) paths = { 0 };

	if (split_unit_package_is_unsafe(data->dwarf_path))
		return false;
	split_unit_places(skeleton, data->path, &paths);
	for (size_t at = 0; !paths.failed && at < paths.size && data->split_size <= DWARF_MAX;
	     at += strlen(paths.data + at) + 1) {
		AUTO_FD int fd = split_unit_copy(paths.data + at, DWARF_MAX);

		if (fd >= 0 && is_split_file(data, fd, paths.data + at, id))
			return split_unit_attach(skeleton, fd, unit);
	}
	return false;
}

void debug_data_follow_split(struct debug_data *data, Dwarf_Die *unit)
{
	const Dwarf_Off offset = dwarf_dieoffset(unit);
	Dwarf_Die *split = intmap_get(&data->splits, offset);
	uint8_t type;
	uint64_t id;

	if (dwarf_cu_getdwarf(unit->cu) != data->dwarf ||
	    dwarf_cu_info(unit->cu, NULL, &type, NULL, NULL, &id, NULL, NULL) != 0 ||
	    type != DW_UT_skeleton)
		return;
	if (!split && (split = arena_alloc(&data->arena, 1, sizeof(*split)))) {
		error_free(intmap_put(&data->splits, offset, split));
		if (!open_split(data, unit, id, split))
			data->refusal = data->split_size > DWARF_MAX
						? TOO_LARGE
						: "a .dwo file of its split DWARF is missing, "
						  "damaged or of another build";
	}
	if (split && split->addr)
		*unit = *split;
}

Dwarf_Die *debug_data_die(struct debug_data *data, Dwarf_Off unit, Dwarf_Off offset, Dwarf_Die *die)
{
	if (!dwarf_offdie(data->dwarf, unit, die))
		return NULL;
	debug_data_follow_split(data, die);
	return dwarf_offdie(dwarf_cu_getdwarf(die->cu), offset, die);
}

bool debug_data_next_site(struct debug_data *data, struct site_walk *walk)
{
	const struct site_index *index = data->index;

	while (debug_data_step(data)) {
		if (walk->start && walk->next < index->count &&
		    index->items[walk->next].address - data->bias < walk->end) {
			walk->position = walk->next++;
			return true;
		}
		walk->range =
			dwarf_ranges(walk->die, walk->range, &walk->base, &walk->start, &walk->end);
		if (walk->range <= 0)
			return false;
		/* Code that the linker discarded has an address at or near 0. */
		if (walk->start + data->bias < index->code_start)
			walk->start = 0;
		walk->next = site_index_from(index, walk->start + data->bias);
	}
	return false;
}

struct unit_walk {
	struct debug_data *data;
	die_visitor *visit;
	void *context;
};

/* Code inside a type is described there only if the type is local to a function. */
static bool may_hold_scopes(int tag, bool in_function)
{
	switch (tag) {
	case DW_TAG_subprogram:
	case DW_TAG_inlined_subroutine:
	case DW_TAG_lexical_block:
	case DW_TAG_namespace:
	case DW_TAG_module:
		return true;
	case DW_TAG_class_type:
	case DW_TAG_structure_type:
	case DW_TAG_union_type:
		return in_function;
	default:
		return false;
	}
}

static struct sdt_error *walk_children(const struct unit_walk *walk, Dwarf_Die *parent,
				       Dwarf_Die *function, unsigned int depth)
{
	Dwarf_Die die;

	if (depth > DEPTH_MAX || dwarf_child(parent, &die) != 0)
		return NULL;
	do {
		int tag = dwarf_tag(&die);
		Dwarf_Die *inner = tag == DW_TAG_subprogram ? &die : function;
		bool is_scope = may_hold_scopes(tag, function);

		if (is_scope || tag == DW_TAG_variable)
			TRY(walk->visit(walk->context, &die, inner));
		if (is_scope)
			TRY(walk_children(walk, &die, inner, depth + 1));
	} while (debug_data_step(walk->data) && dwarf_siblingof(&die, &die) == 0);
	return NULL;
}

struct sdt_error *debug_data_walk(struct debug_data *data, Dwarf_Off unit, die_visitor *visit,
				  void *context)
{
	const struct unit_walk walk = { data, visit, context };
	Dwarf_Die die;

	if (!dwarf_offdie(data->dwarf, unit, &die))
		return NULL;
	debug_data_follow_split(data, &die);
	return walk_children(&walk, &die, NULL, 0);
}

bool debug_data_address_of(const struct debug_data *data, Dwarf_Die *variable, uint64_t *address)
{
	Dwarf_Attribute location, entry;
	Dwarf_Addr found;
	Dwarf_Op *steps;
	size_t count;

	if (dwarf_tag(variable) != DW_TAG_variable ||
	    !dwarf_attr(variable, DW_AT_location, &location) ||
	    dwarf_getlocation(&location, &steps, &count) != 0 || count != 1)
		return false;
	found = steps->number;
	if (steps->atom != DW_OP_addr &&
	    ((steps->atom != DW_OP_addrx && steps->atom != DW_OP_GNU_addr_index) ||
	     dwarf_getlocation_attr(&location, steps, &entry) != 0 ||
	     dwarf_formaddr(&entry, &found) != 0))
		return false;
	*address = found + data->bias;
	return true;
}
