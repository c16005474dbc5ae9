#include "stack/frame_check.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "base/map.h"

/* Each instruction's operands: a register, a number, a block, an address, or so many bytes. */
static const char *const operands[64] = {
	[DW_CFA_nop] = "",
	[DW_CFA_set_loc] = "a",
	[DW_CFA_advance_loc1] = "1",
	[DW_CFA_advance_loc2] = "2",
	[DW_CFA_advance_loc4] = "4",
	[DW_CFA_offset_extended] = "rn",
	[DW_CFA_restore_extended] = "r",
	[DW_CFA_undefined] = "r",
	[DW_CFA_same_value] = "r",
	[DW_CFA_register] = "rr",
	[DW_CFA_remember_state] = "",
	[DW_CFA_restore_state] = "",
	[DW_CFA_def_cfa] = "rn",
	[DW_CFA_def_cfa_register] = "r",
	[DW_CFA_def_cfa_offset] = "n",
	[DW_CFA_def_cfa_expression] = "b",
	[DW_CFA_expression] = "rb",
	[DW_CFA_offset_extended_sf] = "rn",
	[DW_CFA_def_cfa_sf] = "rn",
	[DW_CFA_def_cfa_offset_sf] = "n",
	[DW_CFA_val_offset] = "rn",
	[DW_CFA_val_offset_sf] = "rn",
	[DW_CFA_val_expression] = "rb",
	[DW_CFA_GNU_window_save] = "",
	[DW_CFA_GNU_args_size] = "n",
	[DW_CFA_GNU_negative_offset_extended] = "rn",
};

/* What a common entry says of the entries that use it. */
struct form {
	uint8_t address_size;
	bool has_extra_data;
};

static void skip_block(struct cursor *in)
{
	uint64_t size = cursor_leb128(in);

	cursor_bytes(in, (size_t)MIN(size, in->left + 1));
}

static bool instructions_are_safe(struct cursor in, struct form form)
{
	for (int states = 0; in.left && !in.overrun;) {
		uint8_t code = cursor_u8(&in);
		const char *shape = code < 64			     ? operands[code]
				    : (code & 0xc0) == DW_CFA_offset ? "n"
								     : "";

		states +=
			(code == DW_CFA_remember_state) - (code == DW_CFA_restore_state && states);
		if (!shape || states > FRAME_STATES_MAX)
			return false;
		for (; *shape; shape++) {
			if (*shape == 'b')
				skip_block(&in);
			else if (*shape != 'r' && *shape != 'n')
				cursor_bytes(&in, *shape == 'a' ? form.address_size
								: (size_t)(*shape - '0'));
			else if (cursor_leb128(&in) >= FRAME_REGISTERS_MAX && *shape == 'r')
				return false;
		}
	}
	return !in.overrun;
}

/* 0 for an encoding whose size is not fixed. */
static uint8_t encoded_size(const struct frame_table *table, uint8_t encoding)
{
	static const uint8_t sizes[8] = {
		[DW_EH_PE_udata2] = 2, [DW_EH_PE_udata4] = 4, [DW_EH_PE_udata8] = 8
	};

	if ((encoding & 0x70) >= DW_EH_PE_aligned)
		return 0;
	if ((encoding & 0x0f) == DW_EH_PE_absptr)
		return table->file->is_64 ? 8 : 4;
	return sizes[encoding & 7];
}

static bool read_form(const struct frame_table *table, const Dwarf_CIE *common, struct form *form)
{
	struct cursor data = cursor_over(common->augmentation_data, common->augmentation_data_size);
	const char *letter = common->augmentation;

	*form = (struct form){ encoded_size(table, DW_EH_PE_absptr), *letter == 'z' };
	if (*letter && *letter++ != 'z')
		return false;
	/* Like libdw, stop at a letter that has no meaning here. */
	for (; *letter && strchr("LPRS", *letter); letter++) {
		uint8_t size = *letter == 'S' ? 1 : encoded_size(table, cursor_u8(&data));

		if (*letter == 'R')
			form->address_size = size;
		else if (*letter == 'P')
			cursor_bytes(&data, size);
		if (!size && *letter != 'L')
			return false;
	}
	return !data.overrun && !strchr(letter, 'R') &&
	       instructions_are_safe(cursor_over(common->initial_instructions,
						 (size_t)(common->initial_instructions_end -
							  common->initial_instructions)),
				     *form);
}

