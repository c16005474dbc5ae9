#include "record/sites.h"

#include <inttypes.h>

#include "base/units.h"
#include "engine/patched.h"
#include "select/spec/partners.h"

#define SITES_ARMED_MAX 65535

struct sites {
	struct engine *engine;
	const struct target *target;
	struct filter *filter;
	const struct signatures *signatures;
	struct rules *rules;
	VEC(struct shown_site *) shown;
	const struct notifier *notifier;
	VEC(struct armed_site *) list;
	size_t armed_count, refused_count;
	bool filters_by_call;
	size_t taken_sites, taken_entries; /* of the search's */
	struct strmap warned;
	struct arena arena;
};

struct sdt_error *sites_new(struct engine *engine, const struct target *target,
			    struct filter *filter, const struct signatures *signatures,
			    const struct notifier *notifier, struct sites **sites)
{
	TRY_ALLOC(*sites = calloc(1, sizeof(**sites)));
	**sites = (struct sites){ .engine = engine,
				  .target = target,
				  .filter = filter,
				  .signatures = signatures,
				  .notifier = notifier };
	return rules_new(signatures, notifier, &(*sites)->rules);
}

void sites_free(struct sites *sites)
{
	vec_each(shown, &sites->shown)
		bound_filter_free((*shown)->filter);
	vec_free(&sites->shown);
	rules_free(sites->rules);
	vec_free(&sites->list);
	strmap_release(&sites->warned);
	arena_release(&sites->arena);
	free(sites);
}

/* Sites of one probe mostly have the same trouble, which is said once. */
static struct sdt_error *warn_once(struct sites *sites, struct buf *text)
{
	TRY(buf_check(text));
	if (strmap_get(&sites->warned, text->data, text->size))
		return NULL;
	notify(sites->notifier, NOTICE_WARNING, "%s", buf_text(text));
	return strmap_put(&sites->warned, text->data, text->size, sites);
}

static struct sdt_error *warn_of_gaps(struct sites *sites, const struct armed_site *site)
{
	AUTO(buf) text = { 0 };

	for (uint8_t i = 0; i < site->trace.argument_count; i++) {
		const struct argument_gap *argument = &site->gaps[i];

		if (!argument->unavailable && !argument->caveat)
			continue;
		text.size = 0;
		/* Rules read many values that are not the user's, mostly with the same trouble. */
		if (site->shown->rules)
			buf_printf(&text, "%s: a value that its signature reads ",
				   site->trace.provider);
		else
			buf_printf(&text, "%s: %s ", site->trace.probe,
				   site->trace.arguments[i].name);
		if (!argument->unavailable)
			buf_puts(&text, argument->caveat);
		else if (site->shown->rules)
			buf_printf(&text, "will be null: %s", argument->unavailable);
		else
			buf_printf(&text, "will be null where it is '%s': %s",
				   site->wanted->arguments[i].reading.at.operand->text,
				   argument->unavailable);
		TRY(warn_once(sites, &text));
	}
	if (!site->no_stack)
		return NULL;
	text.size = 0;
	buf_printf(&text, "%s will have no stacks: %s", site->trace.probe, site->no_stack);
	return warn_once(sites, &text);
}

struct sdt_error *sites_show(struct sites *sites, const struct binary *binary,
			     const struct trace_site *fetched, struct shown_site **shown)
{
	const struct trace_site *trace;

	TRY_ALLOC(*shown = arena_alloc(&sites->arena, 1, sizeof(**shown)));
	TRY(vec_push(&sites->shown, *shown));
	(*shown)->trace = *fetched;
	trace = &(*shown)->trace;
	if (binary)
		TRY(rules_bind(sites->rules, binary, *shown));
	if (!sites->filter || (*shown)->is_hidden)
		return NULL;
	return filter_bind(sites->filter, trace->arguments, trace->positions, trace->argument_count,
			   &(*shown)->filter);
}

static struct sdt_error *add(struct sites *sites, const struct armed_site *found)
{
	struct armed_site *site;

