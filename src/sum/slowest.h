/* The few longest of many calls. */
#pragma once

#include "calls/calls.h"

#define SLOWEST_MAX 1000

struct slow_call {
	struct call *call; /* it is held */
	const void *tag;   /* the caller's */
};

/* The longest first, and of equal ones the earliest. All zeros is an empty list. */
struct slow_calls {
	struct slow_call *items;
	size_t count, capacity;
};

struct sdt_error *slow_calls_insert(struct slow_calls *calls, size_t most, struct slow_call slow);
void slow_calls_release(struct slow_calls *calls);

/* Keeps the call if it is among the `most` longest. */
static inline struct sdt_error *slow_calls_offer(struct slow_calls *calls, size_t most,
						 struct call *call, const void *tag)
{
	if (calls->count == most &&
	    (!most || call->duration_ns <= calls->items[most - 1].call->duration_ns))
		return NULL;
	return slow_calls_insert(calls, most, (struct slow_call){ call, tag });
}
