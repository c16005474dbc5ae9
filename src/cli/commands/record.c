#include "base/escape.h"
#include "base/units.h"
#include "cli/output.h"
#include "cli/slow_output.h"
#include "cli/view.h"
#include "trace/trace_file.h"

enum {
	FLAG_MAX_SIZE = FLAG_LONG_ONLY,
	FLAG_ROTATE,
	FLAG_KEEP,
};

static const struct flag flags[] = {
	{ 'o', "output", "FILE", "the trace (" DEFAULT_TRACE "); '-' for standard output" },
	{ 'z', "compress", NULL, "compress the trace with zstd" },
	{ FLAG_MAX_SIZE, "max-size", "SIZE", "stop before the trace grows past this" },
	{ FLAG_ROTATE, "rotate", "SIZE", "at this size, rename FILE to FILE.1, FILE.2, ..." },
	{ FLAG_KEEP, "keep", "N", "with --rotate, keep only the newest N files" },
	{ 0 },
};

struct record {
	struct recorder_settings settings;
	struct trace_file_options options;
	struct trace_file file;
	struct slow_output slow;
	/* It gets the sites and no hits, to tell whether any two probes make a pair. */
	struct calls_options pairing;
	struct calls *pairs;
	struct trace_sink to_file;
};

static void record_release(struct record *record)
{
	slow_output_release(&record->slow);
	calls_auto_free(&record->pairs);
	calls_options_release(&record->pairing);
	trace_file_release(&record->file);
	recorder_settings_release(&record->settings);
}

static struct sdt_error *take_flag(void *context, int id, const char *value)
{
	struct record *record = context;
	struct trace_file_options *options = &record->options;
	uint64_t keep;

	switch (id) {
	case 'o':
		options->path = value;
		return *value ? NULL : error_new(ERROR_USAGE, "the name is empty");
	case 'z':
		options->compress = true;
		return NULL;
	case FLAG_MAX_SIZE:
		return recorder_parse_size(value, TRACE_SIZE_MIN, INT64_MAX, &options->max_size);
	case FLAG_ROTATE:
		return recorder_parse_size(value, TRACE_SIZE_MIN, INT64_MAX, &options->rotate_size);
	case FLAG_KEEP:
		TRY(parse_count(value, 1, INT32_MAX, &keep));
		options->keep = (uint32_t)keep;
		return NULL;
	default:
		if (is_slow_flag(id))
			return slow_output_take_flag(&record->slow, id, value);
		return recorder_take_flag(&record->settings, id, value);
	}
}

static struct sdt_error *prepare(void *context)
{
	struct record *record = context;

	return trace_file_prepare(&record->file, &record->options);
}

static struct sdt_error *put(void *context, const struct trace_event *event)
{
	struct record *record = context;

	if (unlikely(event->type == TRACE_SITE || event->type == TRACE_PAIR))
		TRY(calls_put(record->pairs, event));
	return record->to_file.put(record->to_file.context, event);
}

static struct sdt_error *flush(void *context)
{
	const struct record *record = context;

	return record->to_file.flush(record->to_file.context);
}

static struct sdt_error *open_file(void *context, struct trace_sink *sink)
{
	struct record *record = context;

	record->to_file = trace_file_sink(&record->file);
	*sink = (struct trace_sink){ put, flush, record };
	TRY(calls_new(&record->pairing, (struct calls_consumer){ 0 }, &record->pairs));
	return trace_file_create(&record->file, &say_notifier);
}

static void put_argument(struct buf *line, const char *path)
{
	buf_puts(line, *path == '-' ? " ./" : " ");
	escape_shell(line, path);
}

static bool summarize(void *context, struct buf *line)
{
	const struct record *record = context;
	const struct trace_file *file = &record->file;
	AUTO_FREE char *moved =
		file->destination.folder < 0 ? NULL : destination_new_path(&file->destination);
	const char *path = moved ? moved : record->options.path;
	bool has_parts = file->finished_parts && record->options.keep != 1;

	buf_printf(line, ", %s", format_size(trace_file_size(file)).text);
	if (file->destination.folder < 0) {
		buf_printf(line, " to %s", file->label);
		return !file->disk_is_full;
	}
	if (file->finished_parts)
		buf_printf(line, " in %u files,", file->finished_parts + 1);
	if (record->options.keep && file->finished_parts >= record->options.keep)
		buf_printf(line, " %u of them kept,", record->options.keep);
	error_free(calls_finish(record->pairs));
	buf_printf(line, "%s %s; next: sdt %s", file->finished_parts ? " the newest" : " in", path,
		   calls_pair(record->pairs, 0) || record->settings.options.sample_hz ? "why"
										      : "show");
	if (has_parts || strcmp(path, DEFAULT_TRACE) != 0)
		put_argument(line, path);
	if (has_parts) {
		put_argument(line, record->options.path);
		buf_puts(line, ".[0-9]*");
	}
	return !file->disk_is_full;
}

static int run(const struct command *command, int argc, char **argv)
{
	AUTO(record) record = { .options.path = DEFAULT_TRACE, .file = TRACE_FILE_NONE };
	struct sdt_error *error =
		recorder_parse(command, argc, argv, take_flag, &record, &record.settings);
	struct recorder_output output = {
		prepare,
		open_file,
		summarize,
		&record,
		.may_block = destination_descriptor(record.options.path) >= 0,
	};

	if (!error && record.options.keep && !record.options.rotate_size)
		error = error_new(ERROR_USAGE, "--keep needs --rotate");
	if (!error)
		error = slow_output_wrap(&record.slow, record.settings.literals, &output);
	if (error)
		return command_status(command, error);
	record.settings.options.command.output_to_stderr =
		destination_descriptor(record.options.path) == STDOUT_FILENO;
	return recorder_run(command, &record.settings, &output);
}

const struct command record_command = {
	.name = "record",
	.summary = "record the hits of probes into a trace",
	.synopsis = "-e SPEC... [OPTION]... -- COMMAND [ARG]...\n"
		    "-e SPEC... [OPTION]... -p PID[,PID]\n"
		    "-e SPEC... [OPTION]... --unit NAME | --cgroup PATH\n"
		    "-e SPEC... [OPTION]... [-a]",
	.description =
		"Arm the probes, record every hit with its arguments, and remove the probes\n"
		"again. The recording ends with the target and all that it started, at Ctrl-C,\n"
		"or at a limit. A trace already there becomes FILE.old. Without root, it can\n"
		"record only a command.\n"
		"\n"
		"With a command, the exit status is the command's own, or 125 if sdt failed,\n"
		"126 if the command cannot run and 127 if it is not found.\n",
	.flags = { recorder_flags, slow_flags, flags },
	.examples = "sdt record -e 'python:import*' -- python3 -c 'import json'\n"
		    "sdt record -e 'postgresql:query*' -p \"$(pgrep -o postgres)\" -d 60\n"
		    "sdt record -e 'app:get(key:str,_,len:u32)' -b ./app --filter 'len > 100'\n"
		    "sdt record -g -e libstdcxx:throw -z --rotate 100M --keep 5 -p 4242\n",
	.runs_command = true,
	.run = run,
};
