#include "record/loop.h"

#include <errno.h>
#include <inttypes.h>

#include "base/units.h"
#include "record/pause.h"

#define ROUND_NS (400 * NS_PER_MS)
#define QUICK_ROUND_NS (30 * NS_PER_MS)
#define CHORES_NS NS_PER_S
/* After a signal, the command's last hits and its exit are awaited this long. */
#define GRACE_NS NS_PER_S
#define SLACK_MIN_NS (NS_PER_MS / 2)
#define SLACK_MAX_NS (16 * NS_PER_MS)

/* A repair reads /proc for every process of the target. */
#define REPAIR_PAUSE_NS (100 * NS_PER_MS)
/* The command's and the follower's, before those of the task events and the engine. */
#define SINGLE_DESCRIPTORS 2

struct loop {
	struct loop_parts parts;
	struct target *target;
	const struct merge_status *status;
	struct pause pause;
	enum stop_cause cause;
	struct pollfd *set;
	uint64_t period_ns, slack_ns;
	uint64_t now_ns, merged_ns;
	uint64_t round_ns, listen_ns, flush_ns, chores_ns, grace_ns, end_ns; /* when each is due */
	uint64_t repaired_troubles, repair_ns, admitted;
	bool behind, command_reported, told_of_survivors;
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

bool interruption_pass_on(struct interruption *interruption, const struct launch *launch)
{
	if (!interruption->unhandled)
		return false;
	interruption->unhandled = false;
	if (interruption->is_for_command &&
	    (!interruption->from_terminal || getpgid(launch->pid) != getpgrp()))
		launch_signal(launch, interruption->number);
	return true;
}

static void merge_soon(struct loop *loop)
{
	loop->round_ns = MIN(loop->round_ns, clock_ns(CLOCK_MONOTONIC) + loop->slack_ns);
}

static struct sdt_error *watch_processes(struct loop *loop)
{
	bool any;

	TRY(follower_read(loop->parts.follower, loop->now_ns, &any));
	if (!loop->command_reported && launch_reap(loop->target->launch, false)) {
		loop->target->command_exit = target_command_exit(loop->target);
		loop->command_reported = any = true;
	}
	if (any || loop->target->command_exit.pid)
		merge_soon(loop);
	return NULL;
}

static struct sdt_error *merge(struct loop *loop)
{
	const struct recording_observer *observer = loop->parts.observer;
	uint64_t until_ns = loop->now_ns - loop->slack_ns;
	bool arrived;

	TRY(merge_advance(loop->parts.merge, until_ns, &arrived));
	loop->behind = !arrived;
	loop->merged_ns = arrived ? until_ns : loop->merged_ns;
	loop->round_ns = loop->now_ns + loop->period_ns;
	/* What was held back as too recent, which may fill a buffer, and a status on its way. */
	if (loop->now_ns < loop->listen_ns ||
	    task_events_peek(loop->target->sources.tasks, PASS_MERGE, UINT64_MAX) ||
	    processes_deadline(loop->target->processes) != UINT64_MAX)
		merge_soon(loop);
	TRY(note_queue_flush(loop->parts.notes, &loop->parts.sink, loop->status->last_ns));
	if (loop->now_ns < loop->flush_ns)
		return NULL;
	loop->flush_ns = loop->now_ns + loop->period_ns / 2;
	observer->progress(observer->context, &loop->status->totals, loop->merged_ns, true);
	return loop->parts.sink.flush ? loop->parts.sink.flush(loop->parts.sink.context) : NULL;
}

static struct sdt_error *admit_entrants(struct loop *loop)
{
	struct engine *engine = loop->parts.engine;
	uint64_t before = loop->admitted;

	loop->admitted = processes_entrants(loop->target->processes);
	return loop->admitted > before && engine->type->admit ? engine->type->admit(engine) : NULL;
}

static struct sdt_error *repair_table(struct loop *loop, bool in_any_case)
{
	uint64_t troubles = loop->target->sources.tasks->troubles;
	AUTO(family) family = { 0 };

	if (!in_any_case && troubles == loop->repaired_troubles)
		return NULL;
	loop->repaired_troubles = troubles;
	processes_request_check(loop->target->processes);
	TRY(loop->parts.engine->type->list_threads(loop->parts.engine, &family));
	TRY(processes_refresh(loop->target->processes, &family));
	loop->repair_ns = clock_ns(CLOCK_MONOTONIC) + REPAIR_PAUSE_NS;
	return follower_rescan(loop->parts.follower, &family);
}

static struct sdt_error *do_chores(struct loop *loop)
{
	size_t survivors = processes_count(loop->target->processes);
	struct task_events *tasks = loop->target->sources.tasks;
	bool new_cpus = false;

