#include "probe-cache/dwarf/debug_sup.h"

#include <dwarf.h>

#include "base/map.h"

/* DW_FORM_GNU_ref_alt in LEB128. It is a byte longer, so the tables move. */
static const uint8_t gnu_ref_alt[] = { 0xa0, 0x3e };

static Elf_Data *section_data(Dwarf *dwarf, const struct elf_file *file, const char *name)
{
	for (size_t i = 0; i < file->section_count; i++)
		if (strcmp(file->sections[i].name, name) == 0)
			return elf_getdata(elf_getscn(dwarf_getelf(dwarf), i), NULL);
	return NULL;
}

static uint64_t copy_number(struct cursor *in, struct buf *out)
{
	const uint8_t *start = in->at;
	uint64_t number = cursor_leb128(in);

	if (!in->overrun)
		buf_put(out, start, (size_t)(in->at - start));
	return number;
}

/* A table is abbreviations up to a code of 0. Each has a tag, a flag, and attributes with forms. */
static bool copy_table(struct cursor *in, struct buf *out)
{
	while (in->left && copy_number(in, out)) {
		uint64_t name, form;

		copy_number(in, out);
		copy_number(in, out);
		do {
			size_t form_at;

			name = copy_number(in, out);
			form_at = out->size;
			form = copy_number(in, out);
			if (form == DW_FORM_ref_sup8)
				return false;
			if (form == DW_FORM_implicit_const)
				copy_number(in, out);
			if (form == DW_FORM_ref_sup4) {
				out->size = form_at;
				buf_put(out, gnu_ref_alt, sizeof(gnu_ref_alt));
			}
		} while (name || form);
	}
	return !in->overrun && !out->failed;
}

/* Appends a copy of each table that a unit uses, and points the unit to the copy. */
static bool copy_tables(Dwarf *dwarf, Elf_Data *units, const Elf_Data *tables, struct buf *out)
{
	AUTO(intmap) copies = { 0 }; /* from a table's offset to its copy's, plus 1 */
	uint8_t offset_size;
	Dwarf_Half version;
	Dwarf_Off next, table;

	for (Dwarf_Off at = 0; dwarf_next_unit(dwarf, at, &next, NULL, &version, &table, NULL,
					       &offset_size, NULL, NULL) == 0 &&
			       next > at;
	     at = next) {
		uint64_t field = at + (version >= 5 ? 8 : 6);
		uint32_t copy = (uint32_t)(uintptr_t)intmap_get(&copies, table);

		if (offset_size != sizeof(copy) || table >= tables->d_size ||
		    !range_holds(0, units->d_size, field, sizeof(copy)) ||
		    out->size > 2 * tables->d_size)
			return false;
		if (!copy) {
			struct cursor in = cursor_over((const uint8_t *)tables->d_buf + table,
						       tables->d_size - table);
			AUTO_PTR(sdt_error) error = NULL;

			copy = (uint32_t)out->size + 1;
			error = intmap_put(&copies, table, (void *)(uintptr_t)copy);
			if (error || !copy_table(&in, out))
				return false;
		}
		copy--;
		memcpy((uint8_t *)units->d_buf + field, &copy, sizeof(copy));
	}
	return true;
}

bool debug_sup_use_gnu_forms(Dwarf *dwarf, const struct elf_file *file, struct arena *arena)
{
	Elf_Data *units = section_data(dwarf, file, ".debug_info");
	Elf_Data *tables = section_data(dwarf, file, ".debug_abbrev");
	AUTO(buf) copies = { 0 };
	void *kept;

	if (!units || !units->d_buf || !tables || !tables->d_buf || file->swap ||
	    elf_file_section(file, ".debug_types") || !copy_tables(dwarf, units, tables, &copies) ||
	    !copies.size || !(kept = arena_copy(arena, copies.data, copies.size)))
		return false;
	tables->d_buf = kept;
	tables->d_size = copies.size;
	return true;
}
