/* What the commands that analyse a trace share: the flags for pairs and keys, and the reading. */
#pragma once

#include "cli/view.h"
#include "views/report/report.h"

/* A command's own long flags stay below these. */
#define ANALYSIS_FLAGS_FIRST (FLAG_LONG_ONLY + 50)

#define DEFAULT_SLOWEST 5

enum {
	FLAG_LATENCY = ANALYSIS_FLAGS_FIRST,
	FLAG_MATCH,
	FLAG_BY,
	FLAG_NORMALIZE,
	/* These are only for the commands that list them among their own. */
	FLAG_SLOWER_THAN,
	FLAG_SLOWEST,
	FLAG_TOP,
};

#define SLOWER_THAN_FLAG                                                                           \
	{                                                                                          \
		FLAG_SLOWER_THAN, "slower-than", "TIME", "only calls that took longer than TIME"   \
	}
#define TOP_FLAG                                                                                   \
	{                                                                                          \
		FLAG_TOP, "top", "N",                                                              \
			"show N keys of each table: 20, or with --json all;\n0 is all"             \
	}

/* --latency, --match, --by and --normalize. */
extern const struct flag analysis_flags[];

/* All zeros has no flag set. */
struct analysis {
	struct view view;
	struct report_options options;
	size_t top; /* 0 unless it is given */
	struct trace_sink sink;
	struct trace_omitted omitted;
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
/* For output that does not itself show what the recording lost or left out. */
void analysis_say_losses(const struct analysis *analysis);

/* Fails if the trace has no pair at all. */
struct sdt_error *analysis_need_pair(const struct calls *calls);

/* For tables on standard output. */
struct report_style analysis_style(const struct analysis *analysis, bool json);
/* The `take` of an output buffer for standard output. */
struct sdt_error *analysis_write(void *context, const char *bytes, size_t size);

void analysis_release(struct analysis *analysis);
