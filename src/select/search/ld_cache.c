#include "select/search/ld_cache.h"

#include "base/cursor.h"

#define OLD_MAGIC "ld.so-1.7.0"
#define OLD_ENTRY_SIZE 12
#define MAGIC "glibc-ld.so.cache1.1"
#define HEADER_SIZE 48
#define ENTRY_SIZE 24

static bool take_magic(struct cursor *cursor, const char *magic, size_t size)
{
	const void *bytes = cursor_bytes(cursor, size);

	return bytes && memcmp(bytes, magic, size) == 0;
}

/* Before glibc 2.32 a table of an older form comes first. */
static struct cursor current_table(const struct buf *file)
{
	struct cursor whole = cursor_over(file->data, file->size), old = whole;
	uint64_t size;

	if (!take_magic(&old, OLD_MAGIC, sizeof(OLD_MAGIC)))
		return whole;
	size = ((uint64_t)cursor_u32(&old) * OLD_ENTRY_SIZE + 7) & ~UINT64_C(7);
	cursor_bytes(&old, (size_t)MIN(size, file->size));
	return old;
}

static const char *text_at(struct cursor table, uint32_t offset)
{
	cursor_bytes(&table, offset);
	return cursor_string(&table);
}

bool ld_cache_next(const struct buf *file, const char *name, uint32_t *position,
		   struct ld_cache_entry *entry)
{
	struct cursor table = current_table(file), header = table, entries = table;
	uint32_t count = take_magic(&header, MAGIC, strlen(MAGIC)) ? cursor_u32(&header) : 0;

	cursor_bytes(&entries, HEADER_SIZE + (size_t)*position * ENTRY_SIZE);
	while (*position < count && entries.left >= ENTRY_SIZE) {
		const char *key;

		(*position)++;
		cursor_u32(&entries); /* the architecture, which the library tells better */
		key = text_at(table, cursor_u32(&entries));
		entry->path = text_at(table, cursor_u32(&entries));
		cursor_u32(&entries);
		entry->is_variant = cursor_u64(&entries) != 0;
		if (key && entry->path && strcmp(key, name) == 0)
			return true;
	}
	return false;
}
