#include "cli/output.h"
#include "cli/report_common.h"
#include "views/report/tree.h"

enum {
	FLAG_JSON = FLAG_LONG_ONLY,
	FLAG_HIST,
	FLAG_SORT,
	FLAG_TREE,
};

static const struct flag flags[] = {
	{ FLAG_TREE, "tree", NULL, "show the call tree, with count, total and self time" },
	{ FLAG_HIST, "hist", "ARG", "show how a numeric argument is distributed" },
	{ FLAG_SORT, "sort", "COLUMN", "sort by total (default), count, p50, p99 or max" },
	TOP_FLAG,
	SLOWER_THAN_FLAG,
	{ FLAG_SLOWEST, "slowest", "N",
	  "show the N slowest calls of each pair, and the N\nbegins that were open longest "
	  "(default 5)" },
	{ FLAG_JSON, "json", NULL, "print one JSON object for each key" },
	{ 0 },
};

struct report_job {
	struct analysis analysis;
	enum group_order order;
	bool json, tree;
};

static void report_job_release(struct report_job *job)
{
	analysis_release(&job->analysis);
}

static struct sdt_error *parse_order(const char *text, enum group_order *order)
{
	static const char *const names[] = {
		[ORDER_TOTAL] = "total", [ORDER_COUNT] = "count", [ORDER_P50] = "p50",
		[ORDER_P99] = "p99",	 [ORDER_MAX] = "max",
	};

	for (*order = 0; *order < ARRAY_SIZE(names); ++*order)
		if (strcmp(names[*order], text) == 0)
			return NULL;
	return error_new(ERROR_USAGE, "'%s' is not total, count, p50, p99 or max", text);
}

static struct sdt_error *take_flag(void *context, int id, const char *value)
{
	struct report_job *job = context;
	struct report_options *options = &job->analysis.options;

	switch (id) {
	case FLAG_JSON:
		job->json = true;
		return NULL;
	case FLAG_TREE:
		job->tree = true;
		return NULL;
	case FLAG_HIST:
		TRY(key_parse(&options->hist, value));
		return options->hist.count > 1 ? error_new(ERROR_USAGE, "give one argument") : NULL;
	case FLAG_SORT:
		return parse_order(value, &job->order);
	default:
		return analysis_take_flag(&job->analysis, id, value);
	}
}

static void choose_defaults(struct report_job *job)
{
	struct report_options *options = &job->analysis.options;

	options->latency |= options->calls.slower_than_ns > 0;
	options->counts = !options->latency && !options->hist.count;
	options->latency |= options->counts && !options->calls.by.count;
	if (options->calls.by.count || options->calls.filter)
		options->calls.rules.others = OTHERS_FOR_ARGUMENTS;
}

static struct sdt_error *check_order(const struct report_job *job)
{
	const struct report_options *options = &job->analysis.options;
	enum group_order order = job->order;

	if (options->latency || options->hist.count || order == ORDER_TOTAL || order == ORDER_COUNT)
		return NULL;
	return error_hint(
		error_new(ERROR_USAGE,
			  "--sort: --by alone counts hits, which have no p50, p99 or max"),
		"add --latency auto, or --hist ARG");
}

static struct sdt_error *print(struct report_job *job, struct report *report)
{
	struct report_style style = analysis_style(&job->analysis, job->json);
	AUTO(output_buffer) output = { .take = analysis_write };

	TRY(report_finish(report));
	style.order = job->order;
	if (!report->options->counts && report->options->latency)
		TRY(analysis_need_pair(report->calls));
	if (!job->json)
		return report_text(report, &style, &output);
	analysis_say_losses(&job->analysis);
	if (report_emptiness(report))
		say("%s", report_emptiness(report));
	return report_json(report, &style, &output);
}

static struct sdt_error *print_tree(struct report_job *job, struct tree *tree)
{
	struct report_style style = analysis_style(&job->analysis, job->json);
	AUTO(output_buffer) output = { .take = analysis_write };

	TRY(tree_finish(tree));
	TRY(analysis_need_pair(tree->calls));
	style.order = job->order;
	if (!job->json)
		return tree_text(tree, &style, &output);
	analysis_say_losses(&job->analysis);
	if (!tree->root->child_count)
		say(NO_CALLS_TEXT);
	return tree_json(tree, &style, &output);
}

static struct sdt_error *report_tree(struct report_job *job, struct view_files files)
{
	AUTO_PTR(tree) tree = NULL;

	if (job->analysis.options.hist.count)
		return error_new(ERROR_USAGE, "give --tree or --hist, not both");
	if (job->order != ORDER_TOTAL && job->order != ORDER_COUNT)
		return error_new(ERROR_USAGE, "--sort: a tree is sorted by total or count");
	TRY(tree_new(&job->analysis.options, &tree));
	TRY(analysis_read(&job->analysis, files, tree_sink(tree)));
	return analysis_end(&job->analysis, print_tree(job, tree));
}

static struct sdt_error *report_on(const struct command *command, int argc, char **argv)
{
	AUTO(report_job) job = { .analysis.options.slowest = DEFAULT_SLOWEST };
	AUTO_PTR(report) report = NULL;
	struct words words;

	TRY(command_parse(command, argc, argv, take_flag, &job, -1, &words));
	TRY(analysis_settle(&job.analysis));
	choose_defaults(&job);
	if (job.tree)
		return report_tree(&job, view_files(&words));
	TRY(check_order(&job));
	TRY(report_new(&job.analysis.options, &report));
	TRY(analysis_read(&job.analysis, view_files(&words), report_sink(report)));
	return analysis_end(&job.analysis, print(&job, report));
}

static int run(const struct command *command, int argc, char **argv)
{
	return command_status(command, report_on(command, argc, argv));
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
