/* The roles of a pair's sites, and the arguments by which their hits are compared. */
#include "calls/pairs/pair_table.h"

/* An argument of this name that a begin and its ends share identifies the call. */
#define ID_ARGUMENT "id"

struct sdt_error *pair_table_add_entry(struct pair_table *table, struct pair_entry **added)
{
	struct pair_entry *entry = arena_alloc(&table->arena, 1, sizeof(*entry));
	const struct trace_pair nothing = pair_empty();

	TRY_ALLOC(*added = entry);
	TRY_ALLOC(entry->declared = arena_copy(&table->arena, &nothing, sizeof(nothing)));
	entry->pair.index = (uint32_t)table->entries.count;
	entry->pair.key = table->by->count ? table->by : &entry->declared_key;
	entry->pair.has_rule = entry->pair.index < table->rules->count;
	entry->is_ignored = table->rules->count && !entry->pair.has_rule;
	entry->is_transparent = entry->is_ignored && table->rules->others == OTHERS_FOR_ARGUMENTS;
	TAILQ_INIT(&entry->unhashed);
	return vec_push(&table->entries, entry);
}

struct sdt_error *pair_table_add_role(struct pair_table *table, struct site_roles *roles,
				      struct role wanted)
{
	struct role *role = arena_copy(&table->arena, &wanted, sizeof(wanted));
	struct pair_entry *entry = wanted.entry;

	TRY_ALLOC(role);
	role->site = roles->site;
	role->next = roles->first;
	role->next_of_entry = entry->roles;
	roles->first = entry->roles = role;
	roles->begins |= role->begins;
	roles->has_status |= entry->undone != NULL;
	roles->probe->is_taken |= role->begins || (role->ends && !role->ends_if_open);
	entry->has_new_roles = true;
	entry->pair.sees_earlier |= role->begins && roles->site->is_state;
	return NULL;
}

const char *site_lacks_part(const struct trace_site *site, const struct key *key)
{
	for (uint8_t i = 0; i < key->count; i++)
		if (key_source_of(site, key->names[i]) == SOURCE_NONE)
			return key->names[i];
	return NULL;
}

static bool has_part(const struct key *key, const char *name)
{
	for (uint8_t i = 0; i < key->count; i++)
		if (strcmp(key->names[i], name) == 0)
			return true;
	return false;
}

/* Lets the site's argument at `index` be compared with those of the same name in the pair. */
static void add_argument(struct role *role, uint8_t index, const char *name)
{
	struct pair_entry *entry = role->entry;
	bool is_buffer = value_type_is_buffer(role->site->arguments[index].type);
	uint8_t slot = 0;

	while (slot < entry->argument_count && (strcmp(entry->argument_names[slot], name) != 0 ||
						(entry->buffers >> slot & 1) != is_buffer))
		slot++;
	if (slot == PAIR_ARGUMENTS_MAX)
		return;
	entry->argument_count += slot == entry->argument_count;
	entry->argument_names[slot] = name;
	entry->buffers |= (argument_set)is_buffer << slot;
	if (argument_position((struct word){ name, strlen(name) }) < 0)
		entry->named |= 1U << slot;
	role->arguments.set |= 1U << slot;
	role->arguments.at[slot] = index;
}

/* Those of the given identity, or else all. */
static void add_arguments(struct role *role, const struct key *given)
{
	const struct trace_site *site = role->site;

	for (uint8_t i = 0; i < given->count; i++) {
		enum key_source source = key_source_of(site, given->names[i]);

		if (source < SOURCE_NONE)
			add_argument(role, (uint8_t)source, given->names[i]);
	}
	/* From one hit of a probe to its next, the arguments are expected to change. */
	for (uint8_t i = 0; !given->count && role->begins != role->ends && i < site->argument_count;
	     i++)
		add_argument(role, i, site->arguments[i].name);
}

static bool is_compared(const struct role *role)
{
	return (role->begins || !role->ends_if_open) && !role->entry->undone;
}

static bool fits_match(const struct key *match, const struct pair_entry *entry)
{
	for (const struct role *role = entry->roles; role; role = role->next_of_entry)
		if (is_compared(role) && site_lacks_part(role->site, match))
			return false;
	return match->count && !entry->undone;
}

void pair_choose_identity(const struct pair_table *table, struct pair_entry *entry)
{
	const struct key *given;
	argument_set common = UINT32_MAX;

	entry->has_new_roles = false;
	entry->is_matched = fits_match(table->match, entry);
	given = entry->is_matched ? table->match : &entry->declared_identity;
	entry->argument_count = 0;
	entry->buffers = entry->named = 0;
	for (struct role *role = entry->roles; role; role = role->next_of_entry) {
		role->arguments = (struct role_arguments){ .entry = entry };
		if (is_compared(role))
			add_arguments(role, given);
		if (is_compared(role) || role->begins)
			common &= role->arguments.set;
	}
	entry->has_given_identity = given->count;
	entry->decisive = given->count ? UINT32_MAX : entry->buffers & entry->named;
	for (uint8_t slot = 0; !given->count && slot < entry->argument_count; slot++) {
		if (common >> slot & 1 && strcmp(entry->argument_names[slot], ID_ARGUMENT) == 0) {
			entry->decisive = common = 1U << slot;
			entry->has_given_identity = true;
		}
	}
	entry->identity = has_part(given, "tid") || entry->declared->recursive ? 0 : common;
	entry->crosses_processes = entry->is_matched && !has_part(given, "pid");
}

/* Whether the site has every argument of the pair's identity. Positions mean nothing to others. */
static bool find_identity(const struct trace_site *site, struct role_arguments *found)
{
	const struct pair_entry *entry = found->entry;

	for (uint8_t slot = 0; slot < entry->argument_count; slot++) {
		enum key_source source = key_source_of(site, entry->argument_names[slot]);

		if (entry->identity >> slot & 1 && source < SOURCE_NONE &&
		    (entry->named >> slot & 1 || entry->has_given_identity) &&
		    value_type_is_buffer(site->arguments[source].type) ==
			    (entry->buffers >> slot & 1)) {
			found->set |= 1U << slot;
			found->at[slot] = (uint8_t)source;
		}
	}
	return found->set && found->set == entry->identity;
}

struct sdt_error *role_find_carried(struct pair_table *table, struct role *role)
{
	role->carried = NULL;
	role->carried_sites = table->sites.count;
	vec_each(entry, &table->entries) {
		struct role_arguments found = { *entry, .next = role->carried };

		if (*entry != role->entry && find_identity(role->site, &found))
			TRY_ALLOC(role->carried = arena_copy(&table->arena, &found, sizeof(found)));
	}
	return NULL;
}
