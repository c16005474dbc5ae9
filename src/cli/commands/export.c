#include "export/export.h"

#include "base/escape.h"
#include "cli/export_file.h"
#include "cli/output.h"
#include "cli/report_common.h"

#define FORMAT_NAMES "html, perfetto, chrome, folded, pprof or csv"

static const struct {
	const struct export_format *format;
	const char *suffix;
} formats[] = {
	{ &perfetto_format, ".pftrace" }, { &chrome_format, ".json" },
	{ &folded_format, ".folded" },	  { &csv_format, ".csv" },
	{ &html_format, ".html" },	  { &pprof_format, ".pprof" },
	{ &pprof_format, ".pb.gz" },
};

enum {
	FLAG_WEIGHT = FLAG_LONG_ONLY,
	FLAG_CALLS,
	FLAG_EXPORT_LITERALS,
};

static const struct flag flags[] = {
	{ 'f', "format", "FORMAT", FORMAT_NAMES },
	{ 'o', "output", "OUT", "write to this file, not to standard output" },
	{ FLAG_WEIGHT, "weight", "WEIGHT",
	  "hits (default), time or cpu, for\n"
	  "folded and pprof" },
	{ FLAG_CALLS, "calls", NULL, "csv with a row for each call, not for each hit" },
	{ FLAG_EXPORT_LITERALS, "literals", "keep|mask",
	  "mask the literals of statements, secrets and a\ncommand's arguments; the default only "
	  "for html" },
	SLOWER_THAN_FLAG,
	MATCH_FLAG,
	{ 0 },
};

struct export_job {
	struct analysis analysis;
	struct export export;
	enum literals literals;
	struct buf selection;
	const char *output;
};

static void export_job_release(struct export_job *job)
{
	export_release(&job->export);
	analysis_release(&job->analysis);
	buf_release(&job->selection);
}

static struct sdt_error *take_format(struct export_job *job, const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		job->export.format = formats[i].format;
		if (strcmp(job->export.format->name, name) == 0)
			return NULL;
	}
	return error_new(ERROR_USAGE, "'%s' is not " FORMAT_NAMES, name);
}

static struct sdt_error *take_weight(struct export_job *job, const char *name)
{
	job->export.weight = strcmp(name, "hits") == 0	 ? WEIGHT_HITS
			     : strcmp(name, "time") == 0 ? WEIGHT_TIME
			     : strcmp(name, "cpu") == 0	 ? WEIGHT_CPU
							 : 0;
	return job->export.weight ? NULL
				  : error_new(ERROR_USAGE, "'%s' is not hits, time or cpu", name);
}

/* The page repeats the flags that selected what it shows. */
static void note_selection(struct buf *selection, int id, const char *value)
{
	const char *name = id == FLAG_SLOWER_THAN ? "slower-than" : NULL;

	for (const struct flag *flag = view_flags; flag->id; flag++)
		name = flag->id == id ? flag->name : name;
	if (!name)
		return;
	buf_printf(selection, "%s --%s ", selection->size ? "" : "sdt export", name);
	escape_shell(selection, value);
}

static struct sdt_error *take_flag(void *context, int id, const char *value)
{
	struct export_job *job = context;

	switch (id) {
	case 'o':
		job->output = value;
		return NULL;
	case 'f':
		return take_format(job, value);
	case FLAG_WEIGHT:
		return take_weight(job, value);
	case FLAG_CALLS:
		job->export.lists_calls = true;
		return NULL;
	case FLAG_EXPORT_LITERALS:
		return literals_parse(value, &job->literals);
	default:
		note_selection(&job->selection, id, value);
		return analysis_take_flag(&job->analysis, id, value);
	}
}

static bool ends_with(const char *text, const char *suffix)
{
	size_t size = strlen(text);

	return size >= strlen(suffix) && strcmp(text + size - strlen(suffix), suffix) == 0;
}

static struct sdt_error *settle_format(struct export_job *job)
{
	for (size_t i = 0; !job->export.format && i < ARRAY_SIZE(formats); i++)
		if (ends_with(job->output, formats[i].suffix))
			job->export.format = formats[i].format;
	if (!job->export.format && job->export.lists_calls)
		job->export.format = &csv_format;
	if (!job->export.format)
		return error_new(ERROR_USAGE, "choose a --format: " FORMAT_NAMES);
	if (job->export.format->is_binary && destination_descriptor(job->output) == STDOUT_FILENO &&
	    isatty(STDOUT_FILENO))
		return error_hint(error_new(ERROR_USAGE,
					    "%s is binary, and the output is a terminal",
					    job->export.format->name),
				  "name a file, as in -o sdt.%s",
				  job->export.format == &pprof_format ? "pprof" : "pftrace");
	return NULL;
}

static struct sdt_error *check_flags(const struct export_job *job)
{
	const struct sums_options *options = &job->analysis.options;
	const struct export_format *format = job->export.format;
	bool is_profile = format == &folded_format || format == &pprof_format;
	bool lists_hits = format == &csv_format && !job->export.lists_calls;
	bool counts_hits = is_profile && job->export.weight <= WEIGHT_HITS;
	const char *for_calls = lists_hits ? "add --calls" : "add --weight time";

