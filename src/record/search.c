#include "record/search.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "probe-cache/elf/exports.h"
#include "process/family.h"
#include "select/signature/preset.h"

struct sdt_error *search_init(struct search *search, const struct recording_options *options)
{
	search->options = options;
	TRY(signatures_load(&options->signature_files, &search->signatures));
	vec_each(preset, &options->presets)
		TRY(signatures_choose(search->signatures, *preset));
	return NULL;
}

void search_release(struct search *search)
{
	named_entries_release(&search->named);
	selection_auto_free(&search->selection);
	specs_release(&search->specs);
	signatures_auto_free(&search->signatures);
	cache_auto_free(&search->cache);
}

const struct spec *search_unmatched(const struct search *search)
{
	vec_each(spec, &search->specs)
		if (!selection_is_matched(search->selection, spec))
			return spec;
	return NULL;
}

static bool has_target(const struct search_scope *scope)
{
	return scope->roots->count || scope->cgroup;
}

/* Then the target has been searched, and to arm any other binary would slow only strangers. */
static bool is_running(const struct search_scope *scope)
{
	return has_target(scope) && !scope->program;
}

static struct sdt_error *list_processes(const struct search_scope *scope, struct ids *pids)
{
	AUTO(family) family = { 0 };

	if (scope->cgroup)
		return cgroup_list(scope->cgroup, pids);
	TRY(family_scan(scope->roots, NULL, &family));
	vec_each(member, &family)
		if (!pids->count || member->pid != pids->items[pids->count - 1])
			TRY(vec_push(pids, member->pid));
	return NULL;
}

static struct sdt_error *search_running(struct selection *selection,
					const struct search_scope *scope)
{
	AUTO(ids) pids = { 0 };

	TRY(list_processes(scope, &pids));
	vec_each(pid, &pids) {
		struct sdt_error *error = selection_add_process(selection, *pid);

		if (error && error->errnum != ESRCH) /* a child may end at any time */
			return error;
		error_free(error);
	}
	return NULL;
}

/* Processes in containers have files of their own at a path, and sdt's is for the others. */
static struct sdt_error *search_named(struct selection *selection, const struct search_scope *scope,
				      const struct strings *paths)
{
	AUTO(ids) pids = { 0 };

	if (paths->count && is_running(scope))
		TRY(list_processes(scope, &pids));
	vec_each(path, paths) {
		size_t foreign = 0;

		vec_each(pid, &pids) {
			bool found;

			TRY(selection_add_file_of(selection, *pid, *path, &found));
			foreign += found;
		}
		if (!foreign || (foreign < pids.count && access(*path, F_OK) == 0))
			TRY(selection_add_file(selection, *path));
	}
	return NULL;
}

static struct sdt_error *search_target(struct search *search, const struct search_scope *scope)
{
	TRY(search_named(search->selection, scope, &search->options->binaries));
	if (search->options->binaries.count || !has_target(scope))
		return NULL;
	if (!scope->program)
		return search_running(search->selection, scope);
	TRY(selection_add_program(search->selection, scope->program));
	if (!search_unmatched(search))
		return NULL;
	return selection_add_wrapped(search->selection, scope->program,
				     search->options->command.argv,
				     signatures_launchers(search->signatures));
}

/* What is not armed now is armed when the command loads it, since the cache knows the probes. */
static struct sdt_error *guess_from_cache(struct search *search, const struct search_scope *scope)
{
	size_t before = selection_count(search->selection);
	bool is_known = false;

	vec_each(spec, &search->specs)
		is_known = is_known || (!selection_is_matched(search->selection, spec) &&
					selection_cache_knows(search->selection, spec));
	if (is_known && !scope->can_spare_others(scope->context))
		return NULL;
	TRY(selection_search_cache(search->selection));
	search->has_guess = selection_count(search->selection) > before;
	return NULL;
}

/* An entry's own binary gives all the probe's sites with their types, so a bare entry is last. */
static struct sdt_error *search_elsewhere(struct search *search, const struct search_scope *scope)
{
	struct named_entries *named = &search->named;
	AUTO(ids) pids = { 0 };

	*named = (struct named_entries){ .may_take = !search->options->no_reuse,
					 .wants_stacks = search->options->stack,
					 .specs = &search->specs,
					 .selection = search->selection,
					 .notifier = scope->notifier };
	TRY(named_entries_read(named));
	if (is_running(scope)) {
		TRY(list_processes(scope, &pids));
		TRY(named_entries_confine(named, &pids));
	}
	TRY(named_entries_take(named, true));
	if (is_running(scope))
		return named_entries_take(named, false);
	TRY(named_entries_search_binaries(named));
	if (scope->program) {
		TRY(guess_from_cache(search, scope));
	} else {
		TRY(selection_search_cache(search->selection));
		TRY(selection_search_processes(search->selection));
	}
	return named_entries_take(named, false);
}

