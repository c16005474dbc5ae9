/* The recorder's waiting and waking, and the causes for which it stops. */
#include <errno.h>
#include <inttypes.h>

#include "base/units.h"
#include "record/state.h"

#define ROUND_NS (400 * NS_PER_MS)
#define QUICK_ROUND_NS (30 * NS_PER_MS)
#define CHORES_NS NS_PER_S
/* After a signal, the command's last hits and its exit are awaited this long. */
#define GRACE_NS NS_PER_S
#define SLACK_MIN_NS (NS_PER_MS / 2)
#define SLACK_MAX_NS (16 * NS_PER_MS)

struct loop {
	struct recording *recording;
	struct stream *stream;
	struct pollfd *set; /* the command, the task events, the rings */
	uint32_t cpus;
	uint64_t period_ns, slack_ns;
	uint64_t now_ns, merged_ns;
	uint64_t round_ns, listen_ns, flush_ns, chores_ns, grace_ns, end_ns; /* when each is due */
	uint64_t repaired_troubles;
	bool behind, semaphores_pending, command_reported, told_of_survivors;
};

/*
 * A record is stamped a moment before it can be read, and the moment is long if its virtual CPU
 * is descheduled in between. Merging stays that far behind the clock, but never so far that a
 * CPU, at some 200 MB a second, fills more than a fifth of its buffer meanwhile.
 */
static uint64_t slack_for(uint64_t buffer_size)
{
	return MAX(MIN(buffer_size, SLACK_MAX_NS), SLACK_MIN_NS);
}

bool loop_take_signal(struct recording *recording)
{
	struct interruption *interruption = recording->observer->interruption;
	const struct launch *launch = recording->launch;

	if (!interruption->unhandled)
		return false;
	interruption->unhandled = false;
	if (!interruption->from_terminal || getpgid(launch->pid) != getpgrp())
		launch_signal(launch, interruption->number);
	return true;
}

struct exit_report loop_command_exit(const struct recording *recording)
{
	return (struct exit_report){ clock_ns(CLOCK_MONOTONIC), recording->launch->pid, 0,
				     recording->launch->status };
}

static void merge_soon(struct loop *loop)
{
	loop->round_ns = MIN(loop->round_ns, clock_ns(CLOCK_MONOTONIC) + loop->slack_ns);
}

static struct sdt_error *watch_processes(struct loop *loop)
{
	struct recording *recording = loop->recording;
	bool any;

	TRY(follower_read(&recording->follower, loop->stream->tasks, loop->now_ns, &any));
	loop->semaphores_pending = semaphores_retry(recording->follower.semaphores);
	if (!loop->command_reported && launch_reap(recording->launch, false)) {
		loop->stream->command_exit = loop_command_exit(recording);
		loop->command_reported = any = true;
	}
	if (any || loop->stream->command_exit.pid)
		merge_soon(loop);
	return NULL;
}

static struct sdt_error *merge(struct loop *loop)
{
	struct stream *stream = loop->stream;
	const struct recording_observer *observer = loop->recording->observer;
	uint64_t until_ns = loop->now_ns - loop->slack_ns;
	bool arrived;

	TRY(stream_advance(stream, until_ns, &arrived));
	loop->behind = !arrived;
	loop->merged_ns = arrived ? until_ns : loop->merged_ns;
	loop->round_ns = loop->now_ns + loop->period_ns;
	/* What was held back as too recent, and a status that is on its way. */
	if (task_events_peek(stream->tasks, PASS_MERGE, UINT64_MAX) ||
	    processes_deadline(stream->processes) != UINT64_MAX)
		merge_soon(loop);
	TRY(journal_store(&loop->recording->journal, &stream->sink, stream->last_ns));
	if (loop->now_ns < loop->flush_ns)
		return NULL;
	loop->flush_ns = loop->now_ns + loop->period_ns / 2;
	observer->progress(observer->context, &stream->totals, loop->merged_ns, true);
	return stream->sink.flush ? stream->sink.flush(stream->sink.context) : NULL;
}

static bool roots_ended(const struct loop *loop)
{
	vec_each(pid, &loop->recording->roots)
		if (processes_has(loop->stream->processes, *pid))
			return false;
	return loop->recording->roots.count;
}

/* An exit may be among events that were lost, and that the kernel has not told of yet. */
static bool may_have_missed_the_end(const struct loop *loop)
{
	vec_each(pid, &loop->recording->roots) {
		struct proc_thread root;

		if (proc_thread_read(*pid, &root) && !root.ended)
			return false;
	}
	return loop->recording->roots.count;
}

static struct sdt_error *repair_table(struct loop *loop, bool in_any_case)
{
	const struct recording *recording = loop->recording;
	uint64_t troubles = task_events_troubles(loop->stream->tasks);
	AUTO(family) family = { 0 };

	if (!in_any_case && troubles == loop->repaired_troubles)
		return NULL;
	loop->repaired_troubles = troubles;
	processes_doubt(loop->stream->processes);
	TRY(family_recorded(recording->lease, &recording->roots, recording->global_ids, &family));
	return processes_refresh(loop->stream->processes, &family);
}

