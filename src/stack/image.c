/* Whatever is damaged in a binary costs a name or ends a stack; it never ends the recording. */
#include "stack/image.h"

#include "base/map.h"
#include "probe-cache/dwarf/compressed.h"
#include "probe-cache/dwarf/debug_file.h"
#include "probe-cache/elf/notes.h"
#include "stack/demangle.h"
#include "stack/frame_check.h"
#include "stack/functions.h"

struct image {
	const struct register_set *set;
	struct elf_file file;
	struct debug_file debug;
	/* The full table, and .dynsym where that is missing or has only what .dynsym lacks. */
	struct function_table {
		struct symtab symbols;
		struct functions functions;
	} tables[2];

	Elf *elf;
	Dwarf_CFI *eh_frame;
	struct frame_table eh_table;
	/* .debug_frame, of the binary or its debug file, is read at the first miss in .eh_frame. */
	bool tried_debug_frame;
	Elf *debug_elf;
	Dwarf *dwarf;
	Dwarf_CFI *debug_frame;
	uint64_t dwarf_bias;

	struct intmap points; /* by offset */
	struct arena arena;
};

static struct sdt_error *only_memory(struct sdt_error *error)
{
	if (error && error->kind == ERROR_MEMORY)
		return error;
	error_free(error);
	return NULL;
}

static bool has_architecture(const struct elf_file *file, const struct register_set *set)
{
	static const uint16_t machines[] = {
		[ARCH_X86_64] = EM_X86_64, [ARCH_I386] = EM_386, [ARCH_AARCH64] = EM_AARCH64
	};

	return file->header.e_machine == machines[set->arch] && !file->swap;
}

static struct sdt_error *read_functions(struct image *image)
{
	const char *build_id = NULL;

	TRY(only_memory(notes_read_build_id(&image->file, &image->arena, &build_id)));
	TRY(only_memory(debug_file_find(&image->file, build_id, &image->debug)));
	image->tables[0].symbols = debug_file_symtab(&image->file, &image->debug);
	if (!image->tables[0].symbols.elf || image->debug.is_mini)
		image->tables[1].symbols = symtab_of(&image->file, SHT_DYNSYM, 0);
	for (size_t i = 0; i < ARRAY_SIZE(image->tables); i++)
		if (image->tables[i].symbols.elf)
			TRY(only_memory(functions_read(&image->tables[i].symbols,
						       &image->tables[i].functions)));
	return NULL;
}

static const GElf_Shdr *table_of(const struct elf_file *file, const char *name)
{
	const GElf_Shdr *section = elf_file_section(file, name);

	return section && section->sh_type != SHT_NOBITS && section->sh_size <= FRAME_TABLE_MAX
		       ? section
		       : NULL;
}

/*
 * Leaves libdw only the table and its index to find. It would read and inflate every debug
 * section, and read the whole file if it went by the program headers.
 */
static bool isolate(Elf *elf, const struct elf_file *file, const GElf_Shdr *wanted[2],
		    Elf_Scn *found[2])
{
	for (size_t i = 0; i < file->segment_count; i++)
		if (!gelf_update_phdr(elf, (int)i, &(GElf_Phdr){ .p_type = PT_NULL }))
			return false;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;
		int which = 0;

		if (!gelf_getshdr(section, &header))
			return false;
		while (which < 2 && (found[which] || !wanted[which] ||
				     memcmp(&header, wanted[which], sizeof(header)) != 0))
			which++;
		header.sh_name = 0;
		if (which < 2)
			found[which] = section;
		else if (!gelf_update_shdr(section, &header))
			return false;
	}
	return found[0];
}

static void open_eh_frame(struct image *image)
{
	const struct elf_file *file = &image->file;
	const GElf_Shdr *wanted[2] = { table_of(file, ".eh_frame"),
				       table_of(file, ".eh_frame_hdr") };
	struct frame_table table = { file, .is_eh_frame = true };
	Elf_Scn *found[2] = { 0 };

	image->elf = wanted[0] ? elf_begin(file->fd, ELF_C_READ, NULL) : NULL;
	if (!image->elf || !isolate(image->elf, file, wanted, found))
		return;
	table.data = elf_rawdata(found[0], NULL);
	table.address = wanted[0]->sh_addr;
	table.index = found[1] ? elf_rawdata(found[1], NULL) : NULL;
	table.index_address = wanted[1] ? wanted[1]->sh_addr : 0;
	if (frame_table_is_safe(&table))
		image->eh_frame = dwarf_getcfi_elf(image->elf);
	image->eh_table = table;
}

