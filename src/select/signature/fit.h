/* Whether a declaration fits what a site's note says, and the types that it then gives. */
#pragma once

#include "probe-cache/binary.h"
#include "select/signature/provider.h"

enum fit {
	FIT_NONE,
	FIT_OTHER_WIDTHS, /* some integer is wider or narrower than declared */
	FIT_EXACT,
};

enum fit signature_fit(const struct signature *signature, const struct binary *binary,
		       const struct site *site);

/* The type of an operand that fits the parameter; false if DWARF or the note is to decide. */
bool parameter_type(const struct parameter *parameter, const struct binary *binary,
		    const struct operand *operand, enum value_type *type);
/* The names of its values in this binary, or NULL. */
const struct labels *parameter_labels(const struct parameter *parameter,
				      const struct binary *binary);

/* The "if SYMBOL,..." of a pragma: one of them must hold. NULL always does. */
bool binary_meets(const struct binary *binary, const char *symbols);

/* Whether it fits a register: not a struct, and not a long double. */
static inline bool operand_is_scalar(const struct operand *operand)
{
	return size_is_scalar(operand->size);
}

static inline bool operand_is_integer(const struct operand *operand)
{
	return operand_is_scalar(operand) && !operand->is_float;
}