static struct sdt_error *do_chores(struct loop *loop)
{
	struct recording *recording = loop->recording;
	size_t survivors = processes_count(loop->stream->processes);
	bool new_cpus;

	loop->chores_ns = loop->now_ns + CHORES_NS;
	follower_check_paths(&recording->follower);
	TRY(task_events_follow_cpus(loop->stream->tasks, &new_cpus));
	if (new_cpus)
		notify(&recording->journal.notifier, NOTICE_WARNING,
		       "a CPU came online: its process events of up to a second were not seen");
	if (!loop->behind || new_cpus)
		TRY(repair_table(loop, new_cpus));
	if (may_have_missed_the_end(loop))
		processes_doubt(loop->stream->processes);
	if (survivors && roots_ended(loop) && !loop->told_of_survivors) {
		loop->told_of_survivors = true;
		notify(&recording->journal.notifier, NOTICE_INFO,
		       "the target has ended, but %zu of the processes that it started run%s on: "
		       "recording until they end, or Ctrl-C",
		       survivors, survivors == 1 ? "s" : "");
	}
	return processes_sweep(loop->stream->processes, loop->merged_ns);
}

static enum stop_cause find_cause(struct loop *loop)
{
	struct recording *recording = loop->recording;
	bool command_runs = recording->launch->pid && !recording->launch->ended;

	if (loop_take_signal(recording))
		loop->grace_ns = command_runs && loop->grace_ns == UINT64_MAX
					 ? clock_ns(CLOCK_MONOTONIC) + GRACE_NS
					 : 0;
	if (loop->stream->full)
		return STOP_FULL;
	if (loop->stream->too_fast)
		return STOP_RATE;
	if (recording->roots.count && !processes_count(loop->stream->processes))
		return STOP_TARGET_ENDED;
	if (loop->now_ns >= loop->grace_ns)
		return STOP_SIGNAL;
	return loop->now_ns >= loop->end_ns ? STOP_DURATION : STOP_NOT_YET;
}

static struct sdt_error *sleep_until_needed(struct loop *loop)
{
	struct pollfd *ring_set = loop->set + 1 + loop->cpus;
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC), wait_ns;
	uint64_t wake_ns = MIN(loop->round_ns, MIN(loop->grace_ns, loop->end_ns));
	/* Right after it woke us, a buffer may still be full of records too recent to merge. */
	bool listening = now_ns >= loop->listen_ns;

	if (loop->semaphores_pending)
		wake_ns = MIN(wake_ns, now_ns + SLACK_MIN_NS);
	if (!listening)
		wake_ns = MIN(wake_ns, loop->listen_ns);
	wait_ns = wake_ns > now_ns ? wake_ns - now_ns : 0;
	loop->set[0] = (struct pollfd){ .fd = loop->recording->launch->pidfd, .events = POLLIN };
	task_events_poll_set(loop->stream->tasks, loop->set + 1);
	rings_poll_set(loop->stream->rings, ring_set);
	if (ppoll(loop->set, 1 + loop->cpus * (listening ? 2 : 1),
		  &(struct timespec){ (time_t)(wait_ns / NS_PER_S), (long)(wait_ns % NS_PER_S) },
		  NULL) < 0 &&
	    errno != EINTR)
		return error_system(errno, "cannot wait for hits");
	for (uint32_t cpu = 0; cpu < loop->cpus; cpu++) {
		if (ring_set[cpu].revents) {
			loop->round_ns = 0;
			loop->listen_ns = clock_ns(CLOCK_MONOTONIC) + loop->slack_ns / 2;
			break;
		}
	}
	return NULL;
}

static struct sdt_error *turn(struct loop *loop)
{
	loop->now_ns = clock_ns(CLOCK_MONOTONIC);
	TRY(watch_processes(loop));
	if (loop->behind || loop->now_ns >= loop->round_ns)
		TRY(merge(loop));
	if (loop->now_ns >= loop->chores_ns)
		TRY(do_chores(loop));
	if (!processes_count(loop->stream->processes))
		TRY(repair_table(loop, false));
	loop->recording->cause = find_cause(loop);
	return loop->behind || loop->recording->cause ? NULL : sleep_until_needed(loop);
}

struct sdt_error *loop_run(struct recording *recording)
{
	const struct recording_options *options = recording->options;
	struct stream *stream = &recording->stream;
	uint32_t cpus = rings_cpu_count(stream->rings);
	AUTO_FREE struct pollfd *set = calloc(1 + 2 * (size_t)cpus, sizeof(*set));
	struct loop loop = {
		.recording = recording,
		.stream = stream,
		.set = set,
		.cpus = cpus,
		.period_ns = options->live || options->max_rate ? QUICK_ROUND_NS : ROUND_NS,
		.slack_ns = slack_for(rings_buffer_size(stream->rings)),
		.chores_ns = stream->start_ns + CHORES_NS,
		.grace_ns = UINT64_MAX,
		.end_ns = UINT64_MAX,
	};

	TRY_ALLOC(set);
	if (options->duration_ns && options->duration_ns < UINT64_MAX - stream->start_ns)
		loop.end_ns = stream->start_ns + options->duration_ns;
	while (!recording->cause)
		TRY(turn(&loop));
	return NULL;
}
