#include "probe-cache/dwarf/compressed.h"

#include <dlfcn.h>
#include <errno.h>
#include <lzma.h>
#include <sys/mman.h>
#include <zstd.h>

#include "base/units.h"

#define COMPRESS_ZSTD 2 /* ELFCOMPRESS_ZSTD, which older headers lack */
#define MINI_DEBUG_INFO_MAX (128 * MIB)

static bool expand_section(Elf *elf, Elf_Scn *section, const GElf_Chdr *packing,
			   struct arena *arena)
{
	size_t skip = gelf_fsize(elf, ELF_T_CHDR, 1, EV_CURRENT);
	Elf_Data *data = elf_getdata(section, NULL);
	void *bytes = arena_alloc(arena, 1, packing->ch_size + 1);
	GElf_Shdr header;

	if (!bytes || !data || data->d_size < skip || !gelf_getshdr(section, &header) ||
	    ZSTD_decompress(bytes, packing->ch_size, (char *)data->d_buf + skip,
			    data->d_size - skip) != packing->ch_size)
		return false;
	data->d_buf = bytes;
	data->d_size = header.sh_size = packing->ch_size;
	data->d_type = ELF_T_BYTE;
	header.sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
	return gelf_update_shdr(section, &header);
}

bool sections_expand_zstd(Elf *elf, struct arena *arena)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;
		GElf_Chdr packing;

		if (gelf_getshdr(section, &header) && header.sh_name &&
		    header.sh_flags & SHF_COMPRESSED && gelf_getchdr(section, &packing) &&
		    packing.ch_type == COMPRESS_ZSTD && elf_compress(section, 0, 0) < 0 &&
		    !expand_section(elf, section, &packing, arena))
			return false;
	}
	return true;
}

/* liblzma is loaded when it is needed, so that programs link libsdt.a without it, as they always
 * could. */
struct xz {
	void *library;
	typeof(lzma_stream_decoder) *start;
	typeof(lzma_code) *step;
	typeof(lzma_end) *end;
	lzma_stream stream;
};

static bool xz_load(struct xz *xz)
{
	xz->library = dlopen("liblzma.so.5", RTLD_NOW);
	if (xz->library) {
		xz->start = dlsym(xz->library, "lzma_stream_decoder");
		xz->step = dlsym(xz->library, "lzma_code");
		xz->end = dlsym(xz->library, "lzma_end");
	}
	return xz->start && xz->step && xz->end;
}

static void xz_release(struct xz *xz)
{
	if (xz->end)
		xz->end(&xz->stream);
	if (xz->library)
		dlclose(xz->library);
}

static struct sdt_error *expand_xz(struct cursor packed, const char *path, int fd)
{
	AUTO(xz) xz = { .stream = { .next_in = packed.at, .avail_in = packed.left } };
	lzma_stream *stream = &xz.stream;
	lzma_ret result;
	uint8_t chunk[32 * KIB];

	if (!xz_load(&xz))
		return error_new(ERROR_FAILED, "cannot load liblzma");
	result = xz.start(stream, MINI_DEBUG_INFO_MAX, 0);
	while (result == LZMA_OK && stream->total_out <= MINI_DEBUG_INFO_MAX) {
		stream->next_out = chunk;
		stream->avail_out = sizeof(chunk);
		result = xz.step(stream, LZMA_FINISH);
		TRY(io_write_all(fd, path, chunk, sizeof(chunk) - stream->avail_out));
	}
	return result == LZMA_STREAM_END
		       ? NULL
		       : error_new(ERROR_DAMAGED,
				   "the .gnu_debugdata of '%s' is damaged or too large", path);
}

struct sdt_error *mini_debug_info_expand(const struct elf_file *binary, int *fd)
{
	const GElf_Shdr *section = elf_file_section(binary, ".gnu_debugdata");
	AUTO(arena) arena = { 0 };
	AUTO_FD int memory = -1;
	struct cursor packed;

	*fd = -1;
	if (!section)
		return NULL;
	TRY(elf_file_load(binary, section, MINI_DEBUG_INFO_MAX, &arena, &packed));
	memory = memfd_create("gnu_debugdata", MFD_CLOEXEC);
	if (memory < 0)
		return error_system(errno, "cannot expand the symbols of '%s'", binary->path);
	TRY(expand_xz(packed, binary->path, memory));
	*fd = fd_take(&memory);
	return NULL;
}
