/* The libraries that the dynamic loader would bring with a program, found without running it. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"

#define LIBRARIES_MAX 4096
/* Of files looked for, in all. */
#define LIBRARY_ATTEMPTS_MAX 500000

/* The values of LD_LIBRARY_PATH and LD_PRELOAD, or NULL. */
struct loader_environment {
	const char *library_path, *preload;
};

/*
 * Appends the paths of the libraries, which live in `arena`. One that is not found is left out:
 * the loader will say so. Fails with ERROR_DAMAGED if the program is not an ELF file.
 */
struct sdt_error *loader_find_libraries(const char *program,
					const struct loader_environment *environment,
					struct arena *arena, struct strings *libraries);
