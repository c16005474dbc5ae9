/* One call, and its thread, as the views print them. All text is escaped. */
#pragma once

#include "calls/calls.h"

/* "pid 10", and "tid 11" if that differs. With `has_name`, its name follows in brackets. */
void thread_text(struct buf *out, const struct trace_thread *thread, bool has_name);
/* The members "pid", "tid" and "comm". An id that is not known is null. */
void thread_json(struct buf *out, const struct trace_thread *thread);
/* name=value for each value that is known. Both accept NULL, and the second starts with a comma. */
void context_text(struct buf *out, const struct context *context);
void context_json(struct buf *out, const struct context *context);

/* "lock wait" for postgresql:lock__wait. */
void pair_words(struct buf *out, const struct pair *pair);
/* name=value for each argument of the begin, and for those that the end adds or changes. */
void call_arguments(struct buf *out, const struct call *call);
/* A text and the arguments that tell a person something, if there are any; or those of its key.
 */
void call_brief_arguments(struct buf *out, const struct call *call, const char *before,
			  bool only_key);
/* Its pair's words and those arguments, as in "query: commit". */
void call_words(struct buf *out, const struct call *call);
/*
 * The members "duration_ns" ("open_ns" if it has no end), "time_ns", those of its thread and
 * "args"; and "end", "failed", "error", "guessed", "began_before" and "context" where they apply.
 */
void call_json(struct buf *out, const struct call *call);
