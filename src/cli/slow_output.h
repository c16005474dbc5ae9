/* --slower-than and --before, for `record` and `trace`: an output in front of the command's own. */
#pragma once

#include "calls/key/mask.h"
#include "cli/recorder.h"
#include "record/keep/slow_filter.h"

/* A command's own long flags stay below these. */
#define SLOW_FLAGS_FIRST (FLAG_LONG_ONLY + 50)

extern const struct flag slow_flags[];

/* All zeros has neither flag. */
struct slow_output {
	struct slow_filter_options options;
	struct recorder_output inner;
	struct trace_sink inner_sink;
	struct notifier notifier;
	struct slow_filter *filter;
	struct trace_sink filter_sink;
	struct masks masks;
	bool keeps_literals;
	uint64_t time_ns;
};

static inline bool is_slow_flag(int id)
{
	return id >= SLOW_FLAGS_FIRST && id < RECORDER_FLAGS_FIRST;
}

struct sdt_error *slow_output_take_flag(struct slow_output *slow, int id, const char *value);
/* After the last flag: puts itself in front of the output, if --slower-than was given. */
struct sdt_error *slow_output_wrap(struct slow_output *slow, enum literals literals,
				   struct recorder_output *output);
void slow_output_release(struct slow_output *slow);
