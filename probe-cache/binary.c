#include "probe-cache/binary.h"

#include <fcntl.h>
#include <inttypes.h>

#include "probe-cache/cache/cache.h"
#include "probe-cache/dwarf/debug_names.h"
#include "probe-cache/elf/exports.h"
#include "probe-cache/elf/layout.h"
#include "probe-cache/elf/notes.h"
#include "probe-cache/operand/operand.h"
#include "probe-cache/operand/variables.h"

static const struct machine {
	uint16_t number;
	enum arch arch;
	const char *name;
} machines[] = {
	{ EM_X86_64, ARCH_X86_64, "x86-64" },	 { EM_386, ARCH_I386, "i386" },
	{ EM_AARCH64, ARCH_AARCH64, "aarch64" }, { EM_ARM, ARCH_OTHER, "arm" },
	{ EM_PPC, ARCH_OTHER, "ppc" },		 { EM_PPC64, ARCH_OTHER, "ppc64" },
	{ EM_S390, ARCH_OTHER, "s390" },	 { EM_RISCV, ARCH_OTHER, "riscv" },
	{ EM_MIPS, ARCH_OTHER, "mips" },
};

static void set_arch(const struct elf_file *elf, struct binary *binary)
{
	binary->pointer_size = elf->is_64 ? 8 : 4;
	binary->arch_name = "unknown";
	for (const struct machine *each = machines; each < machines + ARRAY_SIZE(machines); each++)
		if (each->number == elf->header.e_machine) {
			binary->arch = each->arch;
			binary->arch_name = each->name;
		}
}

static bool runs_here(enum arch arch)
{
#if defined(__x86_64__) || defined(__i386__)
	return arch == ARCH_X86_64 || arch == ARCH_I386;
#elif defined(__aarch64__)
	return arch == ARCH_AARCH64;
#else
	return arch == ARCH_OTHER;
#endif
}

static struct sdt_error *locate_sites(const struct elf_file *elf, const struct binary *binary,
				      struct site *sites, size_t count)
{
	return layout_place(elf, binary->arch, (uint64_t)sysconf(_SC_PAGESIZE), sites, count);
}

static struct sdt_error *find_sites(struct cache *cache, const struct elf_file *elf,
				    struct binary *binary)
{
	if (cache && cache_load(cache, &elf->status, binary))
		return NULL;
	TRY(notes_read_sites(elf, binary));
	TRY(locate_sites(elf, binary, binary->sites, binary->site_count));
	/* No path leads to a deleted file. */
	if (cache && binary->site_count && elf->status.st_nlink)
		cache_store(cache, &elf->status, binary);
	return NULL;
}

/* Fetches are never cached: they depend on debug files, which come and go. */
static struct sdt_error *read_operands(const struct elf_file *elf, struct binary *binary)
{
	AUTO(variable_uses) uses = { 0 };

	for (struct site *site = binary->sites; site < binary->sites + binary->site_count; site++) {
		struct location locations[OPERANDS_MAX];

		TRY(operands_parse(binary, site, locations));
		for (uint8_t i = 0; i < site->operand_count; i++) {
			struct variable_use use = { site, &site->operands[i], locations[i] };

			if (use.location.symbol.size)
				TRY(vec_push(&uses, use));
			else
				operand_plan(binary, site, &use.location, NULL, use.operand);
		}
	}
	return variables_resolve(elf, binary, &uses);
}

struct sdt_error *binary_open_fd(struct cache *cache, int fd, const char *path,
				 struct binary **binary)
{
	AUTO_FD int owned = fd;
	AUTO_PTR(binary) opened = calloc(1, sizeof(*opened));
	AUTO(elf_file) elf = { 0 };

	TRY_ALLOC(opened);
	opened->fd = fd_take(&owned);
	TRY_ALLOC(opened->path = arena_strdup(&opened->arena, path));
	TRY(elf_file_open(&elf, fd, opened->path));
	opened->id = file_id_of(&elf.status);
	opened->stamp = file_stamp_of(&elf.status);
	if (elf_file_segment(&elf, PT_LOAD))
		opened->first_address = elf_file_segment(&elf, PT_LOAD)->p_vaddr -
					elf_file_segment(&elf, PT_LOAD)->p_offset;
	set_arch(&elf, opened);
	TRY(notes_read_build_id(&elf, &opened->arena, &opened->build_id));
	if (notes_may_have_sites(&elf)) {
		TRY(find_sites(cache, &elf, opened));
		TRY(read_operands(&elf, opened));
	}
	*binary = TAKE(opened);
	return NULL;
}

struct sdt_error *binary_open(struct cache *cache, const char *path, struct binary **binary)
{
	AUTO_FREE char *absolute = realpath(path, NULL);
	int fd;

	TRY(io_open_regular(AT_FDCWD, path, &fd, NULL));
	return binary_open_fd(cache, fd, absolute ? absolute : path, binary);
}

