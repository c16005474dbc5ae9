#include "probe-cache/elf/layout.h"

#include "base/map.h"
#include "base/vec.h"

#define SEMAPHORE_SIZE 2
#define INSTRUCTION_MAX 15U

struct span {
	uint64_t start, size;
};

struct layout {
	const struct elf_file *elf;
	enum arch arch;
	uint64_t page_size;
	const GElf_Phdr *relro;
	VEC(struct span) code; /* the sections of instructions, by address */
	struct elf_window window;
};

static void layout_release(struct layout *layout)
{
	vec_free(&layout->code);
}

static int compare_spans(const void *left, const void *right)
{
	const struct span *one = left, *other = right;

	return (one->start > other->start) - (one->start < other->start);
}

static int compare_with_span(const void *key, const void *item)
{
	const uint64_t *address = key;
	const struct span *span = item;

	return *address < span->start ? -1 : *address - span->start >= span->size;
}

static struct sdt_error *find_code(struct layout *layout)
{
	for (size_t i = 0; i < layout->elf->section_count; i++) {
		const GElf_Shdr *section = &layout->elf->sections[i].header;

		if (section->sh_flags & SHF_EXECINSTR && section->sh_type == SHT_PROGBITS &&
		    section->sh_size)
			TRY(vec_push(&layout->code,
				     (struct span){ section->sh_addr, section->sh_size }));
	}
	if (layout->code.count)
		qsort(layout->code.items, layout->code.count, sizeof(struct span), compare_spans);
	return NULL;
}

/* The last one, because the loader maps each over those before it. */
static const GElf_Phdr *segment_at(const struct elf_file *elf, uint64_t address, uint64_t size)
{
	for (size_t i = elf->segment_count; i-- > 0;)
		if (elf->segments[i].p_type == PT_LOAD &&
		    range_holds(elf->segments[i].p_vaddr, elf->segments[i].p_memsz, address, size))
			return &elf->segments[i];
	return NULL;
}

static bool find_offset(const struct elf_file *elf, const GElf_Phdr *segment, uint64_t address,
			uint64_t size, uint64_t *offset)
{
	uint64_t found = address - segment->p_vaddr + segment->p_offset;

	if (!range_holds(segment->p_offset, segment->p_filesz, found, size) ||
	    !range_holds(0, (uint64_t)elf->status.st_size, found, size))
		return false;
	*offset = found;
	return true;
}

/* 90, or the long form 0f 1f /0, after any of the prefixes that assemblers pad with. */
static bool is_x86_nop(const uint8_t *code, size_t size)
{
	while (size > 1 && (*code == 0x66 || *code == 0x2e)) {
		code++;
		size--;
	}
	return code[0] == 0x90 ||
	       (size >= 3 && code[0] == 0x0f && code[1] == 0x1f && (code[2] & 0x38) == 0);
}

static struct sdt_error *check_nop(struct layout *layout, struct site *site)
{
	const struct elf_file *elf = layout->elf;
	size_t size = MIN((uint64_t)elf->status.st_size - site->offset, INSTRUCTION_MAX);
	const uint8_t *code;
	bool is_nop;

	if (layout->arch == ARCH_OTHER) {
		site->unsafe = "sdt cannot check the instructions of this architecture";
		return NULL;
	}
	TRY(elf_file_peek(elf, &layout->window, site->offset, size, &code));
	if (layout->arch == ARCH_AARCH64)
		is_nop = site->offset % 4 == 0 && size >= 4 &&
			 memcmp(code, "\x1f\x20\x03\xd5", 4) == 0;
	else
		is_nop = is_x86_nop(code, size);
	if (!is_nop)
		site->unsafe = "the instruction at its address is not a nop";
	return NULL;
}

/*
 * For a function that they discarded, linkers leave 0 or the site's offset in that function.
 * Such an address can lie in an executable segment, which may start with the ELF header.
 */
static const char *place_code(const struct layout *layout, struct site *site)
{
	const GElf_Phdr *segment = segment_at(layout->elf, site->address, 1);

	if (layout->elf->header.e_type != ET_EXEC && layout->elf->header.e_type != ET_DYN)
		return "the file is not linked yet";
	if (!layout->code.count)
		return "the file holds no code, only debug data";
	if (!bsearch(&site->address, layout->code.items, layout->code.count, sizeof(struct span),
		     compare_with_span))
		return "its address is outside the code, as when the linker discards its function";
	if (!segment || !(segment->p_flags & PF_X) ||
	    !find_offset(layout->elf, segment, site->address, 1, &site->offset))
		return "its address is not in an executable segment";
	return NULL;
}