static bool function_is_safe(const Dwarf_FDE *function, const struct form *form)
{
	struct cursor in = cursor_over(function->start, (size_t)(function->end - function->start));

	if (!form)
		return false;
	cursor_bytes(&in, 2 * form->address_size);
	if (form->has_extra_data)
		skip_block(&in);
	return instructions_are_safe(in, *form);
}

/* Sets a bit in `starts` at the offset of each entry. */
static bool entries_are_safe(const struct frame_table *table, uint8_t *starts)
{
	AUTO(intmap) forms = { 0 };
	AUTO(arena) arena = { 0 };
	Dwarf_CFI_Entry entry;
	Dwarf_Off next;
	int status;

	for (Dwarf_Off at = 0; !(status = dwarf_next_cfi(table->file->header.e_ident, table->data,
							 table->is_eh_frame, at, &next, &entry));
	     at = next) {
		struct form *form;

		starts[at / 8] |= 1 << at % 8;
		if (!dwarf_cfi_cie_p(&entry)) {
			if (!function_is_safe(&entry.fde,
					      intmap_get(&forms, entry.fde.CIE_pointer)))
				return false;
		} else if (!(form = arena_alloc(&arena, 1, sizeof(*form))) ||
			   !read_form(table, &entry.cie, form) || intmap_put(&forms, at, form)) {
			return false;
		}
	}
	return status > 0;
}

/* Every linker writes the index in this one form. */
static bool index_is_safe(const struct frame_table *table, const uint8_t *starts)
{
	static const uint8_t head[] = { 1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
					DW_EH_PE_datarel | DW_EH_PE_sdata4 };
	struct cursor in = cursor_over(table->index->d_buf, table->index->d_size);
	const uint8_t *found = cursor_bytes(&in, sizeof(head));

	if (found && (found[2] == DW_EH_PE_omit || found[3] == DW_EH_PE_omit))
		return true;
	if (!found || memcmp(found, head, sizeof(head)) != 0 ||
	    table->index_address + sizeof(head) + (uint64_t)(int32_t)cursor_u32(&in) !=
		    table->address)
		return false;
	for (uint32_t count = cursor_u32(&in); count && !in.overrun; count--) {
		uint64_t at;

		cursor_u32(&in);
		at = table->index_address + (uint64_t)(int32_t)cursor_u32(&in) - table->address;
		if (at >= table->data->d_size || !(starts[at / 8] >> at % 8 & 1))
			return false;
	}
	return !in.overrun;
}

bool frame_table_is_safe(const struct frame_table *table)
{
	AUTO_FREE uint8_t *starts =
		table->data && table->data->d_buf ? calloc(table->data->d_size / 8 + 1, 1) : NULL;

	return starts && entries_are_safe(table, starts) &&
	       (!table->index || index_is_safe(table, starts));
}

uint64_t frame_table_offset(const struct frame_table *table, uint64_t address)
{
	const uint8_t *index = table->index ? table->index->d_buf : NULL;
	uint32_t low = 0, high;
	uint64_t offset = 0;

	if (!index || index[2] == DW_EH_PE_omit || index[3] == DW_EH_PE_omit)
		return 0;
	memcpy(&high, index + 8, sizeof(high));
	while (low < high) {
		uint32_t middle = low + (high - low) / 2;
		int32_t start;

		memcpy(&start, index + 12 + (size_t)middle * 8, sizeof(start));
		if (table->index_address + (uint64_t)start > address) {
			high = middle;
		} else {
			offset = address - table->index_address - (uint64_t)start;
			low = middle + 1;
		}
	}
	return offset;
}
