#include "cli/command.h"
#include "cli/output.h"
#include "cli/persistent_print.h"
#include "reconcile/naming.h"
#include "select/spec/spec.h"

static struct sdt_error *take_flag(void *specs, int id, const char *value)
{
	(void)id;
	return specs_parse(specs, value);
}

/* By the probe's name, or by the event's, which can single out one site. */
static bool matches(const struct spec *spec, const struct ledger_record *record, bool by_event)
{
	if (!spec_allows_binary(spec, record->entry.path))
		return false;
	if (!by_event)
		return spec_matches(spec, record->provider, record->name);
	return spec_matches(spec, record->entry.group + strlen(PERSISTENT_PREFIX),
			    record->entry.event);
}

static bool mark(const struct spec *spec, const struct ledger *ledger, bool by_event, bool *chosen)
{
	bool any = false;

	for (size_t i = 0; i < ledger->count; i++)
		if (matches(spec, &ledger->items[i], by_event))
			any = chosen[i] = true;
	return any;
}

static struct sdt_error *choose(void *context, const struct ledger *ledger, bool *chosen)
{
	const struct specs *specs = context;

	vec_each(spec, specs)
		if (!mark(spec, ledger, false, chosen) && !mark(spec, ledger, true, chosen))
			return error_hint(error_new(ERROR_FAILED, "no added probe matches '%s'",
						    spec->pattern),
					  "'sdt status' lists the entries; sdt removes only those "
					  "of 'sdt add'");
	return NULL;
}

static struct sdt_error *remove_probes(const struct command *command, int argc, char **argv)
{
	AUTO(specs) specs = { 0 };
	AUTO_PTR(tracefs) tracefs = NULL;
	const struct persistent_observer observer = { print_persistent_change, &specs,
						      &say_notifier };

	TRY(command_parse(command, argc, argv, take_flag, &specs, 0, NULL));
	if (!specs.count)
		return error_new(ERROR_USAGE, "name the probes to remove with -e");
	TRY(tracefs_open(&tracefs));
	TRY(persistent_remove(tracefs, choose, &observer));
	return output_finish();
}

static int run(const struct command *command, int argc, char **argv)
{
	return command_status(command, remove_probes(command, argc, argv));
}

static const struct flag flags[] = {
	{ 'e', "event", "SPEC", "the probes to remove: names, globs or a list of them" },
	{ 0 },
};

const struct command remove_command = {
	.name = "remove",
	.summary = "remove probes that 'sdt add' made",
	.synopsis = "-e SPEC...",
	.description =
		"Remove every site of the matching probes, if 'sdt add' made it. Entries of\n"
		"others stay, whatever their names. A name that is no probe's is tried as an\n"
		"event's, so NAME_1 removes a second site alone.\n"
		"\n"
		"If a tracer is using one of the probes, none is removed.\n",
	.flags = { flags },
	.examples = "sudo sdt remove -e postgresql:query__start\n"
		    "sudo sdt remove -e 'python:*'\n",
	.run = run,
};
