#include "views/why/why.h"

#include "cli/output.h"
#include "cli/report_common.h"

enum {
	FLAG_JSON = FLAG_LONG_ONLY,
};

static const struct flag flags[] = {
	{ FLAG_SLOWEST, "slowest", "N",
	  "explain the N slowest calls, or with --json those\nof each key (default 5)" },
	SLOWER_THAN_FLAG,
	TOP_FLAG,
	{ FLAG_JSON, "json", NULL, "print one JSON object for each key" },
	{ 0 },
};

struct why_job {
	struct analysis analysis;
	bool json;
};

static void why_job_release(struct why_job *job)
{
	analysis_release(&job->analysis);
}

static struct sdt_error *take_flag(void *context, int id, const char *value)
{
	struct why_job *job = context;

	if (id != FLAG_JSON)
		return analysis_take_flag(&job->analysis, id, value);
	job->json = true;
	return NULL;
}

static struct sdt_error *print(struct why_job *job, struct why *why)
{
	struct report_style style = analysis_style(&job->analysis, job->json);
	AUTO(output_buffer) output = { .take = analysis_write };

	TRY(why_finish(why));
	TRY(analysis_need_pair(why->calls));
	if (!job->json)
		return why_text(why, &style, &output);
	analysis_say_losses(&job->analysis);
	if (!why->table.rows.count)
		say(NO_CALLS_TEXT);
	return why_json(why, &style, &output);
}

static struct sdt_error *explain(const struct command *command, int argc, char **argv)
{
	AUTO(why_job) job = { .analysis.options.slowest = DEFAULT_SLOWEST };
	AUTO_PTR(why) why = NULL;
	struct words words;

	TRY(command_parse(command, argc, argv, take_flag, &job, -1, &words));
	TRY(analysis_settle(&job.analysis));
	TRY(why_new(&job.analysis.options, job.json, &why));
	TRY(analysis_read(&job.analysis, view_files(&words), why_sink(why)));
	return analysis_end(&job.analysis, print(&job, why));
}

static int run(const struct command *command, int argc, char **argv)
{
	return command_status(command, explain(command, argc, argv));
}

const struct command why_command = {
	.name = "why",
	.summary = "explain where the time of slow calls went, and who held them up",
	.synopsis = "[--json] [--latency BEGIN,END] [--by KEY] [SELECTION] [FILE]...",
	.description =
		"Explain the calls in a trace. For each key of the outermost calls it shows how\n"
		"their time divides among the calls inside them, then the slowest calls one by\n"
		"one. --latency names the calls to explain; other pairs are then only parts.\n"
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