static struct sdt_error *no_match(const struct search *search, const struct search_scope *scope,
				  const struct spec *spec)
{
	struct sdt_error *error = selection_explain(search->selection, spec);
	const char *nearest = error->hint ? error->hint : "";

	if (search->options->binaries.count)
		return error;
	return error_hint(error, "%s%s%s", nearest, *nearest ? " Otherwise, " : "",
			  has_target(scope)
				  ? "if the program loads it later, add --follow-libs or -b BINARY"
				  : "name the binary with -b, or run 'sdt cache add PATH' once");
}

static void warn_unmatched(const struct search *search, const struct spec *spec,
			   const struct notifier *notifier)
{
	AUTO_PTR(sdt_error) unmatched = selection_explain(search->selection, spec);

	notify(notifier, NOTICE_WARNING, "%s%s%s", unmatched->message, unmatched->hint ? "; " : "",
	       unmatched->hint ? unmatched->hint : "");
}

/* A service that is down tells nothing of the probes that it will have. */
static struct sdt_error *check_empty(const struct search_scope *scope, bool *is_empty)
{
	AUTO(ids) pids = { 0 };

	if (scope->cgroup)
		TRY(cgroup_list(scope->cgroup, &pids));
	*is_empty = scope->cgroup && !pids.count;
	if (*is_empty)
		notify(scope->notifier, NOTICE_WARNING,
		       "'%s' has no process now: sdt waits for one", cgroup_name(scope->cgroup));
	return NULL;
}

static bool may_load_plugins(const struct search_scope *scope)
{
	AUTO(ids) pids = { 0 };
	char path[32];

	if (scope->program)
		return file_imports(scope->program, "dlopen");
	error_free(list_processes(scope, &pids));
	vec_each(pid, &pids) {
		snprintf(path, sizeof(path), "/proc/%" PRId32 "/exe", *pid);
		if (file_imports(path, "dlopen"))
			return true;
	}
	return false;
}

static bool is_worth_awaiting(const struct search *search, const struct search_scope *scope,
			      const struct spec *spec)
{
	return signatures_know(search->signatures, spec) ||
	       selection_cache_knows(search->selection, spec) ||
	       (may_load_plugins(scope) && !selection_suspects_typo(search->selection, spec));
}

static struct sdt_error *search_all(struct search *search, const struct search_scope *scope)
{
	const struct recording_options *options = search->options;
	bool may_wait = has_target(scope) && !options->binaries.count;
	bool is_empty;

	TRY(check_empty(scope, &is_empty));
	TRY(search_target(search, scope));
	vec_each(spec, &search->specs) {
		if (!selection_is_matched(search->selection, spec))
			TRY(probe_names_refuse_provider(selection_names(search->selection), spec));
		if (!selection_is_matched(search->selection, spec) && spec->binary &&
		    *spec->binary == '/' && access(spec->binary, F_OK) == 0)
			TRY(selection_add_file(search->selection, spec->binary));
	}
	if (search_unmatched(search) && !options->binaries.count)
		TRY(search_elsewhere(search, scope));
	vec_each(spec, &search->specs) {
		if (selection_is_matched(search->selection, spec))
			continue;
		if (!options->follow_libs &&
		    !(may_wait && (is_empty || is_worth_awaiting(search, scope, spec))))
			return no_match(search, scope, spec);
		if (is_running(scope) && !is_empty && !options->binaries.count)
			warn_unmatched(search, spec, scope->notifier);
		notify(scope->notifier, NOTICE_INFO,
		       "no binary has '%s' yet: sdt will arm it in any that is loaded",
		       spec->pattern);
	}
	return NULL;
}

static ERROR_RESULT no_preset(const struct probe_names *found)
{
	struct sdt_error *error = error_new(ERROR_USAGE, "no probes are named, and %s",
					    found->list.count ? "no preset suits the target"
							      : "the target has none so far");
	AUTO(buf) offer = { 0 };

	if (!found->list.count)
		return error_hint(
			error, "if it loads a library with probes later, give -e PROVIDER:NAME or "
			       "--preset NAME; otherwise it needs a build with probes, which is "
			       "often called --enable-dtrace");
	if (presets_offer_pairs(found, NULL, &offer))
		return error_hint(error,
				  "to time its calls, give %s; add --off-cpu --on-cpu to learn why "
				  "they are slow. 'sdt list' shows all its probes",
				  buf_text(&offer));
	if (probe_names_list_providers(found, &offer))
		buf_puts(&offer, ". ");
	return error_hint(
		error, "%sGive -e PROVIDER:NAME or --preset NAME; 'sdt list' shows what there is",
		buf_text(&offer));
}

