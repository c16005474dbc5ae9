/*
 * A call outlives its end while a consumer holds it, or while a part or a waker refers to it. Such
 * a reference keeps only its hits. Otherwise each call would keep its waker's call, and that one
 * its own waker's, back to the start of the recording.
 */
#include "calls/hit_copy.h"
#include "calls/tracker.h"

#define SPARE_CALLS_MAX 256

struct sdt_error *store_hit(struct stored_hit *stored, const struct trace_event *hit)
{
	size_t size = hit_copy_size(&hit->hit);

	if (size >= stored->capacity) {
		free(stored->values);
		stored->capacity = 0;
		TRY_ALLOC(stored->values = malloc(size + 1));
		stored->capacity = size + 1;
	}
	hit_copy(&stored->event, stored->values, hit);
	return NULL;
}

struct sdt_error *call_new(struct calls *calls, const struct trace_event *hit,
			   struct tracked_call **call)
{
	struct tracked_call *fresh = LIST_FIRST(&calls->spare);
	struct sdt_error *error;

	if (fresh) {
		LIST_REMOVE(fresh, in_parent);
		calls->spare_count--;
	} else {
		TRY_ALLOC(fresh = calloc(1, sizeof(*fresh)));
		fresh->owner = calls;
	}
	/* Field by field, for speed. A call that ended has left its links NULL. */
	fresh->call.outcome = CALL_OPEN;
	fresh->call.id = ++calls->last_id;
	fresh->call.begin = &fresh->stored_begin.event;
	fresh->call.end = NULL;
	fresh->call.duration_ns = fresh->call.self_ns = 0;
	fresh->call.depth = 0;
	fresh->call.overlaps = true;
	fresh->call.guessed = false;
	fresh->call.selected = hit->selection != EVENT_OUT_OF_SCOPE;
	fresh->call.user = NULL;
	fresh->holds = fresh->references = 1;
	fresh->failure = FAILURE_NONE;
	fresh->is_done = false;
	fresh->inner_ns = fresh->alone_ns = fresh->outlived_ns = 0;
	fresh->lent.count = 0;
	error = store_hit(&fresh->stored_begin, hit);
	if (unlikely(error))
		call_drop(&fresh->call);
	*call = fresh;
	return error;
}

static void call_free(struct tracked_call *call)
{
	breakdown_release(&call->call.parts);
	vec_free(&call->lent);
	vec_free(&call->waits_at_begin);
	vec_free(&call->waits_at_failure);
	free(call->stored_begin.values);
	free(call->stored_end.values);
	free(call);
}

struct call *call_reference(struct call *call)
{
	if (call)
		tracked(call)->references++;
	return call;
}

void call_unreference(struct call *call)
{
	struct calls *calls;

	if (!call || --tracked(call)->references)
		return;
	calls = tracked(call)->owner;
	if (calls->spare_count == SPARE_CALLS_MAX) {
		call_free(tracked(call));
		return;
	}
	LIST_INSERT_HEAD(&calls->spare, tracked(call), in_parent);
	calls->spare_count++;
}

void call_hold(struct call *call)
{
	tracked(call)->holds++;
}

void call_drop(struct call *call)
{
	if (--tracked(call)->holds)
		return;
	if (tracked(call)->owner->options->wants_parts) {
		breakdown_clear(&call->parts);
		woken_wait_drop(TAKE(call->longest_wait));
	}
	call_unreference(call);
}

void calls_free_spare(struct calls *calls)
{
	for (struct tracked_call *call = LIST_FIRST(&calls->spare), *next; call; call = next) {
		next = LIST_NEXT(call, in_parent);
		call_free(call);
	}
}
