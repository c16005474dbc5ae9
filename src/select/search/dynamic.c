/* Like the loader, this goes by the program headers alone: a file need have no sections. */
#include "select/search/dynamic.h"

#include <gelf.h>
#include <string.h>

#include "probe-cache/elf/elf_file.h"

#define DYNAMIC_SIZE_MAX (1 << 20)
#define SEARCH_PATH_MAX (64 << 10)
#define NAME_SIZE_MAX 4096
#define NAME_BYTES_MAX (256 << 10) /* of all the libraries that one file needs */

struct source {
	int fd;
	Elf *elf;
	int header_count;
	struct arena *arena;
	size_t name_bytes;
};

/* Leaves `text` alone unless a text of at most `limit` bytes is there. */
static struct sdt_error *read_text(const struct source *source, uint64_t offset, size_t limit,
				   const char **text)
{
	AUTO(buf) bytes = { 0 };

	for (size_t size = 256; size <= limit && offset <= INT64_MAX; size *= 16) {
		ssize_t got;

		TRY_ALLOC(buf_reserve(&bytes, size));
		got = pread(source->fd, bytes.data, size, (off_t)offset);
		if (got > 0 && memchr(bytes.data, '\0', (size_t)got)) {
			TRY_ALLOC(*text = arena_strdup(source->arena, bytes.data));
			break;
		}
	}
	return NULL;
}

static bool find_header(const struct source *source, uint32_t type, GElf_Phdr *header)
{
	for (int i = 0; i < source->header_count; i++)
		if (gelf_getphdr(source->elf, i, header) && header->p_type == type)
			return true;
	return false;
}

static bool file_offset(const struct source *source, uint64_t address, uint64_t *offset)
{
	GElf_Phdr header;

	for (int i = 0; i < source->header_count; i++) {
		if (gelf_getphdr(source->elf, i, &header) && header.p_type == PT_LOAD &&
		    address - header.p_vaddr < header.p_filesz) {
			*offset = address - header.p_vaddr + header.p_offset;
			return true;
		}
	}
	return false;
}

static struct sdt_error *read_entry(struct source *source, const GElf_Dyn *entry, uint64_t strings,
				    struct dynamic *dynamic)
{
	uint64_t offset = strings + entry->d_un.d_val;

	if (entry->d_tag == DT_NEEDED && dynamic->needed_count < NEEDED_MAX &&
	    source->name_bytes < NAME_BYTES_MAX) {
		const char **name = &dynamic->needed[dynamic->needed_count];

		TRY(read_text(source, offset, NAME_SIZE_MAX, name));
		dynamic->needed_count += *name != NULL;
		source->name_bytes += *name ? strlen(*name) : NAME_SIZE_MAX;
	} else if (entry->d_tag == DT_SONAME && !dynamic->soname) {
		return read_text(source, offset, NAME_SIZE_MAX, &dynamic->soname);
	} else if (entry->d_tag == DT_RPATH && !dynamic->rpath) {
		return read_text(source, offset, SEARCH_PATH_MAX, &dynamic->rpath);
	} else if (entry->d_tag == DT_RUNPATH && !dynamic->runpath) {
		return read_text(source, offset, SEARCH_PATH_MAX, &dynamic->runpath);
	}
	return NULL;
}

static struct sdt_error *read_entries(struct source *source, Elf_Data *data,
				      struct dynamic *dynamic)
{
	uint64_t address = 0, strings;
	GElf_Dyn entry;
	int count = 0;

	for (; gelf_getdyn(data, count, &entry) && entry.d_tag != DT_NULL; count++)
		if (entry.d_tag == DT_STRTAB)
			address = entry.d_un.d_ptr;
	if (!count || !file_offset(source, address, &strings))
		return NULL;
	TRY_ALLOC(dynamic->needed = arena_alloc(source->arena, MIN(count, NEEDED_MAX),
						sizeof(*dynamic->needed)));
	for (int i = 0; i < count && gelf_getdyn(data, i, &entry); i++)
		TRY(read_entry(source, &entry, strings, dynamic));
	return NULL;
}

struct sdt_error *dynamic_read(int fd, const char *path, struct arena *arena,
			       struct dynamic *dynamic)
{
	AUTO_PTR(Elf) elf = NULL;
	struct source source = { fd, .arena = arena };
	GElf_Ehdr file;
	GElf_Phdr header;
	Elf_Data *data;

	TRY(elf_file_check_limit(fd, path));
	source.elf = elf = elf_version(EV_CURRENT) ? elf_begin(fd, ELF_C_READ, NULL) : NULL;
	if (!elf || !gelf_getehdr(elf, &file))
		return error_new(ERROR_DAMAGED, "not an ELF file");
	*dynamic = (struct dynamic){ .class = file.e_ident[EI_CLASS],
				     .byte_order = file.e_ident[EI_DATA],
				     .machine = file.e_machine };
	source.header_count = file.e_phnum;
	if (find_header(&source, PT_INTERP, &header))
		TRY(read_text(&source, header.p_offset, NAME_SIZE_MAX, &dynamic->interpreter));
	if (!find_header(&source, PT_DYNAMIC, &header) || header.p_filesz > DYNAMIC_SIZE_MAX)
		return NULL;
	data = elf_getdata_rawchunk(elf, (int64_t)header.p_offset, header.p_filesz, ELF_T_DYN);
	return data ? read_entries(&source, data, dynamic) : NULL;
}
