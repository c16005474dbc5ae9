#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

#include "base/units.h"
#include "cli/export_file.h"
#include "cli/output.h"
#include "cli/recorder.h"
#include "cli/report_common.h"
#include "cli/terminal.h"
#include "cli/top_screen.h"
#include "views/metrics.h"

#define INTERVAL_MIN_NS (10 * NS_PER_MS)
#define INTERVAL_MAX_NS (86400 * NS_PER_S)
#define PIPE_ROWS 20

enum {
	FLAG_JSON = FLAG_LONG_ONLY,
	FLAG_PROMETHEUS,
};

static const struct flag flags[] = {
	{ 'i', "interval", "SECONDS", "how often to show a new table (1)" },
	{ FLAG_JSON, "json", NULL, "print one JSON object for each row of each interval" },
	{ FLAG_PROMETHEUS, "prometheus", "FILE",
	  "after each interval, replace FILE with metrics for\nnode_exporter's text file "
	  "collector" },
	{ 0 },
};

struct top_command {
	struct recorder_settings settings;
	struct top_options options;
	bool wants_screen;
	uint64_t time_ns;	  /* up to which all events have come */
	const char *metrics_path; /* or NULL */
	struct metrics metrics;
	bool metrics_failed; /* the last time */
	struct notifier notifier;
	struct top *top;
	struct top_screen *screen; /* NULL in a pipe */
	struct masks masks;	   /* for the metrics */
	struct writer writer;
};

static void top_command_release(struct top_command *command)
{
	top_screen_auto_free(&command->screen);
	top_auto_free(&command->top);
	metrics_release(&command->metrics);
	masks_release(&command->masks);
	sums_options_release(&command->options.sums);
	writer_release(&command->writer);
	recorder_settings_release(&command->settings);
}

static struct sdt_error *take_flag(void *context, int id, const char *value)
{
	struct top_command *command = context;
	struct top_options *options = &command->options;

	switch (id) {
	case 'i':
		TRY(parse_duration(value, &options->interval_ns));
		return options->interval_ns >= INTERVAL_MIN_NS &&
				       options->interval_ns <= INTERVAL_MAX_NS
			       ? NULL
			       : error_new(ERROR_USAGE, "it must be from 10ms to 24h");
	case FLAG_LATENCY:
	case FLAG_BY:
	case FLAG_NORMALIZE:
		return pairing_take_flag(&options->sums.calls, id, value);
	case FLAG_JSON:
		command->writer.json = true;
		return NULL;
	case FLAG_PROMETHEUS:
		command->metrics_path = value;
		return *value ? NULL : error_new(ERROR_USAGE, "the name is empty");
	default:
		return recorder_take_flag(&command->settings, id, value);
	}
}

static void say_notice(void *context, enum notice_level level, const char *text)
{
	struct top_command *command = context;

	if (command->screen)
		top_screen_say(command->screen, level, text);
	else
		notify(&say_notifier, level, "%s", text);
}

/* That of the file that it replaces, or else what the umask allows. */
static void give_access(const struct destination *file)
{
	mode_t mask = umask(0077);
	struct stat old;

	umask(mask);
	if (fstatat(file->folder, file->name, &old, AT_SYMLINK_NOFOLLOW) < 0)
		old.st_mode = 0666 & ~mask;
	else if (fchown(file->fd, old.st_uid, old.st_gid) < 0)
		old.st_mode &= 0707;
	fchmod(file->fd, old.st_mode & 0666);
}

/* node_exporter must never see half of the file. */
static struct sdt_error *write_metrics(struct top_command *command, bool only_check)
{
	AUTO(export_file) file = EXPORT_FILE_NONE;
	AUTO(buf) text = { 0 };

	TRY(export_file_open(&file, command->metrics_path, (struct view_files){ 0 }));
	if (file.destination.folder < 0)
		return error_new(ERROR_USAGE, "--prometheus needs a file to replace, not '%s'",
				 command->metrics_path);
	if (only_check)
		return NULL;
	metrics_print(&command->metrics, &text);
	TRY(buf_check(&text));
	give_access(&file.destination);
	TRY(export_file_write(&file, text.data, text.size));
	return export_file_commit(&file);
}

/* A full disk may pass, and the totals are not lost by it. */
static void update_metrics(struct top_command *command)
{
	AUTO_PTR(sdt_error) error = write_metrics(command, false);

	if (error && !command->metrics_failed)
		notify(&command->notifier, NOTICE_WARNING, "%s; trying again after each interval",
		       error->message);
	command->metrics_failed = error;
}

static struct sdt_error *show(void *context, struct top_interval *given)
{
	struct top_command *command = context;
	AUTO_PTR(top_interval) interval = given;