static void open_debug_frame(struct image *image)
{
	bool is_own = table_of(&image->file, ".debug_frame");
	const struct elf_file *file = is_own ? &image->file : &image->debug.elf;
	const GElf_Shdr *wanted[2] = { table_of(file, ".debug_frame") };
	Elf_Scn *found[2] = { 0 };
	GElf_Chdr packed;

	image->tried_debug_frame = true;
	image->dwarf_bias = is_own ? 0 : image->debug.bias;
	image->debug_elf = wanted[0] ? elf_begin(file->fd, ELF_C_READ, NULL) : NULL;
	if (!image->debug_elf || !isolate(image->debug_elf, file, wanted, found) ||
	    (gelf_getchdr(found[0], &packed) && packed.ch_size > FRAME_TABLE_MAX) ||
	    !sections_expand_zstd(image->debug_elf, &image->arena))
		return;
	image->dwarf = dwarf_begin_elf(image->debug_elf, DWARF_C_READ, NULL);
	if (image->dwarf &&
	    frame_table_is_safe(&(struct frame_table){ file, .data = elf_getdata(found[0], NULL) }))
		image->debug_frame = dwarf_getcfi(image->dwarf);
}

struct sdt_error *image_open(int fd, const char *path, const struct register_set *set,
			     struct image **image)
{
	AUTO_PTR(image) opened = calloc(1, sizeof(*opened));

	TRY_ALLOC(opened);
	*opened = (struct image){ set, .debug = DEBUG_FILE_NONE };
	elf_version(EV_CURRENT);
	TRY(elf_file_open(&opened->file, fd, path));
	if (!has_architecture(&opened->file, set))
		return error_new(ERROR_DAMAGED, "'%s' is for another architecture", path);
	TRY(read_functions(opened));
	open_eh_frame(opened);
	*image = TAKE(opened);
	return NULL;
}

void image_close(struct image *image)
{
	if (!image)
		return;
	dwarf_end(image->dwarf);
	elf_end(image->debug_elf);
	if (image->eh_frame)
		dwarf_cfi_end(image->eh_frame);
	elf_end(image->elf);
	for (size_t i = 0; i < ARRAY_SIZE(image->tables); i++)
		vec_free(&image->tables[i].functions);
	debug_file_release(&image->debug);
	elf_file_release(&image->file);
	intmap_release(&image->points);
	arena_release(&image->arena);
	free(image);
}

static bool address_of(const struct elf_file *file, uint64_t offset, uint64_t *address)
{
	for (size_t i = 0; i < file->segment_count; i++) {
		const GElf_Phdr *segment = &file->segments[i];

		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
		    range_holds(segment->p_offset, segment->p_filesz, offset, 1)) {
			*address = offset - segment->p_offset + segment->p_vaddr;
			return true;
		}
	}
	return false;
}

static struct sdt_error *describe(struct image *image, struct code_point *point)
{
	const struct function_table *table =
		image->tables + !functions_find(&image->tables[0].functions, point->address);
	const struct function *function = functions_find(&table->functions, point->address);
	struct elf_window window = { 0 };

	if (function)
		TRY(only_memory(symtab_read_name(&table->symbols, &window, function->name,
						 &image->arena, &point->function)));
	if (function && point->function) {
		point->function = demangle(point->function, false, &image->arena);
		point->function_offset = point->address - function->address;
	}
	TRY(frame_rules_find(image->eh_frame, point->address, image->set, &image->arena,
			     &point->rules));
	if (point->rules && !point->function)
		point->function_offset = frame_table_offset(&image->eh_table, point->address);
	if (point->rules)
		return NULL;
	if (!image->tried_debug_frame)
		open_debug_frame(image);
	return frame_rules_find(image->debug_frame, point->address - image->dwarf_bias, image->set,
				&image->arena, &point->rules);
}

struct sdt_error *image_find(struct image *image, uint64_t offset, const struct code_point **point)
{
	struct code_point *found = intmap_get(&image->points, offset);
	uint64_t address;

	if (!found && address_of(&image->file, offset, &address)) {
		TRY_ALLOC(found = arena_alloc(&image->arena, 1, sizeof(*found)));
		found->address = address;
		TRY(describe(image, found));
		TRY(intmap_put(&image->points, offset, found));
	}
	*point = found;
	return NULL;
}

size_t image_point_count(const struct image *image)
{
	return image->points.count;
}

const struct register_set *image_registers(const struct image *image)
{
	return image->set;
}
