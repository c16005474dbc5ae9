/* What `report` and `export` share: the flags for pairs and keys, and the reading of a trace. */
#pragma once

#include "analyze/report/report.h"
#include "cli/view.h"

/* A command's own long flags stay below these. */
#define ANALYSIS_FLAGS_FIRST (FLAG_LONG_ONLY + 50)

/* --latency, --match, --by and --normalize. */
extern const struct flag analysis_flags[];

/* All zeros has no flag set. */
struct analysis {
	struct view view;
	struct report_options options;
	struct trace_sink sink;
	uint64_t lost_hits;
	bool has_header;
	struct sdt_error *damage; /* of a trace that was read in part */
};

/* For every id that is not one of the command's own. */
struct sdt_error *analysis_take_flag(struct analysis *analysis, int id, const char *value);
/* After the last flag: checks them, and completes the options. */
struct sdt_error *analysis_settle(struct analysis *analysis);

/* Feeds every event to the sink, and says the recording's warnings. Damage is not yet an error. */
struct sdt_error *analysis_read(struct analysis *analysis, struct view_files files,
				struct trace_sink sink);
/* Gives the damage, or else `error`, which the damage may have caused. */
struct sdt_error *analysis_end(struct analysis *analysis, struct sdt_error *error);
/* For output that does not show losses itself. */
void analysis_say_losses(const struct analysis *analysis);

void analysis_release(struct analysis *analysis);
