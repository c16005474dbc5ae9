#include "probe-cache/dwarf/locate.h"

#include <dwarf.h>

struct locator locator_make(struct debug_data *data, const struct elf_file *elf, enum arch arch)
{
	Elf *opened = elf_begin(elf->fd, ELF_C_READ, NULL);

	return (struct locator){ data, arch, opened, opened ? dwarf_getcfi_elf(opened) : NULL };
}

void locator_release(struct locator *locator)
{
	dwarf_cfi_end(locator->eh_frame);
	elf_end(locator->elf);
}

/* From DWARF's number to the kernel's name; NULL for a register that a probe cannot read. */
static const char *register_name(enum arch arch, uint64_t number)
{
	static const char x86_64[][4] = { "ax", "dx", "cx",  "bx",  "si",  "di",  "bp",	 "sp",
					  "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15" };
	static const char ia32[][4] = { "ax", "cx", "dx", "bx", "sp", "bp", "si", "di" };
	static const char aarch64[][4] = { "x0",  "x1",	 "x2",	"x3",  "x4",  "x5",  "x6",  "x7",
					   "x8",  "x9",	 "x10", "x11", "x12", "x13", "x14", "x15",
					   "x16", "x17", "x18", "x19", "x20", "x21", "x22", "x23",
					   "x24", "x25", "x26", "x27", "x28", "x29", "x30", "sp" };

	if (arch == ARCH_X86_64 && number < ARRAY_SIZE(x86_64))
		return x86_64[number];
	if (arch == ARCH_I386 && number < ARRAY_SIZE(ia32))
		return ia32[number];
	return arch == ARCH_AARCH64 && number < ARRAY_SIZE(aarch64) ? aarch64[number] : NULL;
}

static bool fetch_of_step(enum arch arch, const Dwarf_Op *step, struct fetch *fetch)
{
	*fetch = (struct fetch){ .kind = FETCH_MEMORY, .anchor = ANCHOR_REGISTER };
	if (step->atom >= DW_OP_reg0 && step->atom <= DW_OP_reg31) {
		fetch->kind = FETCH_REGISTER;
		fetch->base = register_name(arch, step->atom - DW_OP_reg0);
	} else if (step->atom >= DW_OP_breg0 && step->atom <= DW_OP_breg31) {
		fetch->base = register_name(arch, step->atom - DW_OP_breg0);
		fetch->offset = (int64_t)step->number;
	} else if (step->atom == DW_OP_bregx) {
		fetch->base = register_name(arch, step->number);
		fetch->offset = (int64_t)step->number2;
	}
	return fetch->base;
}

/* The location that an attribute gives at the address, if it is one of a single step. */
static const Dwarf_Op *single_step(const struct locator *locator, Dwarf_Die *die, unsigned int name,
				   uint64_t address)
{
	Dwarf_Attribute attribute;
	Dwarf_Op *steps;
	size_t count;

	if (!die || !dwarf_attr(die, name, &attribute) ||
	    dwarf_getlocation_addr(&attribute, address - locator->data->bias, &steps, &count, 1) !=
		    1)
		return NULL;
	return count == 1 ? steps : NULL;
}

static bool find_cfa(enum arch arch, Dwarf_CFI *frames, uint64_t address, struct fetch *fetch)
{
	AUTO_FREE Dwarf_Frame *frame = NULL;
	Dwarf_Op *steps;
	size_t count;

	return frames && dwarf_cfi_addrframe(frames, address, &frame) == 0 &&
	       dwarf_frame_cfa(frame, &steps, &count) == 0 && count == 1 &&
	       fetch_of_step(arch, steps, fetch);
}

static bool find_frame_base(const struct locator *locator, Dwarf_Die *function, uint64_t address,
			    struct fetch *fetch)
{
	const Dwarf_Op *step = single_step(locator, function, DW_AT_frame_base, address);

	if (!step || step->atom != DW_OP_call_frame_cfa)
		return step && fetch_of_step(locator->arch, step, fetch);
	return find_cfa(locator->arch, locator->eh_frame, address, fetch) ||
	       find_cfa(locator->arch, dwarf_getcfi(locator->data->dwarf),
			address - locator->data->bias, fetch);
}

bool locator_find(const struct locator *locator, Dwarf_Die *variable, Dwarf_Die *function,
		  uint64_t address, struct fetch *fetch)
{
	const Dwarf_Op *step = single_step(locator, variable, DW_AT_location, address);

	if (!step || step->atom != DW_OP_fbreg)
		return step && fetch_of_step(locator->arch, step, fetch);
	if (!find_frame_base(locator, function, address, fetch))
		return false;
	fetch->kind = FETCH_MEMORY;
	fetch->offset = (int64_t)((uint64_t)fetch->offset + step->number);
	return true;
}

static bool is_plain(const struct fetch *fetch)
{
	return fetch->kind == FETCH_REGISTER
		       ? !fetch->shift
		       : fetch->kind == FETCH_MEMORY && fetch->anchor == ANCHOR_REGISTER;
}

bool fetch_is_same(const struct fetch *one, const struct fetch *other)
{
	return is_plain(one) && is_plain(other) && one->kind == other->kind &&
	       one->offset == other->offset && strcmp(one->base, other->base) == 0;
}
