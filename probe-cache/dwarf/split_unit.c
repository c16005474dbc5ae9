#include "probe-cache/dwarf/split_unit.h"

#include <dwarf.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

static const char *file_name(Dwarf_Die *skeleton)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr(skeleton, DW_AT_dwo_name, &attribute)
					?: dwarf_attr(skeleton, DW_AT_GNU_dwo_name, &attribute));
}

void split_unit_places(Dwarf_Die *skeleton, const char *binary_path, struct buf *paths)
{
	const int folder_size = (int)(basename(binary_path) - binary_path);
	const char *name = file_name(skeleton), *built_in;
	Dwarf_Attribute attribute;

	if (!name || strlen(name) >= PATH_MAX)
		return;
	built_in = dwarf_formstring(dwarf_attr(skeleton, DW_AT_comp_dir, &attribute));
	if (*name == '/')
		buf_printf(paths, "%s%c", name, '\0');
	else
		buf_printf(paths, "%.*s/%s%c%.*s%s%c", PATH_MAX, built_in ?: ".", name, '\0',
			   folder_size, binary_path, name, '\0');
	buf_printf(paths, "%.*s%s%c", folder_size, binary_path, basename(name), '\0');
}

int split_unit_copy(const char *path, uint64_t size_max)
{
	AUTO_FD int file = -1, copy = -1;
	struct stat status;

	error_free(io_open_regular(AT_FDCWD, path, &file, &status));
	if (file < 0 || (uint64_t)status.st_size > size_max)
		return -1;
	copy = memfd_create("dwo", MFD_CLOEXEC);
	return sendfile(copy, file, NULL, (size_t)status.st_size) == status.st_size ? fd_take(&copy)
										    : -1;
}

static Elf_Data *section_holding(Elf *elf, const char *text)
{
	size_t names;

	if (elf_getshdrstrndx(elf, &names) != 0)
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;
		const char *name = gelf_getshdr(section, &header)
					   ? elf_strptr(elf, names, header.sh_name)
					   : NULL;
		Elf_Data *data = name && strstr(name, "debug_") && strstr(name, "_str")
					 ? elf_getdata(section, NULL)
					 : NULL;

		if (data && (uintptr_t)text - (uintptr_t)data->d_buf < data->d_size)
			return data;
	}
	return NULL;
}

/*
 * libdw takes no descriptor here: it opens and maps whatever path the skeleton names, be it a FIFO
 * or a device. So for that one call, the section of texts is replaced by one that names ours.
 */
bool split_unit_attach(Dwarf_Die *skeleton, int fd, Dwarf_Die *unit)
{
	const size_t link_size = sizeof("/proc/self/fd/2147483647");
	const char *name = file_name(skeleton);
	Elf_Data *texts = section_holding(dwarf_getelf(dwarf_cu_getdwarf(skeleton->cu)), name);
	AUTO_FREE char *stand_in = texts ? calloc(1, texts->d_size + link_size) : NULL;
	Elf_Data real;
	char *link;

	if (!stand_in)
		return false;
	real = *texts;
	link = stand_in + (name - (const char *)real.d_buf);
	snprintf(link, link_size, "/proc/self/fd/%d", fd);
	texts->d_buf = stand_in;
	texts->d_size += link_size;
	*unit = (Dwarf_Die){ 0 };
	if (file_name(skeleton) == link)
		dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, unit, NULL, NULL, NULL);
	*texts = real;
	return unit->addr;
}

bool split_unit_package_is_unsafe(const char *path)
{
	AUTO_FREE char *real = realpath(path, NULL);
	AUTO(buf) package = { 0 };
	struct stat status;

	buf_printf(&package, "%s.dwp", real ?: path);
	return stat(buf_text(&package), &status) == 0 && !S_ISREG(status.st_mode);
}
