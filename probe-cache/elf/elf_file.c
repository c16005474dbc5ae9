#include "probe-cache/elf/elf_file.h"

#include <errno.h>
#include <inttypes.h>

#include "base/units.h"

#define SECTION_NAMES_MAX (64 * MIB)

static struct sdt_error *cut_short(const struct elf_file *elf)
{
	return error_hint(error_new(ERROR_DAMAGED, "'%s' is cut short or damaged", elf->path),
			  "copy or build it again");
}

static struct sdt_error *too_many(const struct elf_file *elf, const char *what, uint64_t limit)
{
	return error_new(ERROR_LIMIT, "'%s' is over the limit of %s %s", elf->path,
			 format_count(limit).text, what);
}

static bool file_holds(const struct elf_file *elf, uint64_t offset, uint64_t size)
{
	return range_holds(0, (uint64_t)elf->status.st_size, offset, size);
}

struct sdt_error *elf_file_read(const struct elf_file *elf, uint64_t offset, void *bytes,
				size_t size)
{
	if (!file_holds(elf, offset, size))
		return cut_short(elf);
	for (size_t done = 0; done < size;) {
		ssize_t got =
			pread(elf->fd, (char *)bytes + done, size - done, (off_t)(offset + done));

		if (got == 0)
			return cut_short(elf);
		if (got > 0)
			done += (size_t)got;
		else if (errno != EINTR)
			return error_system(errno, "cannot read '%s'", elf->path);
	}
	return NULL;
}

struct sdt_error *elf_file_peek(const struct elf_file *elf, struct elf_window *window,
				uint64_t offset, size_t size, const uint8_t **bytes)
{
	if (!range_holds(window->offset, window->size, offset, size)) {
		size_t ahead = MIN((uint64_t)elf->status.st_size - offset, sizeof(window->bytes));

		window->size = 0;
		if (ahead < size)
			return cut_short(elf);
		TRY(elf_file_read(elf, offset, window->bytes, ahead));
		window->offset = offset;
		window->size = ahead;
	}
	*bytes = window->bytes + (offset - window->offset);
	return NULL;
}

struct sdt_error *elf_file_load(const struct elf_file *elf, const GElf_Shdr *section,
				uint64_t limit, struct arena *arena, struct cursor *contents)
{
	uint64_t size = section->sh_type == SHT_NOBITS ? 0 : section->sh_size;
	char *bytes;

	if (size && !file_holds(elf, section->sh_offset, size))
		return cut_short(elf);
	if (size > limit)
		return too_many(elf, "bytes in a section of this kind", limit);
	TRY_ALLOC(bytes = arena_alloc(arena, 1, size + 1));
	*contents = elf_file_cursor(elf, bytes, size);
	return size ? elf_file_read(elf, section->sh_offset, bytes, size) : NULL;
}

static struct sdt_error *read_identity(struct elf_file *elf, uint8_t header[sizeof(Elf64_Ehdr)])
{
	size_t size = MIN((uint64_t)elf->status.st_size, sizeof(Elf64_Ehdr));

	TRY(elf_file_read(elf, 0, header, size));
	if (memcmp(header, ELFMAG, SELFMAG) != 0)
		return error_hint(error_new(ERROR_DAMAGED, "'%s' is not an ELF file", elf->path),
				  memcmp(header, "#!", 2) == 0
					  ? "it is a script: name the program that it runs"
					  : "name an executable or a shared library");
	elf->is_64 = header[EI_CLASS] == ELFCLASS64;
	elf->swap = (header[EI_DATA] == ELFDATA2MSB) != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
	return size < (elf->is_64 ? sizeof(Elf64_Ehdr) : sizeof(Elf32_Ehdr)) ? cut_short(elf)
									     : NULL;
}

/*
 * elf_begin() allocates for as many sections as a file claims, and takes one whose section
 * headers are cut off for a file without sections. So the count is checked before it runs.
 */
