/* sdt top: what the calls of a live recording did in each interval. */
#pragma once

#include "sum/sums.h"
#include "views/print/writer.h"

/* Of one interval. */
#define TOP_KEYS_MAX 1000
#define TOP_SLOWEST 5
#define TOP_RUNNING_MAX 20

struct top_interval {
	const struct trace_header *header;
	uint64_t start_ns, end_ns;
	uint64_t hits, restarts, lost_so_far;
	struct gaps gaps;
	bool misses_earlier; /* calls that began before the recording */
	struct sum *sum;
	/* The keys of calls and of probes in no pair, and the threads with samples in no call. */
	struct nodes rows;
	struct slow_calls running; /* the oldest */
};

/* Before top_free(). */
void top_interval_free(struct top_interval *interval);
DEFINE_AUTO_PTR(top_interval, top_interval_free)

struct top_options {
	struct sums_options sums;
	uint64_t interval_ns;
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
/* Once the first sites have been put: checks --by against them. The end of the trace does so again.
 */
struct sdt_error *top_check_key(struct top *top, bool sites_may_grow);
/* Says that every event up to this time has been put, so that an interval can end in silence. */
struct sdt_error *top_advance(struct top *top, uint64_t time_ns);

/* The pieces of a screen. The first two are lines without their ends. */
void top_summary(struct buf *out, const struct top_interval *interval);
void top_name(struct buf *out, const struct node *row);
struct sdt_error *top_table(struct writer *writer, const struct top_interval *interval,
			    size_t first, size_t count);
/* Why hits do not pair, so many of the calls that have run longest, and the greatest blockers. */
struct sdt_error *top_troubles(struct writer *writer, const struct top_interval *interval,
			       size_t most);
/* The whole interval, as text or as one JSON object for each row. */
struct sdt_error *top_print(struct writer *writer, struct top_interval *interval);
