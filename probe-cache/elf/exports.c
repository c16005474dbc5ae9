#include "probe-cache/elf/exports.h"

#include <fcntl.h>

#include "base/units.h"
#include "probe-cache/elf/symtab.h"

#define CONSTANTS_MAX (256 * MIB)

struct export_search {
	struct word name;
	struct cursor names; /* with a NUL after them */
	bool is_import, is_found;
	struct symbol found;
};

static struct sdt_error *compare(void *context, const struct symbol *symbol)
{
	struct export_search *search = context;

	if ((symbol->section == SHN_UNDEF) == search->is_import &&
	    symbol->name < search->names.left &&
	    word_is(search->name, (const char *)search->names.at + symbol->name)) {
		search->found = *symbol;
		search->is_found = true;
	}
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

bool binary_exports(const struct binary *binary, struct word name)
{
	struct export_search search = { .name = name };

	error_free(search_exports(binary->fd, binary->path, &search));
	return search.is_found;
}

bool file_imports(const char *path, const char *name)
{
	struct export_search search = { .name = word_of(name), .is_import = true };
	AUTO_FD int fd = -1;

	error_free(io_open_regular(AT_FDCWD, path, &fd, NULL) ?: search_exports(fd, path, &search));
	return search.is_found;
}

uint64_t file_export_address(int fd, const char *path, const char *name)
{
	struct export_search search = { .name = word_of(name) };

	error_free(search_exports(fd, path, &search));
	return search.found.address;
}

uint64_t binary_find_function(const struct binary *binary, struct word name)
{
	struct export_search search = { .name = name };

	error_free(search_exports(binary->fd, binary->path, &search));
	return search.found.type == STT_FUNC ? search.found.address : 0;
}

struct word binary_constants(const struct binary *binary, struct arena *arena)
{
	AUTO(elf_file) elf = { 0 };
	AUTO_PTR(sdt_error) error = elf_file_open(&elf, binary->fd, binary->path);
	const GElf_Shdr *section = error ? NULL : elf_file_section(&elf, ".rodata");
	struct cursor contents = cursor_over("", 0);

	if (section)
		error = elf_file_load(&elf, section, CONSTANTS_MAX, arena, &contents);
	return error ? word_of("") : (struct word){ (const char *)contents.at, contents.left };
}
