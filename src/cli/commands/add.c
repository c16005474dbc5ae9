#include "cli/add_fields.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/persistent_print.h"
#include "cli/recorder_flags.h"
#include "select/search/selection.h"

enum {
	FLAG_SIGNATURES = FLAG_LONG_ONLY,
	FLAG_MAX_STRING
};

struct add_options {
	struct specs specs;
	struct strings binaries, signature_files;
	struct capture_options capture;
};

static void add_options_release(struct add_options *options)
{
	specs_release(&options->specs);
	strings_release(&options->binaries);
	strings_release(&options->signature_files);
}

static struct sdt_error *take_flag(void *context, int id, const char *value)
{
	struct add_options *options = context;
	uint64_t size;

	if (id == 'e')
		return specs_parse(&options->specs, value);
	if (id == 'b')
		return vec_push(&options->binaries, value);
	if (id == FLAG_SIGNATURES)
		return vec_push(&options->signature_files, value);
	TRY(recorder_parse_size(value, 1, SHORT_TEXT_MAX, &size));
	options->capture.max_string = (uint32_t)size;
	return NULL;
}

static struct sdt_error *find_sites(const struct add_options *options, struct selection *selection)
{
	vec_each(path, &options->binaries)
		TRY(selection_add_file(selection, *path));
	if (!options->binaries.count) {
		TRY(selection_search_cache(selection));
		TRY(selection_search_processes(selection));
	}
	vec_each(spec, &options->specs)
		if (!selection_is_matched(selection, spec))
			return selection_explain(selection, spec);
	if (!selection_count(selection))
		return error_new(ERROR_FAILED, "none of the sites is safe to arm");
	return NULL;
}

static struct sdt_error *describe(const struct wanted_site *wanted,
				  const struct capture_options *options, struct arena *arena,
				  struct site_request *request, struct persistent_site *site)
{
	AUTO(buf) fields = { 0 };
	struct capture capture;

	TRY(binary_check_site(wanted->binary, wanted->site));
	TRY(capture_make(wanted, options, arena, &capture));
	TRY(add_fields_print(wanted, &capture, &say_notifier, &fields));
	*request = capture.request;
	*site = (struct persistent_site){ wanted->site->provider, wanted->site->name,
					  arena_strdup(arena, buf_text(&fields)) };
	TRY_ALLOC(site->fields);
	return NULL;
}

static void warn_of_shadows(const struct selection *selection)
{
	const struct binary *told = NULL;

	for (size_t i = 0; i < selection_count(selection); i++) {
		const struct wanted_site *wanted = selection_site(selection, i);

		if (wanted->site->shadow == SHADOW_NONE || wanted->binary == told)
			continue;
		told = wanted->binary;
		notify(&say_notifier, NOTICE_WARNING,
		       "%s maps its semaphores twice, so its probes may stay silent in a process "
		       "that starts after they are enabled",
		       told->path);
	}
}

static struct sdt_error *add_sites(struct tracefs *tracefs, const struct selection *selection,
				   const struct capture_options *options)
{
	const struct persistent_observer observer = { print_persistent_change, NULL,
						      &say_notifier };
	size_t count = selection_count(selection);
	AUTO(arena) arena = { 0 };
	struct site_request *requests = arena_alloc(&arena, count, sizeof(*requests));
	struct persistent_site *sites = arena_alloc(&arena, count, sizeof(*sites));

	TRY_ALLOC(requests && sites);
	for (size_t i = 0; i < count; i++)
		TRY(describe(selection_site(selection, i), options, &arena, &requests[i],
			     &sites[i]));
	TRY(persistent_add(tracefs, requests, sites, count, &observer));
	warn_of_shadows(selection);
	return output_finish();
}

static struct sdt_error *add_probes(const struct command *command, int argc, char **argv)
{
	AUTO(add_options) options = { .capture.max_string = DEFAULT_MAX_STRING };
	AUTO_PTR(signatures) signatures = NULL;
	AUTO_PTR(cache) cache = NULL;
	AUTO_PTR(selection) selection = NULL;
	AUTO_PTR(tracefs) tracefs = NULL;

	TRY(command_parse(command, argc, argv, take_flag, &options, 0, NULL));
	if (!options.specs.count)
		return error_new(ERROR_USAGE, "name the probes to add with -e");
	TRY(tracefs_open(&tracefs));
	TRY(signatures_load(&options.signature_files, &signatures));
	TRY(cache_open(&cache));
	TRY(selection_new(&options.specs, signatures, cache, &say_notifier, &selection));
	TRY(find_sites(&options, selection));
	return add_sites(tracefs, selection, &options.capture);
}

static int run(const struct command *command, int argc, char **argv)
{
	return command_status(command, add_probes(command, argc, argv));
}

static const struct flag flags[] = {
	{ 'e', "event", "SPEC", "the probes to add: names, globs or a list of them" },
	{ 'b', "binary", "BINARY", "look only in this file" },
	{ FLAG_SIGNATURES, "signatures", "FILE", "take arguments' types from a .d provider file" },
	{ FLAG_MAX_STRING, "max-string", "SIZE",
	  "the bytes fetched of each text (256; at most 2048)" },
	{ 0 },
};

const struct command add_command = {
	.name = "add",
	.summary = "make persistent probes for perf and ftrace",
	.synopsis = "-e SPEC... [-b BINARY]...",
	.description =
		"Define one kernel event for each site, under perf's names: sdt_PROVIDER:NAME,\n"
		"then NAME_1 and so on, with the arguments as arg1, arg2, ... A text is also\n"
		"fetched as an array, argN_bytes. The events cost nothing until a tracer\n"
		"enables them, and last until 'sdt remove', 'sdt cleanup --all' or a reboot.\n"
		"\n"
		"If one site cannot be added, none is. 'sdt record' does not need this command,\n"
		"but it reuses what this made.\n",
	.flags = { flags },
	.examples = "sudo sdt add -e python:gc__start -b /usr/bin/python3\n"
		    "sudo perf record -a -e sdt_python:gc__start\n"
		    "sudo sdt remove -e python:gc__start\n",
	.run = run,
};
