/* What cannot wait for the merge: arming the binaries that turn up while recording. */
#pragma once

#include "base/map.h"
#include "engine/tracefs/probes.h"
#include "process/processes.h"
#include "record/semaphores.h"
#include "select/search/selection.h"

enum follow_mode {
	FOLLOW_NOTHING,
	FOLLOW_PROGRAMS, /* what the target execs */
	FOLLOW_ALL,	 /* and every library */
};

struct follower {
	enum follow_mode mode;
	bool whole_system;
	struct selection *selection;
	struct probes *probes;
	struct semaphores *semaphores;
	const struct notifier *notifier;
	struct lease *lease;
	const struct processes *processes;

	bool target_maps_any; /* of the armed binaries, as far as is known */

	size_t taken; /* of the selection's sites */
	/* By pid: ahead of the process table, who is new to the target, and who has just execed. */
	struct intmap newborn, execing;
	struct intmap inodes;		     /* of the armed binaries */
	VEC(const struct binary *) in_place; /* the binaries that their paths still lead to */
};

/* Hands the selection's new sites to the probes. */
struct sdt_error *follower_take_sites(struct follower *follower);
/* Whether a process of the target has an armed binary mapped already. */
bool follower_survey(struct follower *follower, int32_t pid);
/* Reads the task events up to that time, and says whether there were any. */
struct sdt_error *follower_read(struct follower *follower, struct task_events *tasks,
				uint64_t until_ns, bool *any);
/* Warns once of each armed binary that another file has replaced. */
void follower_check_paths(struct follower *follower);
void follower_release(struct follower *follower);
