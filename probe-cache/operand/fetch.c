/* From an operand's tree to the registers and addresses that hold its value. */
#include "probe-cache/operand/operand.h"

#define REASON_MOVABLE "it needs the absolute address of a symbol in a file that can move"

static struct fetch unavailable(const char *reason)
{
	return (struct fetch){ .kind = FETCH_UNAVAILABLE, .reason = reason };
}

static struct fetch plan_constant(const struct location *location,
				  const struct symbol_value *symbol, const struct operand *operand)
{
	uint64_t bits = location->number;

	if (symbol) {
		if (!symbol->is_fixed || location->use != SYMBOL_ADDRESS)
			return unavailable(REASON_MOVABLE);
		bits += symbol->address;
	}
	/* For a 128-bit integer, clang writes only the low half. */
	if (!size_is_scalar(operand->size))
		return unavailable("it is a constant of more than 64 bits, of which a note may "
				   "hold only a part");
	return (struct fetch){ .kind = FETCH_CONSTANT,
			       .constant = bits_extend(bits, (uint8_t)operand->size,
						       operand->is_signed && !operand->is_float) };
}

/* The size before the "@" governs: a note may name a wider or narrower part of the register. */
static struct fetch plan_register(const struct binary *binary, const struct location *location,
				  uint32_t size)
{
	if (size > (binary->arch == ARCH_I386 ? 4U : 8U) || (location->base.shift && size > 1))
		return unavailable("it spans two registers, and the note names only one");
	if (!size_is_scalar(size))
		return unavailable("it fills a register in part, with a size that no type has");
	return (struct fetch){ .kind = FETCH_REGISTER,
			       .base = location->base.name,
			       .shift = location->base.shift };
}

/* Puts the symbol into the fetch's anchor or offset. Returns why it cannot, or NULL. */
static const char *fold_symbol(const struct site *site, const struct location *location,
			       const struct symbol_value *symbol, struct fetch *fetch)
{
	uint64_t sum = symbol->address + location->number;

	if (location->use == SYMBOL_LOW_12) {
		sum &= 0xfff;
	} else if (location->use == SYMBOL_FROM_GOT) {
		if (!symbol->got || !fetch->base)
			return "the address of the global offset table is not known";
		sum -= symbol->got;
	} else if (!fetch->base) {
		fetch->anchor = ANCHOR_FILE;
		sum += site->offset - site->address;
	} else if (!symbol->is_fixed) {
		return REASON_MOVABLE;
	}
	fetch->offset = (int64_t)sum;
	return NULL;
}

static struct fetch plan_memory(const struct binary *binary, const struct site *site,
				const struct location *location, const struct symbol_value *symbol)
{
	struct cpu_register base = location->base, index = location->index;
	struct fetch fetch = { .kind = FETCH_MEMORY, .offset = (int64_t)location->number };
	const char *fault;

	if (!base.name && location->scale == 1) {
		base = index;
		index = (struct cpu_register){ 0 };
	}
	fetch.base = base.name;
	fetch.anchor = base.name ? ANCHOR_REGISTER : ANCHOR_ABSOLUTE;
	if (symbol && (fault = fold_symbol(site, location, symbol, &fetch)))
		return unavailable(fault);
	if (index.name) {
		fetch.kind = FETCH_INDEXED;
		fetch.index = index.name;
		fetch.scale = location->scale;
		fetch.index_size = index.size;
		fetch.index_signed = location->index_signed;
	}
	if (base.size == 4) {
		bool is_address = symbol && location->use == SYMBOL_ADDRESS;

		if (binary->arch != ARCH_I386)
			return unavailable("sdt cannot form an address from half a register");
		fetch.offset = (int64_t)bits_extend((uint64_t)fetch.offset, 4, !is_address);
		fetch.may_wrap = is_address;
	} else if (binary->arch == ARCH_I386 && fetch.anchor == ANCHOR_ABSOLUTE) {
		fetch.offset = (uint32_t)fetch.offset;
	}
	return fetch;
}

void operand_plan(const struct binary *binary, const struct site *site,
		  const struct location *location, const struct symbol_value *symbol,
		  struct operand *operand)
{
	if (location->kind == LOCATION_UNREACHABLE)
		operand->fetch = unavailable(location->reason);
	else if (!operand->size)
		operand->fetch = unavailable("it has a size of 0");
	else if (symbol && symbol->unknown)
		operand->fetch = unavailable(symbol->unknown);
	else if (location->kind == LOCATION_CONSTANT)
		operand->fetch = plan_constant(location, symbol, operand);
	else if (location->kind == LOCATION_REGISTER)
		operand->fetch = plan_register(binary, location, operand->size);
	else
		operand->fetch = plan_memory(binary, site, location, symbol);
}
