#include "probe-cache/elf/exports.h"

#include <fcntl.h>

#include "probe-cache/elf/symtab.h"

struct export_search {
	const char *name;
	struct cursor names; /* with a NUL after them */
	bool is_import, found;
};

static struct sdt_error *compare(void *context, const struct symbol *symbol)
{
	struct export_search *search = context;

	search->found |= (symbol->section == SHN_UNDEF) == search->is_import &&
			 symbol->name < search->names.left &&
			 strcmp((const char *)search->names.at + symbol->name, search->name) == 0;
	return NULL;
}

static struct sdt_error *search_exports(int fd, const char *path, struct export_search *search)
{
	AUTO(elf_file) elf = { 0 };
	struct symtab table;

	TRY(elf_file_open(&elf, fd, path));
	table = symtab_of(&elf, SHT_DYNSYM, 0);
	TRY(symtab_load_names(&table, &elf.arena, &search->names));
	return symtab_walk(&table, compare, search);
}

bool binary_exports(const struct binary *binary, const char *name)
{
	struct export_search search = { .name = name };

	error_free(search_exports(binary->fd, binary->path, &search));
	return search.found;
}

bool file_imports(const char *path, const char *name)
{
	struct export_search search = { .name = name, .is_import = true };
	AUTO_FD int fd = -1;

	error_free(io_open_regular(AT_FDCWD, path, &fd, NULL) ?: search_exports(fd, path, &search));
	return search.found;
}
