/* How much of a recording an answer covers, and what the recording itself lacks. */
#pragma once

#include "base/buf.h"
#include "views/moment.h"

/* All zeros but for `since` and `until` is an empty one. */
struct coverage {
	struct moment since, until;
	const struct trace_header *header; /* NULL if the trace had none */
	uint64_t first_ns, last_ns;
	struct time_range selected;
	uint64_t hits; /* that are selected; the owner counts them */
	uint64_t lost_hits;
	bool has_pauses;
	bool lacks_parts;	      /* a loss has no count, as when a rotated file is missing */
	struct trace_omitted omitted; /* the sum of all pairs' */
};

struct sdt_error *coverage_put_other(struct coverage *coverage, const struct trace_event *event);

/* Takes every event. */
static inline struct sdt_error *coverage_put(struct coverage *coverage,
					     const struct trace_event *event)
{
	coverage->last_ns = MAX(coverage->last_ns, event->time_ns);
	return likely(event->type == TRACE_HIT) ? NULL : coverage_put_other(coverage, event);
}

/* How much of the recording was selected. */
uint64_t coverage_span_ns(const struct coverage *coverage);
/* The seconds from the start of the recording to a time in it. */
double coverage_second(const struct coverage *coverage, uint64_t time_ns);
/* A line such as "7 hits in 10.0 us, none lost", and one more if calls were left out. */
void coverage_text(struct buf *out, const struct coverage *coverage);

void omitted_add(struct trace_omitted *sum, const struct trace_omitted *more);
/* What `record --slower-than` left out, as a sentence without its full stop. */
void omitted_text(struct buf *out, const struct trace_omitted *sum);
