/* Debug data that libelf cannot expand by itself. */
#pragma once

#include "probe-cache/elf/elf_file.h"

/*
 * Expands, into the arena, the sections that zstd has compressed; libelf before 0.189 knows only
 * zlib. The caller has checked their sizes. False if one is damaged.
 */
bool sections_expand_zstd(Elf *elf, struct arena *arena);

/* The ELF file that .gnu_debugdata holds, expanded into a file in memory; -1 if there is none. */
struct sdt_error *mini_debug_info_expand(const struct elf_file *binary, int *fd);