/* The loader rounds both ends of the RELRO segment down. */
static bool becomes_read_only(const struct layout *layout, uint64_t address)
{
	const GElf_Phdr *relro = layout->relro;
	const uint64_t page = -layout->page_size;

	return relro && address >= (relro->p_vaddr & page) &&
	       address < ((relro->p_vaddr + relro->p_memsz) & page);
}

/* The kernel raises a semaphore in the first writable mapping of its file page. */
static enum semaphore_shadow find_shadow(const struct layout *layout, const GElf_Phdr *home,
					 const struct site *site)
{
	const uint64_t page = -layout->page_size, wanted = site->semaphore_offset & page;
	enum semaphore_shadow shadow = SHADOW_NONE;

	for (const GElf_Phdr *segment = layout->elf->segments; segment < home; segment++) {
		uint64_t copy = site->semaphore_offset - segment->p_offset + segment->p_vaddr;

		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W) ||
		    !segment->p_filesz || wanted < (segment->p_offset & page) ||
		    wanted >= segment->p_offset + segment->p_filesz)
			continue;
		/* A copy at the semaphore's own address lasts until its segment is mapped. */
		if (copy != site->semaphore_address && !becomes_read_only(layout, copy))
			return SHADOW_ALWAYS;
		shadow = SHADOW_UNTIL_RELOCATED;
	}
	return shadow;
}

static bool is_mapped_twice(const struct layout *layout, const struct site *site)
{
	const struct elf_file *elf = layout->elf;
	const uint64_t page = -layout->page_size, wanted = site->offset & page;
	size_t count = 0;

	for (const GElf_Phdr *at = elf->segments; at < elf->segments + elf->segment_count; at++)
		count += at->p_type == PT_LOAD && !(at->p_flags & PF_W) &&
			 wanted >= (at->p_offset & page) && wanted < at->p_offset + at->p_filesz;
	return count > 1;
}

static const char *place_semaphore(const struct layout *layout, struct site *site)
{
	const uint64_t address = site->semaphore_address;
	const GElf_Phdr *segment = segment_at(layout->elf, address, SEMAPHORE_SIZE);

	if (!site->note_semaphore)
		return NULL;
	if (!segment || !(segment->p_flags & PF_W) || becomes_read_only(layout, address))
		return "its semaphore is not in a writable segment";
	if (!find_offset(layout->elf, segment, address, SEMAPHORE_SIZE, &site->semaphore_offset))
		return "its semaphore is in .bss, where the kernel cannot raise it; "
		       "define it in the section .probes";
	if (!site->semaphore_offset || site->semaphore_offset % SEMAPHORE_SIZE)
		return "its semaphore is at an offset that the kernel refuses";
	site->shadow = find_shadow(layout, segment, site);
	site->is_mapped_twice = is_mapped_twice(layout, site);
	return NULL;
}

static bool is_same_note(const struct site *one, const struct site *other)
{
	return one->note_semaphore == other->note_semaphore &&
	       strcmp(one->provider, other->provider) == 0 && strcmp(one->name, other->name) == 0 &&
	       strcmp(one->operand_text, other->operand_text) == 0;
}

/* A linker that folds identical functions into one leaves all their notes at one address. */
static struct sdt_error *mark_folded(struct site *sites, size_t count)
{
	static const char folded[] = "the linker folded its function into another, so a hit could "
				     "be another site's";
	AUTO(intmap) first_at = { 0 };

	for (struct site *site = sites; site < sites + count; site++) {
		struct site *first = intmap_get(&first_at, site->address);

		if (site->unsafe)
			continue;
		if (!first)
			TRY(intmap_put(&first_at, site->address, site));
		else if (is_same_note(first, site))
			site->unsafe = "it repeats an earlier note of the same address";
		else
			site->unsafe = first->unsafe = folded;
	}
	return NULL;
}

struct sdt_error *layout_place(const struct elf_file *elf, enum arch arch, uint64_t page_size,
			       struct site *sites, size_t count)
{
	AUTO(layout) layout = { .elf = elf, .arch = arch, .page_size = page_size };

	layout.relro = elf_file_segment(elf, PT_GNU_RELRO);
	TRY(find_code(&layout));
	for (struct site *site = sites; site < sites + count; site++) {
		const char *semaphore_fault;

		site->offset = site->semaphore_offset = 0;
		site->shadow = SHADOW_NONE;
		site->unsafe = place_code(&layout, site);
		semaphore_fault = place_semaphore(&layout, site);
		if (!site->unsafe && !site->entry)
			TRY(check_nop(&layout, site));
		if (!site->unsafe)
			site->unsafe = semaphore_fault;
	}
	return count > 1 ? mark_folded(sites, count) : NULL;
}