bool binary_is_elf(int fd)
{
	char magic[SELFMAG];

	return pread(fd, magic, SELFMAG, 0) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) == 0;
}

void binary_close(struct binary *binary)
{
	if (!binary)
		return;
	debug_names_close(binary);
	fd_close(&binary->fd);
	arena_release(&binary->arena);
	free(binary);
}

struct sdt_error *binary_add_entry(struct binary *binary, const char *function, struct site site)
{
	struct location locations[OPERANDS_MAX];
	const char *unsafe = site.unsafe;
	AUTO(elf_file) elf = { 0 };
	struct site *sites;

	site.entry = function;
	site.address = site.note_address = binary_find_function(binary, word_of(function));
	if (!site.address)
		return NULL;
	for (size_t i = 0; i < binary->site_count; i++)
		if (binary->sites[i].address == site.address)
			unsafe = "another site has the same address";
	TRY(elf_file_open(&elf, binary->fd, binary->path));
	TRY(locate_sites(&elf, binary, &site, 1));
	site.unsafe = unsafe ? unsafe : site.unsafe;
	TRY(operands_parse(binary, &site, locations));
	for (uint8_t i = 0; i < site.operand_count; i++)
		operand_plan(binary, &site, &locations[i], NULL, &site.operands[i]);
	TRY_ALLOC(sites = arena_alloc(&binary->arena, binary->site_count + 1, sizeof(*sites)));
	memcpy(sites, binary->sites, binary->site_count * sizeof(*sites));
	sites[binary->site_count++] = site;
	binary->sites = sites;
	return NULL;
}

static struct sdt_error *describe_all(struct binary *binary)
{
	AUTO(elf_file) elf = { 0 };
	AUTO(debug_file) debug = DEBUG_FILE_NONE;
	AUTO(site_index) index = { 0 };
	AUTO(debug_data) data = DEBUG_DATA_NONE;
	struct symtab table;

	TRY(elf_file_open(&elf, binary->fd, binary->path));
	TRY(debug_file_find(&elf, binary->build_id, &debug));
	if (binary->needs_no_functions && !debug_data_exists(&elf) &&
	    !debug_data_exists(&debug.elf))
		return NULL;
	TRY(site_index_make(&elf, binary, &index));
	TRY(debug_data_open(&data, &elf, &debug, &index));
	TRY(debug_data_describe(&data, &elf, binary));
	binary->debug_refusal = data.refusal;
	if (binary->needs_no_functions)
		return NULL;
	table = debug_file_symtab(&elf, &debug);
	if (table.elf)
		TRY(symtab_name_functions(&table, &index, &binary->arena));
	if (table.elf && !debug.is_mini)
		return NULL;
	table = symtab_of(&elf, SHT_DYNSYM, 0);
	return symtab_name_functions(&table, &index, &binary->arena);
}

struct sdt_error *binary_describe(struct binary *binary)
{
	AUTO_PTR(sdt_error) error = NULL;

	if (binary->is_described || !binary->site_count)
		return NULL;
	binary->is_described = true;
	/* Damaged symbols or debug data cost only the names that they would have given. */
	error = describe_all(binary);
	return error && error->kind == ERROR_MEMORY ? TAKE(error) : NULL;
}

struct sdt_error *binary_operand_as_pointer(struct binary *binary, const struct site *site,
					    uint8_t position, struct operand *pointer)
{
	struct location locations[OPERANDS_MAX];
	AUTO(elf_file) elf = { 0 };
	struct site copy = *site;
	struct variable_use use = { .site = &copy, .operand = pointer };

	TRY(operands_parse(binary, &copy, locations));
	use.location = locations[position];
	*pointer = (struct operand){ .text = site->operands[position].text,
				     .size = binary->pointer_size };
	if (!use.location.symbol.size) {
		operand_plan(binary, site, &use.location, NULL, pointer);
		return NULL;
	}
	TRY(elf_file_open(&elf, binary->fd, binary->path));
	return variables_resolve(&elf, binary, &(struct variable_uses){ &use, 1, 1 });
}

struct sdt_error *binary_check_site(const struct binary *binary, const struct site *site)
{
	AUTO(elf_file) elf = { 0 };
	struct site now = *site;

	if (!site->unsafe) {
		TRY(elf_file_open(&elf, binary->fd, binary->path));
		TRY(locate_sites(&elf, binary, &now, 1));
	}
	if (!now.unsafe && !runs_here(binary->arch))
		now.unsafe = "the file is for another architecture";
	if (!now.unsafe &&
	    (now.offset != site->offset || now.semaphore_offset != site->semaphore_offset))
		now.unsafe = "the file has changed since it was scanned";
	if (!now.unsafe)
		return NULL;
	return error_new(ERROR_DAMAGED, "cannot arm %s:%s at 0x%" PRIx64 " in '%s': %s",
			 site->provider, site->name, site->note_address, binary->path, now.unsafe);
}