	if (command->metrics_path) {
		TRY(metrics_add(&command->metrics, interval));
		update_metrics(command);
	}
	if (command->screen) {
		top_screen_show(command->screen, TAKE(interval));
		return NULL;
	}
	return top_print(&command->writer, interval);
}

static struct sdt_error *put(void *context, const struct trace_event *event)
{
	struct top_command *command = context;

	TRY(masks_put(&command->masks, event));
	return top_put(command->top, event);
}

static void set_time(void *context, uint64_t time_ns)
{
	((struct top_command *)context)->time_ns = time_ns;
}

/* The screen opens here, once the messages of the start have been printed. */
static struct sdt_error *flush(void *context)
{
	struct top_command *command = context;

	TRY(top_check_key(command->top, command->settings.sites_may_grow));
	if (command->wants_screen && !command->screen)
		TRY(top_screen_open(&command->screen));
	if (command->screen && !top_screen_listen(command->screen))
		raise(SIGINT);
	TRY(top_advance(command->top, command->time_ns));
	return command->screen ? NULL : output_check_reader();
}

static struct sdt_error *prepare(void *context)
{
	struct top_command *command = context;

	return command->metrics_path ? write_metrics(command, true) : NULL;
}

static struct sdt_error *open_table(void *context, struct trace_sink *sink)
{
	struct top_command *command = context;

	*sink = (struct trace_sink){ put, flush, command };
	return top_new(&command->options, &command->top);
}

static void close_screen(void *context)
{
	struct top_command *command = context;

	top_screen_auto_free(&command->screen);
	command->screen = NULL;
	command->wants_screen = false;
}

static bool summarize(void *context, struct buf *line)
{
	const struct top_command *command = context;

	if (command->metrics_path)
		buf_printf(line, ", metrics %sin %s", command->metrics_failed ? "NOT " : "",
			   command->metrics_path);
	return !command->metrics_failed;
}

static struct sdt_error *settle(struct top_command *command)
{
	struct calls_options *calls = &command->options.sums.calls;
	struct recorder_settings *settings = &command->settings;

	TRY(pairing_check(calls));
	calls->notifier = &command->notifier;
	command->wants_screen = !command->writer.json && terminal_is_usable();
	/* Waking often costs more than the hits do, and only keys and short intervals need it. */
	settings->options.live = command->wants_screen || command->options.interval_ns < NS_PER_S;
	if (settings->literals == LITERALS_DEFAULT)
		command->metrics.masks = &command->masks;
	return masks_add_key(settings->literals == LITERALS_MASK ? &settings->masks
								 : &command->masks,
			     &calls->by);
}

static int run(const struct command *self, int argc, char **argv)
{
	AUTO(top_command) command = {
		.options = { .interval_ns = NS_PER_S, .show = show, .context = &command },
		.notifier = { say_notice, &command },
		.writer = { .output.take = output_take, .top = PIPE_ROWS, .tight = true },
	};
	const struct recorder_output output = {
		.prepare = prepare,
		.open = open_table,
		.set_time = set_time,
		.close = close_screen,
		.summarize = summarize,
		.context = &command,
		.notifier = &command.notifier,
		.may_block = true,
		.is_for_people = true,
	};
	struct sdt_error *error =
		recorder_parse(self, argc, argv, take_flag, &command, &command.settings);

	if (!error)
		error = settle(&command);
	return error ? command_status(self, error) : recorder_run(self, &command.settings, &output);
}

const struct command top_command = {
	.name = "top",
	.summary = "show a live table of calls, and where their time goes",
	.synopsis = "[OPTION]... -p PID[,PID]\n"
		    "[OPTION]... --unit NAME | --cgroup PATH\n"
		    "[OPTION]... -- COMMAND [ARG]...",
	.description =
		"Record without keeping a trace. For each key, such as the shape of a query, show\n"
		"the calls a second, how long they took, how many are running and where their\n"
		"time goes. Below are the calls that have been running longest.\n"
		"Without -e, the target's presets choose the probes and the key.\n"
		"\n"
		"On a terminal, s sorts, p pauses, the arrows choose a row, Enter opens its\n"
		"slowest calls and q quits. In a pipe, each interval is printed in turn.\n",
	.flags = { flags, analysis_flags, recorder_flags },
	.examples =
		"sdt top -p \"$(pgrep -o postgres)\"\n"
		"sdt top -e 'app:request__*(path:str)' --by path -p 4242 --json\n"
		"sdt top -p 4242 -i 15 --prometheus /var/lib/prometheus/node-exporter/sdt.prom\n",
	.runs_command = true,
	.run = run,
};
