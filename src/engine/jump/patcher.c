#include "base/units.h"
#include "engine/jump/code.h"

#define LOWEST_STUB ((int64_t)MIB)
/* The shadow memory of AddressSanitizer starts a little above. */
#define HIGHEST_FIXED_STUB 0x7fff0000
/* Other libraries lie around a library, and the heap after a program. */
#define NEIGHBOURHOOD (64 * (int64_t)MIB)
/* The kernel starts the heap up to 1 GiB after the program. */
#define HEAP_REACH (1280 * (int64_t)MIB)
#define ADDRESS_MAX (1LL << 48)

static int64_t page_start(const struct patcher *patcher, int64_t address)
{
	return address & -(int64_t)patcher->page_size;
}

struct sdt_error *patcher_open(struct patcher *patcher, int fd, const char *path)
{
	struct span image = { ADDRESS_MAX, 0 };
	bool is_fixed;

	*patcher = (struct patcher){ .allowed = { -ADDRESS_MAX, ADDRESS_MAX },
				     .page_size = (uint32_t)getpagesize() };
	TRY(elf_file_open(&patcher->elf, fd, path));
	for (size_t i = 0; i < patcher->elf.segment_count; i++) {
		const GElf_Phdr *segment = &patcher->elf.segments[i];

		if (segment->p_type != PT_LOAD)
			continue;
		if (!range_holds(0, ADDRESS_MAX, segment->p_vaddr, segment->p_memsz) ||
		    segment->p_filesz > segment->p_memsz)
			return error_new(ERROR_DAMAGED, "'%s' has a segment that cannot be loaded",
					 path);
		image.start = MIN(image.start, page_start(patcher, (int64_t)segment->p_vaddr));
		image.end = MAX(image.end, (int64_t)(segment->p_vaddr + segment->p_memsz));
	}
	image.end = page_start(patcher, image.end + NEIGHBOURHOOD);
	is_fixed = patcher->elf.header.e_type == ET_EXEC;
	if (is_fixed)
		patcher->allowed.start = LOWEST_STUB;
	if (is_fixed && image.start < HIGHEST_FIXED_STUB)
		patcher->allowed.end = HIGHEST_FIXED_STUB;
	if (is_fixed || elf_file_segment(&patcher->elf, PT_INTERP))
		patcher->heap = (struct span){ image.end, image.end - NEIGHBOURHOOD + HEAP_REACH };
	else
		image.start -= NEIGHBOURHOOD;
	return vec_push(&patcher->taken, image);
}

struct sdt_error *patcher_fit(struct patcher *patcher, const struct mappings *mappings,
			      uint64_t bias, uint64_t ceiling)
{
	if (bias >= ADDRESS_MAX || ceiling >= ADDRESS_MAX)
		return NULL;
	if (mappings->count && !patcher->heap.end)
		patcher->taken.count = 0;
	patcher->seed = (unsigned int)(bias / patcher->page_size + mappings->count);
	patcher->allowed.start = LOWEST_STUB - (int64_t)bias;
	patcher->allowed.end =
		MIN(patcher->allowed.end, page_start(patcher, (int64_t)ceiling - (int64_t)bias));
	vec_each(mapping, mappings)
		TRY(vec_push(&patcher->taken, (struct span){ (int64_t)(mapping->start - bias),
							     (int64_t)(mapping->end - bias) }));
	return NULL;
}

void patcher_release(struct patcher *patcher)
{
	elf_file_release(&patcher->elf);
	vec_free(&patcher->sites);
	vec_free(&patcher->patches);
	vec_free(&patcher->taken);
}

/* Leaves `code` empty if the span does not start in code. The last page is mapped whole. */
static struct sdt_error *read_code(const struct patcher *patcher, struct span span,
				   struct buf *code)
{
	for (size_t i = 0; i < patcher->elf.segment_count; i++) {
		const GElf_Phdr *segment = &patcher->elf.segments[i];
		uint64_t skipped = (uint64_t)span.start - segment->p_vaddr;
		uint64_t end = segment->p_offset + segment->p_filesz;

		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X) ||
		    skipped >= segment->p_filesz)
			continue;
		if (segment->p_filesz == segment->p_memsz &&
		    end <= (uint64_t)patcher->elf.status.st_size)
			end = MIN((end + 4095) & ~4095ULL, (uint64_t)patcher->elf.status.st_size);
		buf_fill(code, 0,
			 MIN((uint64_t)(span.end - span.start), end - segment->p_offset - skipped));
		TRY(buf_check(code));
		return elf_file_read(&patcher->elf, segment->p_offset + skipped, code->data,
				     code->size);
	}
	return NULL;
}

