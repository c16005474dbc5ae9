#include "record/recording.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/utsname.h>

#include "base/units.h"
#include "record/environment.h"
#include "record/search.h"
#include "record/state.h"

struct sdt_error *recording_new(const struct recording_options *options,
				const struct recording_observer *observer, struct launch *launch,
				struct recording **out)
{
	struct recording *recording = *out = calloc(1, sizeof(*recording));

	TRY_ALLOC(recording);
	recording->options = options;
	recording->observer = observer;
	recording->launch = launch;
	recording->exits.socket = -1;
	journal_init(&recording->journal, observer->notifier);
	if (options->filter)
		TRY(filter_parse(options->filter, &recording->filter));
	return signatures_load(&options->signature_files, &recording->signatures);
}

static struct sdt_error *add_root(struct recording *recording, int32_t pid)
{
	AUTO(family) threads = { 0 };
	struct proc_thread thread;

	if (proc_thread_read(pid, &thread))
		TRY(family_add_process(thread.pid, NULL, &threads));
	if (!threads.count)
		return error_hint(error_new(ERROR_FAILED, "there is no process %" PRId32, pid),
				  "it may have ended; 'ps ax' lists those that run");
	if (thread.pid != pid)
		notify(&recording->journal.notifier, NOTICE_INFO,
		       "%" PRId32 " is a thread: recording its whole process, %" PRId32, pid,
		       thread.pid);
	return vec_push(&recording->roots, thread.pid);
}

static struct sdt_error *find_target(struct recording *recording)
{
	const struct recording_options *options = recording->options;

	if (options->command.argv)
		TRY(launch_prepare(recording->launch, &options->command));
	TRY(tracefs_open(&recording->tracefs));
	TRY(environment_prepare());
	if (options->command.argv)
		return vec_push(&recording->roots, recording->launch->pid);
	vec_each(pid, &options->pids)
		TRY(add_root(recording, *pid));
	return NULL;
}

static struct sdt_error *make_parts(struct recording *recording)
{
	const struct recording_options *options = recording->options;
	const struct notifier *notifier = &recording->journal.notifier;
	struct follower *follower = &recording->follower;
	const struct probes_options probing = {
		.capture = options->capture,
		.filter = recording->filter,
		/* The brake must see the hits that the filter drops: they cost as much. */
		.filter_in_kernel = !options->max_rate,
		.reuse = !options->no_reuse,
		.tracefs = recording->tracefs,
		.notifier = notifier,
	};

	TRY(cache_open(&recording->cache));
	TRY(selection_new(&options->specs, recording->signatures, recording->cache, notifier,
			  &recording->selection));
	TRY(probes_new(&probing, &recording->stream.probes));
	follower->whole_system = !recording->roots.count;
	follower->selection = recording->selection;
	follower->probes = recording->stream.probes;
	follower->notifier = notifier;
	return semaphores_new(notifier, &follower->semaphores);
}

static enum follow_mode choose_following(const struct recording *recording, bool wanted)
{
	/* The binary behind a borrowed event is not known, and must not be armed a second time. */
	if (probes_count(recording->stream.probes))
		return FOLLOW_NOTHING;
	if (wanted)
		return FOLLOW_ALL;
	return recording->roots.count && !recording->options->binaries.count ? FOLLOW_PROGRAMS
									     : FOLLOW_NOTHING;
}

struct sdt_error *recording_search(struct recording *recording)
{
	const struct recording_options *options = recording->options;
	bool follow;

	TRY(find_target(recording));
	TRY(make_parts(recording));
	TRY(search_run(&(struct search){ options, &recording->roots, recording->launch->path,
					 recording->signatures, recording->tracefs,
					 &recording->journal.notifier, recording->selection,
					 recording->stream.probes },
		       &follow));
	recording->follower.mode = choose_following(recording, follow);
	TRY(follower_take_sites(&recording->follower));
	if (search_unmatched(&options->specs, recording->selection))
		return NULL;
	if (!probes_count(recording->stream.probes))
		return error_hint(
			error_new(ERROR_FAILED, "none of the selected sites is safe to arm"),
			"'sdt list -v BINARY' shows why");
	return recording->filter ? filter_check_names(recording->filter) : NULL;
}

struct sdt_error *recording_preview(struct recording *recording, preview_site *show, void *context)
{
	const struct probes *probes = recording->stream.probes;
	AUTO_FREE struct site_request *requests =
		calloc(probes_count(probes) + 1, sizeof(*requests));
	AUTO(buf) reason = { 0 };
	size_t count = 0;

