#include "probe-cache/dwarf/debug_file.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <zlib.h>

#include "base/units.h"
#include "probe-cache/dwarf/compressed.h"
#include "probe-cache/elf/notes.h"

/* The largest debug file that is checked by its CRC. */
#define CHECKSUMMED_MAX (4096 * MIB)

/* A debug file has the binary's build id; for a binary without one, the CRC of its debuglink. */
struct identity {
	const char *build_id;
	uint32_t crc;
	bool in_debug_sup; /* the id stands in that section, and not in a note */
};

static const char *debug_folder(void)
{
	const char *folder = secure_getenv("SDT_DEBUG_DIR");

	return folder && *folder ? folder : "/usr/lib/debug";
}

static struct sdt_error *check_crc(const struct elf_file *elf, uint32_t wanted, bool *matches)
{
	const uint64_t size = (uint64_t)elf->status.st_size;
	uint8_t chunk[32 * KIB];
	uLong crc = 0;

	if (size > CHECKSUMMED_MAX)
		return NULL;
	for (uint64_t done = 0; done < size; done += sizeof(chunk)) {
		size_t count = MIN(size - done, sizeof(chunk));

		TRY(elf_file_read(elf, done, chunk, count));
		crc = crc32(crc, chunk, (uInt)count);
	}
	*matches = crc == wanted;
	return NULL;
}

/* A version, whether this is the supplement itself, the supplement's name, and its id. */
static struct sdt_error *read_debug_sup(const struct elf_file *elf, struct arena *arena,
					const char **name, const char **id)
{
	const GElf_Shdr *section = elf_file_section(elf, ".debug_sup");
	AUTO(buf) hex = { 0 };
	struct cursor contents;
	uint8_t size;

	*id = NULL;
	if (!section)
		return NULL;
	TRY(elf_file_load(elf, section, PATH_MAX + NAME_MAX, arena, &contents));
	cursor_bytes(&contents, 3);
	*name = cursor_string(&contents);
	size = cursor_u8(&contents);
	if (contents.overrun || size < 2 || size > INT8_MAX || size > contents.left)
		return NULL;
	buf_hex_bytes(&hex, contents.at, size);
	TRY_ALLOC(*id = arena_strdup(arena, buf_text(&hex)));
	return buf_check(&hex);
}

static struct sdt_error *open_and_check(const struct elf_file *owner, const char *path,
					struct identity identity, struct debug_file *debug,
					bool *matches)
{
	const char *build_id, *name;

	TRY_ALLOC(path = arena_strdup(&debug->arena, path));
	TRY(io_open_regular(AT_FDCWD, path, &debug->fd, NULL));
	TRY(elf_file_open(&debug->elf, debug->fd, path));
	if (file_id_equal(file_id_of(&debug->elf.status), file_id_of(&owner->status)))
		return NULL;
	if (!identity.build_id)
		return check_crc(&debug->elf, identity.crc, matches);
	if (identity.in_debug_sup)
		TRY(read_debug_sup(&debug->elf, &debug->arena, &name, &build_id));
	else
		TRY(notes_read_build_id(&debug->elf, &debug->arena, &build_id));
	*matches = build_id && strcmp(build_id, identity.build_id) == 0;
	return NULL;
}

/* Does nothing once a file is found. */
PRINTF(4, 5)
static void try_path(const struct elf_file *owner, struct identity identity,
		     struct debug_file *debug, const char *format, ...)
{
	char path[PATH_MAX];
	bool matches = false;
	va_list values;
	int length;

	if (debug->fd >= 0)
		return;
	va_start(values, format);
	length = vsnprintf(path, sizeof(path), format, values);
	va_end(values);
	if (length > 0 && length < (int)sizeof(path))
		error_free(open_and_check(owner, path, identity, debug, &matches));
	if (!matches)
		debug_file_release(debug);
}

static void try_build_id(const struct elf_file *owner, struct identity identity,
			 struct debug_file *debug)
{
	if (identity.build_id)
		try_path(owner, identity, debug, "%s/.build-id/%.2s/%s.debug", debug_folder(),
			 identity.build_id, identity.build_id + 2);
}

