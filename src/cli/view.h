/* The SELECTION flags, and the reading of a trace through them: shared by show, report, export. */
#pragma once

#include "analyze/verdict.h"
#include "cli/command.h"
#include "filter/filter.h"
#include "select/spec/spec.h"
#include "trace/event.h"

#define DEFAULT_TRACE "sdt.evtr"

/* A command's own long flags stay below these. It also leaves the letters e and p alone. */
#define VIEW_FLAGS_FIRST (FLAG_LONG_ONLY + 100)

/* -e, --pid, --tid, --cpu, --since, --until and --filter. */
extern const struct flag view_flags[];

/* All zeros selects everything. */
struct view {
	struct specs specs;
	struct ids pids, tids, cpus;
	uint64_t since_ns, until_ns; /* counted from the start of the recording */
	bool has_until;
	struct filter *filter;
	bool is_live;		     /* flush the sink whenever a pipe runs dry */
	struct verdict *verdict;     /* if set, every event passes, and this tells of each hit */
	struct trace_series *series; /* of the last view_read() */
};

/* For every id that is not one of the command's own. */
struct sdt_error *view_take_flag(struct view *view, int id, const char *value);
void view_release(struct view *view);

/* The files that the words of a command line name: one, or the parts of a rotated recording. */
struct view_files {
	const char *const *paths;
	size_t count;
};

struct view_files view_files(const struct words *words);

/*
 * Feeds the selected events of a trace to the sink, and flushes it. The header, sites, notes,
 * losses and the end always pass; process events pass unless -e or --filter is given.
 *
 * If the file is cut short or damaged, the sink has had every event before that, and the result
 * is ERROR_DAMAGED: the caller prints its results (if it saw a header), and then the error.
 * The header and the sites stay valid until the view is released.
 */
struct sdt_error *view_read(struct view *view, struct view_files files,
			    const struct trace_sink *sink);
