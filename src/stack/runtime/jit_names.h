/* The names of the code that one process has compiled. A new name replaces all that it overlaps. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/word.h"

#define JIT_NAME_MAX 1024
/* Of the names of all processes together. Code that comes after that has no name. */
#define JIT_BYTES_MAX ((size_t)64 << 20)

struct jit_function {
	uint64_t start, last;
	char name[];
};

struct jit_names {
	void *tree;
	size_t *bytes; /* the count for JIT_BYTES_MAX */
};

struct sdt_error *jit_names_add(struct jit_names *names, uint64_t start, uint64_t size,
				struct word name);
/* NULL if there is none. It is valid until the next change. */
const struct jit_function *jit_names_find(const struct jit_names *names, uint64_t address);
/* Adds the lines of a perf map: "START SIZE NAME", in hex. It skips any other line. */
struct sdt_error *jit_names_parse(struct jit_names *names, struct word text);
void jit_names_release(struct jit_names *names);
