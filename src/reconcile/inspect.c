/* What `sdt status` adds to the inventory: who uses each entry, its hits and its probe's name. */
#include "reconcile/inventory.h"

#include "probe-cache/binary.h"

/* A line of uprobe_profile, in a chain of those with the same path and event. */
struct count {
	uint64_t hits;
	struct count *next;
};

struct counts {
	struct count *first, *last;
	size_t lines, entries;
};

/* NULL without memory. */
static struct counts *counts_of(struct strmap *map, struct arena *arena, const char *path,
				const char *event)
{
	const char *key = arena_printf(arena, "%s %s", path, event);
	struct counts *counts = key ? strmap_get(map, key, strlen(key)) : NULL;
	AUTO_PTR(sdt_error) error = NULL;

	if (counts || !key)
		return counts;
	counts = arena_alloc(arena, 1, sizeof(*counts));
	if (counts)
		error = strmap_put(map, key, strlen(key), counts);
	return error ? NULL : counts;
}

static struct sdt_error *note_count(struct strmap *map, struct arena *arena, char *line)
{
	char *rest;
	const char *path = strtok_r(line, " ", &rest), *event = strtok_r(NULL, " ", &rest);
	const char *hits = strtok_r(NULL, " ", &rest);
	struct count *count = arena_alloc(arena, 1, sizeof(*count));
	struct counts *counts;

	TRY_ALLOC(count);
	if (!hits)
		return NULL;
	count->hits = strtoull(hits, NULL, 10);
	TRY_ALLOC(counts = counts_of(map, arena, path, event));
	*(counts->last ? &counts->last->next : &counts->first) = count;
	counts->last = count;
	counts->lines++;
	return NULL;
}

/*
 * uprobe_profile has the order of uprobe_events, but neither groups nor offsets. Where the two
 * disagree on the number of entries with a path and a name, something changed in between.
 */
static struct sdt_error *count_hits(const struct tracefs *tracefs, struct inventory *inventory)
{
	AUTO(buf) text = { 0 };
	AUTO(strmap) map = { 0 };
	AUTO(arena) arena = { 0 };
	struct counts *counts;
	char *rest;

	TRY(tracefs_read(tracefs, "uprobe_profile", &text));
	rest = arena_strdup(&arena, buf_text(&text));
	TRY_ALLOC(rest);
	while (rest)
		TRY(note_count(&map, &arena, strsep(&rest, "\n")));
	vec_each(entry, &inventory->table) {
		TRY_ALLOC(counts = counts_of(&map, &arena, entry->path, entry->event));
		counts->entries++;
	}
	vec_each(item, inventory) {
		TRY_ALLOC(counts = counts_of(&map, &arena, item->entry->path, item->entry->event));
		item->has_hits = counts->lines == counts->entries;
		if (item->has_hits) {
			item->hits = counts->first->hits;
			counts->first = counts->first->next;
		}
	}
	return NULL;
}

static struct sdt_error *find_enabled(const struct tracefs *tracefs, struct inventory *inventory)
{
	vec_each(listed, &inventory->table.events) {
		const struct uprobe_event *event = *listed;
		struct event_user user;

		TRY(tracefs_find_user(tracefs, event->group, event->name, NULL, &user));
		for (size_t i = 0; i < event->count; i++) {
			const struct uprobe_entry *entry = event->entries[i];
			struct inventory_item *item =
				&inventory->items[entry - inventory->table.items];

			/* The BPF engine arms events without fields through perf, which tracefs
			 * does not show. */
			item->is_enabled = user.text[0] ||
					   (item->owner == OWNER_RECORDER && !entry->field_count);
		}
	}
	return NULL;
}

/* What is kept of a binary, so that only one is open at a time. */
struct named_site {
	const char *probe, *binary;
};

struct namer {
	struct strmap scanned; /* by path */
	struct strmap sites;   /* by path, offset and semaphore */
	struct buf key;
	struct arena *arena;
};

static void namer_release(struct namer *namer)
{
	strmap_release(&namer->scanned);
	strmap_release(&namer->sites);
	buf_release(&namer->key);
}

static struct sdt_error *make_key(struct buf *key, const char *path, uint64_t offset,
				  uint64_t semaphore_offset)
{
	key->size = 0;
	buf_put(key, (uint64_t[]){ offset, semaphore_offset }, 2 * sizeof(uint64_t));
	buf_puts(key, path);
	return buf_check(key);
}

static struct sdt_error *scan(struct namer *namer, const char *path)
{
	AUTO_PTR(binary) binary = NULL;
	AUTO_PTR(sdt_error) unreadable = binary_open(NULL, path, &binary);
	AUTO_FREE char *real = unreadable ? NULL : realpath(path, NULL);
	const char *shown = arena_strdup(namer->arena, real ? real : path);

	TRY_ALLOC(shown);
	for (size_t i = unreadable ? 0 : binary->site_count; i-- > 0;) {
		const struct site *site = &binary->sites[i];
		struct named_site *named = arena_alloc(namer->arena, 1, sizeof(*named));

		TRY_ALLOC(named);
		named->binary = shown;
		named->probe = arena_printf(namer->arena, "%s:%s", site->provider, site->name);
		TRY_ALLOC(named->probe);
		TRY(make_key(&namer->key, path, site->offset, site->semaphore_offset));
		TRY(strmap_put(&namer->sites, namer->key.data, namer->key.size, named));
	}
	return strmap_put(&namer->scanned, path, strlen(path), namer);
}

/* A relative path, or a descriptor's, meant something only to the process that wrote it. */
static bool path_has_meaning(const struct inventory_item *item)
{
	const char *path = item->entry->path;

	return item->owner == OWNER_RECORDER ||
	       (item->owner == OWNER_FOREIGN && path[0] == '/' &&
		strncmp(path, "/proc/self/", strlen("/proc/self/")) != 0);
}

static struct sdt_error *name_probes(struct inventory *inventory)
{
	AUTO(namer) namer = { .arena = &inventory->arena };

	vec_each(item, inventory) {
		const struct uprobe_entry *entry = item->entry;
		const struct named_site *named = NULL;

		if (!path_has_meaning(item))
			continue;
		if (!strmap_get(&namer.scanned, entry->path, strlen(entry->path)))
			TRY(scan(&namer, entry->path));
		/* A tracer may arm the long nop that follows a site's first byte. */
		for (uint64_t lead = 0; !named && lead <= 1; lead++) {
			TRY(make_key(&namer.key, entry->path, entry->offset - lead,
				     entry->semaphore_offset));
			named = strmap_get(&namer.sites, namer.key.data, namer.key.size);
		}
		if (named) {
			item->probe = named->probe;
			item->binary = named->binary;
		}
	}
	return NULL;
}

struct sdt_error *inventory_inspect(const struct tracefs *tracefs, struct inventory *inventory)
{
	TRY(count_hits(tracefs, inventory));
	TRY(find_enabled(tracefs, inventory));
	return name_probes(inventory);
}
