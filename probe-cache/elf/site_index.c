#include "probe-cache/elf/site_index.h"

#define STRETCHES_PER_SITE 4

static int compare_sites(const void *left, const void *right)
{
	const struct indexed_site *one = left, *other = right;

	if (one->address != other->address)
		return one->address < other->address ? -1 : 1;
	return (one->site > other->site) - (one->site < other->site);
}

static struct sdt_error *divide(struct site_index *index)
{
	const uint64_t span = index->items[index->count - 1].address - index->code_start;
	size_t next = 0;

	while (span >> index->stretch_bits > index->count * STRETCHES_PER_SITE)
		index->stretch_bits++;
	index->stretch_count = (span >> index->stretch_bits) + 1;
	TRY_ALLOC(index->stretches = calloc(index->stretch_count + 1, sizeof(*index->stretches)));
	for (size_t stretch = 0; stretch <= index->stretch_count; stretch++) {
		while (next < index->count && (index->items[next].address - index->code_start) >>
						      index->stretch_bits < stretch)
			next++;
		index->stretches[stretch] = (uint32_t)next;
	}
	return NULL;
}

struct sdt_error *site_index_make(const struct elf_file *elf, const struct binary *binary,
				  struct site_index *index)
{
	index->code_start = UINT64_MAX;
	for (size_t i = 0; i < elf->section_count; i++)
		if (elf->sections[i].header.sh_flags & SHF_EXECINSTR)
			index->code_start = MIN(index->code_start, elf->sections[i].header.sh_addr);
	TRY_ALLOC(index->items = calloc(binary->site_count + 1, sizeof(*index->items)));
	for (struct site *site = binary->sites; site < binary->sites + binary->site_count; site++)
		if (site->offset && site->address >= index->code_start)
			index->items[index->count++] = (struct indexed_site){ site->address, site };
	qsort(index->items, index->count, sizeof(*index->items), compare_sites);
	return index->count ? divide(index) : NULL;
}

void site_index_release(struct site_index *index)
{
	free(index->items);
	free(index->stretches);
	*index = (struct site_index){ 0 };
}
