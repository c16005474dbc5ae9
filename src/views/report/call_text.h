/* One call, as `report` and `why` print it. All text is escaped. */
#pragma once

#include "calls/calls.h"

/* The members "pid", "tid" and "comm". An id that is not known is null. */
void thread_json(struct buf *out, const struct trace_thread *thread);
/*
 * The members "duration_ns" ("open_ns" if it has no end), "time_ns", those of its thread and
 * "args"; and "end", "failed" and "guessed" where they apply.
 */
void call_json(struct buf *out, const struct call *call);
/* name=value for each argument of the begin, and for those that the end adds or changes. */
void call_arguments(struct buf *out, const struct call *call);
/* As key_json(), for a value of the pair's key. Without a key, the pair's name stands for it. */
void pair_key_json(struct buf *out, const struct pair *pair, const char *bytes);
