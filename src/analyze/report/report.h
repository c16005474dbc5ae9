/* Counts, histograms and latencies of a trace, gathered in one pass. */
#pragma once

#include "analyze/aggregate/groups.h"
#include "analyze/calls/pairer.h"
#include "analyze/moment.h"
#include "analyze/print/output_buffer.h"

#define SLOWEST_MAX 1000

struct report_options {
	bool counts, latency;
	struct key hist; /* one part, or none */
	struct key by;
	struct pairer_options pairing;
	size_t slowest;		    /* how many calls to keep of each kind */
	struct moment since, until; /* the selected time, for rates */
};

void report_options_release(struct report_options *options);

/* A whole call, or a begin that waited for so long, and has no end. */
struct slow_call {
	uint64_t duration_ns;
	const struct group *group;
	struct trace_event begin, end;
	struct value *begin_values, *end_values; /* the second is NULL without an end */
};

/* The longest first. */
struct slow_calls {
	struct slow_call **items;
	size_t count, capacity;
};

/* The calls of one kind. A group's count is that of its whole calls. */
struct latencies {
	const struct pair_kind *kind;
	struct groups groups; /* by --by */
	struct group *all;    /* without --by, the only group */
	struct slow_calls slowest, open;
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
	VEC(struct latencies) latencies; /* by the kind's index */

	struct pairer *pairer;
	VEC(struct group *) count_by_site;
	struct groups kind_totals;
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

/* Whether a kind is worth a word: the user named it, or it had a hit. */
bool report_shows(const struct report *report, const struct latencies *latencies);

struct report_style {
	enum group_order order;
	size_t top;   /* rows in each table */
	size_t width; /* of a line, or 0 for any */
	bool colour, unicode;
	bool totals; /* in JSON, a line for all calls of a kind comes before those of its keys */
};

struct sdt_error *report_text(struct report *report, const struct report_style *style,
			      struct output_buffer *output);
/* One object a line. */
struct sdt_error *report_json(struct report *report, const struct report_style *style,
			      struct output_buffer *output);
