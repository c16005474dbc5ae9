/* What an ELF file asks of the dynamic loader. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"

#define NEEDED_MAX 4096

struct dynamic {
	/* A library serves a program only if these agree. */
	unsigned char class, byte_order;
	unsigned int machine;

	const char *interpreter, *soname, *rpath, *runpath; /* or NULL */
	const char **needed;
	size_t needed_count;
};

/*
 * ERROR_DAMAGED if it is not ELF, and ERROR_LIMIT if it claims too many sections. What a damaged
 * ELF file hides is left empty.
 */
struct sdt_error *dynamic_read(int fd, const char *path, struct arena *arena,
			       struct dynamic *dynamic);
