/* Counts, histograms and latencies of a trace, gathered in one pass. */
#pragma once

#include "analyze/aggregate/groups.h"
#include "analyze/aggregate/slowest.h"
#include "analyze/moment.h"
#include "analyze/print/output_buffer.h"

struct report_options {
	bool counts, latency;
	struct key hist; /* one part, or none */
	struct calls_options calls;
	size_t slowest;		    /* how many calls to keep of each pair */
	struct moment since, until; /* the selected time, for rates */
};

void report_options_release(struct report_options *options);

/* The calls of one pair. A group's count is that of its whole calls. */
struct latencies {
	const struct pair *pair;
	struct groups groups;		 /* by the pair's key */
	struct group *all;		 /* without a key, the only group */
	struct slow_calls slowest, open; /* tagged with their groups */
};

struct report {
	struct report_options *options;
	const struct trace_header *header; /* NULL if the trace had none */
	uint64_t first_ns, last_ns;
	struct time_range selected;
	uint64_t hits, lost_hits;
	bool lacks_parts; /* of a rotated recording: a loss without a count */
	struct key probe_key;
	struct groups counts;
	struct groups values; /* of --hist; a group's count includes hits that had no value */
	bool has_numbers;     /* some site has --hist's argument as a number */
	VEC(struct latencies) latencies; /* by the pair's index */

	struct calls *calls;
	bool pairs_hits;     /* else no table needs calls */
	bool sees_enclosing; /* hits are counted with the arguments of the calls around them */
	VEC(struct group *) count_by_site;
	struct groups pair_totals;
	struct buf key;
	size_t spent;
};

/* The options must outlive it, and so must the trace's header and sites. */
struct sdt_error *report_new(struct report_options *options, struct report **report);
void report_free(struct report *report);
DEFINE_AUTO_PTR(report, report_free)

/* It takes every event, selected or not. */
struct trace_sink report_sink(struct report *report);
/* After the last event. Fails with ERROR_USAGE if the options do not fit the trace. */
struct sdt_error *report_finish(struct report *report);

/* What counts and values are grouped by: --by, or else the probe. */
const struct key *report_hit_key(const struct report *report);
/* How much of the recording was selected. */
uint64_t report_span_ns(const struct report *report);

/* Whether a pair is worth a word: the user named it, or it had a hit. */
bool report_shows(const struct latencies *latencies);

struct report_style {
	enum group_order order;
	size_t top;   /* rows in each table */
	size_t width; /* of a line, or 0 for any */
	bool colour, unicode;
	bool totals; /* in JSON, a line for all calls of a pair comes before those of its keys */
};

struct sdt_error *report_text(struct report *report, const struct report_style *style,
			      struct output_buffer *output);
/* One object a line. */
struct sdt_error *report_json(struct report *report, const struct report_style *style,
			      struct output_buffer *output);
