/*
 * The process table. It replays task events in step with the hits, so it gives each hit the
 * process and name of its moment, and it puts forks, execs, renames and exits in the trace.
 */
#pragma once

#include "process/exits.h"
#include "process/family.h"
#include "process/task_events.h"
#include "stack/unwinder.h"

struct processes_options {
	const struct ids *roots; /* none for the whole system */
	int32_t launched;	 /* its status is always reported; or 0 */
	bool exits_reported;	 /* so is everyone's */
	struct global_ids *global_ids;
	struct unwinder *unwinder;   /* or NULL */
	const struct cgroup *cgroup; /* with no roots: only its processes are shown; or NULL */
};

struct processes;

struct sdt_error *processes_new(const struct processes_options *options, const struct family *seed,
				struct processes **processes);
void processes_free(struct processes *table);
/* Where it puts its events. Set it before the first task event. */
void processes_set_sink(struct processes *table, struct trace_sink sink);

struct sdt_error *processes_apply(struct processes *table, const struct task_event *event);
/* A thread id of 0 reports on the whole process. */
struct sdt_error *processes_report_exit(struct processes *table, const struct exit_report *report);

/* When the next process that has ended stops waiting for its status; UINT64_MAX for never. */
uint64_t processes_deadline(const struct processes *table);
/* Records that process's exit. */
struct sdt_error *processes_expire(struct processes *table);

/* Who made a hit. The pid is -1 if that cannot be known. */
struct sdt_error *processes_identify(struct processes *table, int32_t global_id,
				     struct trace_thread *who);

/* With a cgroup: whether the thread is in it, at the moment that has been replayed. */
struct sdt_error *processes_membership(struct processes *table, int32_t global_id,
				       enum membership *membership);

/* How many have entered the cgroup from outside, or may have: they had ended when sdt looked. */
uint64_t processes_entrants(const struct processes *table);

/* Leaves `who` alone, and gives false, if the table lacks the thread. */
bool processes_find(const struct processes *table, int32_t global_id, struct trace_thread *who);

/* Gives the unwinder, if there is one, the mappings of a process in the table. */
struct sdt_error *processes_read_mappings(struct processes *table, int32_t pid);
/*
 * Once task events may have been lost, no mapping can be trusted until all have been read again,
 * and then only for the hits after that.
 */
void processes_lose_mappings(struct processes *table);
struct sdt_error *processes_regain_mappings(struct processes *table);
bool processes_know_mappings(const struct processes *table, uint64_t time_ns);
/*
 * After a loss: takes up the threads that it lacks, and the names and cgroups that /proc shows now.
 */
struct sdt_error *processes_refresh(struct processes *table, const struct family *family);
/* Asks the next processes_check() to compare the table with /proc, because events were lost. */
void processes_request_check(struct processes *table);
/* Call it now and then, with the time up to which all has been merged. */
struct sdt_error *processes_check(struct processes *table, uint64_t merged_ns);

/* Living, or waiting for their status. */
size_t processes_count(const struct processes *table);
bool processes_has(const struct processes *table, int32_t pid);
/* Whether it is in the table, and its life goes into the trace. */
bool processes_shows(const struct processes *table, int32_t pid);
