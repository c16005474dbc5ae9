#include "cli/output.h"
#include "cli/show_raw.h"
#include "views/print/printer.h"

enum {
	FLAG_JSON = FLAG_LONG_ONLY,
	FLAG_RAW,
	FLAG_FORMAT,
	FLAG_COUNT,
	FLAG_LAST,
};

static const struct flag flags[] = {
	{ FLAG_JSON, "json", NULL, "print one JSON object for each event" },
	{ 'w', "wall-clock", NULL, "print the local date and time of each event" },
	{ 0 },
};

static const struct flag raw_flags[] = {
	{ FLAG_RAW, "raw", NULL, "print each event of any evtr file, as stored" },
	{ FLAG_FORMAT, "format", "GLOB", "with --raw: only events whose format matches" },
	{ FLAG_COUNT, "count", NULL, "with --raw: print only how many are selected" },
	{ FLAG_LAST, "last", NULL, "with --raw: print only the last selected" },
	{ 0 },
};

struct show_options {
	struct view view;
	struct printer_options printer;
	bool is_raw;
	struct raw_options raw;
};

static void show_options_release(struct show_options *options)
{
	view_release(&options->view);
	strings_release(&options->raw.formats);
}

static struct sdt_error *take_flag(void *context, int id, const char *value)
{
	struct show_options *options = context;

	switch (id) {
	case FLAG_JSON:
		options->printer.json = true;
		return NULL;
	case 'w':
		options->printer.wall_clock = true;
		return NULL;
	case FLAG_RAW:
		options->is_raw = true;
		return NULL;
	case FLAG_FORMAT:
		return vec_push(&options->raw.formats, value);
	case FLAG_COUNT:
		options->raw.count = true;
		return NULL;
	case FLAG_LAST:
		options->raw.last = true;
		return NULL;
	default:
		return view_take_flag(&options->view, id, value);
	}
}

static struct sdt_error *check(const struct show_options *options)
{
	const struct raw_options *raw = &options->raw;

	if (options->is_raw && (options->printer.json || options->printer.wall_clock))
		return error_new(ERROR_USAGE, "--raw goes with neither --json nor --wall-clock");
	if (!options->is_raw && (raw->formats.count || raw->count || raw->last))
		return error_new(ERROR_USAGE, "--format, --count and --last need --raw");
	if (raw->count && raw->last)
		return error_new(ERROR_USAGE, "give --count or --last, not both");
	return NULL;
}

static struct sdt_error *show(const struct command *command, int argc, char **argv)
{
	AUTO(show_options) options = { .view.is_live = true };
	AUTO_PTR(printer) printer = NULL;
	struct trace_sink sink;
	struct words words;

	TRY(command_parse(command, argc, argv, take_flag, &options, -1, &words));
	TRY(check(&options));
	if (options.is_raw && words.count > 1)
		return error_new(ERROR_USAGE, "--raw takes one file");
	if (options.is_raw)
		return show_raw(*view_files(&words).paths, &options.view, &options.raw);
	options.printer.colour = output_has_colour(STDOUT_FILENO);
	TRY(printer_new(STDOUT_FILENO, &options.printer, &printer));
	sink = printer_sink(printer);
	return view_read(&options.view, view_files(&words), &sink);
}

static int run(const struct command *command, int argc, char **argv)
{
	return command_status(command, show(command, argc, argv));
}

const struct command show_command = {
	.name = "show",
	.summary = "print the hits of a trace",
	.synopsis = "[--json] [-w] [SELECTION] [FILE]...\n"
		    "--raw [--format GLOB]... [--count | --last] [FILE]",
	.description =
		"Print a trace, one line for each hit: the seconds since the recording began, the\n"
		"CPU, the thread's name, pid/tid, the probe and its arguments, and then the stack\n"
		"if one was recorded. Losses, warnings, forks, execs, exits and binaries that\n"
		"were armed late appear in their place.\n"
		"\n"
		"Text is quoted and escaped, and '...' after it says that it was cut. NULL is a\n"
		"null pointer. For a value that is <unavailable>, --json gives the reason.\n"
		"\n"
		"Several FILEs are the parts of one rotated recording, in any order.\n"
		"\n"
		"FILE is sdt.evtr unless given, and '-' is standard input. It may be compressed.\n"
		"A file that is cut short or damaged is printed up to that point, and the exit\n"
		"status is 1. SELECTION is any of -e, --pid, --tid, --cpu, --since, --until and\n"
		"--filter; a hit must pass them all, and losses are always printed.\n"
		"\n"
		"--raw reads any evtr file, also DragonFly BSD's. It prints each event's time,\n"
		"CPU, thread, file:line and text, with tabs between them.\n",
	.flags = { flags, view_flags, raw_flags },
	.examples = "sdt show\n"
		    "sdt show -e 'postgresql:query__*' --pid 4182 --since 1.5 --until 2\n"
		    "sdt show --json --filter 'query ~ \"UPDATE*\"' slow.evtr\n"
		    "sudo sdt record -e 'python:gc*' -p 4182 -o - | sdt show -\n"
		    "sdt show --raw --format 'sdt_lost *' --count\n",
	.run = run,
};
