#include "views/info.h"
#include "cli/output.h"
#include "cli/view.h"
#include "trace/series.h"

static const struct flag flags[] = {
	{ FLAG_LONG_ONLY, "json", NULL, "print one JSON object for each file" },
	{ 0 },
};

static struct sdt_error *describe(const char *path, bool json, bool is_first)
{
	AUTO(view) view = { 0 };
	AUTO(summary) summary = { 0 };
	AUTO(buf) out = { 0 };
	struct trace_sink sink = summary_sink(&summary);
	struct sdt_error *error = view_read(&view, (struct view_files){ &path, 1 }, &sink);
	struct summary_file file = { .path = path, .damage = error ? error->message : NULL };

	if (!summary.header || (error && error->kind != ERROR_DAMAGED))
		return error;
	file.size = evtr_input_size(trace_series_input(view.series));
	file.is_compressed = evtr_input_is_compressed(trace_series_input(view.series));
	file.is_being_written =
		error && evtr_input_is_being_written(trace_series_input(view.series));
	if (json) {
		summary_print_json(&summary, &file, &out);
	} else {
		buf_puts(&out, is_first ? "" : "\n");
		summary_print_text(&summary, &file, &out);
	}
	return error_first(output_write(&out), error);
}

static int run(const struct command *command, int argc, char **argv)
{
	struct words words = { 0 };
	bool json = false;
	struct sdt_error *error = command_parse(command, argc, argv, flag_set, &json, -1, &words);
	int status = STATUS_OK;

	if (error)
		return command_status(command, error);
	for (int i = 0; i < MAX(words.count, 1); i++) {
		error = describe(words.count ? words.items[i] : DEFAULT_TRACE, json, i == 0);
		status |= command_status(command, error);
	}
	return status;
}

const struct command info_command = {
	.name = "info",
	.summary = "say what a trace holds, and whether it is whole",
	.synopsis = "[--json] [FILE]...",
	.description =
		"Say what was recorded, where, when and for how long: the hits of each probe,\n"
		"the losses by reason, and the warnings that the recorder gave.\n"
		"\n"
		"FILE is sdt.evtr unless given, and '-' is standard input. It may be compressed.\n"
		"A file that is cut short or damaged is described up to that point, and the exit\n"
		"status is 1.\n",
	.flags = { flags },
	.examples = "sdt info\n"
		    "sdt info --json slow.evtr\n",
	.run = run,
};
