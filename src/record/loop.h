/* The recorder's waiting and waking, and the causes for which it stops. */
#pragma once

#include "record/follow.h"
#include "record/merge.h"
#include "record/note_queue.h"
#include "record/recording.h"

/* What the loop drives. It owns none of them. */
struct loop_parts {
	const struct recording_options *options;
	const struct recording_observer *observer;
	struct engine *engine;
	struct target *target;
	struct follower *follower;
	struct merge *merge;
	struct sites *sites;
	struct note_queue *notes;
	struct trace_sink sink;
	uint64_t start_ns;
};

/* Passes events on until there is a cause to stop. */
struct sdt_error *loop_run(const struct loop_parts *parts, enum stop_cause *cause);

/* Passes a new signal on to the command, and says whether there was one. */
bool interruption_pass_on(struct interruption *interruption, const struct launch *launch);
