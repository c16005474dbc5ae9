#include "record/recording.h"
#include "calls/key/key.h"

#include <sys/utsname.h>

#include "base/units.h"
#include "engine/setup.h"
#include "record/environment.h"
#include "record/loop.h"
#include "select/signature/preset.h"

/* Its parts, in the order in which they are made. */
struct recording {
	const struct recording_options *options;
	const struct recording_observer *observer;
	struct note_queue notes;
	struct filter *filter;
	struct search search;
	struct target target;
	struct engine_setup setup;
	struct engine *engine; /* NULL once the kernel is released */
	struct sites *sites;
	struct declared_pairs pairs;
	struct state state;
	struct follower *follower;
	struct merge *merge;

	struct trace_sink sink;
	struct trace_header header;
	struct utsname system;
	enum stop_cause cause;
	const struct engine_type *engine_type;
	uint64_t buffer_size;
	bool trace_open; /* all is merged, and the end is still to be put */
};

struct sdt_error *recording_new(const struct recording_options *options,
				const struct recording_observer *observer, struct launch *launch,
				struct recording **out)
{
	struct recording *recording = *out = calloc(1, sizeof(*recording));

	TRY_ALLOC(recording);
	recording->options = options;
	recording->observer = observer;
	recording->target = TARGET_NONE;
	recording->target.launch = launch;
	note_queue_init(&recording->notes, observer->notifier);
	recording->setup.facts = engine_facts_of(options);
	recording->setup.options = engine_options_of(options, &recording->notes.notifier);
	recording->setup.options.launch = launch;
	if (options->filter)
		TRY(filter_parse(options->filter, &recording->filter));
	return search_init(&recording->search, options);
}

static struct sdt_error *find_target(struct recording *recording)
{
	const struct recording_options *options = recording->options;
	struct target *target = &recording->target;

	if (options->command.argv)
		TRY(launch_prepare(target->launch, &options->command));
	TRY(engine_setup_check(&recording->setup));
	TRY(environment_prepare());
	if (options->command.argv)
		return vec_push(&target->roots, target->launch->pid);
	if (options->cgroup)
		return cgroup_by_path(options->cgroup, &target->cgroup);
	if (options->unit)
		return cgroup_by_unit(options->unit, &target->cgroup);
	vec_each(pid, &options->pids)
		TRY(target_add_process(target, *pid, &recording->notes.notifier));
	return NULL;
}

static bool can_spare_others(void *context)
{
	return engine_setup_spares_others(context);
}

static void add_wishes_of_presets(struct engine_setup *setup, const struct signatures *signatures)
{
	if (setup->facts.target == TARGET_SYSTEM)
		return;
	setup->facts.wants_waits = presets_want_waits(signatures);
	setup->options.off_cpu |= setup->facts.wants_waits;
}

static struct sdt_error *open_engine(struct recording *recording)
{
	struct engine_facts *facts = &recording->setup.facts;

	facts->has_named_entry = recording->search.named.taken.count;
	facts->has_guessed_binary = recording->search.has_guess;
	TRY(engine_setup_open(&recording->setup, recording->search.selection, &recording->engine));
	recording->engine_type = recording->engine->type;
	recording->header.engine = recording->engine_type->name;
	recording->header.has_waits = recording->setup.options.off_cpu;
	recording->header.sample_hz = recording->setup.options.sample_hz;
	return NULL;
}

static struct sdt_error *check_can_pause(const struct recording *recording)
{
	for (size_t i = 0; recording->options->pause_ns && i < sites_count(recording->sites); i++) {
		const struct armed_site *site = sites_all(recording->sites)[i];

		if (!site->wanted)
			return error_hint(
				error_new(
					ERROR_FAILED,
					"--pause cannot disarm %s, which is another tracer's event",
					site->trace.probe),
				"name the binary with -b, and sdt makes probes of its own");
	}
	return NULL;
}

static struct sdt_error *check_match(const struct recording *recording)
{
	AUTO(key) match = { 0 };

	if (!recording->options->match)
		return NULL;
	TRY(key_parse(&match, recording->options->match));
	if (search_unmatched(&recording->search))
		return NULL;
	for (size_t i = 0; i < sites_count(recording->sites); i++)
		TRY(key_bind(&match, &sites_all(recording->sites)[i]->shown->trace));
	return recording->search.may_grow
		       ? key_check_so_far(&match, "--match", &recording->notes.notifier)
		       : key_check(&match, "--match");
}

