/* Where a variable lies at an instruction, in the terms of an operand. */
#pragma once

#include "probe-cache/dwarf/debug_data.h"

struct locator {
	struct debug_data *data;
	enum arch arch;
	Elf *elf; /* of the binary, which keeps .eh_frame when it is stripped */
	Dwarf_CFI *eh_frame;
};

struct locator locator_make(struct debug_data *data, const struct elf_file *elf, enum arch arch);
void locator_release(struct locator *locator);

/*
 * False unless the variable is in a register, or in memory at an offset from one, just before the
 * instruction at `address` runs. `function` is the subprogram around the variable, or NULL.
 */
bool locator_find(const struct locator *locator, Dwarf_Die *variable, Dwarf_Die *function,
		  uint64_t address, struct fetch *fetch);

/* Whether both name one register, or the same memory at an offset from one. */
bool fetch_is_same(const struct fetch *one, const struct fetch *other);
