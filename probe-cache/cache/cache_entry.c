/*
 * An entry is a magic text, the CRC-32 of the rest, the stamp, the path, the build id, the number
 * of sites and the sites. Numbers are little-endian, and texts end in a NUL.
 */
#include "probe-cache/cache/cache_entry.h"

#include <endian.h>
#include <zlib.h>

#include "base/cursor.h"

/* The digit changes whenever the layout does, or the rules by which a site is placed. */
#define MAGIC "sdtsite1"
#define MAGIC_SIZE (sizeof(MAGIC) - 1)
/* In the byte of a site's shadow. */
#define MAPPED_TWICE 0x40U
#define HEAD_SIZE (MAGIC_SIZE + sizeof(uint32_t))
#define SITE_SIZE_MIN (6 * sizeof(uint64_t) + 5)

static void put_number(struct buf *out, uint64_t number)
{
	number = htole64(number);
	buf_put(out, &number, sizeof(number));
}

static void put_text(struct buf *out, const char *text)
{
	buf_put(out, text, strlen(text) + 1);
}

static uint32_t checksum(const void *bytes, size_t size)
{
	return (uint32_t)crc32_z(0, (const Bytef *)bytes + HEAD_SIZE, size - HEAD_SIZE);
}

static void put_site(struct buf *out, const struct site *site)
{
	put_number(out, site->note_address);
	put_number(out, site->note_semaphore);
	put_number(out, site->address);
	put_number(out, site->semaphore_address);
	put_number(out, site->offset);
	put_number(out, site->semaphore_offset);
	buf_putc(out, (char)(site->shadow | (site->is_mapped_twice ? MAPPED_TWICE : 0)));
	put_text(out, site->provider);
	put_text(out, site->name);
	put_text(out, site->operand_text);
	put_text(out, site->unsafe ? site->unsafe : "");
}

static bool get_site(struct cursor *in, struct site *site)
{
	site->note_address = cursor_u64(in);
	site->note_semaphore = cursor_u64(in);
	site->address = cursor_u64(in);
	site->semaphore_address = cursor_u64(in);
	site->offset = cursor_u64(in);
	site->semaphore_offset = cursor_u64(in);
	site->shadow = cursor_u8(in);
	site->is_mapped_twice = site->shadow & MAPPED_TWICE;
	site->shadow &= ~MAPPED_TWICE;
	site->provider = cursor_string(in);
	site->name = cursor_string(in);
	site->operand_text = cursor_string(in);
	site->unsafe = cursor_string(in);
	if (site->unsafe && !*site->unsafe)
		site->unsafe = NULL;
	return !in->overrun && site->shadow <= SHADOW_ALWAYS;
}

void cache_entry_encode(const struct cache_entry *entry, struct buf *out)
{
	uint32_t crc;

	out->size = 0;
	buf_puts(out, MAGIC);
	buf_fill(out, 0, sizeof(crc));
	put_number(out, entry->stamp.device);
	put_number(out, entry->stamp.inode);
	put_number(out, entry->stamp.size);
	put_number(out, entry->stamp.modified_ns);
	put_number(out, entry->stamp.changed_ns);
	put_number(out, entry->stamp.page_size);
	put_text(out, entry->path);
	put_text(out, entry->build_id);
	put_number(out, entry->site_count);
	for (size_t i = 0; i < entry->site_count; i++)
		put_site(out, &entry->sites[i]);
	if (out->failed)
		return;
	crc = htole32(checksum(out->data, out->size));
	memcpy(out->data + MAGIC_SIZE, &crc, sizeof(crc));
}

bool cache_entry_decode(const void *bytes, size_t size, struct arena *arena,
			struct cache_entry *entry)
{
	struct cursor in = { .at = bytes, .left = size, .swap = htole16(1) != 1 };
	uint64_t count;

	if (size < HEAD_SIZE || memcmp(cursor_bytes(&in, MAGIC_SIZE), MAGIC, MAGIC_SIZE) != 0 ||
	    cursor_u32(&in) != checksum(bytes, size))
		return false;
	entry->stamp.device = cursor_u64(&in);
	entry->stamp.inode = cursor_u64(&in);
	entry->stamp.size = cursor_u64(&in);
	entry->stamp.modified_ns = cursor_u64(&in);
	entry->stamp.changed_ns = cursor_u64(&in);
	entry->stamp.page_size = cursor_u64(&in);
	entry->path = cursor_string(&in);
	entry->build_id = cursor_string(&in);
	count = cursor_u64(&in);
	if (in.overrun || count > in.left / SITE_SIZE_MIN || count > SITES_MAX)
		return false;
	entry->site_count = count;
	entry->sites = arena_alloc(arena, count, sizeof(*entry->sites));
	for (size_t i = 0; i < count; i++)
		if (!entry->sites || !get_site(&in, &entry->sites[i]))
			return false;
	return !in.left;
}
