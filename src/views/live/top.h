/* sdt top: what the calls of a live recording did in each interval. */
#pragma once

#include "calls/calls.h"
#include "sum/distribution.h"
#include "views/live/metrics.h"

/* Of one interval. Later keys share a row, and so do those past so many bytes of keys. */
#define TOP_KEYS_MAX 1000
#define TOP_KEY_BYTES_MAX ((size_t)2 << 20)
#define TOP_SLOWEST 5
#define TOP_RUNNING_MAX 20

/* The outermost calls of a pair, or the hits of a probe that is in no pair, that have one key. */
struct top_row {
	const char *name; /* of the pair or the probe */
	bool is_probe;
	bool is_rest; /* it has the keys that got no row */
	const struct key *key;
	const char *key_bytes;

	uint64_t count; /* of the calls that ended and were timed, or of the hits */
	uint64_t failed, untimed, running;
	struct distribution durations;
	struct breakdown parts;
	struct call *slowest[TOP_SLOWEST]; /* the longest first, then NULL */
	struct metrics_series *series;	   /* or NULL */
};

/* A call that was open at the end of the interval. */
struct top_running {
	const struct top_row *row;
	uint64_t for_ns;
	struct trace_thread thread;
	const char *arguments;	   /* escaped */
	const struct pair *inside; /* the pair of the innermost call in it, or NULL */
};

struct top_interval {
	uint64_t start_ns, end_ns, wall_end_ns;
	bool has_waits;
	uint64_t hits, lost_hits, lost_so_far;
	bool has_uncounted_loss; /* the recording was paused */
	uint64_t running;
	VEC(struct top_row *) rows;
	struct top_running longest[TOP_RUNNING_MAX]; /* the longest first */
	size_t longest_count;

	struct strmap by_key;
	size_t key_bytes;
	struct arena arena;
};

/* Before top_free(). */
void top_interval_free(struct top_interval *interval);
DEFINE_AUTO_PTR(top_interval, top_interval_free)

struct top_options {
	struct calls_options calls;
	uint64_t interval_ns;
	struct metrics *metrics; /* kept up to date, unless it is NULL */
	/* Takes over each interval as it ends. The last may be short. */
	struct sdt_error *(*show)(void *context, struct top_interval *interval);
	void *context;
};

struct top;

/* The options must outlive it. */
struct sdt_error *top_new(struct top_options *options, struct top **top);
void top_free(struct top *top);
DEFINE_AUTO_PTR(top, top_free)

struct sdt_error *top_put(struct top *top, const struct trace_event *event);
/* Once the first sites have been put: fails with ERROR_USAGE if none has what --by names. */
struct sdt_error *top_check_key(struct top *top);
/* Says that every event up to this time has been put, so that an interval can end in silence. */
struct sdt_error *top_advance(struct top *top, uint64_t time_ns);
