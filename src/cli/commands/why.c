#include "views/why.h"

#include "cli/output.h"
#include "cli/report_common.h"
#include "views/print/rows.h"

static const struct flag flags[] = {
	MATCH_FLAG,
	{ FLAG_SLOWEST, "slowest", "N",
	  "explain the N slowest calls, or with --json those\nof each key (default 5)" },
	SLOWER_THAN_FLAG,
	TOP_FLAG,
	JSON_FLAG,
	{ 0 },
};

static struct sdt_error *explain(struct analysis *analysis, struct view_files files)
{
	struct sums_options *options = &analysis->options;

	options->latency = options->percentiles = options->calls.wants_parts = true;
	options->calls.rules.others = OTHERS_TIMED;
	options->detail = analysis->writer.json ? DETAIL_KEYS : DETAIL_PAIRS;
	TRY(analysis_settle(analysis));
	TRY(analysis_sum(analysis, files));
	TRY(analysis_need_pair(analysis));
	if (analysis->writer.json && !sum_has_calls(analysis->sums->sum))
		say(NO_CALLS_TEXT);
	return why_print(&analysis->writer, analysis->sums);
}

static int run(const struct command *command, int argc, char **argv)
{
	AUTO(analysis) analysis = { .options.slowest = DEFAULT_SLOWEST };
	struct words words;
	struct sdt_error *error =
		command_parse(command, argc, argv, analysis_take_flag, &analysis, -1, &words);

	if (!error)
		error = analysis_end(&analysis, explain(&analysis, view_files(&words)));
	return command_status(command, error);
}

const struct command why_command = {
	.name = "why",
	.summary = "explain where the time of slow calls went, and who held them up",
	.synopsis = "[--json] [--latency BEGIN,END] [--by KEY] [SELECTION] [FILE]...",
	.description =
		"Explain the calls in a trace. For each key it shows how their time divides among\n"
		"the calls inside them. Then come the slowest calls and those still running, the\n"
		"failures, and with samples the hot functions. --latency names the calls to\n"
		"explain; other pairs are then only parts.\n"
		"\n"
		"If the trace has waits, from --off-cpu or a preset, it also shows how long each\n"
		"part was on a CPU, waiting for one, or blocked in which system call. It names\n"
		"the thread that ended a call's longest wait and what that thread was doing,\n"
		"follows a queue of waiters to its head, and ranks these blockers by the time\n"
		"they cost others.\n"
		"\n"
		"FILE is sdt.evtr unless given, and '-' is standard input. Several FILEs are the\n"
		"parts of one rotated recording. SELECTION is any of -e, --pid, --tid, --cpu,\n"
		"--since, --until and --filter.\n",
	.flags = { analysis_flags, flags, view_flags },
	.examples = "sdt why\n"
		    "sdt why --by query --normalize --slowest 10\n"
		    "sdt why --since 14:05 --until 14:06 --slower-than 100ms\n"
		    "sdt why --latency app:request__start,app:request__done --json\n",
	.run = run,
};