static struct sdt_error *check_filter(const struct recording *recording, bool only_warn)
{
	AUTO_PTR(sdt_error) error =
		recording->filter ? filter_check_names(recording->filter) : NULL;

	if (!error || !only_warn)
		return TAKE(error);
	notify(&recording->notes.notifier, NOTICE_WARNING, "%s so far; %s", error->message,
	       error->hint);
	return NULL;
}

struct sdt_error *recording_search(struct recording *recording)
{
	const struct notifier *notifier = &recording->notes.notifier;
	struct target *target = &recording->target;
	struct search_scope scope;

	TRY(find_target(recording));
	scope = (struct search_scope){ &target->roots, target->launch->path, notifier,
				       target->cgroup, can_spare_others,     &recording->setup };
	TRY(search_choose(&recording->search, &scope));
	add_wishes_of_presets(&recording->setup, recording->search.signatures);
	recording->setup.options.sample_hz =
		sample_hz_of(recording->options, recording->search.signatures);
	recording->setup.facts.wants_samples = recording->setup.options.sample_hz;
	TRY(search_run(&recording->search, &scope));
	search_mention_presets(&recording->search, recording->observer->notifier);
	TRY(declared_pairs_init(&recording->pairs, recording->search.signatures));
	TRY(open_engine(recording));
	TRY(sites_new(recording->engine, target, recording->filter, recording->search.signatures,
		      notifier, &recording->sites));
	TRY(sites_take(recording->sites, &recording->search));
	if (!recording->options->skip_unpatchable)
		TRY(sites_check_refusals(recording->sites));
	TRY(check_can_pause(recording));
	TRY(check_match(recording));
	TRY(state_plan(&recording->state, recording->sites, target, notifier));
	TRY(follower_new(&recording->search, recording->sites, target, notifier,
			 &recording->follower));
	if (search_unmatched(&recording->search) || !recording->search.specs.count)
		return NULL;
	if (!sites_count(recording->sites))
		return error_hint(
			error_new(ERROR_FAILED, "none of the selected sites is safe to arm"),
			"'sdt list -v BINARY' shows why");
	return check_filter(recording, recording->search.may_grow && recording->filter &&
					       filter_may_fit_later(recording->filter));
}

struct sdt_error *recording_preview(struct recording *recording, preview_handler *show,
				    void *context)
{
	return recording->engine->type->preview(recording->engine, sites_all(recording->sites),
						sites_count(recording->sites), show, context);
}

static uint32_t max_string_of(const struct recording *recording)
{
	return engine_max_string(recording->engine_type, recording->options->max_string);
}

struct sdt_error *recording_arm(struct recording *recording)
{
	const struct target_options options = {
		.prompt = recording->target.roots.count || follower_is_urgent(recording->follower),
		.stacks = recording->options->stack || recording->header.sample_hz,
		.notifier = &recording->notes.notifier,
	};
	AUTO(family) family = { 0 };

	TRY(target_watch(&recording->target, recording->engine, &options, &family));
	TRY(follower_scan(recording->follower, &family));
	TRY(sites_arm(recording->sites, false));
	recording->buffer_size = recording->engine->buffer_size;
	recording->header.start_ns = clock_ns(CLOCK_MONOTONIC);
	recording->header.wall_ns = clock_ns(CLOCK_REALTIME);
	recording->engine->watches_all = recording->state.sites.count;
	TRY(recording->engine->type->start(recording->engine));
	return state_read(&recording->state, max_string_of(recording), recording->header.has_waits);
}

struct sdt_error *recording_launch(struct recording *recording)
{
	struct engine *engine = recording->engine;

	if (engine->type->prepare_launch)
		TRY(engine->type->prepare_launch(engine, recording->target.launch));
	return follower_launch(recording->follower);
}

static struct sdt_error *open_trace(struct recording *recording, const char *command_line)
{
	struct trace_header *header = &recording->header;
	const struct trace_event event = { TRACE_HEADER, -1, header->start_ns, NO_THREAD,
					   .header = header };

	TRY(merge_new(&(struct merge_options){ recording->engine, recording->sites,
					       &recording->target, &recording->notes.notifier,
					       recording->sink, header->start_ns,
					       recording->options->max_rate, &recording->pairs,
					       &recording->state, header },
		      &recording->merge));
	uname(&recording->system);
	header->sdt_version = SDT_VERSION;
	header->arch = recording->system.machine;
	header->host = recording->system.nodename;
	header->kernel = recording->system.release;
	header->command_line = command_line;
	header->match = recording->options->match;
	header->secret_words = signatures_secret_words(recording->search.signatures);
	header->statements = signatures_statements(recording->search.signatures);
	header->cpu_count = recording->engine->cpu_count;
	TRY(recording->sink.put(recording->sink.context, &event));
	return merge_announce(recording->merge);
}

