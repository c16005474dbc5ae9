#include "views/top.h"

#include "base/units.h"
#include "views/print/parts.h"

/* More intervals than this in which sdt did not run are shown as one. */
#define INTERVALS_BEHIND_MAX 100

struct top {
	struct top_options *options;
	struct sums *sums;
	uint64_t start_ns,
		end_ns; /* of the interval; the end is 0 before the header and after the end */
	uint64_t lost_so_far;
	bool has_new_sites;
};

void top_interval_free(struct top_interval *interval)
{
	slow_calls_release(&interval->running);
	nodes_release(&interval->rows);
	sum_auto_free(&interval->sum);
	free(interval);
}

static struct sdt_error *list_rows(struct top_interval *interval)
{
	const struct sum *sum = interval->sum;

	node_each(pair, sum->calls)
		node_each(row, pair)
			if (row->name->kind != NAME_ERROR && !sum_is_part(sum, row))
				TRY(vec_push(&interval->rows, row));
	node_each(probe, sum->hits)
		node_each(row, probe)
			TRY(vec_push(&interval->rows, row));
	node_each(thread, sum->threads)
		if (hot_tells(&thread->figures.parts))
			TRY(vec_push(&interval->rows, thread));
	TRY(nodes_rank(&interval->rows, ORDER_BUSY, SIZE_MAX));
	return sum_longest(sum, LIST_RUNNING, TOP_RUNNING_MAX, &interval->running);
}

static struct sdt_error *end_interval(struct top *top)
{
	AUTO_PTR(top_interval) interval = malloc(sizeof(*interval));
	struct coverage *coverage = &top->sums->coverage;

	TRY_ALLOC(interval);
	top->lost_so_far += coverage->gaps.lost[LOSS_HITS];
	*interval = (struct top_interval){ .header = coverage->header,
					   .start_ns = top->start_ns,
					   .end_ns = top->end_ns,
					   .hits = coverage->hits,
					   .restarts = coverage->restarts,
					   .lost_so_far = top->lost_so_far,
					   .gaps = coverage->gaps,
					   .misses_earlier = coverage_misses_earlier(coverage) };
	coverage->hits = coverage->restarts = 0;
	coverage->gaps = (struct gaps){ 0 };
	TRY(sums_take(top->sums, top->end_ns, TOP_RUNNING_MAX, &interval->sum));
	TRY(list_rows(interval));
	return top->options->show(top->options->context, TAKE(interval));
}

/* An interval lasts at least twice as long as it takes to show, or sdt would never catch up. */
struct sdt_error *top_advance(struct top *top, uint64_t time_ns)
{
	uint64_t step_ns = top->options->interval_ns;

	while (top->end_ns && time_ns > top->end_ns) {
		uint64_t began_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID), steps;

		TRY(end_interval(top));
		steps = (time_ns - top->end_ns) / step_ns;
		if (steps <= INTERVALS_BEHIND_MAX)
			steps = 1 + 2 * (clock_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns) / step_ns;
		top->start_ns = top->end_ns;
		top->end_ns += steps * step_ns;
	}
	return NULL;
}

/* A sliver of an interval that has nothing new would only repeat the calls that are running. */
static struct sdt_error *finish(struct top *top, uint64_t time_ns)
{
	const struct coverage *coverage = &top->sums->coverage;
	struct sdt_error *error = calls_finish(top->sums->calls);

	top->end_ns = MAX(time_ns, top->start_ns + 1);
	if (coverage->hits || coverage->gaps.losses || top->sums->sum->call_count ||
	    top->start_ns == coverage->header->start_ns)
		error = error_first(end_interval(top), error);
	top->end_ns = 0;
	sums_advise(top->sums);
	return error || !coverage->hits ? error : key_check(&top->options->sums.calls.by, "--by");
}

struct sdt_error *top_put(struct top *top, const struct trace_event *event)
{
	if (event->type == TRACE_HEADER) {
		top->start_ns = event->header->start_ns;
		top->end_ns = top->start_ns + top->options->interval_ns;
	} else {
		TRY(top_advance(top, event->time_ns));
	}
	if (!top->end_ns)
		return NULL;
	top->has_new_sites |= event->type == TRACE_SITE && !event->site->late;
	TRY(sums_put(top->sums, event));
	return event->type == TRACE_END ? finish(top, event->time_ns) : NULL;
}

struct sdt_error *top_check_key(struct top *top, bool sites_may_grow)
{
	const struct calls_options *calls = &top->options->sums.calls;

	if (!top->has_new_sites)
		return NULL;
	top->has_new_sites = false;
	return sites_may_grow ? key_check_so_far(&calls->by, "--by", calls->notifier)
			      : key_check(&calls->by, "--by");
}

struct sdt_error *top_new(struct top_options *options, struct top **top)
{
	AUTO_PTR(top) made = calloc(1, sizeof(*made));
	struct sums_options *sums = &options->sums;

	TRY_ALLOC(made);
	made->options = options;
	sums->latency = sums->unpaired = sums->percentiles = sums->calls.wants_parts = true;
	sums->calls.memory_max = LIVE_CALLS_MEMORY_MAX;
	sums->slowest = TOP_SLOWEST;
	sums->detail = DETAIL_KEYS;
	sums->keys_max = TOP_KEYS_MAX;
	TRY(sums_new(sums, &made->sums));
	*top = TAKE(made);
	return NULL;
}

void top_free(struct top *top)
{
	sums_auto_free(&top->sums);
	free(top);
}
