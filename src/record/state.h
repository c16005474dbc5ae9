/* The inside of a recording, shared by the files that take it through its steps. */
#pragma once

#include "record/follow.h"
#include "record/journal.h"
#include "record/recording.h"
#include "record/stream.h"

struct recording {
	const struct recording_options *options;
	const struct recording_observer *observer;
	struct launch *launch;
	struct journal journal;
	struct ids roots; /* the command or the given processes; none for the whole system */

	struct tracefs *tracefs;
	struct cache *cache;
	struct signatures *signatures;
	struct selection *selection;
	struct filter *filter;
	struct global_ids *global_ids;
	struct lease *lease;
	struct exits exits;
	struct follower follower;
	struct stream stream; /* the recording owns the parts that these two point to */

	struct trace_header header;
	struct arena arena;
	enum stop_cause cause;
	uint64_t buffer_size;
	bool trace_open; /* all is merged, and the end is still to be put */
};

/* loop.c: passes events on until there is a cause to stop. */
struct sdt_error *loop_run(struct recording *recording);
/* loop.c: passes a new signal on to the command, and says whether there was one. */
bool loop_take_signal(struct recording *recording);
/* loop.c: once the command has been reaped, what the process table is to be told. */
struct exit_report loop_command_exit(const struct recording *recording);

/* closing.c: warns of what the recording as a whole did not get. */
struct sdt_error *final_warnings_give(struct recording *recording);
