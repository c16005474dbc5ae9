/* What the commands that analyse a trace share: the flags for pairs and keys, and the reading. */
#pragma once

#include "cli/view.h"
#include "sum/sums.h"
#include "views/print/writer.h"

/* A command's own long flags stay below these. */
#define ANALYSIS_FLAGS_FIRST (FLAG_LONG_ONLY + 50)

#define DEFAULT_SLOWEST 5

enum {
	FLAG_LATENCY = ANALYSIS_FLAGS_FIRST,
	FLAG_BY,
	FLAG_NORMALIZE,
	/* These are only for the commands that list them among their own. */
	FLAG_MATCH,
	FLAG_SLOWER_THAN,
	FLAG_SLOWEST,
	FLAG_TOP,
	FLAG_JSON_ROWS,
};

#define MATCH_FLAG                                                                                 \
	{                                                                                          \
		FLAG_MATCH, "match", "ARG", "pair across threads, by equal values of ARG"          \
	}
#define SLOWER_THAN_FLAG                                                                           \
	{                                                                                          \
		FLAG_SLOWER_THAN, "slower-than", "TIME", "only calls that took longer than TIME"   \
	}
#define TOP_FLAG                                                                                   \
	{                                                                                          \
		FLAG_TOP, "top", "N",                                                              \
			"show N keys of each table: 20, or with --json all;\n0 is all"             \
	}

#define JSON_FLAG                                                                                  \
	{                                                                                          \
		FLAG_JSON_ROWS, "json", NULL, "print one JSON object for each key"                 \
	}

/* --latency, --by and --normalize. */
extern const struct flag analysis_flags[];

/* All zeros has no flag set. */
struct analysis {
	struct view view;
	struct sums_options options;
	struct writer writer; /* to standard output, once the flags are settled */
	struct sums *sums;    /* of analysis_sum() */
	struct trace_sink sink;
	struct coverage coverage; /* without hits */
	struct sdt_error *damage; /* of a trace that was read in part */
};

/* For --latency, --match, --by and --normalize; and the check after the last of them. */
struct sdt_error *pairing_take_flag(struct calls_options *options, int id, const char *value);
struct sdt_error *pairing_check(const struct calls_options *options);

/* For every id that is not one of the command's own. The context is the analysis. */
struct sdt_error *analysis_take_flag(void *context, int id, const char *value);
/* After the last flag: checks them, and completes the options. */
struct sdt_error *analysis_settle(struct analysis *analysis);

/* Feeds every event to the sink, and says the recording's warnings. Damage is not yet an error. */
struct sdt_error *analysis_read(struct analysis *analysis, struct view_files files,
				struct trace_sink sink);
/* Gives the damage, or else `error`, which the damage may have caused. */
struct sdt_error *analysis_end(struct analysis *analysis, struct sdt_error *error);
/* For output that does not itself show what the recording lost or left out. */
void analysis_say_losses(const struct analysis *analysis);

/* Reads the trace into finished sums. After an error, or after printing, call analysis_end(). */
struct sdt_error *analysis_sum(struct analysis *analysis, struct view_files files);
/* Fails if the trace has neither a pair nor samples. */
struct sdt_error *analysis_need_pair(const struct analysis *analysis);

void analysis_release(struct analysis *analysis);
