/* Whether --latency and --match fit the trace, and what to type if its hits did not pair well. */
#include <stdarg.h>

#include "base/escape.h"
#include "calls/pairs/pair_table.h"

#define PROBES_IN_HINT 8
#define ID_ADVICE "Pass an id to both probes, and name it in the spec: -e 'PROBE(id)'."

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

/* A pair that the user named must have --match on both sides; of the others, at least one. */
static struct sdt_error *check_match(const struct pair_table *table)
{
	const struct pair_entry *lacking = NULL;

	TRY(key_check(table->match, "--match"));
	vec_each(each, &table->entries) {
		const struct pair_entry *entry = *each;

		if (entry->is_matched && !entry->pair.has_rule && !table->rules->count)
			return NULL;
		if (!entry->is_matched && !entry->is_ignored && !lacking)
			lacking = entry;
	}
	for (const struct role *role = lacking ? lacking->roles : NULL; role;
	     role = role->next_of_entry) {
		const char *name = site_lacks_part(role->site, table->match);

		if (name)
			return error_hint(error_new(ERROR_USAGE, "--match: %s has no argument '%s'",
						    role->site->probe, name),
					  "give it that name in the spec when you record");
	}
	return NULL;
}

struct sdt_error *pair_table_check(const struct pair_table *table)
{
	for (uint8_t i = 0; i < table->rules->count; i++)
		vec_each(spec, &table->rules->lists[i])
			TRY(check_probe(table, spec));
	return check_match(table);
}

/* Names come from the trace, and are not trusted. */
static void put_advice(struct buf *out, const char *first, ...)
{
	va_list texts;

	va_start(texts, first);
	for (const char *text = first; text; text = va_arg(texts, const char *))
		escape_terminal(out, text, strlen(text));
	va_end(texts);
	buf_putc(out, '\n');
}

void pair_advice(struct buf *out, const struct pair *pair)
{
	const struct pair_entry *entry = (const struct pair_entry *)pair;
	const struct pair_habits *habits = &entry->habits;

	if (habits->refusals * 10 > habits->timed)
		put_advice(out, "Ends find no begin, since their texts named '",
			   habits->refused_text, "' differ. Add --match ",
			   habits->agreeing_argument ?: "tid",
			   habits->agreeing_argument ? " to pair them by that argument."
						     : " to pair them by their thread alone.",
			   NULL);
	if (pair_has_strays(entry))
		put_advice(out,
			   "Its calls end in other threads, and no argument says which begin an "
			   "end belongs to, so any times are guesses. " ID_ADVICE,
			   NULL);
	else if (habits->has_cut_twins)
		put_advice(out,
			   "Calls were open together whose texts are equal up to where they were "
			   "cut, so some times are guesses. Record with a larger --max-string.",
			   NULL);
	else if (habits->has_twins)
		put_advice(out,
			   "Calls were open together and nothing tells them apart, so their times "
			   "are guesses. " ID_ADVICE,
			   NULL);
	if (habits->unended && *entry->declared->hint)
		put_advice(out, "Some calls have no end: ", entry->declared->hint, ".", NULL);
	else if (habits->unended > 1 && !habits->timed && !habits->lone_ends && pair->end &&
		 !pair->is_status && !*entry->declared->holder)
		put_advice(out, "The program never fired ", pair->end,
			   ". If another probe ends these calls, record it and add --latency "
			   "BEGIN,END.",
			   NULL);
}
