/* Whether --latency and --match fit the trace. Only its end can tell, since sites may come late. */
#include "calls/pair_table.h"

#define PROBES_IN_HINT 8

static struct sdt_error *check_probe(const struct pair_table *table, const struct spec *spec)
{
	AUTO(buf) names = { 0 };
	struct sdt_error *error;

	vec_each(roles, &table->sites)
		if (spec_matches(spec, (*roles)->site->provider, (*roles)->site->name))
			return NULL;
	error = error_new(ERROR_USAGE, "--latency: the trace has no probe '%s'",
			  pair_probe_as_typed(spec));
	if (!table->probes.count || table->probes.count > PROBES_IN_HINT)
		return error_hint(error, "'sdt info' lists the probes that were recorded");
	vec_each(roles, &table->sites)
		if (!(*roles)->next_of_probe)
			buf_printf(&names, "%s%s", names.size ? ", " : "", (*roles)->site->probe);
	return error_hint(error, "it has %s", buf_text(&names));
}

static const char *lacking_part(const struct key *match, const struct trace_site *site)
{
	for (uint8_t i = 0; i < match->count; i++)
		if (key_source_of(site, match->names[i]) == SOURCE_NONE)
			return match->names[i];
	return NULL;
}

/* A pair that the user named must have --match on both sides; of the others, at least one. */
static struct sdt_error *check_match(const struct pair_table *table,
				     const struct notifier *notifier)
{
	size_t count = table->entries.count, lacking_count = 0;
	AUTO_FREE const struct trace_site **lacking = calloc(count + 1, sizeof(*lacking));

	TRY(key_check(table->match, "--match"));
	TRY_ALLOC(lacking);
	vec_each(roles, &table->sites) {
		for (const struct role *role = (*roles)->first; role; role = role->next) {
			uint32_t index = role->entry->pair.index;

			if (role->entry->match == table->match && !lacking[index] &&
			    lacking_part(table->match, (*roles)->site)) {
				lacking[index] = (*roles)->site;
				lacking_count++;
			}
		}
	}
	for (size_t i = 0; i < count; i++) {
		const char *name = lacking[i] ? lacking_part(table->match, lacking[i]) : NULL;

		if (name && (table->entries.items[i]->pair.has_rule || lacking_count == count))
			return error_hint(error_new(ERROR_USAGE, "--match: %s has no argument '%s'",
						    lacking[i]->probe, name),
					  "give it that name in the spec when you record");
		if (name)
			notify(notifier, NOTICE_WARNING,
			       "--match: %s has no argument '%s', so its hits are unmatched",
			       lacking[i]->probe, name);
	}
	return NULL;
}

struct sdt_error *pair_table_check(const struct pair_table *table, const struct notifier *notifier)
{
	for (uint8_t i = 0; i < table->rules->count; i++)
		vec_each(spec, &table->rules->lists[i])
			TRY(check_probe(table, spec));
	return check_match(table, notifier);
}