	if (sites->list.count == SITES_ARMED_MAX)
		return error_hint(
			error_new(ERROR_LIMIT, "more than %d sites are selected", SITES_ARMED_MAX),
			"select fewer probes");
	TRY_ALLOC(site = arena_copy(&sites->arena, found, sizeof(*found)));
	site->trace.id = (uint32_t)sites->list.count;
	TRY(vec_reserve(&sites->list, sites->list.count + 1));
	TRY(sites->engine->type->plan(sites->engine, site));
	if (site->refusal) {
		sites->refused_count += !site->is_implied;
		notify(sites->notifier, NOTICE_WARNING,
		       "a site of %s is not armed, at %#" PRIx64 " in %s: %s", site->trace.probe,
		       site->trace.address, site->trace.binary, site->refusal);
		return NULL;
	}
	TRY(sites_show(sites, site->wanted ? site->wanted->binary : NULL, &site->trace,
		       &site->shown));
	site->shown->is_hidden |= site->is_implied;
	/* Rules must see every hit, so an engine filters only where there are none. */
	site->filter = site->shown->rules || site->has_names ? NULL : site->shown->filter;
	TRY(warn_of_gaps(sites, site));
	return vec_push(&sites->list, site);
}

struct trace_site sites_describe(const struct wanted_site *wanted)
{
	const struct site *site = wanted->site;
	struct trace_site trace = { .provider = site->provider,
				    .name = site->name,
				    .probe = wanted->probe,
				    .binary = wanted->binary->path,
				    .address = site->note_address,
				    .function = site->function,
				    .file = site->file,
				    .line = site->line,
				    .argument_count = wanted->argument_count };

	for (uint8_t i = 0; i < wanted->argument_count; i++) {
		const struct wanted_argument *argument = &wanted->arguments[i];

		trace.arguments[i] =
			(struct argument){ argument->name, value_type_of_values(argument->type),
					   argument->labels };
		trace.positions[i] = argument->position;
	}
	return trace;
}

static struct sdt_error *add_wanted(struct sites *sites, const struct specs *specs,
				    const struct wanted_site *wanted)
{
	AUTO_PTR(sdt_error) unsafe = binary_check_site(wanted->binary, wanted->site);
	struct armed_site site = { .wanted = wanted,
				   .trace = sites_describe(wanted),
				   .has_names = wanted->code_hint };

	for (uint8_t i = 0; i < wanted->argument_count; i++)
		site.has_names |= wanted->arguments[i].type == TYPE_TYPENAME;
	vec_each(spec, specs)
		site.is_implied |= spec->is_implied &&
				   spec_matches(spec, wanted->site->provider, wanted->site->name);
	if (!unsafe)
		return add(sites, &site);
	notify(sites->notifier, NOTICE_WARNING, "a site of %s is not armed: %s", wanted->probe,
	       unsafe->message);
	return NULL;
}

static struct sdt_error *add_entry(struct sites *sites, const struct named_entry *named)
{
	const struct trace_site trace = { .provider = named->provider,
					  .name = named->name,
					  .probe = named->probe,
					  .binary = named->entry.path,
					  .address = named->entry.offset };

	return add(sites, &(struct armed_site){ .named = named, .trace = trace });
}

/* By its name, or since a signature declares pairs of its provider. */
static bool may_be_of_call(const struct sites *sites, const struct trace_site *site)
{
	size_t size = strlen(site->provider);
	const struct endings *words;
	const struct trace_pair *pair;

	for (size_t i = 0; (words = partner_endings(i)); i++)
		if (probe_stem_before(site->probe, words->begin) ||
		    probe_stem_before(site->probe, words->end))
			return true;
	for (size_t i = 0; sites->signatures && (pair = signatures_pair(sites->signatures, i)); i++)
		if (strncmp(pair->begin, site->probe, size + 1) == 0)
			return true;
	return false;
}

/* If one probe of a call lacks an argument of the filter, no engine may drop the hits of any. */
static void choose_filtering(struct sites *sites)
{
	vec_each(shown, &sites->shown)
		sites->filters_by_call |= (*shown)->filter &&
					  bound_filter_lacks_argument((*shown)->filter) &&
					  may_be_of_call(sites, &(*shown)->trace);
	if (!sites->filters_by_call)
		return;
	for (size_t i = sites->armed_count; i < sites->list.count; i++) {
		struct armed_site *site = sites->list.items[i];

		site->shown->is_filtered_by_call = may_be_of_call(sites, &site->trace);
		site->filter = site->shown->is_filtered_by_call ? NULL : site->filter;
	}
}