static struct sdt_error *stop(struct recording *recording)
{
	const struct recording_observer *observer = recording->observer;
	uint64_t stop_ns;
	bool any;

	TRY(follower_stop(recording->follower));
	TRY(recording->engine->type->stop(recording->engine, &stop_ns));
	TRY(follower_read(recording->follower, stop_ns, &any));
	TRY(follower_check_files(recording->follower));
	for (bool arrived = false; !arrived;) {
		observer->progress(observer->context, &merge_status(recording->merge)->totals, 0,
				   false);
		TRY(merge_advance(recording->merge, stop_ns, &arrived));
	}
	return merge_finish(recording->merge, stop_ns);
}

static void explain_stop(const struct recording *recording, const struct notifier *notifier)
{
	const struct sdt_error *full = merge_status(recording->merge)->full;
	int signal = recording->observer->interruption->number;

	if (recording->cause == STOP_RATE)
		notify(notifier, NOTICE_WARNING,
		       "disarmed: the probes fired more than %s times in a second (--max-rate)",
		       format_count(recording->options->max_rate).text);
	if (full)
		notify(notifier, NOTICE_WARNING, "stopped: %s", full->message);
	if (recording->cause == STOP_SIGNAL && signal != SIGINT)
		notify(notifier, NOTICE_INFO, "stopped by signal %d (%s)", signal,
		       strsignal(signal));
	if (recording->cause == STOP_TARGET_ENDED && !recording->target.launch->pid)
		notify(notifier, NOTICE_INFO, "stopped: the target has ended");
}

static void explain_selection(const struct recording *recording, const struct notifier *notifier)
{
	const struct merge_status *status = merge_status(recording->merge);
	const char *name = cgroup_name(recording->target.cgroup);
	uint64_t entrants = processes_entrants(recording->target.processes);

	if (entrants && (recording->engine->spares_others || recording->engine_type->admit))
		notify(notifier, NOTICE_WARNING,
		       "the first hits of %s process%s may be missing: one that enters '%s' is "
		       "recorded from a moment later",
		       format_count(entrants).text, entrants == 1 ? "" : "es", name);
	if (status->unplaced)
		notify(notifier, NOTICE_WARNING,
		       "%s hit%s left out: the process had ended before sdt could tell whether it "
		       "was in '%s', or is outside sdt's PID namespace",
		       format_count(status->unplaced).text, status->unplaced == 1 ? " is" : "s are",
		       name);
}

/* What can be said only when the recording is over. */
static struct sdt_error *give_final_warnings(struct recording *recording)
{
	const struct notifier *notifier = &recording->notes.notifier;
	const struct merge_status *status = merge_status(recording->merge);
	bool lost_events = status->totals.lost_process_events;

	explain_stop(recording, notifier);
	if (recording->target.cgroup)
		explain_selection(recording, notifier);
	follower_report(recording->follower);
	filter_report(recording->filter, notifier);
	if (sites_count(recording->sites))
		TRY(check_filter(recording, true));
	search_warn_unmatched(&recording->search, notifier);
	if (status->nameless)
		notify(notifier, NOTICE_WARNING, "%s hit%s no pid: %s",
		       format_count(status->nameless).text,
		       status->nameless == 1 ? " has" : "s have",
		       recording->target.sources.global_ids && !lost_events
			       ? "the process is outside sdt's PID namespace"
			       : "the thread's start was lost, and it had ended before sdt looked");
	if (!follower_saw_no_use(recording->follower) || status->totals.hits || lost_events)
		return sites_explain_silence(recording->sites);
	notify(notifier, NOTICE_WARNING,
	       "no process of the target ran '%s'; if another does, such as a server, record it "
	       "with -p or -a",
	       sites_all(recording->sites)[0]->trace.binary);
	return NULL;
}

static struct sdt_error *release_kernel(struct recording *recording)
{
	struct engine *engine = TAKE(recording->engine);

	target_stop_watching(&recording->target);
	return engine ? engine->type->close(engine) : NULL;
}

static struct sdt_error *record(struct recording *recording, const char *command_line)
{
	TRY(open_trace(recording, command_line));
	TRY(loop_run(&(struct loop_parts){ recording->options, recording->observer,
					   recording->engine, &recording->target,
					   recording->follower, recording->merge, recording->sites,
					   &recording->notes, recording->sink,
					   recording->header.start_ns },
		     &recording->cause));
	TRY(stop(recording));
	recording->trace_open = true;
	return give_final_warnings(recording);
}

