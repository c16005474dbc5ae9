#include "sum/slowest.h"

struct sdt_error *slow_calls_insert(struct slow_calls *calls, size_t most, struct slow_call slow)
{
	size_t at = calls->count;

	if (at == most) {
		call_drop(calls->items[--at].call);
	} else {
		TRY(vec_reserve(calls, at + 1));
		calls->count++;
	}
	for (; at && calls->items[at - 1].call->duration_ns < slow.call->duration_ns; at--)
		calls->items[at] = calls->items[at - 1];
	call_hold(slow.call);
	calls->items[at] = slow;
	return NULL;
}

void slow_calls_release(struct slow_calls *calls)
{
	vec_each(slow, calls)
		call_drop(slow->call);
	vec_free(calls);
}
