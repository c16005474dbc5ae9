/* Takes a recording through its steps for `record` and `trace`, which differ in their output. */
#pragma once

#include "cli/recorder_flags.h"
#include "record/recording.h"

struct recorder_output {
	/* Checks the output, before the kernel is touched. May be NULL. */
	struct sdt_error *(*prepare)(void *context);
	/* Once the recording is sure to start. */
	struct sdt_error *(*open)(void *context, struct trace_sink *sink);
	/* Appends to the last line, and says whether the output has all that it should. May be
	 * NULL. */
	bool (*summarize)(void *context, struct buf *line);
	void *context;
	bool may_block;	    /* its reader can stall it */
	bool is_for_people; /* it has no live count, and its reader may leave early */

	/* Each of these may be NULL. The first says that the sink has had all up to that time. */
	void (*set_time)(void *context, uint64_t time_ns);
	/* Before sdt's last messages. The sink gets the end of the trace afterwards. */
	void (*close)(void *context);
	bool hides_count;		 /* it prints lines of its own on standard error */
	const struct notifier *notifier; /* in place of standard error */
};

/* Returns the exit status. */
int recorder_run(const struct command *command, struct recorder_settings *settings,
		 const struct recorder_output *output);