	TRY_ALLOC(requests);
	for (size_t i = 0; i < probes_count(probes); i++) {
		const struct armed_site *site = probes_site(probes, i);
		const struct site_request entry = { .probe = site->trace.probe,
						    .path = site->trace.binary,
						    .offset = site->trace.address };

		if (site->wanted) {
			requests[count++] = site->capture.request;
			continue;
		}
		reason.size = 0;
		buf_printf(&reason, "%s/%s has that name", site->binding.group,
			   site->binding.event);
		show(context, &entry, true, buf_text(&reason));
	}
	return preview_plan(recording->tracefs, requests, count, !recording->options->no_reuse,
			    show, context);
}

/* By the time that a hit is merged, its process may be gone: so its mappings are read now. */
static struct sdt_error *survey(struct recording *recording, const struct family *family)
{
	struct follower *follower = &recording->follower;
	bool is_needed = recording->roots.count || recording->stream.unwinder;

	vec_each(member, family) {
		if (!is_needed || member->pid != member->tid ||
		    !follower_survey(follower, member->pid))
			continue;
		TRY(processes_read_mappings(recording->stream.processes, member->pid));
		is_needed = follower->whole_system;
	}
	return NULL;
}

/* The task events are opened first, so that nothing falls between them and the scan. */
static struct sdt_error *watch_target(struct recording *recording)
{
	struct stream *stream = &recording->stream;
	const struct task_options tasks = {
		.cpu_count = rings_cpu_count(stream->rings),
		.global_ids = recording->global_ids,
		.prompt = recording->roots.count || recording->follower.mode != FOLLOW_NOTHING ||
			  semaphores_any(recording->follower.semaphores),
	};
	AUTO(family) family = { 0 };

	TRY(task_events_open(recording->tracefs, &tasks, &stream->tasks));
	if (!recording->global_ids)
		exits_open(&recording->exits);
	stream->exits = &recording->exits;
	if (recording->options->capture.stack)
		TRY(unwinder_new(&stream->unwinder));
	if (recording->roots.count)
		TRY(family_confine(recording->lease, &recording->roots, recording->global_ids,
				   &recording->journal.notifier, &family));
	else
		TRY(family_scan(&recording->roots, recording->global_ids, &family));
	TRY(processes_new(&(struct processes_options){ &recording->roots, recording->launch->pid,
						       recording->exits.socket >= 0,
						       recording->global_ids, stream->unwinder,
						       stream_process_sink(stream) },
			  &family, &stream->processes));
	return survey(recording, &family);
}

struct sdt_error *recording_arm(struct recording *recording)
{
	struct stream *stream = &recording->stream;

	TRY(lease_acquire(recording->tracefs, &recording->journal.notifier, &recording->lease));
	TRY(lease_write(recording->lease, "tracing_on", "0"));
	TRY(rings_open(recording->lease, recording->options->buffer_size, &stream->rings));
	TRY(global_ids_open(recording->tracefs, &recording->global_ids));
	TRY(watch_target(recording));
	recording->follower.lease = recording->lease;
	recording->follower.processes = stream->processes;
	TRY(probes_arm(stream->probes, recording->lease, false));
	stream->max_rate = recording->options->max_rate;
	stream->last_ns = stream->start_ns = clock_ns(CLOCK_MONOTONIC);
	recording->header.wall_ns = clock_ns(CLOCK_REALTIME);
	return lease_write(recording->lease, "tracing_on", "1");
}

struct sdt_error *recording_launch(struct recording *recording)
{
	return semaphores_launch(recording->follower.semaphores, recording->launch);
}

static struct sdt_error *open_trace(struct recording *recording, const char *command_line)
{
	struct trace_header *header = &recording->header;
	struct stream *stream = &recording->stream;
	struct utsname *system = arena_alloc(&recording->arena, 1, sizeof(*system));
	const struct trace_event event = { .type = TRACE_HEADER,
					   .cpu = -1,
					   .time_ns = stream->start_ns,
					   .thread = NO_THREAD,
					   .header = header };

	TRY_ALLOC(system);
	uname(system);
	header->sdt_version = SDT_VERSION;
	header->arch = system->machine;
	header->host = system->nodename;
	header->kernel = system->release;
	header->command_line = command_line;
	header->cpu_count = rings_cpu_count(stream->rings);
	header->start_ns = stream->start_ns;
	TRY(stream->sink.put(stream->sink.context, &event));
	return stream_announce(stream, stream->start_ns);
}

static struct sdt_error *stop(struct recording *recording)
{
	struct stream *stream = &recording->stream;
	const struct recording_observer *observer = recording->observer;
	uint64_t stop_ns;
	bool any;

