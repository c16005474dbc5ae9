/* Pairs that follow from the names of two probes, such as query__start and query__done. */
#include "calls/pairs/pair_table.h"
#include "select/spec/partners.h"

static struct sdt_error *add_role_by_name(struct pair_table *table, struct site_roles *roles)
{
	const struct probe_entry *probe = roles->probe;

	return pair_table_add_role(
		table, roles,
		(struct role){ probe->by_name, .begins = probe->begins, .ends = !probe->begins });
}

static struct sdt_error *take_probe(struct pair_table *table, struct probe_entry *probe,
				    struct pair_entry *entry, bool begins)
{
	probe->by_name = entry;
	probe->begins = begins;
	*(begins ? &entry->pair.begin : &entry->pair.end) = probe->sites->site->probe;
	for (struct site_roles *roles = probe->sites; roles; roles = roles->next_of_probe)
		TRY(add_role_by_name(table, roles));
	return NULL;
}

static struct probe_entry *untaken_probe(struct pair_table *table, struct buf *name, size_t stem,
					 const char *word)
{
	struct probe_entry *probe;

	name->size = MIN(stem, name->size);
	buf_puts(name, word);
	probe = strmap_get(&table->probes, name->data, name->size);
	return probe && !probe->is_taken ? probe : NULL;
}

static struct sdt_error *try_endings(struct pair_table *table, struct site_roles *roles,
				     const struct endings *words)
{
	const char *probe = roles->site->probe;
	size_t begin_stem = probe_stem_before(probe, words->begin);
	size_t stem = MAX(begin_stem, probe_stem_before(probe, words->end));
	struct probe_entry *begin, *end;
	AUTO(buf) name = { 0 };
	struct pair_entry *entry;

	if (!stem)
		return NULL;
	roles->may_begin |= begin_stem > 0;
	buf_puts(&name, probe);
	begin = untaken_probe(table, &name, stem, words->begin);
	end = untaken_probe(table, &name, stem, words->end);
	TRY(buf_check(&name));
	if (!begin || !end)
		return NULL;
	TRY(pair_table_add_entry(table, &entry));
	TRY(take_probe(table, begin, entry, true));
	TRY(take_probe(table, end, entry, false));
	TRY_ALLOC(entry->pair.name = pair_name(&table->arena, entry->pair.begin, entry->pair.end));
	return NULL;
}

struct sdt_error *pair_table_settle_by_name(struct pair_table *table)
{
	for (size_t id = table->settled_sites; id < table->sites.count; id++)
		if (table->sites.items[id]->probe->by_name)
			TRY(add_role_by_name(table, table->sites.items[id]));
	for (size_t i = 0; partner_endings(i); i++)
		for (size_t id = table->settled_sites; id < table->sites.count; id++)
			TRY(try_endings(table, table->sites.items[id], partner_endings(i)));
	return NULL;
}
