/*
 * Pairs come from three sources: the rules of --latency, the declarations in the trace, and the
 * names of the probes. The last two take only probes that an earlier source has left, and only
 * once the trace has a site for the begin and for an end, whichever of them comes last.
 */
#include "calls/pairs/pair_table.h"

struct declared_pair {
	const struct trace_pair *text;
	struct specs begin, ends, failing_ends, done, until;
	struct pair_entry *entry; /* NULL until the trace has its probes */
	bool has_begin, has_end;
	size_t seen_sites;
};

struct sdt_error *pair_table_add_site(struct pair_table *table, const struct trace_site *site)
{
	struct probe_entry *probe = strmap_get(&table->probes, site->probe, strlen(site->probe));
	struct site_roles *roles;

	if (site->id != table->sites.count)
		return error_new(ERROR_DAMAGED, "site %u of the trace is out of order", site->id);
	if (!probe) {
		TRY_ALLOC(probe = arena_alloc(&table->arena, 1, sizeof(*probe)));
		TRY(strmap_put(&table->probes, site->probe, strlen(site->probe), probe));
	}
	TRY_ALLOC(roles = arena_alloc(&table->arena, 1, sizeof(*roles)));
	*roles = (struct site_roles){ .site = site, .probe = probe, .next_of_probe = probe->sites };
	roles->error = roles->transaction = roles->serves = NO_ARGUMENT;
	roles->holder = roles->may_hold = roles->lasting = NO_ARGUMENT;
	probe->sites = roles;
	table->is_settled = false;
	return vec_push(&table->sites, roles);
}

static struct sdt_error *parse_key(struct key *key, const char *text)
{
	return *text ? key_parse(key, text) : NULL;
}

static struct sdt_error *parse_declared(struct declared_pair *declared)
{
	const struct trace_pair *text = declared->text;
	AUTO(key) key = { 0 };
	AUTO(key) identity = { 0 };
	AUTO(key) undone_key = { 0 };

	TRY(pair_probes_parse(&declared->begin, text->begin));
	TRY(pair_probes_parse(&declared->ends, text->ends));
	TRY(pair_probes_parse(&declared->failing_ends, text->failing_ends));
	TRY(pair_probes_parse(&declared->done, text->done));
	TRY(pair_probes_parse(&declared->until, text->until));
	TRY(parse_key(&key, text->key));
	TRY(parse_key(&undone_key, text->undone_key));
	return parse_key(&identity, text->identity);
}

static void declared_pair_release(struct declared_pair *declared)
{
	specs_release(&declared->begin);
	specs_release(&declared->ends);
	specs_release(&declared->failing_ends);
	specs_release(&declared->done);
	specs_release(&declared->until);
}

struct sdt_error *pair_table_declare(struct pair_table *table, const struct trace_pair *pair)
{
	struct declared_pair declared = { .text = pair };
	AUTO_PTR(sdt_error) error = parse_declared(&declared);

	table->is_settled = false;
	if (!error)
		error = vec_push(&table->declared, declared);
	if (error)
		declared_pair_release(&declared);
	if (!error || error->kind != ERROR_USAGE)
		return TAKE(error);
	return error_new(ERROR_DAMAGED, "the trace's pair '%s' is malformed: %s", pair->name,
			 error->message);
}

static struct sdt_error *take_declaration(struct pair_entry *entry, const struct trace_pair *text)
{
	entry->declared = text;
	entry->pair.words = text->words;
	entry->declared_key.normalize = text->normalize;
	TRY(parse_key(&entry->declared_key, text->key));
	key_keep_verbatim(&entry->declared_key, text->context);
	return parse_key(&entry->declared_identity, text->identity);
}

/* The probe's own name while it is the only one that matches; from the second on, the patterns. */
static struct sdt_error *name_side(struct pair_table *table, const char **side, const char *probe,
				   const struct specs *specs)
{
	AUTO(buf) patterns = { 0 };

	if (!*side || strcmp(*side, probe) == 0) {
		*side = probe;
		return NULL;
	}
	vec_each(spec, specs)
		buf_printf(&patterns, "%s%s", patterns.size ? "," : "", pair_probe_as_typed(spec));
	TRY(buf_check(&patterns));
	TRY_ALLOC(*side = arena_strdup(&table->arena, buf_text(&patterns)));
	return NULL;
}

