/* The part of patching that knows an architecture's instructions. */
#pragma once

#include "engine/jump/patcher.h"

/* Sites that lie closer than this are planned together. */
extern const int64_t code_reach;

/* Some sites that are planned together, with the code from the first of them on. */
struct cluster {
	const struct patch_site *sites;
	size_t site_count;
	const uint8_t *code;
	size_t code_size; /* CODE_AFTER past the last site, unless the segment ends */
};

#define CODE_AFTER 32
#define REFUSAL_NO_PLACE "no jump from there leads to an address that can be free"

/* Appends the patches of all the sites, or gives a refusal and appends none. */
struct sdt_error *code_patch(struct patcher *patcher, const struct cluster *cluster,
			     const char **refusal);

static inline bool span_meets(struct span span, int64_t start, int64_t end)
{
	return start < span.end && end > span.start;
}

static inline bool stub_has_place(const struct patcher *patcher, const struct patch *patch,
				  bool may_limit_heap)
{
	const int64_t start = patch->stub, end = start + patch->stub_size;

	if (start < patcher->allowed.start || end > patcher->allowed.end ||
	    (!may_limit_heap && span_meets(patcher->heap, start, end)))
		return false;
	vec_each(taken, &patcher->taken)
		if (span_meets(*taken, start, end))
			return false;
	vec_each(other, &patcher->patches)
		if (start < other->stub + other->stub_size && end > other->stub)
			return false;
	return true;
}

static inline void stub_put(struct patch *patch, const void *bytes, size_t size)
{
	memcpy(patch->stub_bytes + patch->stub_size, bytes, size);
	patch->stub_size += (uint8_t)size;
}

static inline void stub_put_head(struct patch *patch, const struct patch_site *site)
{
	const struct stub_head head = { 0, site->number, (int32_t)(site->address - patch->stub) };

	patch->is_site = true;
	patch->semaphore = site->semaphore;
	stub_put(patch, &head, sizeof(head));
}
