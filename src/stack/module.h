/*
 * The files that traced processes have mapped as code: one module for each, however many map it.
 * A module's file is opened when it is first mapped: once a process in a container has ended, no
 * path may lead to it. A limited number stay open, and the others are opened again on demand.
 */
#pragma once

#include "base/map.h"
#include "base/stamp.h"
#include "stack/image.h"

/* The kernel's code in each process. sdt reads its own copy, which is that of all 64-bit ones. */
#define VDSO "[vdso]"

#define OPEN_MODULES_MAX 128
/* Addresses whose rules and names are remembered, in all modules together. */
#define CODE_POINTS_MAX 16384

struct module {
	struct file_stamp stamp;
	size_t users;
	uint64_t last_used;
	int fd; /* or -1 */
	struct stat opened_as;
	struct image *image; /* NULL until a stack passes through it */
	bool is_unreadable;
	char path[];
};

/* All zeros is an empty set. */
struct modules {
	struct intmap latest; /* by a hash of the file's id */
	VEC(struct module *) open;
	uint64_t clock;
	size_t point_count;
};

/* Gives the mapping's module, with one more user. */
struct sdt_error *modules_take(struct modules *modules, int32_t pid, const struct mapping *mapping,
			       struct module **module);
/* Accepts NULL. */
void modules_drop(struct modules *modules, struct module *module);

/* `mapping` says where process `pid` has the module. The point is NULL if it cannot be read. */
struct sdt_error *modules_find(struct modules *modules, struct module *module, int32_t pid,
			       const struct mapping *mapping, const struct register_set *set,
			       uint64_t address, const struct code_point **point);

/* Closes and forgets what is over the limits. Points found before it are no longer valid. */
void modules_trim(struct modules *modules);
/* Once no module has a user. */
void modules_release(struct modules *modules);
