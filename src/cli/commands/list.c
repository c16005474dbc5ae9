#include <errno.h>
#include <inttypes.h>

#include "base/map.h"
#include "base/proc.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/list_print.h"
#include "cli/output.h"
#include "probe-cache/cache/cache.h"
#include "select/resolve.h"
#include "select/signature/build.h"
#include "select/spec/nearest.h"
#include "stack/demangle.h"

enum {
	FLAG_JSON = FLAG_LONG_ONLY,
	FLAG_SIGNATURES,
	FLAG_PRESET,
};

static const struct flag flags[] = {
	{ 'e', "event", "SPEC", "list only the probes that match; can be repeated" },
	{ 'p', "pid", "PID", "list the program and libraries of a running process" },
	{ 'v', "verbose", NULL, "show each site, its operands and the members they offer" },
	{ FLAG_JSON, "json", NULL, "write one JSON object for each site" },
	{ FLAG_SIGNATURES, "signatures", "FILE", "take names and types from a DTrace .d file" },
	{ FLAG_PRESET, "preset", "NAME|FILE", "take names and types from a preset too" },
	{ 0 },
};

struct listing {
	enum list_form form;
	int32_t pid;
	struct specs specs;
	struct strings signature_files, presets;

	struct signatures *signatures;
	struct cache *cache;
	bool *matched;	   /* for each spec */
	size_t site_count; /* of all binaries, wanted or not */
	bool failed;	   /* a binary could not be read, and that was said */
	struct probe_names unwanted;
	struct strmap seen;	 /* with --signatures: every probe, by probe_key() */
	struct strmap providers; /* for spec_check_provider() */
	VEC(struct wanted_site) sites;
	struct buf out;
};

static void listing_release(struct listing *listing)
{
	specs_release(&listing->specs);
	strings_release(&listing->signature_files);
	strings_release(&listing->presets);
	strmap_release(&listing->providers);
	if (listing->signatures)
		signatures_free(listing->signatures);
	cache_close(listing->cache);
	free(listing->matched);
	probe_names_release(&listing->unwanted);
	strmap_release(&listing->seen);
	vec_free(&listing->sites);
	buf_release(&listing->out);
}

static struct sdt_error *take_flag(void *context, int id, const char *value)
{
	struct listing *listing = context;
	uint64_t pid;

	switch (id) {
	case 'e':
		return specs_parse(&listing->specs, value);
	case 'p':
		if (listing->pid)
			return error_new(ERROR_USAGE, "list takes one process");
		TRY(parse_number(value, 1, INT32_MAX, &pid));
		listing->pid = (int32_t)pid;
		return NULL;
	case FLAG_SIGNATURES:
		return vec_push(&listing->signature_files, value);
	case FLAG_PRESET:
		return vec_push(&listing->presets, value);
	default:
		if (listing->form != LIST_JSON)
			listing->form = id == FLAG_JSON ? LIST_JSON : LIST_SITES;
		return NULL;
	}
}

static struct sdt_error *match(struct listing *listing, const struct binary *binary,
			       const struct site *site, bool *is_wanted)
{
	*is_wanted = !listing->specs.count;
	vec_each(spec, &listing->specs) {
		if (!spec_matches_in(spec, binary->path, site->provider, site->name))
			continue;
		TRY(spec_check_provider(spec, site->provider, &listing->providers));
		*is_wanted = listing->matched[spec - listing->specs.items] = true;
	}
	return NULL;
}

static struct sdt_error *note_seen(struct listing *listing, const struct site *site)
{
	AUTO(buf) key = { 0 };

	probe_key(&key, site->provider, site->name);
	TRY(buf_check(&key));
	return strmap_put(&listing->seen, key.data, key.size, listing);
}

static bool was_seen(const void *seen, const char *provider, const char *name)
{
	AUTO(buf) key = { 0 };

	probe_key(&key, provider, name);
	return key.failed || strmap_get(seen, key.data, key.size);
}

static struct sdt_error *consider(struct listing *listing, struct binary *binary, struct site *site)
{
	struct wanted_site *wanted;
	bool is_wanted;

	if (listing->signature_files.count)
		TRY(note_seen(listing, site));
	TRY(match(listing, binary, site, &is_wanted));
	if (!is_wanted)
		return probe_names_add(&listing->unwanted, site->provider, site->name);
	wanted = &listing->sites.items[listing->sites.count++];
	TRY(wanted_site_make(binary, site, &listing->specs, listing->signatures, &say_notifier,
			     wanted));
	if (listing->form == LIST_SITES)
		TRY(resolve_members(wanted));
	if (listing->form == LIST_SITES && site->function)
		site->function = demangle(site->function, false, &binary->arena);
	return NULL;
}

static struct sdt_error *list_binary(struct listing *listing, struct binary *binary)
{
	TRY(signatures_prepare(listing->signatures, binary));
	listing->site_count += binary->site_count;
	listing->sites.count = 0;
	binary->needs_no_functions = listing->form == LIST_PROBES;
	TRY(vec_reserve(&listing->sites, binary->site_count));
	for (size_t i = 0; i < binary->site_count; i++)
		TRY(consider(listing, binary, &binary->sites[i]));
	if (!listing->sites.count)
		return NULL;
	if (binary->debug_refusal)
		say("'%s' is listed without what its DWARF would add: %s", binary->path,
		    binary->debug_refusal);
	TRY(list_print(listing->form, listing->sites.items, listing->sites.count, &listing->out));
	return output_write(&listing->out);
}

/* One bad file does not keep the others from being listed. */
static bool passes_over(struct listing *listing, struct sdt_error *error)
{
	if (!error)
		return false;
	say_error(error);
	error_free(error);
	listing->failed = true;
	return true;
}

