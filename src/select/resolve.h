/* From an argument's operand or expression, and its type, to how it is read. */
#pragma once

#include "select/wanted.h"

/* Gives the site's own arguments, which have names and types, their readings and enum names. */
struct sdt_error *resolve_own_arguments(struct wanted_site *wanted);
/* After that: appends the argument that an item with "=" asks for. */
struct sdt_error *resolve_further_argument(struct wanted_site *wanted,
					   const struct spec_argument *item);

/* Fills in the `members` of the site's own arguments. */
struct sdt_error *resolve_members(struct wanted_site *wanted);
