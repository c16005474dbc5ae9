/* --slower-than: a sink that passes on only the slow calls, and what explains them. */
#pragma once

#include "calls/calls.h"

/* What the events may take while they wait for the decision. */
#define SLOW_FILTER_MEMORY_MAX ((size_t)64 << 20)

struct slow_filter_options {
	uint64_t slower_than_ns, before_ns;
	size_t memory_max;
	/* Hears of each slow call after its end, but for the parts of one that it has heard of. */
	void (*report)(void *context, const struct call *call);
	void *context;
	const struct notifier *notifier;
};

struct slow_filter_totals {
	uint64_t calls, slow_calls; /* of the kinds that were reported */
	uint64_t kept_hits;
	uint64_t lost_hits; /* of kept calls, for want of room in the trace */
};

struct slow_filter;

struct sdt_error *slow_filter_new(const struct slow_filter_options *options, struct trace_sink next,
				  struct slow_filter **filter);
void slow_filter_free(struct slow_filter *filter);
DEFINE_AUTO_PTR(slow_filter, slow_filter_free)

/* Its flush passes on what has been decided. */
struct trace_sink slow_filter_sink(struct slow_filter *filter);
/* Says that every event up to this time has been put, so that a call can turn slow in silence. */
void slow_filter_set_time(struct slow_filter *filter, uint64_t time_ns);
struct slow_filter_totals slow_filter_totals(const struct slow_filter *filter);
