#include "record/search.h"

#include <errno.h>

#include "process/family.h"
#include "record/named_entries.h"

const struct spec *search_unmatched(const struct specs *specs, const struct selection *selection)
{
	vec_each(spec, specs)
		if (!selection_is_matched(selection, spec))
			return spec;
	return NULL;
}

static const struct spec *unmatched(const struct search *search)
{
	return search_unmatched(&search->options->specs, search->selection);
}

static struct sdt_error *search_family(const struct search *search)
{
	AUTO(family) family = { 0 };
	int32_t last = 0;

	TRY(family_scan(search->roots, NULL, &family));
	vec_each(member, &family) {
		struct sdt_error *error =
			member->pid == last ? NULL
					    : selection_add_process(search->selection, member->pid);

		if (error && error->errnum != ESRCH) /* a child may end at any time */
			return error;
		error_free(error);
		last = member->pid;
	}
	return NULL;
}

static struct sdt_error *search_target(const struct search *search, bool *follow)
{
	vec_each(path, &search->options->binaries)
		TRY(selection_add_file(search->selection, *path));
	if (search->options->binaries.count || !search->roots->count)
		return NULL;
	if (!search->program)
		return search_family(search);
	TRY(selection_add_program(search->selection, search->program));
	if (!unmatched(search))
		return NULL;
	TRY(selection_add_wrapped(search->selection, search->program,
				  search->options->command.argv));
	*follow = *follow || !unmatched(search);
	return NULL;
}

/* An entry's own binary gives all the probe's sites, with their types, so the bare entry is last.
 */
static struct sdt_error *search_elsewhere(const struct search *search, bool *follow)
{
	AUTO(named_entries) entries = { 0 };
	size_t before;

	TRY(named_entries_read(search, &entries));
	TRY(named_entries_borrow(search, &entries, true));
	TRY(named_entries_search_binaries(search, &entries));
	before = selection_count(search->selection);
	TRY(selection_search_cache(search->selection));
	if (search->roots->count)
		*follow = *follow || selection_count(search->selection) > before;
	else
		TRY(selection_search_processes(search->selection));
	return named_entries_borrow(search, &entries, false);
}

static struct sdt_error *no_match(const struct search *search, const struct spec *spec)
{
	struct sdt_error *error = selection_explain(search->selection, spec);
	const char *nearest = error->hint ? error->hint : "";

	if (search->options->binaries.count)
		return error;
	return error_hint(error, "%s%s%s", nearest, *nearest ? " Otherwise, " : "",
			  search->roots->count
				  ? "if the program loads it later, add --follow-libs or -b BINARY"
				  : "name the binary with -b, or run 'sdt cache add PATH' once");
}

struct sdt_error *search_run(const struct search *search, bool *follow)
{
	const struct recording_options *options = search->options;
	bool may_wait = search->roots->count && !options->binaries.count;

	*follow = options->follow_libs;
	TRY(search_target(search, follow));
	if (unmatched(search) && !options->binaries.count)
		TRY(search_elsewhere(search, follow));
	vec_each(spec, &options->specs) {
		if (selection_is_matched(search->selection, spec))
			continue;
		if (!options->follow_libs &&
		    !(may_wait && signatures_know(search->signatures, spec)))
			return no_match(search, spec);
		*follow = true;
		notify(search->notifier, NOTICE_INFO,
		       "no binary has '%s' yet: sdt will arm it in any that is loaded",
		       spec->pattern);
	}
	return NULL;
}
