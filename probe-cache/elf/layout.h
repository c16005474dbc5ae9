/* Where a site and its semaphore lie in the file, and whether it is safe to arm. */
#pragma once

#include "probe-cache/binary.h"
#include "probe-cache/elf/elf_file.h"

/* Sets `offset`, `semaphore_offset`, `shadow` and `unsafe` of each site from its addresses. */
struct sdt_error *layout_place(const struct elf_file *elf, enum arch arch, uint64_t page_size,
			       struct site *sites, size_t count);
