/* Turns hits into calls: each begin with the end that belongs to it. */
#pragma once

#include "analyze/aggregate/key.h"
#include "analyze/calls/pair_kinds.h"
#include "base/notice.h"
#include "filter/filter.h"

/* What the begins that wait may take. Past it, the oldest is given up. */
#define PAIRER_MEMORY_MAX ((size_t)128 << 20)

struct pairer_options {
	struct pair_rules rules;
	struct key match;      /* without parts, calls nest in each thread */
	struct filter *filter; /* or NULL; it is tested on both hits' arguments together */
	const struct notifier *notifier;
};

void pairer_options_release(struct pairer_options *options);

enum call_outcome {
	CALL_WHOLE,
	CALL_SPANS_LOSS, /* hits were lost meanwhile, so the two may not belong together */
	CALL_NO_END,
	CALL_NO_BEGIN,
};

/* Every selected hit of a begin or end probe is in exactly one call of each of its kinds. */
struct call {
	const struct pair_kind *kind;
	enum call_outcome outcome;
	const struct trace_event *begin, *end; /* one may be NULL */
	uint64_t open_ns; /* CALL_NO_END: how long no end came for certain; 0 if not known */
};

static inline uint64_t call_duration(const struct call *call)
{
	return call->end->time_ns - call->begin->time_ns;
}

typedef struct sdt_error *call_handler(void *context, const struct call *call);

struct pairer;

/* The options must outlive it. */
struct sdt_error *pairer_new(struct pairer_options *options, call_handler *handle, void *context,
			     struct pairer **pairer);
void pairer_free(struct pairer *pairer);
DEFINE_AUTO_PTR(pairer, pairer_free)

/* Takes every event of the trace. */
struct sdt_error *pairer_put(struct pairer *pairer, const struct trace_event *event);
/* Whether a hit that was put is a begin or an end. */
bool pairer_uses(const struct pairer *pairer, const struct trace_hit *hit);
/* Gives up the begins that are left. Fails with ERROR_USAGE if the options do not fit the trace. */
struct sdt_error *pairer_finish(struct pairer *pairer);

/* The kinds of pair by their index, then NULL. */
const struct pair_kind *pairer_kind(const struct pairer *pairer, size_t index);
