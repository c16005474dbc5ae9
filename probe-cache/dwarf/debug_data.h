/* A binary's DWARF, open for as long as it takes to answer for all of its sites. */
#pragma once

#include <elfutils/libdw.h>

#include "base/map.h"
#include "probe-cache/dwarf/debug_file.h"

struct debug_data {
	Dwarf *dwarf;	     /* NULL if there is none that can be used */
	const char *refusal; /* why DWARF that exists is not used, or not all of it, or NULL */
	uint64_t bias;	     /* from its addresses to the binary's */
	const struct site_index *index;
	Dwarf_Off *units; /* for each site of the index, the DIE of its unit; or 0 */
	size_t steps_left;

	const char *path, *dwarf_path; /* of the binary, and of the file with its DWARF */
	struct intmap splits; /* by the offset of a skeleton, the Dwarf_Die that stands for it */
	uint64_t split_size;
	Elf *elf, *shared_elf;
	Dwarf *shared_dwarf;
	struct debug_file shared;
	struct arena arena; /* of expanded sections */
};

#define DEBUG_DATA_NONE ((struct debug_data){ .shared.fd = -1 })

bool debug_data_exists(const struct elf_file *elf);

/* The binary's own DWARF, or else the debug file's. All three inputs must outlive it. */
struct sdt_error *debug_data_open(struct debug_data *data, const struct elf_file *binary,
				  const struct debug_file *debug, const struct site_index *index);
void debug_data_release(struct debug_data *data);

/* Counts a piece of work. False once a file has asked for more than any real one does. */
static inline bool debug_data_step(struct debug_data *data)
{
	return data->steps_left && data->steps_left--;
}

/* Turns a skeleton's DIE into that of its split unit, if the file of that can be read. */
void debug_data_follow_split(struct debug_data *data, Dwarf_Die *unit);
/* The DIE at an offset, in the file that holds the entries of that unit; or NULL. */
Dwarf_Die *debug_data_die(struct debug_data *data, Dwarf_Off unit, Dwarf_Off offset,
			  Dwarf_Die *die);

/* Walks the sites in a DIE's code. All zeros but for the DIE is the start. */
struct site_walk {
	Dwarf_Die *die;
	size_t position; /* in the index, of the current site */
	size_t next;
	ptrdiff_t range;
	Dwarf_Addr base, start, end;
};

bool debug_data_next_site(struct debug_data *data, struct site_walk *walk);

/* `function` is the innermost subprogram at or around the DIE, or NULL. */
typedef struct sdt_error *die_visitor(void *context, Dwarf_Die *die, Dwarf_Die *function);
/* Visits the scopes and variables of a unit, each before those inside it. */
struct sdt_error *debug_data_walk(struct debug_data *data, Dwarf_Off unit, die_visitor *visit,
				  void *context);

/* Whether the DIE is a variable at one address of the binary. */
bool debug_data_address_of(const struct debug_data *data, Dwarf_Die *variable, uint64_t *address);

/* Gives the sites their function, file and line, and their operands names and types. */
struct sdt_error *debug_data_describe(struct debug_data *data, const struct elf_file *elf,
				      struct binary *binary);
