#include "cli/output.h"
#include "cli/slow_output.h"
#include "views/print/printer.h"

enum {
	FLAG_JSON = FLAG_LONG_ONLY,
};

static const struct flag flags[] = {
	{ FLAG_JSON, "json", NULL, "print one JSON object for each event" },
	{ 'w', "wall-clock", NULL, "print the time of day, not seconds since the start" },
	{ 0 },
};

struct tracer {
	struct recorder_settings settings;
	struct printer_options options;
	struct printer *printer;
	struct trace_sink printing;
	struct slow_output slow;
};

static void tracer_release(struct tracer *tracer)
{
	slow_output_release(&tracer->slow);
	printer_auto_free(&tracer->printer);
	recorder_settings_release(&tracer->settings);
}

static struct sdt_error *take_flag(void *context, int id, const char *value)
{
	struct tracer *tracer = context;

	if (id == FLAG_JSON)
		tracer->options.json = true;
	else if (id == 'w')
		tracer->options.wall_clock = true;
	else if (is_slow_flag(id))
		return slow_output_take_flag(&tracer->slow, id, value);
	else
		return recorder_take_flag(&tracer->settings, id, value);
	return NULL;
}

/* A person has just read each note on standard error. */
static struct sdt_error *put(void *context, const struct trace_event *event)
{
	const struct tracer *tracer = context;

	if (event->type == TRACE_NOTE && !tracer->options.json)
		return NULL;
	return tracer->printing.put(tracer->printing.context, event);
}

/* A reader that has gone is noticed also while there is nothing to write. */
static struct sdt_error *flush(void *context)
{
	const struct tracer *tracer = context;

	TRY(tracer->printing.flush(tracer->printing.context));
	return output_check_reader();
}

static struct sdt_error *open_printer(void *context, struct trace_sink *sink)
{
	struct tracer *tracer = context;

	tracer->options.colour = !tracer->options.json && output_has_colour(STDOUT_FILENO);
	TRY(printer_new(STDOUT_FILENO, &tracer->options, &tracer->printer));
	tracer->printing = printer_sink(tracer->printer);
	*sink = (struct trace_sink){ put, flush, tracer };
	return NULL;
}

static int run(const struct command *command, int argc, char **argv)
{
	AUTO(tracer) tracer = { .settings.options.live = true };
	struct recorder_output output = {
		.open = open_printer, .context = &tracer, .may_block = true, .is_for_people = true
	};
	struct sdt_error *error =
		recorder_parse(command, argc, argv, take_flag, &tracer, &tracer.settings);

	if (!error)
		error = slow_output_wrap(&tracer.slow, tracer.settings.literals, &output);
	return error ? command_status(command, error)
		     : recorder_run(command, &tracer.settings, &output);
}

const struct command trace_command = {
	.name = "trace",
	.summary = "print the hits of probes as they come",
	.synopsis = "-e SPEC... [OPTION]... -- COMMAND [ARG]...\n"
		    "-e SPEC... [OPTION]... -p PID[,PID]\n"
		    "-e SPEC... [OPTION]... --unit NAME | --cgroup PATH\n"
		    "-e SPEC... [OPTION]... [-a]",
	.description =
		"Like 'sdt record', but print each hit at once, as 'sdt show' would, and keep\n"
		"no trace. When the reader leaves, as with '| head', sdt removes its probes and\n"
		"ends, and a command that it launched gets SIGTERM.\n",
	.flags = { recorder_flags, slow_flags, flags },
	.examples = "sdt trace -e postgresql:query__start -p \"$(pgrep -o postgres)\"\n"
		    "sdt trace -e python:audit --json -- python3 script.py | head\n",
	.runs_command = true,
	.run = run,
};