	if (job->export.weight && !is_profile)
		return error_new(ERROR_USAGE, "--weight is only for folded and pprof");
	if (job->export.lists_calls && format != &csv_format)
		return error_new(ERROR_USAGE, "--calls is only for csv");
	if (options->latency && (lists_hits || (counts_hits && format == &folded_format)))
		return error_hint(error_new(ERROR_USAGE,
					    "%s has no calls, so it takes no --latency or --match",
					    format->name),
				  "%s", for_calls);
	if (options->calls.slower_than_ns && (lists_hits || counts_hits))
		return error_hint(error_new(ERROR_USAGE, "--slower-than selects calls, not hits"),
				  "%s", for_calls);
	if (options->calls.by.count && lists_hits)
		return error_hint(
			error_new(ERROR_USAGE, "csv has a row for each hit, so it takes no --by"),
			"%s", for_calls);
	return NULL;
}

static struct sdt_error *open_export(struct export_job *job, struct output_buffer *output)
{
	struct export *export = &job->export;

	export->options = &job->analysis.options;
	export->output = output;
	export->weight = export->weight ? export->weight : WEIGHT_HITS;
	export->masks_literals = job->literals == LITERALS_DEFAULT ? export->format == &html_format
								   : job->literals == LITERALS_MASK;
	export->selection = buf_text(&job->selection);
	TRY(buf_check(&job->selection));
	return export_open(export);
}

static struct sdt_error *finish(struct export_job *job, struct export_file *file)
{
	TRY(export_finish(&job->export));
	analysis_say_losses(&job->analysis);
	return export_file_commit(file);
}

static struct sdt_error *export(const struct command *command, int argc, char **argv)
{
	AUTO(export_file) file = EXPORT_FILE_NONE;
	AUTO(output_buffer) output = { .take = export_file_write, .context = &file };
	AUTO(export_job) job = { .output = "-" };
	struct words words;

	TRY(command_parse(command, argc, argv, take_flag, &job, -1, &words));
	TRY(analysis_settle(&job.analysis));
	TRY(settle_format(&job));
	TRY(check_flags(&job));
	TRY(export_file_open(&file, job.output, view_files(&words)));
	TRY(open_export(&job, &output));
	TRY(analysis_read(&job.analysis, view_files(&words),
			  (struct trace_sink){ .put = export_put, .context = &job.export }));
	return analysis_end(&job.analysis, finish(&job, &file));
}

static int run(const struct command *command, int argc, char **argv)
{
	return command_status(command, export(command, argc, argv));
}

const struct command export_command = {
	.name = "export",
	.summary = "convert a trace for a viewer, a flame graph or a spreadsheet",
	.synopsis = "--format html|perfetto|chrome [--by KEY] [-o OUT] [SELECTION] [FILE]...\n"
		    "--format folded|pprof [--weight hits|time|cpu] [SELECTION] [FILE]...\n"
		    "--format csv [--calls] [-o OUT] [SELECTION] [FILE]...",
	.description =
		"Convert a trace. The formats, and the endings of OUT that imply them:\n"
		"\n"
		"  html      .html     one page, with search, a timeline and a flame graph\n"
		"  perfetto  .pftrace  calls, waits and wakers on threads, for ui.perfetto.dev\n"
		"  chrome    .json     the calls in Chrome's Trace Event Format\n"
		"  folded    .folded   hits, time or CPU time by stack, for flamegraph.pl\n"
		"  pprof     .pprof    the same for 'go tool pprof'\n"
		"  csv       .csv      a row for each hit or call, a column for each argument\n"
		"\n"
		"Calls are paired as by 'sdt report': by their probes' names, unless --latency\n"
		"names them. --by names the slices and frames, and adds a table to the page.\n"
		"--weight time gives each call its own time, under the stack of its begin if it\n"
		"was recorded with -g, and else under the calls around it. --weight cpu\n"
		"sums the samples of --on-cpu under the calls that they fell in.\n"
		"\n"
		"Several FILEs are the parts of one rotated recording, in any order.\n"
		"\n"
		"OUT gets mode 0600, and appears only once it is whole. FILE is sdt.evtr unless\n"
		"given, and '-' is standard input. SELECTION is any of -e, --pid, --tid, --cpu,\n"
		"--since, --until and --filter. A file that is cut short is exported up to that\n"
		"point, and the exit status is 1.\n",
	.flags = { flags, analysis_flags, view_flags },
	.examples = "sdt export --by query --normalize -o queries.html\n"
		    "sdt export --format perfetto --by function -o python.pftrace\n"
		    "sdt export --format folded | flamegraph.pl > throws.svg\n"
		    "sdt export --weight time --by function -o python.pprof\n"
		    "sdt export --calls --slower-than 10ms -o slow.csv\n"
		    "sdt export --format csv --since 10 --until 20 -o hits.csv slow.evtr\n",
	.run = run,
};
