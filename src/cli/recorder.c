#include "cli/recorder.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/wait.h>

#include "base/escape.h"
#include "base/units.h"
#include "cli/live_count.h"
#include "cli/output.h"
#include "cli/signals.h"
#include "record/keep/wait_filter.h"

#define BINARIES_SHOWN 4
/* The cost is told from this share of one core on, unless it is too little in all to matter. */
#define COST_SHOWN_PERCENT 1
#define COST_SHOWN_NS (10 * NS_PER_MS)

struct recorder {
	struct recorder_settings *settings;
	const struct recorder_output *output;
	struct launch launch;
	struct recording *recording;
	struct wait_filter *wait_filter; /* or NULL */
	struct live_count count;
	bool ran;
};

static void show_progress(void *context, const struct trace_totals *totals, uint64_t merged_ns,
			  bool armed)
{
	struct recorder *recorder = context;

	signals_note_progress(armed);
	if (recorder->output->set_time)
		recorder->output->set_time(recorder->output->context, merged_ns);
	live_count_update(&recorder->count, totals);
}

static void say_notice(void *context, enum notice_level level, const char *text)
{
	struct recorder *recorder = context;

	live_count_clear(&recorder->count);
	notify(recorder->output->notifier ? recorder->output->notifier : &say_notifier, level, "%s",
	       text);
}

static void print_step(void *context, const struct site_preview *step)
{
	AUTO(buf) line = { 0 };

	buf_printf(&line, "%-6s  %s  %s:0x%" PRIx64 "  %s", step->is_shared ? "reuse" : "create",
		   step->probe, step->path, step->offset, step->reason);
	escape_terminal(context, line.data, line.size);
	buf_putc(context, '\n');
}

static struct sdt_error *print_plan(const struct recorder *recorder)
{
	struct recording_status status = recording_status(recorder->recording);
	AUTO(buf) out = { 0 };

	TRY(recording_preview(recorder->recording, print_step, &out));
	say("the engine would be %s, because %s", status.engine,
	    status.fallback ? status.fallback : status.engine_reason);
	return output_write(&out);
}

static struct sdt_error *say_armed(const struct recorder *recorder)
{
	const struct recording_options *options = &recorder->settings->options;
	struct recording_status status = recording_status(recorder->recording);
	AUTO(strings) binaries = { 0 };
	AUTO(buf) line = { 0 };

	TRY(recording_binaries(recorder->recording, &binaries));
	buf_printf(&line, "%zu probe%s at %zu site%s", status.probes, plural(status.probes),
		   status.sites, status.sites ? plural(status.sites) : "s so far");
	if (status.reused_sites)
		buf_printf(&line, " (%zu reused)", status.reused_sites);
	for (size_t i = 0; i < MIN(binaries.count, (size_t)BINARIES_SHOWN); i++)
		buf_printf(&line, "%s%s", i ? ", " : " in ", binaries.items[i]);
	if (binaries.count > BINARIES_SHOWN)
		buf_printf(&line, " and %zu more", binaries.count - BINARIES_SHOWN);
	if (status.cgroup)
		buf_printf(&line, ", in %s", status.cgroup);
	else if (!options->command.argv && !options->pids.count)
		buf_puts(&line, ", in all processes");
	buf_printf(&line, ", with the %s engine", status.engine);
	if (status.sample_hz)
		buf_printf(&line, ", sampling at %u Hz", status.sample_hz);
	if (!options->command.argv && !options->duration_ns)
		buf_puts(&line, "; Ctrl-C stops");
	say("recording %s", buf_text(&line));
	if (status.fallback)
		say("%s", status.fallback);
	return NULL;
}

/* An earlier trace is moved aside only once the command is known to run. */
static struct sdt_error *start(struct recorder *recorder, struct trace_sink *sink)
{
	const struct recorder_output *output = recorder->output;

	if (!recorder->launch.pid) {
		TRY(output->open(output->context, sink));
		return say_armed(recorder);
	}
	TRY(say_armed(recorder));
	TRY(recording_launch(recorder->recording));
	return output->open(output->context, sink);
}

