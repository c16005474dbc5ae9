/* ELF symbol tables, read as a stream: one pass, in little memory. */
#pragma once

#include "probe-cache/elf/elf_file.h"
#include "probe-cache/elf/site_index.h"

struct symtab {
	const struct elf_file *elf; /* NULL if there is no such table */
	const GElf_Shdr *symbols, *names;
	uint64_t bias; /* from its addresses to the binary's */
};

struct symbol {
	uint64_t address, size;
	uint32_t index; /* in the table */
	uint32_t name;	/* an offset into the table's names */
	/*
	 * For a symbol that is certainly private to one object file, a number that it shares with
	 * the others of that file; else 0.
	 */
	uint32_t object;
	uint16_t section;
	uint8_t type, binding, visibility;
};

/* `type` is SHT_SYMTAB or SHT_DYNSYM. */
struct symtab symtab_of(const struct elf_file *elf, uint32_t type, uint64_t bias);

typedef struct sdt_error *symbol_visitor(void *context, const struct symbol *symbol);
struct sdt_error *symtab_walk(const struct symtab *table, symbol_visitor *visit, void *context);

struct sdt_error *symtab_load_names(const struct symtab *table, struct arena *arena,
				    struct cursor *names);

/* One name, without suffixes. Leaves `name` alone if it is empty or too long. */
struct sdt_error *symtab_read_name(const struct symtab *table, struct elf_window *window,
				   uint32_t offset, struct arena *arena, const char **name);

/* The function around each site of the index; of size 0 where there is none. */
struct sdt_error *symtab_find_functions(const struct symtab *table, const struct site_index *index,
					struct symbol **functions);
/* Sets the `function` of each site that has none. */
struct sdt_error *symtab_name_functions(const struct symtab *table, const struct site_index *index,
					struct arena *arena);
