#include "select/search/selection.h"

#include <inttypes.h>

#include "probe-cache/dwarf/debug_names.h"
#include "select/search/selection_state.h"
#include "select/signature/build.h"
#include "select/signature/spelling.h"

static bool is_asked_for(const void *specs, const char *provider, const char *name)
{
	return specs_match(specs, provider, name);
}

struct sdt_error *selection_new(const struct specs *specs, const struct signatures *signatures,
				struct cache *cache, const struct notifier *notifier,
				struct selection **selection)
{
	AUTO_PTR(selection) made = calloc(1, sizeof(*made));

	TRY_ALLOC(made);
	*made = (struct selection){
		.specs = specs, .signatures = signatures, .cache = cache, .notifier = notifier
	};
	TRY_ALLOC(made->states = calloc(specs->count + 1, sizeof(*made->states)));
	if (signatures)
		signatures_warn_unused(signatures, is_asked_for, specs, notifier);
	*selection = TAKE(made);
	return NULL;
}

void selection_free(struct selection *selection)
{
	if (!selection)
		return;
	vec_each(binary, &selection->binaries)
		binary_close(*binary);
	vec_free(&selection->binaries);
	vec_free(&selection->sites);
	strmap_release(&selection->seen);
	strmap_release(&selection->warned);
	search_log_release(&selection->log);
	strmap_release(&selection->providers);
	free(selection->states);
	free(selection);
}

static struct spec_state *state_of(const struct selection *selection, const struct spec *spec)
{
	while (spec->goes_with_previous)
		spec--;
	return &selection->states[spec - selection->specs->items];
}

static bool spec_is_sought(const struct selection *selection, const struct spec *spec,
			   enum source source)
{
	enum source matched_by = state_of(selection, spec)->matched_by;

	return !source_is_search(source) || matched_by == SOURCE_NONE || matched_by == source;
}

bool selection_seeks(const struct selection *selection, enum source source, const char *provider,
		     const char *name)
{
	vec_each(spec, selection->specs)
		if (spec_is_sought(selection, spec, source) && spec_matches(spec, provider, name))
			return true;
	return false;
}

bool selection_seeks_any(const struct selection *selection, enum source source)
{
	vec_each(spec, selection->specs)
		if (spec_is_sought(selection, spec, source))
			return true;
	return false;
}

static bool is_sought_in(const struct selection *selection, enum source source,
			 const struct binary *binary, const struct site *site)
{
	vec_each(spec, selection->specs)
		if (spec_is_sought(selection, spec, source) &&
		    spec_matches_in(spec, binary->path, site->provider, site->name))
			return true;
	return false;
}

static bool lies_in(const struct site *site, const char *function)
{
	return site->function && strcmp(site->function, function) == 0;
}

/* A spec's function counts only in a binary that has one of its sites there. */
static void find_functions(struct selection *selection, const struct binary *binary)
{
	for (size_t i = 0; i < selection->specs->count; i++) {
		const struct spec *spec = &selection->specs->items[i];
		bool is_found = false;

		for (const struct site *site = binary->sites;
		     spec->function && site < binary->sites + binary->site_count; site++)
			is_found |= !site->unsafe && lies_in(site, spec->function) &&
				    spec_matches(spec, site->provider, site->name);
		selection->states[i].has_function = is_found;
	}
}

static bool is_selected(const struct selection *selection, const struct binary *binary,
			const struct site *site)
{
	for (size_t i = 0; i < selection->specs->count; i++) {
		const struct spec *spec = &selection->specs->items[i];

		if (spec_matches_in(spec, binary->path, site->provider, site->name) &&
		    (!selection->states[i].has_function || lies_in(site, spec->function)))
			return true;
	}
	return false;
}

static struct sdt_error *check_providers(struct selection *selection, const struct binary *binary,
					 const struct site *site)
{
	vec_each(spec, selection->specs)
		if (spec->is_bare &&
		    spec_matches_in(spec, binary->path, site->provider, site->name))
			TRY(spec_check_provider(spec, site->provider, &selection->providers));
	return NULL;
}

static void mark_specs(struct selection *selection, const struct binary *binary,
		       const struct site *site, enum source source)
{
	vec_each(spec, selection->specs) {
		struct spec_state *state = state_of(selection, spec);

		if (state->matched_by ||
		    !spec_matches_in(spec, binary->path, site->provider, site->name))
			continue;
		if (site->unsafe)
			state->has_unsafe_site = true;
		else
			state->matched_by = source;
	}
}

static struct sdt_error *warn_once(struct selection *selection, const struct wanted_site *wanted)
{
	const struct remark *warning = wanted->warning;
	size_t size = strlen(wanted->probe);