/* It looks where search_target() will, with no spec, so that only the probes' names are kept. */
static struct sdt_error *choose_presets(struct search *search, const struct search_scope *scope)
{
	const struct recording_options *options = search->options;
	AUTO_PTR(selection) names = NULL;
	AUTO(buf) offer = { 0 };

	TRY(selection_new(&options->specs, NULL, search->cache, NULL, &names));
	TRY(search_named(names, scope, &options->binaries));
	if (!options->binaries.count)
		TRY(scope->program ? selection_add_program(names, scope->program)
				   : search_running(names, scope));
	TRY(presets_choose_for(search->signatures, selection_names(names), false));
	if (!options->binaries.count && scope->program && !presets_any_chosen(search->signatures)) {
		TRY(selection_add_wrapped(names, scope->program, options->command.argv,
					  signatures_launchers(search->signatures)));
		TRY(presets_choose_for(search->signatures, selection_names(names), false));
	}
	if (!presets_any_chosen(search->signatures))
		TRY(presets_choose_for(search->signatures, selection_names(names), true));
	if (!presets_any_chosen(search->signatures) && !options->sample_hz)
		return no_preset(selection_names(names));
	if (presets_offer_pairs(selection_names(names), search->signatures, &offer))
		notify(scope->notifier, NOTICE_INFO,
		       "no preset has the target's other pairs; to time them, give %s",
		       buf_text(&offer));
	return NULL;
}

struct sdt_error *search_choose(struct search *search, const struct search_scope *scope)
{
	const struct recording_options *options = search->options;

	TRY(cache_open(&search->cache));
	if (!options->specs.count && !options->presets.count && has_target(scope))
		TRY(choose_presets(search, scope));
	if (!options->specs.count && !presets_any_chosen(search->signatures))
		return NULL; /* samples need no probe */
	TRY(presets_join(search->signatures, &options->specs, scope->notifier, &search->specs));
	if (options->stack || sample_hz_of(options, search->signatures))
		TRY(signatures_imply_code(search->signatures, &search->specs));
	return NULL;
}

struct sdt_error *search_run(struct search *search, const struct search_scope *scope)
{
	struct sdt_error *error;

	TRY(selection_new(&search->specs, search->signatures, search->cache, scope->notifier,
			  &search->selection));
	error = search_all(search, scope);
	/* A misspelt name may be why the search failed. */
	TRY(error_first(selection_check_spelling(search->selection), error));
	/* The binary behind a named entry is not known, and must not be armed a second time. */
	if (search->named.taken.count)
		search->follow = FOLLOW_NOTHING;
	else if (search->options->follow_libs || scope->cgroup)
		search->follow = FOLLOW_ALL;
	else if (scope->roots->count)
		search->follow = search->options->binaries.count ? FOLLOW_NAMED : FOLLOW_ALL;
	search->may_grow = search->follow == FOLLOW_ALL &&
			   (search->options->follow_libs || search_unmatched(search) ||
			    may_load_plugins(scope));
	return NULL;
}

bool search_follows(const struct search *search, const struct mapping *mapping)
{
	if (search->follow != FOLLOW_NAMED)
		return search->follow == FOLLOW_ALL;
	vec_each(path, &search->options->binaries) {
		AUTO_FREE char *real = realpath(*path, NULL);

		if (strcmp(*path, mapping->path) == 0 || (real && strcmp(real, mapping->path) == 0))
			return true;
	}
	return false;
}

void search_mention_presets(const struct search *search, const struct notifier *notifier)
{
	AUTO(intmap) mentioned = { 0 };

	for (size_t i = 0; i < selection_count(search->selection); i++) {
		const struct preset *preset = presets_unused_for(
			search->signatures, selection_site(search->selection, i)->site->provider);

		if (!preset || intmap_get(&mentioned, (uintptr_t)preset))
			continue;
		notify(notifier, NOTICE_INFO,
		       "these probes have a preset: '--preset %s' adds what sdt knows of them",
		       preset->name);
		error_free(intmap_put(&mentioned, (uintptr_t)preset, &mentioned));
	}
}

void search_warn_unmatched(const struct search *search, const struct notifier *notifier)
{
	vec_each(spec, &search->specs)
		if (!selection_is_matched(search->selection, spec))
			warn_unmatched(search, spec, notifier);
}