/* One site that fails does not keep the others from being taken. */
struct sdt_error *sites_take(struct sites *sites, const struct search *search)
{
	struct sdt_error *error = NULL;

	while (sites->taken_entries < search->named.taken.count)
		TRY(add_entry(sites, &search->named.taken.items[sites->taken_entries++]));
	while (sites->taken_sites < selection_count(search->selection))
		error = error_first(
			error, add_wanted(sites, &search->specs,
					  selection_site(search->selection, sites->taken_sites++)));
	choose_filtering(sites);
	return error;
}

struct sdt_error *sites_check_refusals(const struct sites *sites)
{
	if (!sites->refused_count)
		return NULL;
	return error_hint(
		error_new(ERROR_FAILED, "the jump engine cannot patch %zu selected site%s",
			  sites->refused_count, plural(sites->refused_count)),
		"%srecord as root with --engine bpf or tracefs",
		sites->list.count ? "add --skip-unpatchable to record the others, or " : "");
}

struct sdt_error *sites_check_harm(const struct sites *sites, size_t first)
{
	if (!sites->engine->type->sets_breakpoints)
		return NULL;
	return patched_check(sites->list.items + first, sites->list.count - first,
			     sites->engine->spares_others && !target_is_whole_system(sites->target)
				     ? sites->target->processes
				     : NULL);
}

struct sdt_error *sites_arm(struct sites *sites, bool late)
{
	size_t count = sites->list.count - sites->armed_count;
	struct sdt_error *error;

	if (!count)
		return NULL;
	error = sites_check_harm(sites, sites->armed_count)
			?: sites->engine->type->arm(sites->engine,
						    sites->list.items + sites->armed_count, count);
	if (error)
		sites->list.count = sites->armed_count;
	for (uint64_t now = clock_ns(CLOCK_MONOTONIC); sites->armed_count < sites->list.count;) {
		struct armed_site *site = sites->list.items[sites->armed_count++];

		site->trace.late = late;
		site->armed_ns = late ? now : 0;
		site->is_armed = true;
	}
	return error;
}

struct sdt_error *sites_disarm(struct sites *sites, const struct binary *binary, uint64_t time_ns)
{
	vec_each(site, &sites->list) {
		if (!(*site)->is_armed || !(*site)->wanted || (*site)->wanted->binary != binary)
			continue;
		(*site)->outdated_ns = time_ns;
		TRY(sites->engine->type->disarm(sites->engine, *site));
	}
	return NULL;
}

struct filter *sites_filter_by_call(const struct sites *sites)
{
	return sites->filters_by_call ? sites->filter : NULL;
}

struct rules *sites_rules(const struct sites *sites)
{
	return sites->rules;
}

const struct signatures *sites_signatures(const struct sites *sites)
{
	return sites->signatures;
}

const struct engine_type *sites_engine(const struct sites *sites)
{
	return sites->engine->type;
}

size_t sites_count(const struct sites *sites)
{
	return sites->list.count;
}

struct armed_site *const *sites_all(const struct sites *sites)
{
	return sites->list.items;
}

struct sdt_error *sites_explain_silence(const struct sites *sites)
{
	AUTO(strmap) settled = { 0 };

	for (int silent = 0; silent <= 1; silent++) {
		for (size_t i = 0; i < sites->list.count; i++) {
			const struct armed_site *site = sites->list.items[i];
			const char *hint = site->wanted ? site->wanted->silence_hint : NULL;

			if (!hint || (!silent && !site->hits) ||
			    strmap_get(&settled, hint, strlen(hint)))
				continue;
			TRY(strmap_put(&settled, hint, strlen(hint), &settled));
			if (silent)
				notify(sites->notifier, NOTICE_WARNING, "%s never fired: %s",
				       site->trace.probe, hint);
		}
	}
	return NULL;
}
