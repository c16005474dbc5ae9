/*
 * The headers of an ELF file. Contents are read with pread() and never mapped, so a file that
 * is cut short meanwhile gives an error instead of SIGBUS.
 */
#pragma once

#include <gelf.h>

#include "base/arena.h"
#include "base/cursor.h"
#include "base/io.h"

#define ELF_SECTIONS_MAX (1U << 20)
#define ELF_SEGMENTS_MAX 1024U

struct elf_section {
	const char *name;
	GElf_Shdr header;
};

struct elf_file {
	int fd;		  /* borrowed */
	const char *path; /* borrowed */
	struct stat status;
	GElf_Ehdr header;
	bool is_64, swap;
	struct elf_section *sections;
	GElf_Phdr *segments;
	size_t section_count, segment_count;
	struct arena arena;
};

struct sdt_error *elf_file_open(struct elf_file *elf, int fd, const char *path);
void elf_file_release(struct elf_file *elf);

/* Before any other elf_begin(): refuses a file that claims too many sections, and nothing else. */
struct sdt_error *elf_file_check_limit(int fd, const char *path);

/* Each gives the first match, or NULL. */
const GElf_Shdr *elf_file_section(const struct elf_file *elf, const char *name);
const GElf_Shdr *elf_file_section_of_type(const struct elf_file *elf, uint32_t type);
const GElf_Phdr *elf_file_segment(const struct elf_file *elf, uint32_t type);

/* Reads exactly `size` bytes. */
struct sdt_error *elf_file_read(const struct elf_file *elf, uint64_t offset, void *bytes,
				size_t size);
/* Copies a section into the arena, with a NUL after it. ERROR_LIMIT past `limit` bytes. */
struct sdt_error *elf_file_load(const struct elf_file *elf, const GElf_Shdr *section,
				uint64_t limit, struct arena *arena, struct cursor *contents);

/* The last bytes that were read, for many small reads near each other. It starts with size 0. */
struct elf_window {
	uint64_t offset;
	size_t size;
	uint8_t bytes[4096];
};

/* Points to `size` bytes of the file, at most a window's, until the next call. */
struct sdt_error *elf_file_peek(const struct elf_file *elf, struct elf_window *window,
				uint64_t offset, size_t size, const uint8_t **bytes);

/* A number of the size of the file's addresses. */
static inline uint64_t elf_file_word(const struct elf_file *elf, struct cursor *cursor)
{
	return elf->is_64 ? cursor_u64(cursor) : cursor_u32(cursor);
}

static inline struct cursor elf_file_cursor(const struct elf_file *elf, const void *bytes,
					    size_t size)
{
	return (struct cursor){ .at = bytes, .left = size, .swap = elf->swap };
}

/* Whether [at, at + size) lies in [start, start + length), without overflow. */
static inline bool range_holds(uint64_t start, uint64_t length, uint64_t at, uint64_t size)
{
	return at >= start && size <= length && at - start <= length - size;
}

DEFINE_AUTO_PTR(Elf, elf_end)