static struct sdt_error *record(struct recorder *recorder)
{
	const struct recorder_output *output = recorder->output;
	uint64_t duration_ns = recorder->settings->options.duration_ns;
	struct trace_sink sink;

	TRY(recording_search(recorder->recording));
	if (recorder->settings->dry_run)
		return print_plan(recorder);
	recorder->settings->sites_may_grow = recording_status(recorder->recording).sites_may_grow;
	if (output->prepare)
		TRY(output->prepare(output->context));
	signals_catch();
	TRY(recording_arm(recorder->recording));
	if (signals_interruption()->number)
		return error_new(ERROR_FAILED, "interrupted before the recording began");
	TRY(start(recorder, &sink));
	if (recorder->settings->literals == LITERALS_MASK)
		sink = masks_sink(&recorder->settings->masks, sink,
				  output->notifier ? output->notifier : &say_notifier);
	if (recording_status(recorder->recording).has_waits) {
		TRY(wait_filter_new(sink, &recorder->wait_filter));
		sink = wait_filter_sink(recorder->wait_filter);
	}
	recorder->ran = true;
	if (output->may_block)
		signals_watch_for_stall(duration_ns,
					recorder->launch.pid ? STATUS_SDT_FAILED : STATUS_FAILED);
	return recording_run(recorder->recording, &sink,
			     buf_text(&recorder->settings->command_line));
}

static void put_gaps(struct buf *line, const struct recording_status *status)
{
	const struct trace_totals *totals = &status->totals;
	const struct {
		uint64_t count;
		const char *noun, *fate;
	} gaps[] = {
		{ totals->samples, "sample", "taken" },
		{ totals->lost_samples, "sample", "lost (raise --buffer-size)" },
		{ totals->lost_process_events, "process event", "lost" },
		{ totals->unavailable_values, "value", "unavailable" },
		{ totals->truncated_values, "text", "cut (see --max-string)" },
		{ totals->cut_stacks, "stack", "cut" },
	};

	if (totals->lost_hits && status->cause != STOP_FULL)
		buf_printf(line, " (raise --buffer-size from %s, or add a --filter)",
			   format_size(status->buffer_size).text);
	for (size_t i = 0; i < ARRAY_SIZE(gaps); i++)
		if (gaps[i].count)
			buf_printf(line, ", %s %s%s %s", format_count(gaps[i].count).text,
				   gaps[i].noun, plural(gaps[i].count), gaps[i].fate);
}

static void put_savings(struct buf *line, const struct recording_options *options,
			const struct recording_status *status)
{
	const struct recording_cost *cost = &status->cost;

	if (cost->advice && MAX(cost->stack_ns, cost->text_ns) > cost->total_ns / 3)
		buf_printf(line, "%s, ", cost->advice);
	if (cost->stack_ns > cost->total_ns / 3)
		buf_puts(line, "leave out -g, ");
	else if (cost->text_ns > cost->total_ns / 3)
		buf_puts(line, "lower --max-string, ");
	if (!options->specs.count || options->presets.count)
		buf_puts(line, "narrow the preset with -e");
	else if (status->probes > 1 && cost->dearest_probe)
		buf_printf(line, "record fewer probes (%s cost most)", cost->dearest_probe);
	else
		buf_puts(line, "choose a probe that fires less often");
	buf_puts(line, ", or cap the rate with --max-rate");
}

static void say_cost(const struct recording_options *options, const struct recording_status *status)
{
	uint64_t cost_ns = status->cost.total_ns;
	AUTO(buf) savings = { 0 };

	if (cost_ns < COST_SHOWN_NS || cost_ns <= status->duration_ns / 100 * COST_SHOWN_PERCENT)
		return;
	put_savings(&savings, options, status);
	say("the hits cost the target an estimated %s, or %.0f%% of one core%s; to lower that, %s",
	    format_duration(cost_ns).text, 100.0 * (double)cost_ns / (double)status->duration_ns,
	    options->filter ? ", besides those that the kernel filtered out" : "",
	    buf_text(&savings));
}

