/* The code that one process has mapped. Forks share it until one of them maps more. */
#pragma once

#include "stack/module.h"

/* Further mappings of a process are not known. Those of no file get only half of these. */
#define REGIONS_MAX 8192

struct region {
	uint64_t start, end, offset;
	struct module *module; /* NULL for code of no file */
};

struct space {
	size_t users;
	VEC(struct region) regions; /* by address; none overlap */
};

/* Replaces `space`, which may be NULL, by one with a single user: the caller. */
struct sdt_error *space_unshare(struct space **space);
/* Accepts NULL. */
void space_drop(struct space *space, struct modules *modules);

/* Replaces what the region overlaps, and takes over its use of its module, which may be NULL. */
struct sdt_error *space_map(struct space *space, struct modules *modules, struct region region);
/* Accepts NULL. */
const struct region *space_find(const struct space *space, uint64_t address);
