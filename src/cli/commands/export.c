#include "analyze/export/export.h"

#include "cli/export_file.h"
#include "cli/output.h"
#include "cli/report_common.h"

#define FORMAT_NAMES "perfetto, chrome, folded, csv or html"

static const struct {
	const struct export_format *format;
	const char *suffix;
} formats[] = {
	{ &perfetto_format, ".pftrace" }, { &chrome_format, ".json" },
	{ &folded_format, ".folded" },	  { &csv_format, ".csv" },
	{ &html_format, ".html" },
};

static const struct flag flags[] = {
	{ 'f', "format", "FORMAT", FORMAT_NAMES },
	{ 'o', "output", "OUT", "write to this file, not to standard output" },
	{ 0 },
};

struct request {
	struct analysis analysis;
	const struct export_format *format;
	const char *output;
	void *exporter;
};

static void request_release(struct request *request)
{
	if (request->exporter)
		request->format->close(request->exporter);
	analysis_release(&request->analysis);
}

static struct sdt_error *take_flag(void *context, int id, const char *value)
{
	struct request *request = context;

	if (id == 'o') {
		request->output = value;
		return NULL;
	}
	if (id != 'f')
		return analysis_take_flag(&request->analysis, id, value);
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		request->format = formats[i].format;
		if (strcmp(request->format->name, value) == 0)
			return NULL;
	}
	return error_new(ERROR_USAGE, "'%s' is not " FORMAT_NAMES, value);
}

static struct sdt_error *settle_format(struct request *request)
{
	const struct report_options *options = &request->analysis.options;
	const char *suffix = strrchr(request->output, '.');

	for (size_t i = 0; !request->format && suffix && i < ARRAY_SIZE(formats); i++)
		if (strcmp(formats[i].suffix, suffix) == 0)
			request->format = formats[i].format;
	if (!request->format)
		return error_new(ERROR_USAGE, "choose a --format: " FORMAT_NAMES);
	if (options->latency && !request->format->draws_calls)
		return error_new(ERROR_USAGE,
				 "%s has no calls, so it takes no --latency or --match",
				 request->format->name);
	if (options->calls.by.count && request->format == &csv_format)
		return error_new(ERROR_USAGE, "csv has a row for each hit, so it takes no --by");
	if (request->format->is_binary &&
	    destination_descriptor(request->output) == STDOUT_FILENO && isatty(STDOUT_FILENO))
		return error_hint(error_new(ERROR_USAGE,
					    "%s is binary, and the output is a terminal",
					    request->format->name),
				  "name a file, as in -o sdt.pftrace");
	return NULL;
}

static struct sdt_error *finish(struct request *request, struct export_file *file)
{
	TRY(request->format->finish(request->exporter));
	analysis_say_losses(&request->analysis);
	return export_file_commit(file);
}

static struct sdt_error *export(const struct command *command, int argc, char **argv)
{
	AUTO(export_file) file = EXPORT_FILE_NONE;
	AUTO(output_buffer) output = { .take = export_file_write, .context = &file };
	AUTO(request) request = { .output = "-" };
	struct words words;

	TRY(command_parse(command, argc, argv, take_flag, &request, -1, &words));
	TRY(analysis_settle(&request.analysis));
	TRY(settle_format(&request));
	TRY(export_file_open(&file, request.output, view_files(&words)));
	TRY(request.format->open(&request.analysis.options, &output, &request.exporter));
	TRY(analysis_read(
		&request.analysis, view_files(&words),
		(struct trace_sink){ .put = request.format->put, .context = request.exporter }));
	return analysis_end(&request.analysis, finish(&request, &file));
}

static int run(const struct command *command, int argc, char **argv)
{
	return command_status(command, export(command, argc, argv));
}

const struct command export_command = {
	.name = "export",
	.summary = "convert a trace for a viewer, a flame graph or a spreadsheet",
	.synopsis = "--format perfetto|chrome|folded|csv|html [-o OUT] [SELECTION] [FILE]...",
	.description =
		"Convert a trace. The formats, and the endings of OUT that imply them:\n"
		"\n"
		"  html      .html     one page: a timeline, histograms and the slowest calls\n"
		"  perfetto  .pftrace  calls as slices on named threads, for ui.perfetto.dev\n"
		"  chrome    .json     the same in Chrome's Trace Event Format\n"
		"  folded    .folded   hits by stack, for flamegraph.pl; record with -g\n"
		"  csv       .csv      a row for each hit, a column for each argument\n"
		"\n"
		"Calls are paired as by 'sdt report': by their probes' names, unless --latency\n"
		"names them. --by names the slices, adds a table to the page, and ends each\n"
		"folded stack with the key.\n"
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
		    "sdt export --format csv --since 10 --until 20 -o hits.csv slow.evtr\n",
	.run = run,
};
