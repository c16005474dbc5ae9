#include "record/target.h"

#include <inttypes.h>

#include "base/units.h"

struct sdt_error *target_add_process(struct target *target, int32_t pid,
				     const struct notifier *notifier)
{
	AUTO(family) threads = { 0 };
	struct proc_thread thread;

	if (proc_thread_read(pid, &thread))
		TRY(family_add_process(thread.pid, NULL, &threads));
	if (!threads.count)
		return error_hint(error_new(ERROR_FAILED, "there is no process %" PRId32, pid),
				  "it may have ended; 'ps ax' lists those that run");
	if (thread.pid != pid)
		notify(notifier, NOTICE_INFO,
		       "%" PRId32 " is a thread: recording its whole process, %" PRId32, pid,
		       thread.pid);
	return vec_push(&target->roots, thread.pid);
}

/* The task events are opened first, so that nothing falls between them and the engine's scan. */
struct sdt_error *target_watch(struct target *target, struct engine *engine,
			       const struct target_options *options, struct family *family)
{
	TRY(engine->type->watch(
		engine,
		&(struct task_options){ options->prompt || options->stacks, target->cgroup },
		&target->sources));
	if (options->stacks)
		TRY(unwinder_new(&target->unwinder));
	target->runtimes =
		(struct runtimes){ engine, target->unwinder, .notifier = options->notifier };
	TRY(engine->type->set_target(engine,
				     &(struct engine_target){ &target->roots,
							      target->sources.global_ids,
							      target->cgroup },
				     family));
	return processes_new(&(struct processes_options){ &target->roots, target->launch->pid,
							  target->sources.exits.socket >= 0,
							  target->sources.global_ids,
							  target->unwinder, target->cgroup },
			     family, &target->processes);
}

void target_stop_watching(struct target *target)
{
	struct task_events *tasks = TAKE(target->sources.tasks);

	if (tasks)
		tasks->type->close(tasks);
	exits_close(&target->sources.exits);
}

void target_release(struct target *target)
{
	target_stop_watching(target);
	processes_free(target->processes);
	runtimes_release(&target->runtimes);
	unwinder_free(target->unwinder);
	global_ids_close(target->sources.global_ids);
	cgroup_free(target->cgroup);
	ids_release(&target->roots);
}

struct exit_report target_command_exit(const struct target *target)
{
	return (struct exit_report){ clock_ns(CLOCK_MONOTONIC), target->launch->pid, 0,
				     target->launch->status };
}

bool target_roots_ended(const struct target *target)
{
	vec_each(pid, &target->roots)
		if (processes_has(target->processes, *pid))
			return false;
	return target->roots.count;
}

bool target_roots_are_gone(const struct target *target)
{
	vec_each(pid, &target->roots) {
		struct proc_thread root;

		if (proc_thread_read(*pid, &root) && !root.ended)
			return false;
	}
	return target->roots.count;
}