static bool matches(const struct specs *specs, const struct site_roles *roles)
{
	return specs_match(specs, roles->site->provider, roles->site->name);
}

/* `role` has the entry, and whether the site ends a call only if one is open. */
static struct sdt_error *offer_site(struct pair_table *table, struct role role,
				    struct site_roles *roles, const struct specs *begin,
				    const struct specs *ends)
{
	struct pair_entry *entry = role.entry;

	role.begins = matches(begin, roles);
	role.ends = role.ends_if_open || matches(ends, roles);
	if (role.begins)
		TRY(name_side(table, &entry->pair.begin, roles->site->probe, begin));
	if (role.ends && !(role.ends_if_open && entry->pair.end))
		TRY(name_side(table, &entry->pair.end, roles->site->probe, ends));
	roles->probe->has_rule |= role.begins && entry->pair.has_rule;
	return role.begins || role.ends ? pair_table_add_role(table, roles, role) : NULL;
}

static bool any_site_matches(const struct pair_table *table, const struct specs *some,
			     const struct specs *others)
{
	vec_each(roles, &table->sites)
		if (matches(some, *roles) && matches(others, *roles))
			return true;
	return false;
}

/* A rule that names the probes of a declared pair gets its identity and its key. */
static struct sdt_error *add_rule_entry(struct pair_table *table, const struct specs *begin,
					const struct specs *ends)
{
	struct pair_entry *entry;

	TRY(pair_table_add_entry(table, &entry));
	vec_each(declared, &table->declared)
		if (!declared->done.count && any_site_matches(table, begin, &declared->begin) &&
		    any_site_matches(table, ends, &declared->ends))
			return take_declaration(entry, declared->text);
	return NULL;
}

static struct sdt_error *settle_rule(struct pair_table *table, uint8_t index)
{
	const struct specs *rule = &table->rules->lists[index];
	const struct specs begin = { .items = rule->items, .count = 1 };
	const struct specs ends = { .items = rule->items + 1, .count = rule->count - 1 };
	struct pair_entry *entry;
	struct pair *pair;

	if (index == table->entries.count)
		TRY(add_rule_entry(table, &begin, &ends));
	entry = table->entries.items[index];
	for (size_t id = table->settled_sites; id < table->sites.count; id++)
		TRY(offer_site(table, (struct role){ .entry = entry }, table->sites.items[id],
			       &begin, &ends));
	pair = &entry->pair;
	pair->name = pair->begin ? pair->begin : pair->end;
	if (pair->begin && pair->end)
		TRY_ALLOC(pair->name = pair_name(&table->arena, pair->begin, pair->end));
	return NULL;
}

static bool takes_other_pairs(const struct pair_table *table)
{
	return !table->rules->count || table->rules->others != OTHERS_IGNORED;
}

static struct sdt_error *add_declared_entry(struct pair_table *table,
					    struct declared_pair *declared)
{
	const struct trace_pair *text = declared->text;
	struct pair_entry *entry;

	TRY(pair_table_add_entry(table, &entry));
	declared->entry = entry;
	entry->pair.name = text->name;
	TRY(take_declaration(entry, text));
	if (!declared->done.count)
		return NULL;
	entry->pair.end = text->begin;
	TRY(pair_table_add_entry(table, &entry->undone));
	entry->pair.is_status = entry->undone->pair.is_status = true;
	entry->undone->pair.name = *text->undone_name ? text->undone_name : text->name;
	entry->undone->pair.begin = entry->undone->pair.end = text->begin;
	return parse_key(&entry->undone->declared_key, text->undone_key);
}

static struct sdt_error *offer_to_declared(struct pair_table *table,
					   const struct declared_pair *declared,
					   struct site_roles *roles)
{
	struct role role = { declared->entry, .ends_if_open = matches(&declared->until, roles) };

