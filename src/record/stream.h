/* The merge of records, task events and exit reports into events in the order of time. */
#pragma once

#include "engine/tracefs/probes.h"
#include "engine/tracefs/rings.h"
#include "process/processes.h"

struct stream {
	struct rings *rings;
	struct task_events *tasks;
	struct exits *exits;
	struct processes *processes;
	struct probes *probes;
	struct unwinder *unwinder; /* or NULL */
	struct trace_sink sink;
	uint64_t start_ns; /* what happened before is replayed, but not put out */
	uint64_t max_rate; /* hits in a second, or 0 */

	struct trace_totals totals;
	uint64_t last_ns;  /* the latest time put out */
	uint64_t nameless; /* hits whose process is not known */
	bool too_fast;
	/* Why the sink takes no more (ERROR_LIMIT). What follows is counted as lost. */
	struct sdt_error *full;

	struct exit_report command_exit; /* to be merged, if its pid is set */
	size_t announced;		 /* sites put out */
	uint64_t window_ns, window_hits;
	uint64_t refused[2]; /* by enum loss_kind */
	struct decoded decoded;
};

/* Where the process table puts its events. */
struct trace_sink stream_process_sink(struct stream *stream);

/* Puts out the sites that were armed by that time. */
struct sdt_error *stream_announce(struct stream *stream, uint64_t until_ns);

/* Merges up to that time, or for a bounded while. Says whether it got there. */
struct sdt_error *stream_advance(struct stream *stream, uint64_t until_ns, bool *arrived);

/* Once all is merged: puts out the exits and losses that are still untold. */
struct sdt_error *stream_finish(struct stream *stream, uint64_t stop_ns);
