/*
 * mold counts from .got, yet gives _GLOBAL_OFFSET_TABLE_ the address of .got.plt. So the best
 * witness is code that computes the address, as the C library's start of .init does.
 */
#include "probe-cache/elf/got.h"

#define SECTION_MAX 65536U
#define RELOCATIONS_MAX (256U << 20)
/* "call thunk", which puts the next instruction's address in %ebx, then "add $distance, %ebx". */
#define CALL_SIZE 5U
#define SEQUENCE_SIZE (CALL_SIZE + 6U)

static struct sdt_error *load_small(const struct elf_file *elf, const GElf_Shdr *section,
				    struct arena *arena, struct cursor *contents)
{
	*contents = cursor_over("", 0);
	if (!section || section->sh_size > SECTION_MAX)
		return NULL;
	return elf_file_load(elf, section, SECTION_MAX, arena, contents);
}

struct sdt_error *got_find(const struct elf_file *elf, uint64_t named, uint64_t *address)
{
	const GElf_Shdr *init = elf_file_section(elf, ".init");
	AUTO(arena) scratch = { 0 };
	struct cursor code, comment;

	*address = 0;
	if (elf->header.e_machine != EM_386)
		return NULL;
	TRY(load_small(elf, init, &scratch, &code));
	for (size_t at = 0; init && at + SEQUENCE_SIZE <= code.left; at++)
		if (code.at[at] == 0xe8 && memcmp(code.at + at + CALL_SIZE, "\x81\xc3", 2) == 0) {
			struct cursor distance =
				elf_file_cursor(elf, code.at + at + CALL_SIZE + 2, 4);

			*address =
				(uint32_t)(init->sh_addr + at + CALL_SIZE + cursor_u32(&distance));
			return NULL;
		}
	TRY(load_small(elf, elf_file_section(elf, ".comment"), &scratch, &comment));
	if (!memmem(comment.at, comment.left, "mold", 4))
		*address = named;
	return NULL;
}

struct sdt_error *got_find_slot(const struct elf_file *elf, uint32_t symbol, uint64_t *address)
{
	const GElf_Shdr *section = elf_file_section(elf, elf->is_64 ? ".rela.dyn" : ".rel.dyn");
	/* The relocation has one number on i386 and x86-64. */
	const uint32_t type =
		elf->header.e_machine == EM_AARCH64 ? R_AARCH64_GLOB_DAT : R_X86_64_GLOB_DAT;
	const uint64_t wanted =
		elf->is_64 ? ELF64_R_INFO(symbol, type) : ELF32_R_INFO(symbol, type);
	AUTO(arena) scratch = { 0 };
	struct cursor entries;

	*address = 0;
	if (!section)
		return NULL;
	TRY(elf_file_load(elf, section, RELOCATIONS_MAX, &scratch, &entries));
	while (entries.left && !*address) {
		uint64_t slot = elf_file_word(elf, &entries);

		if (elf_file_word(elf, &entries) == wanted)
			*address = slot;
		if (elf->is_64) /* the addend */
			cursor_u64(&entries);
	}
	return NULL;
}
