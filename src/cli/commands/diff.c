#include "views/diff.h"

#include "base/units.h"
#include "cli/output.h"
#include "cli/report_common.h"
#include "views/print/rows.h"

#define RISES_SAID 10

enum {
	FLAG_FAIL_OVER = FLAG_LONG_ONLY,
};

static const struct flag flags[] = {
	MATCH_FLAG,
	{ FLAG_FAIL_OVER, "fail-over", "PERCENT",
	  "exit with 3 if the p50 or p99 of a key with enough\ncalls rose by more" },
	TOP_FLAG,
	JSON_FLAG,
	{ 0 },
};

struct diff_job {
	struct analysis analyses[DIFF_SIDES];
	struct diff diff;
	double fail_over; /* or less than 0 */
};

static void diff_job_release(struct diff_job *job)
{
	vec_free(&job->diff.rows);
	for (enum diff_side side = 0; side < DIFF_SIDES; side++)
		analysis_release(&job->analyses[side]);
}

static struct sdt_error *parse_percent(const char *text, double *percent)
{
	char *end;

	*percent = strtod(text, &end);
	if (end > text && *percent >= 0 && *percent <= 1e9 && !end[strspn(end, " %")])
		return NULL;
	return error_new(ERROR_USAGE, "'%s' is not a percentage, such as 20", text);
}

static struct sdt_error *take_flag(void *context, int id, const char *value)
{
	struct diff_job *job = context;

	if (id == FLAG_FAIL_OVER)
		return parse_percent(value, &job->fail_over);
	TRY(analysis_take_flag(&job->analyses[DIFF_BEFORE], id, value));
	return analysis_take_flag(&job->analyses[DIFF_AFTER], id, value);
}

static struct sdt_error *read_side(struct analysis *analysis, const char *const *path)
{
	struct sums_options *options = &analysis->options;
	struct sdt_error *error;

	options->latency = options->calls.wants_parts = options->percentiles = true;
	options->calls.rules.others = OTHERS_TIMED;
	options->slowest = analysis->writer.json ? DEFAULT_SLOWEST : 0;
	options->detail = analysis->writer.json ? DETAIL_PARTS : DETAIL_PAIRS;
	TRY(analysis_settle(analysis));
	error = analysis_sum(analysis, (struct view_files){ path, 1 });
	return error && error->kind == ERROR_USAGE ? error_context(error, "%s", *path) : error;
}

static struct sdt_error *compare(struct diff_job *job, const char *const *paths)
{
	struct analysis *analyses = job->analyses;

	for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
		TRY(read_side(&analyses[side], &paths[side]));
		job->diff.names[side] = paths[side];
		job->diff.sums[side] = analyses[side].sums;
	}
	if (!analyses[DIFF_BEFORE].sums->sum->calls->first_child)
		TRY(analysis_need_pair(&analyses[DIFF_AFTER]));
	TRY(diff_make(&job->diff));
	if (analyses->writer.json && !job->diff.rows.count)
		say(NO_CALLS_TEXT);
	return diff_print(&analyses->writer, &job->diff);
}

/* A check that compared nothing must not pass for one that held. */
static int judge(const struct diff_job *job)
{
	size_t compared = 0, risen = 0;

	vec_each(row, &job->diff.rows) {
		unsigned int percent = diff_rose(row, job->fail_over);
		AUTO(buf) key = { 0 };
		struct both ns;

		compared += row->sides[DIFF_BEFORE] && row->sides[DIFF_AFTER] &&
			    !diff_has_fewer(row, DIFF_CALLS_MIN);
		if (!percent || risen++ >= RISES_SAID)
			continue;
		ns = diff_percentiles(row, percent);
		name_text(&key, row->name);
		say("p%u rose by over %g%%, from %s to %s: %s %s", percent, job->fail_over,
		    format_duration((uint64_t)ns.sides[DIFF_BEFORE]).text,
		    format_duration((uint64_t)ns.sides[DIFF_AFTER]).text, row->name->pair->name,
		    buf_text(&key));
	}
	if (risen > RISES_SAID)
		say("and so did that of %s more", format_count(risen - RISES_SAID).text);
	if (!compared)
		say("warning: --fail-over compared nothing, as no key has %d calls in both traces",
		    DIFF_CALLS_MIN);
	return risen ? STATUS_OVER : STATUS_OK;
}

static int run(const struct command *command, int argc, char **argv)
{
	AUTO(diff_job) job = { .fail_over = -1 };
	struct words words;
	struct sdt_error *error =
		command_parse(command, argc, argv, take_flag, &job, DIFF_SIDES, &words);
	int status;

	if (!error && words.count < DIFF_SIDES)
		error = error_new(ERROR_USAGE, "name two traces: BEFORE and AFTER");
	if (!error)
		error = compare(&job, view_files(&words).paths);
	/* A reader that leaves early, as "| head" does, changes no verdict. */
	status = command_status(command,
				analysis_end(&job.analyses[DIFF_BEFORE],
					     analysis_end(&job.analyses[DIFF_AFTER], error)));
	return status || job.fail_over < 0 ? status : judge(&job);
}

const struct command diff_command = {
	.name = "diff",
	.summary = "compare the calls of two traces, the greatest change first",
	.synopsis = "[--json] [--by KEY] [--fail-over PERCENT] [SELECTION] BEFORE AFTER",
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
