/* The address from which i386 code counts "symbol@GOTOFF". */
#pragma once

#include "probe-cache/elf/elf_file.h"

/* `named` is the value of _GLOBAL_OFFSET_TABLE_, or 0. Gives 0 if the address is not certain. */
struct sdt_error *got_find(const struct elf_file *elf, uint64_t named, uint64_t *address);
