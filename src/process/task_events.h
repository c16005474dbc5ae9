/* Forks, execs, renames, exits and new code of processes, as an engine supplies them. */
#pragma once

#include <poll.h>

#include "process/cgroup.h"
#include "process/exits.h"
#include "process/global_ids.h"

enum task_event_type {
	TASK_OTHER,
	TASK_FORK,  /* the thread made `child`, a thread or a process */
	TASK_BIRTH, /* more of the thread's last child, in a PID namespace or with `cgroups` */
	TASK_EXEC,
	TASK_RENAME,
	TASK_EXIT, /* or, between an exec and its first mapping, the sign of a set-uid program */
	TASK_MAP,
	TASK_MOVE, /* the thread moved some process to another cgroup */
	TASK_NEW_CGROUP,
	TASK_LOST,
	/* From a source that does not see every birth and exit as it happens: */
	TASK_SEEN,   /* the thread lives, with the name `comm` unless that is empty */
	TASK_REAPED, /* the process is gone */
};

/* Ids are those of sdt's PID namespace, and 0 for a thread outside it. */
struct task_event {
	enum task_event_type type;
	int32_t cpu, pid, tid;
	uint64_t time_ns;
	union {
		struct {
			int32_t pid, tid;
		} child;
		struct {
			int32_t global_id;
			bool has_own_cgroup; /* it did not start in its parent's */
		} birth;
		struct {
			struct traced_cgroup where;
			int32_t global_id; /* of the process that was moved */
		} cgroup;
		const char *comm;
		struct mapping mapping;
		uint64_t lost;
		int status; /* as wait() gives it, or -1 if it is not known */
	};
};

/* Each event is read twice: at once, to arm new code, and again in step with the hits. */
enum task_pass {
	PASS_EARLY,
	PASS_MERGE,
	PASS_COUNT,
};

struct task_options {
	bool prompt;  /* wake the poll at every event */
	bool cgroups; /* also tell of new cgroups, and of moves between them */
};

/* A source embeds this as its first member. */
struct task_events {
	const struct task_events_type *type;
	size_t poll_count;
	/*
	 * Grows whenever events may have been lost. TASK_LOST alone would not do: the kernel writes
	 * it only with the next event on that CPU, which may never come.
	 */
	uint64_t troubles;
};

struct task_events_type {
	/* The oldest event up to that time, or NULL. It is valid until the next call. */
	const struct task_event *(*peek)(struct task_events *events, enum task_pass pass,
					 uint64_t until_ns);
	/* Moves past the event last peeked at. */
	void (*pop)(struct task_events *events, enum task_pass pass);
	/* Fills in `poll_count` descriptors. */
	void (*poll_set)(const struct task_events *events, struct pollfd *set);
	/* Or NULL. Starts to listen on CPUs that have come online, and says whether there were any.
	 */
	struct sdt_error *(*follow_cpus)(struct task_events *events, bool *changed);
	/* Once all is read: the events lost on this CPU that no TASK_LOST has told of. */
	uint64_t (*untold)(struct task_events *events, uint32_t cpu);
	void (*close)(struct task_events *events);
};

static inline const struct task_event *task_events_peek(struct task_events *events,
							enum task_pass pass, uint64_t until_ns)
{
	return events->type->peek(events, pass, until_ns);
}

static inline void task_events_pop(struct task_events *events, enum task_pass pass)
{
	events->type->pop(events, pass);
}

/* All that tells what happens to processes. An engine leaves alone what it has no use for. */
struct task_sources {
	struct task_events *tasks;
	struct global_ids *global_ids; /* NULL if hits bear the ids of sdt's own PID namespace */
	struct exits exits;
};
