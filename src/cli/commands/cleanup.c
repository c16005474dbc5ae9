#include <stdio.h>

#include "base/units.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/persistent_print.h"
#include "reconcile/lease/orphans.h"

struct cleanup {
	bool dry_run, all;
	size_t removed;
};

static struct sdt_error *take_flag(void *context, int id, const char *value)
{
	struct cleanup *cleanup = context;

	(void)value;
	*(id == 'n' ? &cleanup->dry_run : &cleanup->all) = true;
	return NULL;
}

static const char *count_removal(struct cleanup *cleanup)
{
	cleanup->removed++;
	return cleanup->dry_run ? "would remove" : "removed";
}

static void print_orphan(void *context, const struct token *token, const struct teardown *done)
{
	printf("%s the orphan %s: ", count_removal(context), token->name);
	if (done->had_instance)
		printf("its instance%s", done->events ? " and " : "");
	if (done->events)
		printf("%zu event%s with %zu site%s", done->events, plural(done->events),
		       done->sites, plural(done->sites));
	putchar('\n');
}

static void print_added(void *context, enum persistent_change change,
			const struct ledger_record *record)
{
	(void)change;
	print_persistent(count_removal(context), record);
}

static struct sdt_error *clean_up(const struct command *command, int argc, char **argv)
{
	AUTO_PTR(tracefs) tracefs = NULL;
	struct cleanup cleanup = { 0 };
	struct persistent_observer observer = { print_added, &cleanup, &say_notifier };
	struct sdt_error *error;
	struct words words;

	TRY(command_parse(command, argc, argv, take_flag, &cleanup, 0, &words));
	TRY(tracefs_open(&tracefs));
	error = orphans_remove(tracefs, cleanup.dry_run, &say_notifier, print_orphan, &cleanup);
	if (cleanup.all)
		error = error_first(error, persistent_clear(tracefs, cleanup.dry_run, &observer));
	if (!error && !cleanup.removed)
		say("nothing to remove");
	return error_first(error, output_finish());
}

static int run(const struct command *command, int argc, char **argv)
{
	return command_status(command, clean_up(command, argc, argv));
}

static const struct flag flags[] = {
	{ 'n', "dry-run", NULL, "only say what would be removed" },
	{ FLAG_LONG_ONLY, "all", NULL, "also remove the probes made by 'sdt add'" },
	{ 0 },
};

const struct command cleanup_command = {
	.name = "cleanup",
	.summary = "remove the probes that dead recorders left",
	.synopsis = "[-n] [--all]",
	.description =
		"Remove the events and the tracefs instances of dead recorders. These remain\n"
		"only if a recorder and its guardian were both killed.\n"
		"\n"
		"It is safe at any time. It never takes a live recorder's probes, an entry\n"
		"that sdt did not make, or an event that another tracer has enabled; the\n"
		"last stays with a warning.\n",
	.flags = { flags },
	.examples = "sudo sdt cleanup -n\n"
		    "sudo sdt cleanup --all\n",
	.run = run,
};
