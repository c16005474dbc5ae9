/* sdt's side of the bits that say which threads are in the target, and which of them are armed. */
#pragma once

#include <sched.h>

#include "base/map.h"
#include "engine/bpf/tables.h"
#include "engine/engine.h"

struct members {
	struct engine_target target;
	struct shared_state *shared;
	struct intmap split; /* processes that have a member, but not in their first thread */
	bool has_leaver;     /* a thread that is armed has left the cgroup; the caller clears it */
};

/* Makes the target's threads members, and gives what the engine covers. */
struct sdt_error *members_find(struct members *members, const struct notifier *notifier,
			       struct family *family);
/* After the programs have missed a fork or a move. */
struct sdt_error *members_find_again(struct members *members);
void members_release(struct members *members);

/* The living members of roots. Without roots, all threads: any of them may enter a cgroup. */
struct sdt_error *members_list_covered(const struct members *members, struct family *family);
struct sdt_error *members_list_unarmed(const struct members *members, struct family *family);
void members_set_armed(const struct members *members, const struct family *family);

/* The processes that the programs have left to sdt since the last call. */
struct sdt_error *members_take_unsettled(const struct members *members, struct ids *pids);
/* Looks up which of their threads are members now, and gives those that are not armed. */
struct sdt_error *members_place(struct members *members, const struct ids *pids,
				struct family *unarmed);
void members_set_settled(const struct members *members, const struct ids *pids);

size_t members_count_processes(const struct members *members);
/* Whether no other process runs that file now. It is only for the first PID namespace. */
bool members_alone_run(const struct members *members, int fd);
/* Adds the CPUs on which a member may run, to a set from CPU_ALLOC(cpu_count). */
struct sdt_error *members_add_cpus(const struct members *members, uint32_t cpu_count,
				   cpu_set_t *cpus);
