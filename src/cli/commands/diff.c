#include "cli/output.h"
#include "cli/report_common.h"
#include "views/diff/diff_print.h"

enum {
	FLAG_JSON = FLAG_LONG_ONLY,
};

static const struct flag flags[] = {
	TOP_FLAG,
	{ FLAG_JSON, "json", NULL, "print one JSON object for each key" },
	{ 0 },
};

struct diff_job {
	struct analysis analyses[DIFF_SIDES];
	struct report *reports[DIFF_SIDES];
	bool json;
};

static void diff_job_release(struct diff_job *job)
{
	for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
		if (job->reports[side])
			report_free(job->reports[side]);
		analysis_release(&job->analyses[side]);
	}
}

static struct sdt_error *take_flag(void *context, int id, const char *value)
{
	struct diff_job *job = context;

	if (id == FLAG_JSON) {
		job->json = true;
		return NULL;
	}
	TRY(analysis_take_flag(&job->analyses[DIFF_BEFORE], id, value));
	return analysis_take_flag(&job->analyses[DIFF_AFTER], id, value);
}

static struct sdt_error *read_side(struct analysis *analysis, const char *const *path,
				   struct report **report)
{
	struct report_options *options = &analysis->options;
	struct sdt_error *error;

	options->latency = options->calls.wants_parts = options->parts = true;
	options->calls.rules.others = OTHERS_TIMED;
	options->slowest = DEFAULT_SLOWEST;
	TRY(analysis_settle(analysis));
	TRY(report_new(options, report));
	TRY(analysis_read(analysis, (struct view_files){ path, 1 }, report_sink(*report)));
	error = report_finish(*report);
	return error ? analysis_end(analysis, error_context(error, "%s", *path)) : NULL;
}

static struct sdt_error *print(struct diff_job *job, const char *const *paths)
{
	struct report_style style = analysis_style(job->analyses, job->json);
	AUTO(output_buffer) output = { .take = analysis_write };
	AUTO(diff) diff = { 0 };

	if (!job->reports[DIFF_BEFORE]->latencies.count)
		TRY(analysis_need_pair(job->reports[DIFF_AFTER]->calls));
	TRY(diff_make(&diff, job->reports[DIFF_BEFORE], job->reports[DIFF_AFTER]));
	if (!job->json)
		return diff_text(&diff, paths, &style, &output);
	for (enum diff_side side = 0; side < DIFF_SIDES; side++)
		analysis_say_losses(&job->analyses[side]);
	if (!diff.rows.count)
		say(NO_CALLS_TEXT);
	return diff_json(&diff, &style, &output);
}

static struct sdt_error *compare(const struct command *command, int argc, char **argv)
{
	AUTO(diff_job) job = { 0 };
	struct analysis *analyses = job.analyses;
	const char *const *paths;
	struct words words;

	TRY(command_parse(command, argc, argv, take_flag, &job, DIFF_SIDES, &words));
	if (words.count < DIFF_SIDES)
		return error_new(ERROR_USAGE, "name two traces: BEFORE and AFTER");
	paths = view_files(&words).paths;
	for (enum diff_side side = 0; side < DIFF_SIDES; side++)
		TRY(read_side(&analyses[side], &paths[side], &job.reports[side]));
	return analysis_end(&analyses[DIFF_BEFORE],
			    analysis_end(&analyses[DIFF_AFTER], print(&job, paths)));
}

static int run(const struct command *command, int argc, char **argv)
{
	return command_status(command, compare(command, argc, argv));
}

const struct command diff_command = {
	.name = "diff",
	.summary = "compare the calls of two traces, the greatest change first",
	.synopsis = "[--json] [--by KEY [--normalize]] [SELECTION] BEFORE AFTER",
	.description =
		"Compare two traces. For each pair and key it shows the calls a second, p50, p99\n"
		"and where the time of a mean call went, before and after. Keys that only one\n"
		"trace has are called new or vanished.\n"
		"\n"
		"Keys are ranked by the time in calls, for each second of recording, that the\n"
		"change of their mean and the change of their rate make. So the traces need not\n"
		"be equally long. A '?' marks a change that may be chance, as a trace has fewer\n"
		"than 20 calls of the key; or, for p99, fewer than 100.\n"
		"\n"
		"Calls are paired as by 'sdt report'. SELECTION is any of -e, --pid, --tid,\n"
		"--cpu, --since, --until and --filter, and holds for both traces. A file that is\n"
		"cut short is read up to that point, and the exit status is 1.\n",
	.flags = { analysis_flags, flags, view_flags },
	.examples = "sdt diff monday.evtr tuesday.evtr\n"
		    "sdt diff --by query --normalize --top 5 before.evtr after.evtr\n",
	.run = run,
};
