#include "sum/figures.h"

struct sdt_error *slow_calls_offer(struct slow_calls *calls, size_t most, const struct call *call,
				   struct node *row)
{
	size_t at = calls->count;

	if (!slow_calls_want(calls, most, call))
		return NULL;
	/* It grows one by one, since each of very many keys may have such a list. */
	if (at < most) {
		struct slow_call *grown = reallocarray(calls->items, at + 1, sizeof(*grown));

		TRY_ALLOC(grown);
		calls->items = grown;
	}
	TRY(call_keep(call, &call));
	if (at == most)
		call_drop(calls->items[--at].call);
	else
		calls->count++;
	for (; at && calls->items[at - 1].call->duration_ns < call->duration_ns; at--)
		calls->items[at] = calls->items[at - 1];
	calls->items[at] = (struct slow_call){ call, row };
	return NULL;
}

void slow_calls_release(struct slow_calls *calls)
{
	vec_each(slow, calls)
		call_drop(slow->call);
	free(calls->items);
	*calls = (struct slow_calls){ 0 };
}

struct sdt_error *figures_add(struct figures *figures, const struct call *call, size_t *spent)
{
	/* A call without a time weighs a little, so that it too tells where its kind lies. */
	uint64_t weight = MIN(call->duration_ns, (uint64_t)INT64_MAX - 1) + 1;

	figures->enclosed_ns =
		(int64_t)((uint64_t)figures->enclosed_ns + (call->is_enclosed ? weight : -weight));
	if (unlikely(!call_is_timed(call))) {
		figures->running += call->outcome == CALL_RUNNING;
		figures->running_ns += call->outcome == CALL_RUNNING ? call->duration_ns : 0;
		figures->no_end += call->outcome == CALL_NO_END;
		figures->no_begin += call->outcome == CALL_NO_BEGIN;
		figures->spanning_loss += call->outcome == CALL_SPANS_LOSS;
		return NULL;
	}
	figures->failed += call->outcome == CALL_FAILED;
	figures->guessed += call->guessed;
	figures->began_before += call->began_before;
	figures->self_ns += call->self_ns;
	figures->unnested_ns += call->unnested_ns;
	return distribution_add(&figures->times, (double)call->duration_ns, spent);
}

struct sdt_error *figures_add_parts(struct figures *figures, const struct breakdown *parts,
				    bool keeps_longest)
{
	struct shares *shares = &figures->parts.shares;

	/* Most keys never have other parts than their first call, or in another order. */
	if (!shares->capacity && parts->shares.count) {
		TRY_ALLOC(shares->items = calloc(parts->shares.count, sizeof(*shares->items)));
		shares->capacity = parts->shares.count;
	}
	for (size_t i = 0; i < parts->shares.count; i++) {
		struct share more = parts->shares.items[i];
		struct share *same = i < shares->count ? &shares->items[i] : NULL;

		more.longest = keeps_longest ? more.longest : NULL;
		if (same && !more.longest && same->pair == more.pair && same->state == more.state &&
		    same->syscall == more.syscall) {
			same->ns += more.ns;
			same->calls += more.calls;
		} else {
			TRY(shares_add(shares, &more));
		}
	}
	if (likely(!parts->hot.count && !parts->helpers.count))
		return NULL;
	return breakdown_add(&figures->parts,
			     &(struct breakdown){ .hot = parts->hot, .helpers = parts->helpers });
}

struct sdt_error *figures_merge(struct figures *sum, const struct figures *more, size_t *spent)
{
	sum->failed += more->failed;
	sum->guessed += more->guessed;
	sum->began_before += more->began_before;
	sum->self_ns += more->self_ns;
	sum->unnested_ns += more->unnested_ns;
	sum->running += more->running;
	sum->no_end += more->no_end;
	sum->no_begin += more->no_begin;
	sum->spanning_loss += more->spanning_loss;
	sum->running_ns += more->running_ns;
	sum->enclosed_ns = (int64_t)((uint64_t)sum->enclosed_ns + (uint64_t)more->enclosed_ns);
	sum->sampled_ns += more->sampled_ns;
	sum->hits += more->hits;
	TRY(figures_add_parts(sum, &more->parts, false));
	return distribution_merge(&sum->times, &more->times, spent);
}

void figures_release(struct figures *figures)
{
	distribution_release(&figures->times);
	breakdown_release(&figures->parts);
	for (enum call_list list = 0; list < CALL_LISTS; list++)
		slow_calls_release(&figures->lists[list]);
}
