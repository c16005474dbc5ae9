/* Counts, histograms and latencies of a trace, gathered in one pass. */
#pragma once

#include "sum/groups.h"
#include "sum/slowest.h"
#include "views/print/table.h"
#include "views/report/coverage.h"

#define NO_CALLS_TEXT "no call is selected that has both its begin and its end in the trace"

struct report_options {
	bool counts, latency;
	bool parts;	 /* sum them for each key; it needs `calls.wants_parts` */
	struct key hist; /* one part, or none */
	struct calls_options calls;
	size_t slowest;		    /* how many calls to keep of each pair */
	struct moment since, until; /* the selected time, for rates */
};

void report_options_release(struct report_options *options);

/* With --latency, other pairs serve only as parts, or for the arguments of their calls. */
static inline bool report_wants(const struct report_options *options, const struct call *call)
{
	return call->selected && (call->pair->has_rule || !options->calls.rules.count);
}

/* The hits that made no timed call, and the calls whose begin was a guess. */
struct untimed {
	uint64_t failed, begins, ends, spanning_loss, guessed;
};

/* For tables in which a call that failed is timed. */
static inline void untimed_add(struct untimed *untimed, const struct call *call)
{
	untimed->begins += call->outcome == CALL_NO_END;
	untimed->ends += call->outcome == CALL_NO_BEGIN;
	untimed->spanning_loss += call->outcome == CALL_SPANS_LOSS;
	untimed->guessed += call->guessed && call->outcome == CALL_WHOLE;
}

/* The calls of one pair. A group's count is that of its whole calls. */
struct latencies {
	const struct pair *pair;
	struct groups groups;		 /* by the pair's key */
	struct group *all;		 /* without a key, the only group */
	struct slow_calls slowest, open; /* tagged with their groups */
};

struct report {
	struct report_options *options;
	struct coverage coverage;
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

/* With the option `parts`: where the time of a key's whole calls went. It must have some. */
static inline struct breakdown *report_parts(const struct group *group)
{
	return group->details;
}

/* Whether a pair is worth a word: the user named it, or it had a hit. */
bool report_shows(const struct latencies *latencies);
/* Why the report has no table at all, or NULL if it has one. */
const char *report_emptiness(const struct report *report);

struct report_style {
	enum group_order order;
	size_t top;   /* rows in each table */
	size_t width; /* of a line, or 0 for any */
	bool colour, unicode;
};

struct sdt_error *report_text(struct report *report, const struct report_style *style,
			      struct output_buffer *output);
/* One object a line. */
struct sdt_error *report_json(struct report *report, const struct report_style *style,
			      struct output_buffer *output);

/* The line of one key, without its closing brace. */
struct sdt_error *report_latency_json(struct buf *out, const struct latencies *latencies,
				      struct group *group);

/* What other tables share with those of a report. */

struct sdt_error *report_table(struct text_table *table, bool has_heading,
			       const struct report_style *style, struct output_buffer *output);
/* A line for the keys that a table leaves out, if there are any. */
void report_rest(struct buf *out, uint64_t keys);
/* A line for the hits and one for the guesses, if there are any. */
void report_untimed(struct buf *out, const struct untimed *untimed);
