/* One file of the cache, as bytes. */
#pragma once

#include "base/buf.h"
#include "probe-cache/binary.h"

/* All that must be as it was for an entry to hold. */
struct cache_stamp {
	uint64_t device, inode, size, modified_ns, changed_ns, page_size;
};

struct cache_entry {
	struct cache_stamp stamp;
	const char *path;
	const char *build_id; /* or "" */
	/* With their names, addresses, offsets and operand text; not with their operands. */
	struct site *sites;
	size_t site_count;
};

void cache_entry_encode(const struct cache_entry *entry, struct buf *out);

/*
 * False if the bytes are damaged or of another version, or memory ran out. The entry's texts
 * point into the bytes, and its sites into the arena.
 */
bool cache_entry_decode(const void *bytes, size_t size, struct arena *arena,
			struct cache_entry *entry);
