/* Patching a loaded binary. */
#pragma once

#include <link.h>

#include "engine/jump/preload/preload.h"

/* No stub is mapped at `ceiling` or above. */
enum patch_failure apply_plan(const struct binary_plan *plan, const struct dl_phdr_info *object,
			      uint64_t ceiling);
/* The first `count` pages of the plan's stubs. */
void unmap_pages(const struct binary_plan *plan, uint64_t bias, uint32_t count);
/* Whether the address lies in the pages of a segment with these flags. */
bool object_maps(const struct dl_phdr_info *object, uint64_t address, uint32_t flags);