static struct sdt_error *count_sections(struct elf_file *elf, const uint8_t *header)
{
#define FIELD_AT(type, field)                                                                      \
	(elf->is_64 ? offsetof(Elf64_##type, field) : offsetof(Elf32_##type, field))
	struct cursor field = elf_file_cursor(elf, header + FIELD_AT(Ehdr, e_shoff), 8);
	uint64_t table = elf_file_word(elf, &field), count;
	uint8_t extended[8];

	field = elf_file_cursor(elf, header + FIELD_AT(Ehdr, e_shnum), 2);
	count = table ? cursor_u16(&field) : 0;
	if (table && !count) {
		TRY(elf_file_read(elf, table + FIELD_AT(Shdr, sh_size), extended, 8));
		field = elf_file_cursor(elf, extended, 8);
		count = elf_file_word(elf, &field);
	}
#undef FIELD_AT
	if (count > ELF_SECTIONS_MAX)
		return too_many(elf, "sections", ELF_SECTIONS_MAX);
	elf->section_count = count;
	count *= elf->is_64 ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr);
	return file_holds(elf, table, count) ? NULL : cut_short(elf);
}

static struct sdt_error *read_sections(struct elf_file *elf, Elf *handle)
{
	struct cursor names = cursor_over("", 0);
	size_t names_index;

	TRY_ALLOC(elf->sections =
			  arena_alloc(&elf->arena, elf->section_count, sizeof(*elf->sections)));
	if (!elf->section_count)
		return NULL;
	for (size_t i = 0; i < elf->section_count; i++)
		if (!gelf_getshdr(elf_getscn(handle, i), &elf->sections[i].header))
			return cut_short(elf);
	if (elf_getshdrstrndx(handle, &names_index) < 0 || names_index >= elf->section_count)
		return cut_short(elf);
	if (names_index != SHN_UNDEF)
		TRY(elf_file_load(elf, &elf->sections[names_index].header, SECTION_NAMES_MAX,
				  &elf->arena, &names));
	for (size_t i = 0; i < elf->section_count; i++)
		elf->sections[i].name =
			(const char *)names.at + MIN(elf->sections[i].header.sh_name, names.left);
	return NULL;
}

static struct sdt_error *read_segments(struct elf_file *elf, Elf *handle)
{
	elf->segment_count = elf->header.e_phoff ? elf->header.e_phnum : 0;
	if (elf->segment_count > ELF_SEGMENTS_MAX)
		return too_many(elf, "segments", ELF_SEGMENTS_MAX);
	TRY_ALLOC(elf->segments =
			  arena_alloc(&elf->arena, elf->segment_count, sizeof(*elf->segments)));
	for (size_t i = 0; i < elf->segment_count; i++) {
		GElf_Phdr *segment = &elf->segments[i];

		if (!gelf_getphdr(handle, (int)i, segment))
			return cut_short(elf);
		/* A separate debug file has sections, and segments that are not in it. */
		if (!elf->section_count && !file_holds(elf, segment->p_offset, segment->p_filesz))
			return cut_short(elf);
	}
	return NULL;
}

static struct sdt_error *check_header(struct elf_file *elf)
{
	uint8_t header[sizeof(Elf64_Ehdr)] = { 0 };

	if (fstat(elf->fd, &elf->status) < 0)
		return error_system(errno, "cannot read '%s'", elf->path);
	TRY(read_identity(elf, header));
	return count_sections(elf, header);
}

struct sdt_error *elf_file_check_limit(int fd, const char *path)
{
	AUTO_PTR(sdt_error) error = check_header(&(struct elf_file){ .fd = fd, .path = path });

	return error && error->kind == ERROR_LIMIT ? TAKE(error) : NULL;
}

struct sdt_error *elf_file_open(struct elf_file *elf, int fd, const char *path)
{
	AUTO_PTR(Elf) handle = NULL;

	*elf = (struct elf_file){ .fd = fd, .path = path };
	TRY(check_header(elf));
	elf_version(EV_CURRENT);
	handle = elf_begin(fd, ELF_C_READ, NULL);
	if (!handle || !gelf_getehdr(handle, &elf->header))
		return cut_short(elf);
	TRY(read_sections(elf, handle));
	return read_segments(elf, handle);
}

void elf_file_release(struct elf_file *elf)
{
	arena_release(&elf->arena);
	elf->section_count = elf->segment_count = 0;
}

const GElf_Shdr *elf_file_section(const struct elf_file *elf, const char *name)
{
	for (size_t i = 0; i < elf->section_count; i++)
		if (strcmp(elf->sections[i].name, name) == 0)
			return &elf->sections[i].header;
	return NULL;
}

const GElf_Shdr *elf_file_section_of_type(const struct elf_file *elf, uint32_t type)
{
	for (size_t i = 0; i < elf->section_count; i++)
		if (elf->sections[i].header.sh_type == type)
			return &elf->sections[i].header;
	return NULL;
}

const GElf_Phdr *elf_file_segment(const struct elf_file *elf, uint32_t type)
{
	for (size_t i = 0; i < elf->segment_count; i++)
		if (elf->segments[i].p_type == type)
			return &elf->segments[i];
	return NULL;
}
