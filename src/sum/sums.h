/* Sums the events of a trace or a live recording into one tree, in one pass and with one tracker.
 */
#pragma once

#include "sum/coverage.h"
#include "sum/sum.h"

struct sums_options {
	struct calls_options calls; /* with `wants_parts`, the figures have parts and blockers */
	struct moment since, until; /* the selected time, for rates */
	struct key hist;	    /* one part, or none */
	bool counts;		    /* of all hits, by --by or else by their probes */
	bool unpaired;		    /* the hits of each probe that is in no pair, by --by */
	bool latency;		    /* the calls, by pair and key */
	bool paths;		    /* those by the calls around them instead */
	bool percentiles;
	size_t slowest; /* how many calls a list keeps */
	enum detail {
		DETAIL_PAIRS, /* only a pair has kept calls and errors */
		DETAIL_PARTS, /* each part of a key also has its longest call */
		DETAIL_KEYS,  /* each key also has kept calls, errors and blockers of its own */
	} detail;
	size_t keys_max; /* if not 0, later keys share NAME_REST, unless their calls are long */
	/* Is told all that the sums are, after them. It has `user` to itself, unless `paths` is
	 * set. */
	struct calls_consumer also;
};

void sums_options_release(struct sums_options *options);

struct sums {
	struct sums_options *options;
	struct coverage coverage;
	struct calls *calls;
	struct sum *sum;

	struct key probe_key;
	bool has_numbers;    /* some site has --hist's argument as a number */
	bool pairs_hits;     /* else nothing needs calls */
	bool sees_enclosing; /* hits are counted with the arguments of the calls around them */
	struct nodes count_by_site;
	struct buf key;
};

/* The options must outlive it, and so must the trace's header, sites and pairs. */
struct sdt_error *sums_new(struct sums_options *options, struct sums **sums);
void sums_free(struct sums *sums);
DEFINE_AUTO_PTR(sums, sums_free)

/* Takes every event, selected or not. The context is the sums. */
struct sdt_error *sums_put(void *context, const struct trace_event *event);
/* After the last event: completes `sum`. Fails with ERROR_USAGE if the options do not fit. */
struct sdt_error *sums_finish(struct sums *sums);
/*
 * For a live view: completes the sum so far and hands it over. It has the calls that run now, and
 * of the `most` oldest also their parts. The `mark` of a key is the age of its oldest.
 */
struct sdt_error *sums_take(struct sums *sums, uint64_t now_ns, size_t most, struct sum **sum);

/* For output that has no place for it: tells the notifier why the hits of pairs do not pair. */
void sums_advise(const struct sums *sums);

/* What counts and values are grouped by: --by, or else the probe. */
const struct key *sums_hit_key(const struct sums *sums);
