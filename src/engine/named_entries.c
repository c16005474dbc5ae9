#include "engine/named_entries.h"

#define PERF_PREFIX "sdt_"
#define NAME_SIZE 64

struct entry_name {
	const char *provider;
	char name[NAME_SIZE];
};

/* perf calls the later sites of a probe NAME_1, NAME_2 and so on. */
static bool entry_matches(const struct spec *spec, const struct uprobe_entry *entry,
			  struct entry_name *found)
{
	size_t length = strlen(entry->event), stem = length;

	if (entry->is_return || !spec_allows_binary(spec, entry->path) || length >= NAME_SIZE ||
	    strncmp(entry->group, PERF_PREFIX, strlen(PERF_PREFIX)) != 0)
		return false;
	found->provider = entry->group + strlen(PERF_PREFIX);
	memcpy(found->name, entry->event, length + 1);
	if (spec_matches(spec, found->provider, found->name))
		return true;
	while (stem && found->name[stem - 1] >= '0' && found->name[stem - 1] <= '9')
		stem--;
	if (stem < 2 || stem == length || found->name[stem - 1] != '_')
		return false;
	found->name[stem - 1] = '\0';
	return spec_matches(spec, found->provider, found->name);
}

struct sdt_error *named_entries_read(struct named_entries *entries)
{
	AUTO_PTR(tracefs) tracefs = NULL;
	AUTO_PTR(sdt_error) no_uprobes = tracefs_open(&tracefs);

	if (no_uprobes)
		return NULL;
	error_free(ledger_read(&entries->ledger)); /* it only improves on the listed paths */
	return tracefs_read_uprobes(tracefs, &entries->table);
}

struct sdt_error *named_entries_confine(struct named_entries *entries, const struct ids *pids)
{
	AUTO(mappings) mappings = { 0 };

	entries->is_confined = true;
	for (size_t i = 0; entries->table.count && i < pids->count; i++) {
		error_free(proc_read_mappings(pids->items[i], &mappings));
		vec_each(mapping, &mappings)
			TRY(intmap_put(&entries->mapped, mapping->file.inode, entries));
	}
	return NULL;
}

void named_entries_release(struct named_entries *entries)
{
	intmap_release(&entries->mapped);
	uprobe_table_release(&entries->table);
	ledger_release(&entries->ledger);
	vec_free(&entries->taken);
	arena_release(&entries->arena);
	intmap_release(&entries->taken_events);
}

/* `sdt add` may have named the binary by a descriptor, which is long closed. */
static const char *path_of(const struct named_entries *entries, const struct uprobe_entry *entry)
{
	const struct ledger_record *added = ledger_find(
		&entries->ledger, uprobe_table_find(&entries->table, entry->group, entry->event));

	return added ? added->path : entry->path;
}

struct sdt_error *named_entries_search_binaries(const struct named_entries *entries)
{
	struct entry_name found;

	vec_each(spec, entries->specs)
		vec_each(entry, &entries->table)
			if (entry_matches(spec, entry, &found))
				TRY(selection_search_file(entries->selection,
							  path_of(entries, entry)));
	return NULL;
}

static struct sdt_error *take(struct named_entries *entries, const struct spec *spec,
			      struct uprobe_entry entry, const struct entry_name *found)
{
	const struct uprobe_event *event =
		uprobe_table_find(&entries->table, entry.group, entry.event);
	struct named_entry taken;

	selection_mark_matched(entries->selection, spec);
	if (intmap_get(&entries->taken_events, (uintptr_t)event))
		return NULL;
	TRY(intmap_put(&entries->taken_events, (uintptr_t)event, entries));
	if (uprobe_event_has_string(event))
		return error_hint(
			error_new(ERROR_FAILED,
				  "the event %s/%s fetches a ':string', and a long one can "
				  "damage the kernel",
				  entry.group, entry.event),
			"name the binary with -b, and sdt makes an event of its own");
	notify(entries->notifier, NOTICE_WARNING,
	       "%s/%s is recorded with the fields that it has, under their names%s; the probe may "
	       "have other sites, and its provider other probes, which -b BINARY would find",
	       entry.group, entry.event, spec->has_arguments ? " and not as typed" : "");
	entry.path = path_of(entries, &entry);
	taken = (struct named_entry){
		entry, found->provider, arena_strdup(&entries->arena, found->name),
		arena_printf(&entries->arena, "%s:%s", found->provider, found->name)
	};
	TRY_ALLOC(taken.name && taken.probe);
	return vec_push(&entries->taken, taken);
}

static bool is_in_reach(const struct named_entries *entries, const struct uprobe_entry *entry)
{
	struct stat status;

	return !entries->is_confined || (stat(path_of(entries, entry), &status) == 0 &&
					 intmap_get(&entries->mapped, status.st_ino));
}

static bool fits_a_trace(const struct uprobe_entry *entry)
{
	for (size_t i = 0; i < entry->field_count; i++)
		if (uprobe_field_is_text_buffer(&entry->fields[i]))
			return false;
	return entry->field_count <= OPERANDS_MAX;
}

static bool asks_for_entries(const struct named_entries *entries, const struct spec *spec)
{
	struct entry_name found;

	vec_each(entry, &entries->table)
		if (entry_matches(spec, entry, &found) && !fits_a_trace(entry))
			return false;
	return spec->perf_spelling && !spec->has_arguments && !entries->wants_stacks;
}

struct sdt_error *named_entries_take(struct named_entries *entries, bool only_if_asked)
{
	struct entry_name found;

	vec_each(spec, entries->specs) {
		if (!entries->may_take || selection_is_matched(entries->selection, spec) ||
		    (only_if_asked && !asks_for_entries(entries, spec)))
			continue;
		vec_each(entry, &entries->table)
			if (entry_matches(spec, entry, &found) && is_in_reach(entries, entry))
				TRY(take(entries, spec, *entry, &found));
	}
	return NULL;
}
