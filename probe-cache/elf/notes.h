/* The ELF notes of a file: its build id, and what sys/sdt.h wrote for each site. */
#pragma once

#include "probe-cache/binary.h"
#include "probe-cache/elf/elf_file.h"

/* In hex, or NULL if the file has none. */
struct sdt_error *notes_read_build_id(const struct elf_file *elf, struct arena *arena,
				      const char **build_id);

/* False only if the file has no sites. It reads nothing. */
bool notes_may_have_sites(const struct elf_file *elf);

/* Gives the binary its sites, each with its names, its addresses and its operands' text. */
struct sdt_error *notes_read_sites(const struct elf_file *elf, struct binary *binary);
