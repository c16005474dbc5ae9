/* What a trace holds, in brief: for `sdt info`. */
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "trace/event.h"

/* Further reasons are counted as one, and further warnings only counted. */
#define SUMMARY_REASONS_MAX 64
#define SUMMARY_WARNINGS_MAX 1000
#define SUMMARY_WARNINGS_SIZE_MAX ((size_t)1 << 20)

struct summary_site {
	const struct trace_site *site;
	struct summary_probe *probe;
	uint64_t armed_ns, hits;
};

struct summary_probe {
	const char *name;
	VEC(uint32_t) sites; /* their ids */
	uint64_t hits;
};

/* All zeros is an empty one. It borrows the header and the sites. */
struct summary {
	const struct trace_header *header; /* NULL until there is one */
	uint64_t first_ns, last_ns;
	const char *end_reason; /* NULL until the end */
	struct trace_totals totals;
	uint64_t waits, restarts;
	uint64_t omitted_calls, slower_than_ns; /* both 0 unless the trace is a selection */
	VEC(struct summary_site) sites;
	VEC(struct summary_probe *) probes; /* in the order of arming */
	VEC(struct trace_loss) losses;	    /* one for each kind and reason */
	struct strings warnings;
	uint64_t warning_count, warnings_size;
	struct strmap probes_by_name;
	struct arena arena;
};

struct trace_sink summary_sink(struct summary *summary);
void summary_release(struct summary *summary);

/* What the events do not say. */
struct summary_file {
	const char *path;
	uint64_t size;
	bool is_compressed, is_being_written;
	const char *damage; /* NULL if it is whole */
};

/* The summary must have a header. */
void summary_print_text(const struct summary *summary, const struct summary_file *file,
			struct buf *out);
void summary_print_json(const struct summary *summary, const struct summary_file *file,
			struct buf *out);

static inline uint64_t summary_wall_ns(const struct summary *summary)
{
	return summary->header->wall_ns + (summary->first_ns - summary->header->start_ns);
}

/* A trace that does not name its engine is from a time when there was only one. */
static inline const char *summary_engine(const struct summary *summary)
{
	return summary->header->engine ? summary->header->engine : "tracefs";
}
