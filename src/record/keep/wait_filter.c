#include "record/keep/wait_filter.h"

#include "calls/calls.h"

struct wait_filter {
	struct calls_options options;
	struct calls *calls;
	struct trace_sink next;
	bool has_hits; /* before the first, the pairs are not known */
};

struct sdt_error *wait_filter_new(struct trace_sink next, struct wait_filter **filter)
{
	AUTO_FREE struct wait_filter *fresh = calloc(1, sizeof(*fresh));

	TRY_ALLOC(fresh);
	fresh->next = next;
	fresh->options.memory_max = LIVE_CALLS_MEMORY_MAX;
	TRY(calls_new(&fresh->options, (struct calls_consumer){ 0 }, &fresh->calls));
	*filter = TAKE(fresh);
	return NULL;
}

void wait_filter_free(struct wait_filter *filter)
{
	calls_free(filter->calls);
	calls_options_release(&filter->options);
	free(filter);
}

static bool is_wanted(const struct wait_filter *filter, const struct trace_event *wait)
{
	return calls_any_open(filter->calls, &wait->thread) ||
	       (filter->has_hits && !calls_pair(filter->calls, 0));
}

static struct sdt_error *put(void *context, const struct trace_event *event)
{
	struct wait_filter *filter = context;

	if (event->type == TRACE_WAIT && !is_wanted(filter, event))
		return NULL;
	filter->has_hits |= event->type == TRACE_HIT;
	TRY(calls_put(filter->calls, event));
	return filter->next.put(filter->next.context, event);
}

static struct sdt_error *flush(void *context)
{
	const struct trace_sink *next = &((struct wait_filter *)context)->next;

	return next->flush ? next->flush(next->context) : NULL;
}

struct trace_sink wait_filter_sink(struct wait_filter *filter)
{
	return (struct trace_sink){ put, flush, filter };
}
