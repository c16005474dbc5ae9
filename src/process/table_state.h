/* The inside of the process table: threads by both their ids, and the processes that they form. */
#pragma once

#include <sys/queue.h>

#include "base/map.h"
#include "process/process_table.h"

struct thread {
	struct trace_thread who;
	struct process *process;
	int32_t global_id, last_child;
	enum membership membership; /* of the cgroup, if there is one */
	bool has_hits;
	bool gone; /* /proc no longer had it at the last check */
	LIST_ENTRY(thread) siblings;
};

struct process {
	int32_t pid, global_id;
	uint64_t seen_ns; /* when it was read from /proc; 0 if its fork was seen */
	bool shown;	  /* its life goes into the trace */
	bool mapped;	  /* the unwinder knows its mappings */
	bool exec_pending;
	enum membership membership; /* that of its first thread */
	uint64_t losses_at_exec;
	LIST_HEAD(, thread) threads;

	/* Each thread is reported with its own status, and one that just returned has 0. */
	uint32_t unreported;
	int status;

	/* Once it has no threads: */
	struct trace_thread last;
	uint64_t ended_ns;
	bool waiting;
	TAILQ_ENTRY(process) in_line;
};

struct processes {
	struct processes_options options;
	struct trace_sink sink;
	struct intmap by_pid, by_tid, by_global_id;
	TAILQ_HEAD(, process) waiting;
	uint64_t time_ns; /* of the last task event */
	uint64_t losses, check_ns, rescan_ns;
	uint64_t mappings_ns; /* the unwinder's are right from then on; UINT64_MAX while they are
				 lost */
	int32_t nameless;     /* the last id that could not be found */
	uint64_t entrants;
	bool needs_check;
	bool cgroup_has_run; /* so it restarts when it is next made */
	bool may_have_restarted;
};

static inline void *lookup(const struct intmap *map, int32_t id)
{
	return intmap_get(map, (uint64_t)id);
}

struct sdt_error *table_emit(const struct processes *table, const struct process *process,
			     const struct trace_event *event);
void table_clear_process(struct processes *table, struct process *process);
struct sdt_error *table_finish_process(struct processes *table, struct process *process,
				       uint64_t time_ns, struct trace_exit how);
struct sdt_error *table_end_thread(struct processes *table, struct thread *thread,
				   uint64_t time_ns);
struct sdt_error *table_bind_global_id(struct processes *table, struct thread *thread, int32_t id);
struct sdt_error *table_add_thread(struct processes *table, struct process *process,
				   const struct member *member);
struct sdt_error *table_add_process(struct processes *table, int32_t pid, struct process **added);
struct sdt_error *table_ensure_mapped(const struct processes *table, struct process *process);

/* From /proc. Without a cgroup it does nothing, and for a thread that is gone. */
void table_read_membership(struct processes *table, struct thread *thread);
/* For a thread that did not start in its parent's cgroup. */
struct sdt_error *table_apply_own_cgroup(struct processes *table, struct thread *thread,
					 const struct task_event *birth);
struct sdt_error *table_apply_move(struct processes *table, const struct task_event *move);
struct sdt_error *table_apply_new_cgroup(struct processes *table, const struct task_event *made);