	if (warning && warning->unless_name &&
	    specs_match(selection->specs, warning->unless_provider, warning->unless_name))
		warning = NULL;
	if (!warning || strmap_get(&selection->warned, wanted->probe, size))
		return NULL;
	notify(selection->notifier, NOTICE_WARNING, "%s: %s", wanted->probe, warning->text);
	return strmap_put(&selection->warned, wanted->probe, size, selection);
}

static struct sdt_error *add_site(struct selection *selection, struct binary *binary,
				  struct site *site, enum source source)
{
	struct wanted_site *wanted = arena_alloc(&binary->arena, 1, sizeof(*wanted));
	AUTO_PTR(sdt_error) error = NULL;

	TRY_ALLOC(wanted);
	error = check_providers(selection, binary, site);
	if (!error && !site->unsafe)
		error = wanted_site_make(binary, site, selection->specs, selection->signatures,
					 selection->notifier, wanted);
	if (error && (source != SOURCE_LATE || error->kind == ERROR_MEMORY))
		return TAKE(error);
	if (!error)
		mark_specs(selection, binary, site, source);
	if (!error && !site->unsafe)
		return error_first(vec_push(&selection->sites, wanted),
				   warn_once(selection, wanted));
	notify(selection->notifier, NOTICE_WARNING, "%s:%s at 0x%" PRIx64 " in %s is left out: %s",
	       site->provider, site->name, site->note_address, binary->path,
	       error ? error->message : site->unsafe);
	return NULL;
}

struct sdt_error *selection_take(struct selection *selection, struct binary *opened,
				 enum source source)
{
	AUTO_PTR(binary) binary = opened;
	size_t before = selection->sites.count;
	struct sdt_error *error = NULL;
	bool is_sought = false;

	if (selection->signatures)
		TRY(signatures_prepare(selection->signatures, binary));
	for (size_t i = 0; i < binary->site_count; i++) {
		struct site *site = &binary->sites[i];

		TRY(probe_names_add(&selection->log.found, site->provider, site->name));
		is_sought = is_sought || is_sought_in(selection, source, binary, site);
	}
	if (!is_sought)
		return NULL;
	TRY(vec_reserve(&selection->binaries, selection->binaries.count + 1));
	TRY(binary_describe(binary));
	find_functions(selection, binary);
	for (size_t i = 0; i < binary->site_count && !error; i++)
		if (is_selected(selection, binary, &binary->sites[i]))
			error = add_site(selection, binary, &binary->sites[i], source);
	debug_names_close(binary);
	if (error || selection->sites.count == before) {
		selection->sites.count = before;
		return error;
	}
	selection->binaries.items[selection->binaries.count++] = TAKE(binary);
	return NULL;
}

void selection_forget(struct selection *selection, const struct binary *outdated)
{
	vec_each(binary, &selection->binaries)
		(*binary)->is_outdated |= *binary == outdated;
	strmap_release(&selection->seen);
}

size_t selection_count(const struct selection *selection)
{
	return selection->sites.count;
}

const struct wanted_site *selection_site(const struct selection *selection, size_t index)
{
	return selection->sites.items[index];
}

const struct probe_names *selection_names(const struct selection *selection)
{
	return &selection->log.found;
}

struct sdt_error *selection_check_spelling(const struct selection *selection)
{
	AUTO(strings) arguments = { 0 };

	vec_each(wanted, &selection->sites)
		for (uint8_t i = 0; i < (*wanted)->argument_count; i++)
			TRY(vec_push(&arguments, (*wanted)->arguments[i].name));
	return signatures_check_spelling(selection->signatures, &selection->log.found, &arguments);
}

/* The first spec of a preset answers for all of them. */
bool selection_is_matched(const struct selection *selection, const struct spec *spec)
{
	return spec->goes_with_previous || state_of(selection, spec)->matched_by != SOURCE_NONE;
}

void selection_mark_matched(struct selection *selection, const struct spec *spec)
{
	state_of(selection, spec)->matched_by = SOURCE_TARGET;
}

struct sdt_error *selection_explain(const struct selection *selection, const struct spec *spec)
{
	if (state_of(selection, spec)->has_unsafe_site)
		return error_new(ERROR_FAILED, "no site of '%s' is safe to arm", spec->pattern);
	return search_log_explain(&selection->log, selection->signatures, spec);
}

bool selection_suspects_typo(const struct selection *selection, const struct spec *spec)
{
	AUTO(buf) unused = { 0 };

	return search_log_suggest(&selection->log, selection->signatures, spec, &unused);
}
