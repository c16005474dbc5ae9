/* Open calls are made and freed at the rate of hits, so some are kept for use again. */
#include "calls/hit_copy.h"
#include "calls/tracker.h"

#define SPARE_CALLS_MAX 256

struct sdt_error *tracked_set_begin(struct tracked_call *call, const struct trace_event *hit)
{
	size_t size = hit_copy_size(&hit->hit);

	if (size >= call->begin_capacity) {
		free(call->begin_values);
		call->begin_capacity = 0;
		TRY_ALLOC(call->begin_values = malloc(size + 1));
		call->begin_capacity = size + 1;
	}
	hit_copy(&call->begin, call->begin_values, hit);
	return NULL;
}

struct sdt_error *tracked_new(struct calls *calls, const struct trace_event *hit,
			      struct tracked_call **call)
{
	struct tracked_call *fresh = LIST_FIRST(&calls->spare);
	struct sdt_error *error;

	if (fresh) {
		LIST_REMOVE(fresh, in_request);
		calls->spare_count--;
	} else {
		TRY_ALLOC(fresh = calloc(1, sizeof(*fresh)));
		fresh->owner = calls;
	}
	memset(&fresh->open.call, 0, offsetof(struct call, parts));
	memset(&fresh->open.around, 0,
	       offsetof(struct tracked_call, buckets) - offsetof(struct open_call, around));
	memset(&fresh->route, 0, offsetof(struct route, totals));
	fresh->open.call.outcome = CALL_RUNNING;
	fresh->open.call.id = ++calls->last_id;
	fresh->open.call.begin = &fresh->begin;
	fresh->open.call.began_before = fresh->is_done = hit->hit.site->is_state;
	fresh->open.call.overlaps = true;
	fresh->home = NULL;
	error = tracked_set_begin(fresh, hit);
	if (unlikely(error))
		tracked_free(fresh);
	*call = fresh;
	return error;
}

static void release(struct tracked_call *call)
{
	breakdown_release(&call->open.call.parts);
	breakdown_release(&call->route.parts);
	vec_free(&call->route.totals);
	vec_free(&call->route.gap);
	vec_free(&call->route.gaps);
	vec_free(&call->lent);
	free(call->begin_values);
	free(call);
}

void tracked_free(struct tracked_call *call)
{
	struct calls *calls = call->owner;

	if (calls->options->wants_parts) {
		breakdown_clear(&call->open.call.parts);
		woken_wait_drop(TAKE(call->open.call.longest_wait));
		woken_wait_drop(call->last_wake);
		call->route.gap.count = call->route.gaps.count = call->lent.count = 0;
	}
	if (call->route.has_parts) {
		breakdown_clear(&call->route.parts);
		woken_wait_drop(TAKE(call->route.longest_wait));
	}
	if (unlikely(call->failure))
		call_drop(call->failure);
	if (calls->spare_count == SPARE_CALLS_MAX) {
		release(call);
		return;
	}
	LIST_INSERT_HEAD(&calls->spare, call, in_request);
	calls->spare_count++;
}

void calls_free_spare(struct calls *calls)
{
	for (struct tracked_call *call = LIST_FIRST(&calls->spare), *next; call; call = next) {
		next = LIST_NEXT(call, in_request);
		release(call);
	}
}
