/* The functions of a symbol table, by address. Their names stay in the file until asked for. */
#pragma once

#include "base/vec.h"
#include "probe-cache/elf/symtab.h"

#define FUNCTIONS_MAX (4 << 20)

struct function {
	uint64_t address;
	uint32_t size : 30, rank : 2; /* among aliases, the highest rank is the best known */
	uint32_t name;
};

struct functions {
	struct function *items;
	size_t count, capacity;
};

struct sdt_error *functions_read(const struct symtab *table, struct functions *functions);
/* Only a function whose own size covers the address: never just the nearest one. */
const struct function *functions_find(const struct functions *functions, uint64_t address);
