#include "record/named_entries.h"

#include "engine/tracefs/named_event.h"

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

	if (entry->is_return || length >= NAME_SIZE ||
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

struct sdt_error *named_entries_read(const struct search *search, struct named_entries *entries)
{
	error_free(ledger_read(&entries->ledger)); /* it only improves on the listed paths */
	return uprobe_table_read(search->tracefs, &entries->table);
}

void named_entries_release(struct named_entries *entries)
{
	uprobe_table_release(&entries->table);
	ledger_release(&entries->ledger);
	intmap_release(&entries->taken);
}

/* `sdt add` may have named the binary by a descriptor, which is long closed. */
static const char *path_of(const struct named_entries *entries, const struct uprobe_entry *entry)
{
	const struct ledger_record *added = ledger_find(
		&entries->ledger, uprobe_table_find(&entries->table, entry->group, entry->event));

	return added ? added->path : entry->path;
}

struct sdt_error *named_entries_search_binaries(const struct search *search,
						const struct named_entries *entries)
{
	struct entry_name found;

	vec_each(spec, &search->options->specs)
		vec_each(entry, &entries->table)
			if (entry_matches(spec, entry, &found))
				TRY(selection_search_file(search->selection,
							  path_of(entries, entry)));
	return NULL;
}

static struct sdt_error *borrow(const struct search *search, struct named_entries *entries,
				const struct spec *spec, struct uprobe_entry entry,
				const struct entry_name *found)
{
	const struct uprobe_event *event =
		uprobe_table_find(&entries->table, entry.group, entry.event);

	selection_mark_matched(search->selection, spec);
	if (intmap_get(&entries->taken, (uintptr_t)event))
		return NULL;
	TRY(intmap_put(&entries->taken, (uintptr_t)event, entries));
	if (uprobe_event_has_string(event))
		return error_hint(
			error_new(ERROR_FAILED,
				  "the event %s/%s fetches a ':string', and a long one can "
				  "damage the kernel",
				  entry.group, entry.event),
			"name the binary with -b, and sdt makes an event of its own");
	notify(search->notifier, NOTICE_WARNING,
	       "%s/%s is recorded with the fields that it has, under their names%s; the probe may "
	       "have other sites, and its provider other probes, which -b BINARY would find",
	       entry.group, entry.event, spec->has_arguments ? " and not as typed" : "");
	entry.path = path_of(entries, &entry);
	return probes_add_event(search->probes, &entry, found->provider, found->name);
}

static bool asks_for_entries(const struct search *search, const struct named_entries *entries,
			     const struct spec *spec)
{
	struct entry_name found;

	vec_each(entry, &entries->table)
		if (entry_matches(spec, entry, &found) &&
		    named_event_field_count(entry) < entry->field_count)
			return false;
	return spec->perf_spelling && !spec->has_arguments && !search->options->capture.stack;
}

struct sdt_error *named_entries_borrow(const struct search *search, struct named_entries *entries,
				       bool only_if_asked)
{
	struct entry_name found;

	vec_each(spec, &search->options->specs) {
		if (search->options->no_reuse || selection_is_matched(search->selection, spec) ||
		    (only_if_asked && !asks_for_entries(search, entries, spec)))
			continue;
		vec_each(entry, &entries->table)
			if (entry_matches(spec, entry, &found))
				TRY(borrow(search, entries, spec, *entry, &found));
	}
	return NULL;
}
