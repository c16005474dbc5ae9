#include "probe-cache/elf/notes.h"

#include "base/units.h"
#include "base/vec.h"

#define NOTES_MAX (32 * MIB)
#define BUILD_ID_MAX 64U
#define NT_STAPSDT 3

struct note {
	uint32_t type, owner_size;
	const char *owner;
	struct cursor body;
};

struct note_sections {
	struct note_section {
		const GElf_Shdr *header;
		struct cursor notes;
	} * items;
	size_t count, capacity;
};

static void note_sections_release(struct note_sections *sections)
{
	vec_free(sections);
}

/* The last note of a section may lack its padding. */
static void skip_padding(struct cursor *notes, size_t size, size_t alignment)
{
	size_t padding = -size & (alignment - 1);

	cursor_bytes(notes, MIN(padding, notes->left));
}

/* False at the end, or with `overrun` set where a note passes it. */
static bool next_note(struct cursor *notes, const GElf_Shdr *section, struct note *note)
{
	const size_t alignment = section->sh_addralign == 8 ? 8 : 4;

	if (!notes->left)
		return false;
	note->owner_size = cursor_u32(notes);
	note->body = (struct cursor){ .left = cursor_u32(notes), .swap = notes->swap };
	note->type = cursor_u32(notes);
	note->owner = cursor_bytes(notes, note->owner_size);
	skip_padding(notes, sizeof(GElf_Nhdr) + note->owner_size, alignment);
	note->body.at = cursor_bytes(notes, note->body.left);
	skip_padding(notes, note->body.left, alignment);
	return !notes->overrun;
}

static bool note_is(const struct note *note, const char *owner, uint32_t type)
{
	return note->type == type && note->owner_size == strlen(owner) + 1 &&
	       memcmp(note->owner, owner, note->owner_size) == 0;
}

struct sdt_error *notes_read_build_id(const struct elf_file *elf, struct arena *arena,
				      const char **build_id)
{
	const GElf_Shdr *section = elf_file_section(elf, ".note.gnu.build-id");
	AUTO(arena) scratch = { 0 };
	AUTO(buf) hex = { 0 };
	struct cursor notes;
	struct note note;

	*build_id = NULL;
	if (!section)
		return NULL;
	TRY(elf_file_load(elf, section, NOTES_MAX, &scratch, &notes));
	if (!next_note(&notes, section, &note) || !note_is(&note, "GNU", NT_GNU_BUILD_ID) ||
	    note.body.left < 2 || note.body.left > BUILD_ID_MAX)
		return NULL;
	buf_hex_bytes(&hex, note.body.at, note.body.left);
	TRY(buf_check(&hex));
	TRY_ALLOC(*build_id = arena_copy(arena, hex.data, hex.size));
	return NULL;
}

/* A linker script may gather notes under one name. */
static bool may_hold_sites(const struct elf_section *section)
{
	return section->header.sh_type == SHT_NOTE &&
	       (strncmp(section->name, ".note.stapsdt", strlen(".note.stapsdt")) == 0 ||
		strcmp(section->name, ".note") == 0 || strcmp(section->name, ".notes") == 0);
}

bool notes_may_have_sites(const struct elf_file *elf)
{
	for (size_t i = 0; i < elf->section_count; i++)
		if (may_hold_sites(&elf->sections[i]))
			return true;
	return false;
}

/*
 * Prelinking moves a file's sections and leaves its notes alone. A note has the old address of
 * .stapsdt.base, which gives the distance; it has 0 if the linker discarded that section.
 */
static uint64_t distance_moved(const GElf_Shdr *base, uint64_t noted_base)
{
	if (!base || !base->sh_addr || !noted_base ||
	    range_holds(base->sh_addr, base->sh_size, noted_base, 1))
		return 0;
	return base->sh_addr - noted_base;
}

static struct sdt_error *damaged_note(const struct elf_file *elf, size_t index)
{
	return error_hint(
		error_new(ERROR_DAMAGED, "probe note %zu of '%s' is damaged", index + 1, elf->path),
		"copy or build the file again");
}

static struct sdt_error *add_site(const struct elf_file *elf, const GElf_Shdr *base,
				  struct cursor *body, struct binary *binary)
{
	struct site site = { .note_address = elf_file_word(elf, body) };
	uint64_t moved = distance_moved(base, elf_file_word(elf, body));

	site.note_semaphore = elf_file_word(elf, body);
	site.address = site.note_address ? site.note_address + moved : 0;
	site.semaphore_address = site.note_semaphore ? site.note_semaphore + moved : 0;
	site.provider = cursor_string(body);
	site.name = cursor_string(body);
	site.operand_text = body->left ? cursor_string(body) : "";
	if (body->overrun)
		return damaged_note(elf, binary->site_count);
	if (strlen(site.provider) > PROBE_NAME_MAX || strlen(site.name) > PROBE_NAME_MAX)
		return error_new(ERROR_LIMIT, "a probe name in '%s' is over the limit of %s bytes",
				 elf->path, format_count(PROBE_NAME_MAX).text);
	binary->sites[binary->site_count++] = site;
	return NULL;
}

static struct sdt_error *load_sections(const struct elf_file *elf, struct arena *arena,
				       struct note_sections *sections)
{
	uint64_t room = NOTES_MAX;

	for (size_t i = 0; i < elf->section_count; i++) {
		struct note_section section = { .header = &elf->sections[i].header };

		if (!may_hold_sites(&elf->sections[i]))
			continue;
		TRY(elf_file_load(elf, section.header, room, arena, &section.notes));
		room -= section.notes.left;
		TRY(vec_push(sections, section));
	}
	return NULL;
}

static struct sdt_error *count_sites(const struct elf_file *elf,
				     const struct note_sections *sections, size_t *count)
{
	vec_each(section, sections) {
		struct cursor notes = section->notes;

		for (struct note note; next_note(&notes, section->header, &note);)
			*count += note_is(&note, "stapsdt", NT_STAPSDT);
		if (notes.overrun)
			return damaged_note(elf, *count);
	}
	if (*count > SITES_MAX)
		return error_new(ERROR_LIMIT, "'%s' is over the limit of %s sites", elf->path,
				 format_count(SITES_MAX).text);
	return NULL;
}

struct sdt_error *notes_read_sites(const struct elf_file *elf, struct binary *binary)
{
	const GElf_Shdr *base = elf_file_section(elf, ".stapsdt.base");
	AUTO(note_sections) sections = { 0 };
	size_t count = 0;

	TRY(load_sections(elf, &binary->arena, &sections));
	TRY(count_sites(elf, &sections, &count));
	TRY_ALLOC(binary->sites = arena_alloc(&binary->arena, count, sizeof(struct site)));
	vec_each(section, &sections)
		for (struct note note; next_note(&section->notes, section->header, &note);)
			if (note_is(&note, "stapsdt", NT_STAPSDT))
				TRY(add_site(elf, base, &note.body, binary));
	return NULL;
}
