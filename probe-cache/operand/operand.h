/* From the operand text of a note to sizes, trees and fetches. All of it is pure. */
#pragma once

#include "probe-cache/operand/location.h"

/*
 * Gives the site its operands, and each one's tree in `locations`; their fetches are left for
 * operand_plan(). A site with more than OPERANDS_MAX operands becomes unsafe.
 */
struct sdt_error *operands_parse(struct binary *binary, struct site *site,
				 struct location locations[OPERANDS_MAX]);

/* What the symbol tables say of an operand's symbol. */
struct symbol_value {
	const char *unknown; /* why there is no address, or NULL */
	uint64_t address;
	uint64_t got;  /* the address of the global offset table, or 0 */
	bool is_fixed; /* the file is always loaded at the addresses that it was linked for */
};

/* Sets the operand's fetch. `symbol` may be NULL if the location has none. */
void operand_plan(const struct binary *binary, const struct site *site,
		  const struct location *location, const struct symbol_value *symbol,
		  struct operand *operand);
