#include "views/report.h"

#include "cli/output.h"
#include "cli/report_common.h"

enum {
	FLAG_HIST = FLAG_LONG_ONLY,
	FLAG_SORT,
	FLAG_TREE,
};

static const struct flag flags[] = {
	MATCH_FLAG,
	{ FLAG_TREE, "tree", NULL, "show the call tree, with count, total and self time" },
	{ FLAG_HIST, "hist", "ARG", "show how a numeric argument is distributed" },
	{ FLAG_SORT, "sort", "COLUMN", "sort by total (default), count, p50, p99 or max" },
	TOP_FLAG,
	SLOWER_THAN_FLAG,
	{ FLAG_SLOWEST, "slowest", "N",
	  "show the N slowest calls of each pair, and the N\nbegins that were open longest "
	  "(default 5)" },
	JSON_FLAG,
	{ 0 },
};

static struct sdt_error *parse_order(const char *text, enum order *order)
{
	for (*order = 0; *order <= ORDER_MAX; ++*order)
		if (strcmp(order_name(*order), text) == 0)
			return NULL;
	return error_new(ERROR_USAGE, "'%s' is not total, count, p50, p99 or max", text);
}

static struct sdt_error *take_flag(void *context, int id, const char *value)
{
	struct analysis *analysis = context;
	struct sums_options *options = &analysis->options;

	switch (id) {
	case FLAG_TREE:
		options->paths = true;
		return NULL;
	case FLAG_HIST:
		TRY(key_parse(&options->hist, value));
		return options->hist.count > 1 ? error_new(ERROR_USAGE, "give one argument") : NULL;
	case FLAG_SORT:
		return parse_order(value, &analysis->writer.order);
	default:
		return analysis_take_flag(analysis, id, value);
	}
}

static struct sdt_error *choose_tables(struct sums_options *options, enum order order)
{
	bool needs_times = order != ORDER_TOTAL && order != ORDER_COUNT;

	options->latency |= options->calls.slower_than_ns || options->paths;
	options->counts = !options->latency && !options->hist.count;
	options->latency |= options->counts && !options->calls.by.count;
	options->percentiles = !options->paths;
	if (options->calls.by.count || options->calls.filter)
		options->calls.rules.others = OTHERS_FOR_ARGUMENTS;
	if (options->paths && options->hist.count)
		return error_new(ERROR_USAGE, "give --tree or --hist, not both");
	if (options->paths && needs_times)
		return error_new(ERROR_USAGE, "--sort: a tree is sorted by total or count");
	if (options->latency || options->hist.count || !needs_times)
		return NULL;
	return error_hint(
		error_new(ERROR_USAGE,
			  "--sort: --by alone counts hits, which have no p50, p99 or max"),
		"add --latency auto, or --hist ARG");
}

static struct sdt_error *report(struct analysis *analysis, struct view_files files)
{
	struct sums_options *options = &analysis->options;

	TRY(analysis_settle(analysis));
	TRY(choose_tables(options, analysis->writer.order));
	TRY(analysis_sum(analysis, files));
	if (!options->counts && options->latency)
		TRY(analysis_need_pair(analysis));
	if (analysis->writer.json && report_emptiness(analysis->sums))
		say("%s", report_emptiness(analysis->sums));
	return (options->paths ? call_tree_print : report_print)(&analysis->writer, analysis->sums);
}

static int run(const struct command *command, int argc, char **argv)
{
	AUTO(analysis) analysis = { .options.slowest = DEFAULT_SLOWEST };
	struct words words;
	struct sdt_error *error =
		command_parse(command, argc, argv, take_flag, &analysis, -1, &words);

	if (!error)
		error = analysis_end(&analysis, report(&analysis, view_files(&words)));
	return command_status(command, error);
}

const struct command report_command = {
	.name = "report",
	.summary = "count hits, and time the calls between them",
	.synopsis = "[--json] [--by KEY [--normalize]] [SELECTION] [FILE]...\n"
		    "--latency BEGIN,END [--match ARG] [--by KEY] [SELECTION] [FILE]...\n"
		    "--tree [--by KEY] [SELECTION] [FILE]...\n"
		    "--hist ARG [--by KEY] [SELECTION] [FILE]...",
	.description =
		"Summarize a trace. With no flags, count the hits of each probe, and time the\n"
		"pairs of probes whose names end in start and done, entry and return, begin and\n"
		"end, or the like. For each pair it shows percentiles, a histogram, and the\n"
		"slowest calls with their arguments. --by alone counts hits by a key.\n"
		"\n"
		"An end belongs to the open begin of its thread that differs from it in the\n"
		"fewest arguments, the newest of several such. A begin without an end, an end\n"
		"without a begin and a pair during which hits were lost are counted, and never\n"
		"timed. --by and --filter also see the arguments of the calls around a call or a\n"
		"hit. Percentiles are exact up to 1,024 values for a key, and within 0.8% beyond.\n"
		"\n"
		"Several FILEs are the parts of one rotated recording, in any order.\n"
		"\n"
		"FILE is sdt.evtr unless given, and '-' is standard input. SELECTION is any of\n"
		"-e, --pid, --tid, --cpu, --since, --until and --filter. A call is selected by\n"
		"its begin, but --filter sees the arguments of its end too. A file that is cut\n"
		"short is reported up to that point, and the exit status is 1.\n",
	.flags = { analysis_flags, flags, view_flags },
	.examples = "sdt report\n"
		    "sdt report --latency query__start,query__done --by query --normalize\n"
		    "sdt report --latency auto --by file,function --sort p99 --top 10\n"
		    "sdt report --latency app:submit,app:complete --match id --json\n"
		    "sdt report --tree --by function --slower-than 1ms\n"
		    "sdt report -e hotspot:object__alloc --hist size --by comm\n",
	.run = run,
};