	TRY(lease_write(recording->lease, "tracing_on", "0"));
	recording->follower.mode = FOLLOW_NOTHING;
	TRY(follower_read(&recording->follower, stream->tasks, clock_ns(CLOCK_MONOTONIC), &any));
	while (semaphores_retry(recording->follower.semaphores))
		poll(NULL, 0, 1);
	/* This also waits for the hits that are under way. Reused events go with the lease. */
	TRY(lease_disable(recording->lease));
	stop_ns = clock_ns(CLOCK_MONOTONIC);
	TRY(follower_read(&recording->follower, stream->tasks, stop_ns, &any));
	for (bool arrived = false; !arrived;) {
		observer->progress(observer->context, &stream->totals, 0, false);
		TRY(stream_advance(stream, stop_ns, &arrived));
	}
	TRY(stream_finish(stream, stop_ns));
	stream->last_ns = MAX(stream->last_ns, stop_ns);
	return NULL;
}

static struct sdt_error *release_kernel(struct recording *recording)
{
	rings_close(TAKE(recording->stream.rings));
	task_events_close(TAKE(recording->stream.tasks));
	exits_close(&recording->exits);
	return recording->lease ? lease_release(TAKE(recording->lease)) : NULL;
}

static struct sdt_error *record(struct recording *recording, const char *command_line)
{
	TRY(open_trace(recording, command_line));
	TRY(loop_run(recording));
	TRY(stop(recording));
	recording->trace_open = true;
	return final_warnings_give(recording);
}

struct sdt_error *recording_run(struct recording *recording, const struct trace_sink *sink,
				const char *command_line)
{
	struct sdt_error *error;

	recording->stream.sink = *sink;
	recording->buffer_size = rings_buffer_size(recording->stream.rings);
	error = record(recording, command_line);
	if (sink->flush)
		error = error_first(error, sink->flush(sink->context));
	return error_first(error, release_kernel(recording));
}

struct sdt_error *recording_await_command(struct recording *recording)
{
	struct launch *launch = recording->launch;
	struct sdt_error *error = NULL;
	struct exit_report report;

	if (!launch->started)
		return NULL;
	if (recording->lease) /* the recording could not start */
		error = release_kernel(recording);
	/* The timeout closes the gap between looking at the signals and going to sleep. */
	while (!launch_reap(launch, false))
		if (!loop_take_signal(recording))
			poll(&(struct pollfd){ .fd = launch->pidfd, .events = POLLIN }, 1, 250);
	report = loop_command_exit(recording);
	if (error || !recording->trace_open)
		return error;
	return processes_report_exit(recording->stream.processes, &report);
}

struct sdt_error *recording_finish(struct recording *recording)
{
	static const char *const reasons[] = {
		[STOP_TARGET_ENDED] = "the target ended",
		[STOP_SIGNAL] = "a signal stopped the recording",
		[STOP_DURATION] = "the time was up",
		[STOP_RATE] = "the probes fired faster than --max-rate",
	};
	struct stream *stream = &recording->stream;
	const struct trace_event end = {
		.type = TRACE_END,
		.cpu = -1,
		.time_ns = stream->last_ns,
		.thread = NO_THREAD,
		.end = { stream->totals,
			 stream->full ? stream->full->message : reasons[recording->cause] },
	};

	if (!recording->trace_open)
		return NULL;
	recording->trace_open = false;
	TRY(journal_store(&recording->journal, &stream->sink, stream->last_ns));
	TRY(stream->sink.put(stream->sink.context, &end));
	return stream->sink.flush ? stream->sink.flush(stream->sink.context) : NULL;
}

struct recording_status recording_status(const struct recording *recording)
{
	const struct probes *probes = recording->stream.probes;
	struct recording_status status = { .sites = probes_count(probes),
					   .totals = recording->stream.totals,
					   .buffer_size = recording->buffer_size,
					   .cause = recording->cause };
	AUTO(strmap) names = { 0 };

	for (size_t i = 0; i < status.sites; i++) {
		const struct armed_site *site = probes_site(probes, i);

		status.reused_sites += site->binding.reused;
		error_free(
			strmap_put(&names, site->trace.probe, strlen(site->trace.probe), &names));
	}
	status.probes = names.count;
	return status;
}

struct sdt_error *recording_binaries(const struct recording *recording, struct strings *paths)
{
	for (size_t i = 0; i < probes_count(recording->stream.probes); i++) {
		const char *path = probes_site(recording->stream.probes, i)->trace.binary;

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
	error_free(recording->stream.full);
	processes_free(recording->stream.processes);
	if (recording->stream.unwinder)
		unwinder_free(recording->stream.unwinder);
	probes_free(recording->stream.probes);
	semaphores_free(recording->follower.semaphores);
	follower_release(&recording->follower);
	global_ids_close(recording->global_ids);
	filter_auto_free(&recording->filter);
	selection_auto_free(&recording->selection);
	signatures_auto_free(&recording->signatures);
	cache_auto_free(&recording->cache);
	tracefs_auto_free(&recording->tracefs);
	ids_release(&recording->roots);
	journal_release(&recording->journal);
	arena_release(&recording->arena);
	free(recording);
}
