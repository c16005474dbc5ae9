/* How much of a recording an answer covers, and what the recording itself lacks. */
#pragma once

#include "base/buf.h"
#include "sum/moment.h"

#define LOSS_KINDS (LOSS_SAMPLES + 1)

/* All zeros but for `since` and `until` is an empty one. */
struct coverage {
	struct moment since, until;
	const struct trace_header *header; /* NULL if the trace had none */
	uint64_t first_ns, last_ns;
	struct time_range selected;
	uint64_t hits; /* that are selected; the owner counts them */
	struct gaps {
		uint64_t lost[LOSS_KINDS];
		uint64_t losses, pauses; /* how often hits were lost, and how often in a pause */
		bool lacks_parts; /* a loss has no count, as when a rotated file is missing */
	} gaps;
	uint64_t restarts;
	bool has_stacks;
	bool has_state;		      /* it tells of calls that were under way at its start */
	struct trace_omitted omitted; /* the sum of all pairs' */
};

struct sdt_error *coverage_put_other(struct coverage *coverage, const struct trace_event *event);

/* Takes every event. */
static inline struct sdt_error *coverage_put(struct coverage *coverage,
					     const struct trace_event *event)
{
	coverage->last_ns = MAX(coverage->last_ns, event->time_ns);
	if (unlikely(event->type != TRACE_HIT))
		return coverage_put_other(coverage, event);
	if (unlikely(event->hit.stack))
		coverage->has_stacks = true;
	return NULL;
}

/* How much of the recording was selected. */
uint64_t coverage_span_ns(const struct coverage *coverage);
/* The seconds from the start of the recording to a time in it. */
double trace_second(const struct trace_header *header, uint64_t time_ns);
/* Whether calls may have been under way at the start without the trace telling. */
bool coverage_misses_earlier(const struct coverage *coverage);
/* A line such as "7 hits in 10.0 us, none lost", and one more if calls were left out. */
void coverage_text(struct buf *out, const struct coverage *coverage);

/* Such as ", 3 samples lost", for all but hits. */
void gaps_text(struct buf *out, const struct gaps *gaps, bool has_waits);
/* What `record --slower-than` left out, as a sentence without its full stop. */
void omitted_text(struct buf *out, const struct trace_omitted *sum);
