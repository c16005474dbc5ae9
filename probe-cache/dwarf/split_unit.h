/* Split DWARF: a unit of the binary is a skeleton, and its entries are in a .dwo file. */
#pragma once

#include <elfutils/libdw.h>

#include "probe-cache/elf/elf_file.h"

/* Appends a path to `paths`, with a NUL after it, for each place where the unit's file may be. */
void split_unit_places(Dwarf_Die *skeleton, const char *binary_path, struct buf *paths);

/* A copy of a regular file in memory, which nobody else can change; or -1. */
int split_unit_copy(const char *path, uint64_t size_max);

/* Has libdw read the unit from this descriptor, and from nowhere else. It gets one try. */
bool split_unit_attach(Dwarf_Die *skeleton, int fd, Dwarf_Die *unit);
/* From version 0.191 on, libdw then first opens PATH.dwp. Whether that is not a regular file. */
bool split_unit_package_is_unsafe(const char *path);