/* The length of a path's folder, with its last slash. */
static int folder_length(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? (int)(slash + 1 - path) : 0;
}

static struct sdt_error *try_debuglink(const struct elf_file *binary, struct identity identity,
				       struct debug_file *debug)
{
	const GElf_Shdr *section = elf_file_section(binary, ".gnu_debuglink");
	const int folder = folder_length(binary->path);
	AUTO(arena) scratch = { 0 };
	struct cursor link;
	const char *name;

	if (!section || section->sh_size > PATH_MAX)
		return NULL;
	TRY(elf_file_load(binary, section, PATH_MAX, &scratch, &link));
	name = cursor_string(&link);
	cursor_bytes(&link, link.left % 4);
	identity.crc = cursor_u32(&link);
	if (link.overrun || strchr(name, '/'))
		return NULL;
	try_path(binary, identity, debug, "%.*s%s", folder, binary->path, name);
	try_path(binary, identity, debug, "%.*s.debug/%s", folder, binary->path, name);
	try_path(binary, identity, debug, "%s%.*s%s", debug_folder(), folder, binary->path, name);
	return NULL;
}

static void try_mini_debug_info(const struct elf_file *binary, struct debug_file *debug)
{
	AUTO_PTR(sdt_error) error = mini_debug_info_expand(binary, &debug->fd);

	if (debug->fd >= 0)
		error = elf_file_open(&debug->elf, debug->fd, binary->path);
	debug->is_mini = debug->fd >= 0 && !error;
	if (!debug->is_mini)
		debug_file_release(debug);
}

struct sdt_error *debug_file_find(const struct elf_file *binary, const char *build_id,
				  struct debug_file *debug)
{
	const struct identity identity = { .build_id = build_id };
	const GElf_Shdr *text = elf_file_section(binary, ".text"), *debug_text;

	try_build_id(binary, identity, debug);
	if (debug->fd < 0)
		TRY(try_debuglink(binary, identity, debug));
	if (debug->fd < 0 && !elf_file_section_of_type(binary, SHT_SYMTAB))
		try_mini_debug_info(binary, debug);
	debug_text = elf_file_section(&debug->elf, ".text");
	if (text && debug_text)
		debug->bias = text->sh_addr - debug_text->sh_addr;
	return NULL;
}

static void try_shared(const struct elf_file *owner, const char *name, struct identity identity,
		       struct debug_file *shared)
{
	AUTO_FREE char *real = realpath(owner->path, NULL);

	try_build_id(owner, identity, shared);
	try_path(owner, identity, shared, "%.*s%s", *name == '/' || !real ? 0 : folder_length(real),
		 real ? real : "", name);
}

struct sdt_error *debug_file_find_shared(const struct elf_file *owner, const char *name,
					 struct cursor id, struct debug_file *shared)
{
	AUTO(buf) build_id = { 0 };

	if (id.left < 2 || id.left > NAME_MAX)
		return NULL;
	buf_hex_bytes(&build_id, id.at, id.left);
	try_shared(owner, name, (struct identity){ .build_id = buf_text(&build_id) }, shared);
	return buf_check(&build_id);
}

struct sdt_error *debug_file_find_supplement(const struct elf_file *owner,
					     struct debug_file *shared, bool *is_named)
{
	struct identity identity = { .in_debug_sup = true };
	AUTO(arena) arena = { 0 };
	const char *name;

	*is_named = elf_file_section(owner, ".debug_sup");
	TRY(read_debug_sup(owner, &arena, &name, &identity.build_id));
	if (identity.build_id)
		try_shared(owner, name, identity, shared);
	return NULL;
}

void debug_file_release(struct debug_file *debug)
{
	fd_close(&debug->fd);
	elf_file_release(&debug->elf);
	arena_release(&debug->arena);
}

struct symtab debug_file_symtab(const struct elf_file *binary, const struct debug_file *debug)
{
	struct symtab own = symtab_of(binary, SHT_SYMTAB, 0);

	return own.elf ? own : symtab_of(&debug->elf, SHT_SYMTAB, debug->bias);
}
