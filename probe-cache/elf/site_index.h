/* A binary's sites by address, so that one pass over symbols or DWARF serves them all. */
#pragma once

#include "probe-cache/binary.h"
#include "probe-cache/elf/elf_file.h"

struct site_index {
	struct indexed_site {
		uint64_t address;
		struct site *site;
	} * items;
	size_t count;
	uint64_t code_start; /* the address of the first section of instructions */
	/* Where the sites of each equal stretch of addresses start, to shorten searches. */
	uint32_t *stretches;
	size_t stretch_count;
	unsigned int stretch_bits;
};

/* Sites outside the file's code are left out. Those at one address keep their order. */
struct sdt_error *site_index_make(const struct elf_file *elf, const struct binary *binary,
				  struct site_index *index);
void site_index_release(struct site_index *index);

/* The position of the first site at or after the address. */
static inline size_t site_index_from(const struct site_index *index, uint64_t address)
{
	uint64_t stretch = address < index->code_start
				   ? 0
				   : (address - index->code_start) >> index->stretch_bits;
	size_t low, high;

	if (stretch >= index->stretch_count)
		return index->count;
	low = index->stretches[stretch];
	high = index->stretches[stretch + 1];
	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (index->items[middle].address < address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}
