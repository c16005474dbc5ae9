/* Where a binary's symbols and DWARF are: in itself, or in a separate debug file. */
#pragma once

#include "probe-cache/elf/symtab.h"

struct debug_file {
	int fd; /* or -1 if none was found */
	struct elf_file elf;
	uint64_t bias; /* from its addresses to the binary's; not 0 after prelinking */
	/* It is the binary's .gnu_debugdata, which has only the functions that .dynsym lacks. */
	bool is_mini;
	struct arena arena;
};

#define DEBUG_FILE_NONE ((struct debug_file){ .fd = -1 })

/*
 * Looks by build id, then by .gnu_debuglink, then in .gnu_debugdata; on this machine only. The
 * folder of debug files is SDT_DEBUG_DIR or /usr/lib/debug. A file that does not belong to the
 * binary is passed over.
 */
struct sdt_error *debug_file_find(const struct elf_file *binary, const char *build_id,
				  struct debug_file *debug);
/* The file that dwz moved shared DWARF to, by the name and build id of .gnu_debugaltlink. */
struct sdt_error *debug_file_find_shared(const struct elf_file *owner, const char *name,
					 struct cursor id, struct debug_file *shared);
/* The same by .debug_sup, as "dwz -5" writes it. Says whether the owner has that section. */
struct sdt_error *debug_file_find_supplement(const struct elf_file *owner,
					     struct debug_file *shared, bool *is_named);
void debug_file_release(struct debug_file *debug);

/* The binary's .symtab, or else the debug file's. */
struct symtab debug_file_symtab(const struct elf_file *binary, const struct debug_file *debug);