struct sdt_error *recording_run(struct recording *recording, const struct trace_sink *sink,
				const char *command_line)
{
	struct sdt_error *error;

	recording->sink = *sink;
	error = record(recording, command_line);
	if (sink->flush)
		error = error_first(error, sink->flush(sink->context));
	return error_first(error, release_kernel(recording));
}

struct sdt_error *recording_await_command(struct recording *recording)
{
	struct launch *launch = recording->target.launch;
	struct sdt_error *error;
	struct exit_report report;

	if (!launch->started)
		return NULL;
	error = release_kernel(recording); /* if the recording could not start */
	/* The timeout closes the gap between looking at the signals and going to sleep. */
	while (!launch_reap(launch, false))
		if (!interruption_pass_on(recording->observer->interruption, launch))
			poll(&(struct pollfd){ .fd = launch->pidfd, .events = POLLIN }, 1, 250);
	report = target_command_exit(&recording->target);
	if (error || !recording->trace_open)
		return error;
	return processes_report_exit(recording->target.processes, &report);
}

struct sdt_error *recording_finish(struct recording *recording)
{
	static const char *const reasons[] = {
		[STOP_TARGET_ENDED] = "the target ended",
		[STOP_SIGNAL] = "a signal stopped the recording",
		[STOP_DURATION] = "the time was up",
		[STOP_RATE] = "the probes fired faster than --max-rate",
	};
	const struct trace_sink *sink = &recording->sink;
	const struct merge_status *status;

	if (!recording->trace_open)
		return NULL;
	recording->trace_open = false;
	status = merge_status(recording->merge);
	TRY(note_queue_flush(&recording->notes, sink, status->last_ns));
	TRY(sink->put(
		sink->context,
		&(struct trace_event){
			TRACE_END, -1, status->last_ns, NO_THREAD,
			.end = { status->totals, status->full ? status->full->message
							      : reasons[recording->cause] } }));
	return sink->flush ? sink->flush(sink->context) : NULL;
}

struct recording_status recording_status(const struct recording *recording)
{
	struct recording_status status = { .engine = recording->header.engine,
					   .engine_reason = recording->setup.reason,
					   .fallback = recording->setup.fallback,
					   .sites = sites_count(recording->sites),
					   .buffer_size = recording->buffer_size,
					   .cause = recording->cause,
					   .has_waits = recording->header.has_waits,
					   .sample_hz = recording->header.sample_hz,
					   .sites_may_grow = recording->search.may_grow };
	AUTO(strmap) names = { 0 };

	if (recording->target.cgroup)
		status.cgroup = cgroup_name(recording->target.cgroup);
	if (recording->merge) {
		const struct merge_status *merged = merge_status(recording->merge);

		status.totals = merged->totals;
		status.duration_ns = merged->last_ns - recording->header.start_ns;
		status.cost = cost_estimate(
			recording->sites, &recording->engine_type->cost,
			engine_max_string(recording->engine_type, recording->options->max_string),
			recording->options->stack, status.totals.lost_hits);
	}
	for (size_t i = 0; i < status.sites; i++) {
		const struct armed_site *site = sites_all(recording->sites)[i];

		status.reused_sites += site->is_shared;
		error_free(
			strmap_put(&names, site->trace.probe, strlen(site->trace.probe), &names));
	}
	status.probes = names.count;
	return status;
}

struct sdt_error *recording_binaries(const struct recording *recording, struct strings *paths)
{
	for (size_t i = 0; i < sites_count(recording->sites); i++) {
		const char *path = sites_all(recording->sites)[i]->trace.binary;

		if (!paths->count || strcmp(path, paths->items[paths->count - 1]) != 0)
			TRY(vec_push(paths, path));
	}
	return NULL;
}

void recording_free(struct recording *recording)
{
	AUTO_PTR(sdt_error) error = release_kernel(recording);

	if (error)
		notify(recording->observer->notifier, NOTICE_WARNING, "%s; run 'sdt cleanup'",
		       error->message);
	merge_auto_free(&recording->merge);
	follower_auto_free(&recording->follower);
	state_release(&recording->state);
	sites_auto_free(&recording->sites);
	declared_pairs_release(&recording->pairs);
	engine_setup_release(&recording->setup);
	target_release(&recording->target);
	search_release(&recording->search);
	filter_auto_free(&recording->filter);
	note_queue_release(&recording->notes);
	free(recording);
}