static bool say_summary(const struct recorder *recorder)
{
	const struct recorder_output *output = recorder->output;
	struct recording_status status = recording_status(recorder->recording);
	AUTO(buf) line = { 0 };
	bool whole;

	say_cost(&recorder->settings->options, &status);
	buf_printf(&line, "%s hit%s, %s lost", format_count(status.totals.hits).text,
		   plural(status.totals.hits), format_count(status.totals.lost_hits).text);
	put_gaps(&line, &status);
	whole = !output->summarize || output->summarize(output->context, &line);
	say("%s", buf_text(&line));
	return whole && (status.sites || recorder->settings->options.sample_hz);
}

static struct sdt_error *end_trace(struct recorder *recorder)
{
	struct launch *launch = &recorder->launch;
	bool is_ending = recording_status(recorder->recording).cause == STOP_SIGNAL &&
			 signals_interruption()->is_for_command;

	if (launch->started && !launch_reap(launch, false))
		say("the probes are removed; waiting for the command (pid %" PRId32 ") to end",
		    launch->pid);
	/* A command that was told to end is awaited first, so that the trace has its exit. */
	if (is_ending || launch->ended)
		TRY(recording_await_command(recorder->recording));
	return recording_finish(recorder->recording);
}

static int launch_status(const struct launch *launch, const struct sdt_error *error)
{
	if (launch->refused)
		return error->errnum == ENOENT || error->errnum == ENOTDIR ? STATUS_NOT_FOUND
									   : STATUS_CANNOT_RUN;
	return STATUS_SDT_FAILED;
}

static int failure_status(const struct command *command, struct recorder *recorder,
			  struct sdt_error *error)
{
	const struct launch *launch = &recorder->launch;
	bool has_command = recorder->settings->options.command.argv;
	int status = has_command ? launch_status(launch, error) : STATUS_FAILED;

	if (error->kind == ERROR_USAGE)
		return command_status(command, error);
	if (output_is_closed_pipe(error) && (recorder->output->is_for_people || !recorder->ran)) {
		/* The pipeline is over, and with it the command that feeds it. */
		launch_signal(launch, SIGTERM);
		status = STATUS_OK;
	} else {
		if (recorder->ran && !error->hint)
			error = error_hint(error,
					   "the recording has stopped; what was written before "
					   "can be read");
		say_error(error);
	}
	error_free(error);
	return status;
}

static int conclude(const struct command *command, struct recorder *recorder,
		    struct sdt_error *error)
{
	struct launch *launch = &recorder->launch;
	int status = STATUS_OK;

	live_count_clear(&recorder->count);
	signals_stop_watching();
	if (recorder->output->close)
		recorder->output->close(recorder->output->context);
	if (recorder->ran)
		error = error_first(error, error ? recording_finish(recorder->recording)
						 : end_trace(recorder));
	if (error)
		status = failure_status(command, recorder, error);
	else if (recorder->ran && !say_summary(recorder))
		status = launch->started ? STATUS_SDT_FAILED : STATUS_FAILED;
	if (!launch->started || (error && !status))
		return status;
	error_free(recording_await_command(recorder->recording));
	if (status)
		return status;
	return WIFSIGNALED(launch->status) ? 128 + WTERMSIG(launch->status)
					   : WEXITSTATUS(launch->status);
}

int recorder_run(const struct command *command, struct recorder_settings *settings,
		 const struct recorder_output *output)
{
	struct recorder recorder = { .settings = settings,
				     .output = output,
				     .launch = LAUNCH_NONE };
	const struct notifier notifier = { say_notice, &recorder };
	const struct recording_observer observer = { &notifier, signals_interruption(),
						     show_progress, &recorder };
	struct sdt_error *error;
	int status;

	if (!output->is_for_people && !output->hides_count)
		recorder.count = live_count_on_stderr(settings->options.command.argv);
	error = recording_new(&settings->options, &observer, &recorder.launch, &recorder.recording);
	status = conclude(command, &recorder, error ? error : record(&recorder));
	wait_filter_auto_free(&recorder.wait_filter);
	recording_auto_free(&recorder.recording);
	launch_release(&recorder.launch);
	return status;
}
