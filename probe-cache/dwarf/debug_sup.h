/* References into the supplementary file of DWARF 5, which "dwz -5" makes. */
#pragma once

#include <elfutils/libdw.h>

#include "probe-cache/elf/elf_file.h"

/*
 * libdw 0.188 looks a DW_FORM_ref_sup4 up in the wrong file, and gives whatever lies there. This
 * turns each into GNU's older form of the same meaning and size, in memory. Call it before any DIE
 * is read. False if the file has references that cannot be turned, or is damaged.
 */
bool debug_sup_use_gnu_forms(Dwarf *dwarf, const struct elf_file *file, struct arena *arena);
