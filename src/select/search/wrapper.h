/* A guess at the programs that a script or a wrapper will run, from reading it. */
#pragma once

#include "select/search/loader.h"
#include "select/signature/provider.h"

#define WRAPPED_PROGRAMS_MAX 256
/* Of words, and of the folders in which they are looked for. */
#define WRAPPED_ATTEMPTS_MAX 50000
#define SCRIPT_BYTES_MAX (256 << 10)
#define SCRIPT_DEPTH_MAX 4

struct wrapped_program {
	const char *path;
	struct loader_environment environment; /* after the assignments that came before it */
};

struct wrapped_programs {
	struct wrapped_program *items;
	size_t count, capacity;
	struct arena arena;
};

/* Finds ELF files other than `path` itself. Past a limit it stops looking, which is no error. */
struct sdt_error *wrapper_find_programs(const char *path, char *const *argv,
					const struct launchers *launchers,
					struct wrapped_programs *programs);
void wrapped_programs_release(struct wrapped_programs *programs);
