/* The global offset table: where i386 code counts "symbol@GOTOFF" from, and its slots. */
#pragma once

#include "probe-cache/elf/elf_file.h"

/* `named` is the value of _GLOBAL_OFFSET_TABLE_, or 0. Gives 0 if the address is not certain. */
struct sdt_error *got_find(const struct elf_file *elf, uint64_t named, uint64_t *address);

/* The slot that the loader fills with the address of a symbol of .dynsym; 0 if there is none. */
struct sdt_error *got_find_slot(const struct elf_file *elf, uint32_t symbol, uint64_t *address);