	if (!declared->done.count) {
		role.ends_if_open |=
			declared->until.count && matches(&declared->failing_ends, roles);
		return offer_site(table, role, roles, &declared->begin, &declared->ends);
	}
	role.begins = matches(&declared->begin, roles);
	role.ends = role.begins || role.ends_if_open ||
		    (!roles->fails && matches(&declared->ends, roles));
	role.marks_done = matches(&declared->done, roles);
	if (role.begins)
		TRY(name_side(table, &role.entry->pair.begin, roles->site->probe,
			      &declared->begin));
	return role.ends || role.marks_done ? pair_table_add_role(table, roles, role) : NULL;
}

static void find_argument(struct site_roles *roles, const char *name, uint8_t *index)
{
	enum key_source source = *name ? key_source_of(roles->site, name) : SOURCE_NONE;

	if (source < SOURCE_NONE) {
		*index = (uint8_t)source;
		roles->tells = true;
	}
}

/* A declaration gives a meaning to arguments of those names in all probes of its provider. */
static void find_told_arguments(struct site_roles *roles, const struct trace_pair *text)
{
	const struct trace_site *site = roles->site;
	size_t size = strlen(site->provider);

	if (strncmp(text->name, site->provider, size) != 0 || text->name[size] != ':')
		return;
	find_argument(roles, text->error, &roles->error);
	find_argument(roles, text->transaction, &roles->transaction);
	find_argument(roles, text->serves, &roles->serves);
	find_argument(roles, text->holder, &roles->holder);
	find_argument(roles, text->may_hold, &roles->may_hold);
	find_argument(roles, text->lasting, &roles->lasting);
	for (const char *at = text->context; *at; at += size + (at[size] == ',')) {
		size = strcspn(at, ",");
		for (uint8_t i = 0; i < site->argument_count; i++)
			if (word_is((struct word){ at, size }, site->arguments[i].name))
				roles->context |= 1U << i;
	}
	roles->tells |= roles->context != 0;
}

static struct sdt_error *settle_declared(struct pair_table *table, struct declared_pair *declared)
{
	size_t id = declared->seen_sites;

	for (; declared->seen_sites < table->sites.count; declared->seen_sites++) {
		struct site_roles *roles = table->sites.items[declared->seen_sites];
		bool begins = takes_other_pairs(table) && !roles->probe->has_rule &&
			      matches(&declared->begin, roles);

		roles->fails |= matches(&declared->failing_ends, roles);
		roles->may_begin |= begins;
		declared->has_begin |= begins;
		declared->has_end |= declared->done.count || matches(&declared->ends, roles) ||
				     matches(&declared->until, roles);
		find_told_arguments(roles, declared->text);
		table->has_holders |=
			roles->holder != NO_ARGUMENT || roles->may_hold != NO_ARGUMENT;
	}
	if (!declared->entry && declared->has_begin && declared->has_end) {
		TRY(add_declared_entry(table, declared));
		id = 0;
	}
	for (; declared->entry && id < table->sites.count; id++)
		TRY(offer_to_declared(table, declared, table->sites.items[id]));
	return NULL;
}

static struct sdt_error *settle_entry(struct pair_table *table, struct pair_entry *entry)
{
	if (entry->has_new_roles)
		pair_choose_identity(table, entry);
	while (entry->declared_key.count && entry->bound_sites < table->sites.count)
		TRY(key_bind(&entry->declared_key, table->sites.items[entry->bound_sites++]->site));
	return NULL;
}

struct sdt_error *pair_table_settle(struct pair_table *table)
{
	for (uint8_t i = 0; i < table->rules->count; i++)
		TRY(settle_rule(table, i));
	vec_each(declared, &table->declared)
		TRY(settle_declared(table, declared));
	if (takes_other_pairs(table))
		TRY(pair_table_settle_by_name(table));
	vec_each(entry, &table->entries)
		TRY(settle_entry(table, *entry));
	table->settled_sites = table->sites.count;
	table->is_settled = true;
	return NULL;
}

void pair_table_release(struct pair_table *table)
{
	vec_each(entry, &table->entries) {
		key_release(&(*entry)->declared_key);
		key_release(&(*entry)->declared_identity);
	}
	vec_each(declared, &table->declared)
		declared_pair_release(declared);
	vec_free(&table->entries);
	vec_free(&table->sites);
	vec_free(&table->declared);
	strmap_release(&table->probes);
	arena_release(&table->arena);
}
