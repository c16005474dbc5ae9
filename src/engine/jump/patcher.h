/*
 * Plans every byte that changes in a binary, and the stubs that its jumps lead to. It reads the
 * file and touches no process. Addresses are those that the binary is linked for.
 */
#pragma once

#include "base/proc.h"
#include "engine/jump/shared.h"
#include "probe-cache/elf/elf_file.h"

/* Each may take two of the 65,530 mappings that a process can have. */
#define PATCHED_SITES_MAX 8192

struct span {
	int64_t start, end;
};

struct patch_site {
	int64_t address, semaphore;
	uint32_t number;
};

DEFINE_LIST(patches, struct patch)

struct patcher {
	struct elf_file elf;
	VEC(struct patch_site) sites; /* by address */
	struct patches patches;

	/* Where a stub may lie. A page in `heap` can keep brk() from growing, so it comes last. */
	struct span allowed, heap;
	VEC(struct span) taken;
	uint32_t page_size;
	unsigned int seed;
};

/* The file and the path must outlive it. It avoids the places that are taken in most processes. */
struct sdt_error *patcher_open(struct patcher *patcher, int fd, const char *path);
/* Avoids those of one process instead, which has the binary at `bias`. Call it before any add. */
struct sdt_error *patcher_fit(struct patcher *patcher, const struct mappings *mappings,
			      uint64_t bias, uint64_t ceiling);
void patcher_release(struct patcher *patcher);

/* It may plan the site's neighbours anew. With a refusal, which is a clause, nothing changes. */
struct sdt_error *patcher_add(struct patcher *patcher, struct patch_site site,
			      const char **refusal);
/* Appends a struct binary_plan with its patches and pages. */
struct sdt_error *patcher_write(const struct patcher *patcher, struct buf *out);
