/* A cache entry. Whatever decodes must encode to the same bytes. */
#include <endian.h>
#include <zlib.h>

#include "probe-cache/cache/cache_entry.h"

#define CHECKSUM_AT 8
#define BODY_AT 12

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check(const uint8_t *data, size_t size)
{
	AUTO(arena) arena = { 0 };
	AUTO(buf) again = { 0 };
	struct cache_entry entry;

	if (!cache_entry_decode(data, size, &arena, &entry))
		return;
	cache_entry_encode(&entry, &again);
	if (again.size != size || memcmp(again.data, data, size) != 0)
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE uint8_t *mended = size >= BODY_AT ? malloc(size) : NULL;
	uint32_t crc;

	check(data, size);
	if (!mended)
		return 0;
	/* With the right checksum, so that the rest of the decoder is reached. */
	memcpy(mended, data, size);
	crc = htole32((uint32_t)crc32_z(0, data + BODY_AT, size - BODY_AT));
	memcpy(mended + CHECKSUM_AT, &crc, sizeof(crc));
	check(mended, size);
	return 0;
}
