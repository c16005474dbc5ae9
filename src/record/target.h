/* The processes that a recording covers, and the sources that tell what happens to them. */
#pragma once

#include "engine/engine.h"
#include "process/launch.h"
#include "process/process_table.h"
#include "record/runtimes.h"

struct target {
	struct ids roots; /* the command or the given processes; none for the whole system */
	/* Or NULL. It has no roots. */
	struct cgroup *cgroup;
	struct launch *launch; /* the caller's; its pid is 0 unless there is a command */

	/* From target_watch() on. */
	struct task_sources sources;
	struct unwinder *unwinder; /* or NULL */
	struct runtimes runtimes;
	struct processes *processes;
	struct exit_report command_exit; /* still to be merged, if its pid is set */
};

#define TARGET_NONE ((struct target){ .sources.exits.socket = -1 })

static inline bool target_is_whole_system(const struct target *target)
{
	return !target->roots.count && !target->cgroup;
}

/* Adds a running process, or the one that a thread belongs to. */
struct sdt_error *target_add_process(struct target *target, int32_t pid,
				     const struct notifier *notifier);

struct target_options {
	bool prompt; /* wake the recorder at every task event */
	bool stacks;
	const struct notifier *notifier;
};

/* Has the engine watch and cover the target, and gives its threads. */
struct sdt_error *target_watch(struct target *target, struct engine *engine,
			       const struct target_options *options, struct family *family);
/* Closes the sources. The process table stays. */
void target_stop_watching(struct target *target);
void target_release(struct target *target);

/* Once the command has been reaped: what the process table is to be told. */
struct exit_report target_command_exit(const struct target *target);
/* Whether there are roots, and the process table has none of them any more. */
bool target_roots_ended(const struct target *target);
/* The same by /proc, which also knows of an exit whose event was lost. */
bool target_roots_are_gone(const struct target *target);