/* For a user who typed a command's name in place of its file. */
static struct sdt_error *hint_at_path(struct sdt_error *error, const char *name)
{
	AUTO_FREE char *folders = NULL;
	AUTO(buf) path = { 0 };

	if (!error || error->errnum != ENOENT || !*name || strchr(name, '/'))
		return error;
	folders = strdup(getenv("PATH") ?: "");
	for (char *rest = folders; rest;) {
		const char *folder = strsep(&rest, ":");

		path.size = 0;
		buf_printf(&path, "%s/%s", *folder ? folder : ".", name);
		if (access(buf_text(&path), X_OK) == 0)
			return error_hint(error, "for the program in PATH: sdt list %s",
					  buf_text(&path));
	}
	return error;
}

static struct sdt_error *list_file(struct listing *listing, const char *path)
{
	AUTO_PTR(binary) binary = NULL;

	if (passes_over(listing, hint_at_path(binary_open(listing->cache, path, &binary), path)))
		return NULL;
	if (!binary->site_count && !listing->specs.count)
		say("'%s' has no probes", path);
	return list_binary(listing, binary);
}

static struct sdt_error *list_mapping(struct listing *listing, const struct mapping *mapping)
{
	AUTO_PTR(binary) binary = NULL;
	struct sdt_error *error;
	int fd;

	if (passes_over(listing, proc_open_mapping(listing->pid, mapping, &fd)))
		return NULL;
	/* A JIT compiler maps files of code that are not ELF. */
	if (!binary_is_elf(fd)) {
		close(fd);
		return NULL;
	}
	error = binary_open_fd(listing->cache, fd, mapping->path, &binary);
	return passes_over(listing, error) ? NULL : list_binary(listing, binary);
}

/* Shared anonymous memory has an inode too. */
static bool maps_a_binary(const struct mapping *mapping)
{
	return mapping->executable && mapping->file.inode && *mapping->path == '/' &&
	       strncmp(mapping->path, "/dev/zero", strlen("/dev/zero")) != 0 &&
	       strncmp(mapping->path, "/SYSV", strlen("/SYSV")) != 0;
}

static struct sdt_error *list_process(struct listing *listing)
{
	AUTO(mappings) mappings = { 0 };
	AUTO(strmap) seen = { 0 };

	TRY(proc_read_mappings(listing->pid, &mappings));
	vec_each(mapping, &mappings) {
		if (!maps_a_binary(mapping) ||
		    strmap_get(&seen, &mapping->file, sizeof(mapping->file)))
			continue;
		TRY(strmap_put(&seen, &mapping->file, sizeof(mapping->file), mapping));
		TRY(list_mapping(listing, mapping));
	}
	if (!listing->site_count && !listing->specs.count && !listing->failed)
		say("process %" PRId32 " has no probes in the %zu file%s that it has mapped",
		    listing->pid, seen.count, plural(seen.count));
	return NULL;
}

static struct sdt_error *check_matched(const struct listing *listing)
{
	AUTO(buf) hint = { 0 };

	for (size_t i = 0; i < listing->specs.count && !listing->failed; i++) {
		const struct spec *spec = &listing->specs.items[i];

		if (listing->matched[i])
			continue;
		TRY(probe_names_refuse_provider(&listing->unwanted, spec));
		if (!probe_names_suggest(&listing->unwanted, spec, &hint))
			buf_puts(&hint, listing->site_count ? "leave out -e to see them all"
							    : "there are no probes at all");
		return error_hint(error_new(ERROR_FAILED, "no probe matches '%s'", spec->pattern),
				  "%s", buf_text(&hint));
	}
	return NULL;
}

static struct sdt_error *list(const struct command *command, int argc, char **argv,
			      struct listing *listing)
{
	struct words paths;

	TRY(command_parse(command, argc, argv, take_flag, listing, -1, &paths));
	if (!paths.count == !listing->pid)
		return error_new(ERROR_USAGE, listing->pid ? "name binaries or a process, not both"
							   : "name a binary, or a process with -p");
	TRY_ALLOC(listing->matched = calloc(listing->specs.count + 1, sizeof(bool)));
	TRY(signatures_load(&listing->signature_files, &listing->signatures));
	vec_each(preset, &listing->presets)
		TRY(signatures_choose(listing->signatures, *preset));
	TRY(cache_open(&listing->cache));
	if (listing->pid)
		TRY(list_process(listing));
	for (int i = 0; i < paths.count; i++)
		TRY(list_file(listing, paths.items[i]));
	if (listing->site_count)
		signatures_warn_unused(listing->signatures, was_seen, &listing->seen,
				       &say_notifier);
	return check_matched(listing);
}

static int run(const struct command *command, int argc, char **argv)
{
	AUTO(listing) listing = { 0 };
	int status = command_status(command, list(command, argc, argv, &listing));

	return status == STATUS_OK && listing.failed ? STATUS_FAILED : status;
}

const struct command list_command = {
	.name = "list",
	.summary = "list the probes of binaries or of a running process",
	.synopsis = "[OPTION]... BINARY...\n[OPTION]... -p PID",
	.description =
		"List each probe with the names and types of its arguments, in the form that -e\n"
		"takes. A remark in brackets marks a site that cannot be armed or an argument\n"
		"that cannot be fetched; -v gives the reason.\n"
		"\n"
		"It needs no root, except for another user's process. Each binary with probes is\n"
		"added to the cache, so that 'sdt record' can find it by a probe's name.\n",
	.flags = { flags },
	.examples = "sdt list /usr/bin/python3\n"
		    "sdt list -v -e 'postgresql:query*' /usr/lib/postgresql/15/bin/postgres\n"
		    "sdt list --json -p 1234\n",
	.run = run,
};