/* Plans the sites from `first` to `last` anew, or leaves their patches as they were. */
static struct sdt_error *replan(struct patcher *patcher, size_t first, size_t last,
				const char **refusal)
{
	const struct patch_site *sites = patcher->sites.items;
	const struct span span = { sites[first].address, sites[last].address };
	AUTO(patches) earlier = { 0 };
	AUTO(buf) code = { 0 };
	size_t kept = 0;

	TRY(read_code(patcher, (struct span){ span.start, span.end + CODE_AFTER }, &code));
	if ((int64_t)code.size < span.end - span.start + 4) {
		*refusal = "it lies at the very end of the code";
		return NULL;
	}
	TRY(vec_reserve(&earlier, patcher->patches.count));
	vec_each(patch, &patcher->patches) {
		if (patch->address >= span.start && patch->address < span.end + code_reach)
			earlier.items[earlier.count++] = *patch;
		else
			patcher->patches.items[kept++] = *patch;
	}
	patcher->patches.count = kept;
	TRY(code_patch(patcher,
		       &(struct cluster){ sites + first, last - first + 1, (uint8_t *)code.data,
					  code.size },
		       refusal));
	for (size_t i = 0; *refusal && i < earlier.count; i++)
		TRY(vec_push(&patcher->patches, earlier.items[i]));
	return NULL;
}

struct sdt_error *patcher_add(struct patcher *patcher, struct patch_site site, const char **refusal)
{
	size_t count = patcher->sites.count, at = count, first, last;
	struct patch_site *sites;

	*refusal = NULL;
	TRY(vec_reserve(&patcher->sites, count + 1));
	sites = patcher->sites.items;
	while (at && sites[at - 1].address > site.address)
		at--;
	if (count == PATCHED_SITES_MAX)
		*refusal = "the jump engine patches at most 8,192 sites of a binary";
	if (at && sites[at - 1].address == site.address)
		*refusal = "another site has the same address";
	if (*refusal)
		return NULL;
	memmove(sites + at + 1, sites + at, (count - at) * sizeof(site));
	sites[at] = site;
	for (first = at; first && sites[first].address - sites[first - 1].address < code_reach;)
		first--;
	for (last = at; last < count && sites[last + 1].address - sites[last].address < code_reach;)
		last++;
	TRY(replan(patcher, first, last, refusal));
	if (*refusal)
		memmove(sites + at, sites + at + 1, (count - at) * sizeof(site));
	else
		patcher->sites.count++;
	return NULL;
}

static int compare_pages(const void *left, const void *right)
{
	const int64_t *first = left, *second = right;

	return (*first > *second) - (*first < *second);
}

struct sdt_error *patcher_write(const struct patcher *patcher, struct buf *out)
{
	struct binary_plan plan = { .patch_count = (uint32_t)patcher->patches.count };
	AUTO_FREE int64_t *pages = calloc(2 * patcher->patches.count + 1, sizeof(*pages));
	size_t count = 0;

	TRY_ALLOC(pages);
	vec_each(patch, &patcher->patches) {
		if (!patch->stub_size)
			continue;
		pages[count++] = page_start(patcher, patch->stub);
		pages[count++] = page_start(patcher, patch->stub + patch->stub_size - 1);
	}
	qsort(pages, count, sizeof(*pages), compare_pages);
	for (size_t i = 0; i < count; i++)
		if (!i || pages[i] != pages[plan.page_count - 1])
			pages[plan.page_count++] = pages[i];
	buf_put(out, &plan, sizeof(plan));
	buf_put(out, patcher->patches.items, plan.patch_count * sizeof(struct patch));
	buf_put(out, pages, plan.page_count * sizeof(*pages));
	return buf_check(out);
}
