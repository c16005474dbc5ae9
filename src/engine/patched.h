/*
 * Keeps uprobes away from processes that the jump engine has patched. A breakpoint can change the
 * distance of a jump, and the kernel later puts the file's byte back in place of the patch's.
 * It keeps them from valgrind too, which copies the breakpoint and dies of it.
 */
#pragma once

#include "engine/engine.h"
#include "process/process_table.h"

/*
 * Fails if a process has a patch at one of the sites, or runs it under valgrind. With `only`,
 * others do not count.
 */
struct sdt_error *patched_check(struct armed_site *const *sites, size_t count,
				const struct processes *only);