	loop->chores_ns = loop->now_ns + CHORES_NS;
	TRY(follower_check_files(loop->parts.follower));
	if (tasks->type->follow_cpus)
		TRY(tasks->type->follow_cpus(tasks, &new_cpus));
	if (new_cpus)
		notify(&loop->parts.notes->notifier, NOTICE_WARNING,
		       "a CPU came online: its process events of up to a second were not seen");
	if (new_cpus) {
		processes_lose_mappings(loop->target->processes);
		TRY(repair_table(loop, true));
	}
	if (target_roots_are_gone(loop->target))
		processes_request_check(loop->target->processes);
	if (survivors && target_roots_ended(loop->target) && !loop->told_of_survivors) {
		loop->told_of_survivors = true;
		notify(&loop->parts.notes->notifier, NOTICE_INFO,
		       "the target has ended, but %zu of the processes that it started run%s on: "
		       "recording until they end, or Ctrl-C",
		       survivors, survivors == 1 ? "s" : "");
	}
	return processes_check(loop->target->processes, loop->merged_ns);
}

static enum stop_cause find_cause(struct loop *loop)
{
	bool command_runs = loop->target->launch->pid && !loop->target->launch->ended;

	if (interruption_pass_on(loop->parts.observer->interruption, loop->target->launch))
		loop->grace_ns =
			command_runs && loop->parts.observer->interruption->is_for_command &&
					loop->grace_ns == UINT64_MAX
				? clock_ns(CLOCK_MONOTONIC) + GRACE_NS
				: 0;
	if (loop->status->full)
		return STOP_FULL;
	if (loop->status->too_fast && !loop->pause.length_ns)
		return STOP_RATE;
	if (loop->target->roots.count && !processes_count(loop->target->processes))
		return STOP_TARGET_ENDED;
	if (loop->now_ns >= loop->grace_ns)
		return STOP_SIGNAL;
	return loop->now_ns >= loop->end_ns ? STOP_DURATION : STOP_NOT_YET;
}

/* poll() refuses more entries than there may be descriptors, even if they are unused. */
static size_t pack_poll_set(struct pollfd *set, size_t count)
{
	size_t used = 0;

	for (size_t i = 0; i < count; i++)
		if (set[i].fd >= 0)
			set[used++] = set[i];
	return used;
}

static struct sdt_error *sleep_until_needed(struct loop *loop)
{
	const struct engine *engine = loop->parts.engine;
	const struct task_events *tasks = loop->target->sources.tasks;
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC), wait_ns;
	uint64_t wake_ns = MIN(loop->round_ns, MIN(loop->grace_ns, loop->end_ns));
	struct pollfd *set = loop->set;
	size_t others, buffers = 0;

	set[0] = (struct pollfd){ .fd = loop->target->launch->pidfd, .events = POLLIN };
	set[1] = (struct pollfd){ .fd = follower_descriptor(loop->parts.follower),
				  .events = POLLIN };
	tasks->type->poll_set(tasks, set + SINGLE_DESCRIPTORS);
	others = pack_poll_set(set, SINGLE_DESCRIPTORS + tasks->poll_count);
	/* Right after it woke us, a buffer may still be full of records too recent to merge. */
	if (now_ns >= loop->listen_ns) {
		engine->type->poll_set(engine, set + others);
		buffers = pack_poll_set(set + others, engine->poll_count);
	} else {
		wake_ns = MIN(wake_ns, loop->listen_ns);
	}
	if (follower_is_waiting(loop->parts.follower))
		wake_ns = MIN(wake_ns, now_ns + SLACK_MIN_NS);
	wait_ns = wake_ns > now_ns ? wake_ns - now_ns : 0;
	if (ppoll(set, others + buffers,
		  &(struct timespec){ (time_t)(wait_ns / NS_PER_S), (long)(wait_ns % NS_PER_S) },
		  NULL) < 0 &&
	    errno != EINTR)
		return error_system(errno, "cannot wait for hits");
	for (size_t i = others; i < others + buffers; i++) {
		if (set[i].revents) {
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
	TRY(admit_entrants(loop));
	TRY(pause_update(&loop->pause));
	if (loop->now_ns >= loop->chores_ns)
		TRY(do_chores(loop));
	if (!processes_count(loop->target->processes) ||
	    (!loop->behind && loop->now_ns >= loop->repair_ns))
		TRY(repair_table(loop, false));
	loop->cause = find_cause(loop);
	return loop->behind || loop->cause ? NULL : sleep_until_needed(loop);
}

struct sdt_error *loop_run(const struct loop_parts *parts, enum stop_cause *cause)
{
	const struct recording_options *options = parts->options;
	const struct engine *engine = parts->engine;
	AUTO_FREE struct pollfd *set = calloc(
		SINGLE_DESCRIPTORS + parts->target->sources.tasks->poll_count + engine->poll_count,
		sizeof(*set));
	struct loop loop = {
		.parts = *parts,
		.target = parts->target,
		.status = merge_status(parts->merge),
		.pause = { parts->engine, parts->sites, parts->merge, &parts->notes->notifier,
			   options->pause_ns, .max_rate = options->max_rate },
		.set = set,
		.period_ns = options->live || options->max_rate ? QUICK_ROUND_NS : ROUND_NS,
		.slack_ns = slack_for(engine->buffer_size),
		.chores_ns = parts->start_ns + CHORES_NS,
		.grace_ns = UINT64_MAX,
		.end_ns = UINT64_MAX,
	};

	TRY_ALLOC(set);
	if (options->duration_ns && options->duration_ns < UINT64_MAX - parts->start_ns)
		loop.end_ns = parts->start_ns + options->duration_ns;
	while (!loop.cause)
		TRY(turn(&loop));
	pause_report(&loop.pause);
	*cause = loop.cause;
	return NULL;
}
