/* The variables that code at a site can name, and the types of the site's operands. */
#pragma once

#include "probe-cache/dwarf/c_type.h"

struct variable {
	bool exists;
	struct c_type type; /* unknown without debug data */
	uint64_t size;	    /* in bytes; 0 if not known */
	struct fetch fetch;
	/* `fetch` names the slot where the loader puts the variable's address. */
	bool is_indirect;
};

/* A parameter or a variable of the function around the site. */
struct sdt_error *site_find_local(struct debug_names *names, const struct site *site,
				  const char *name, struct variable *variable);
/* By debug data, or else by the symbol tables. */
struct sdt_error *site_find_global(struct debug_names *names, const struct site *site,
				   const char *name, struct variable *variable);
/* The type of the variable that an operand is, or whose address it is; unknown unless certain. */
struct sdt_error *site_operand_type(struct debug_names *names, const struct site *site,
				    const struct operand *operand, struct c_type *type);
