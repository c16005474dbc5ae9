/*
 * A binary's DWARF, opened again for questions about types, and the search of all its units for a
 * type or a variable. Most recordings ask no such question and never open it.
 */
#pragma once

#include "base/vec.h"
#include "probe-cache/dwarf/locate.h"

struct debug_names {
	struct binary *binary;
	struct elf_file elf;
	struct debug_file debug;
	struct site_index index;
	struct debug_data data; /* its `dwarf` is NULL if there is none */
	struct locator locator;
	struct strmap searches; /* from a name to a list of struct named_die */
	struct intmap statics;	/* from an address to the Dwarf_Die of its variable */
	bool has_statics;
	struct arena arena;
};

/* The types and variables of one name that lie outside all functions. */
struct named_die {
	Dwarf_Die die;
	uint64_t scope; /* stands for the namespaces and classes around it; 0 for none */
	const struct named_die *next;
};

/* Opens it at the first call. It stays the binary's, until debug_names_close(). */
struct sdt_error *debug_names_of(struct binary *binary, struct debug_names **names);
void debug_names_close(struct binary *binary);

/* `name` has no "::". Gives NULL if there are none. */
struct sdt_error *debug_names_find(struct debug_names *names, const char *name,
				   const struct named_die **found);
/* Splits "a::b::name" into the name and the `scope` that it would have. */
const char *debug_names_split(const char *qualified, uint64_t *scope);
/* The scope of this DIE among those that were found; false if it is not among them. */
bool named_die_scope(const struct named_die *found, const Dwarf_Die *die, uint64_t *scope);

/* The variable that starts at an address of the binary, or NULL. */
struct sdt_error *debug_names_at(struct debug_names *names, uint64_t address, Dwarf_Die **variable);
/* Whether the DIE belongs to the site's compilation unit. */
bool debug_names_in_unit(struct debug_names *names, const struct site *site, Dwarf_Die *die);
