/* The SELECTION flags, and the reading of a trace through them. */
#pragma once

#include "cli/command.h"
#include "views/selector.h"

#define DEFAULT_TRACE "sdt.evtr"

/* A command's own long flags stay below these. It also leaves the letters e and p alone. */
#define VIEW_FLAGS_FIRST (FLAG_LONG_ONLY + 100)

/* -e, --pid, --tid, --cpu, --since, --until and --filter. */
extern const struct flag view_flags[];

/* All zeros selects everything. */
struct view {
	struct selector_options selection;
	enum selector_mode mode;
	bool is_live;		     /* flush the sink whenever a pipe runs dry */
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
 * Feeds a trace through a selector to the sink, and flushes it.
 *
 * If the file is cut short or damaged, the sink has had every event before that, and the result
 * is ERROR_DAMAGED: the caller prints its results (if it saw a header), and then the error.
 * The header and the sites stay valid until the view is released.
 */
struct sdt_error *view_read(struct view *view, struct view_files files,
			    const struct trace_sink *sink);
