/* Who held a call up, and what that thread was doing: for a person, and as JSON. */
#pragma once

#include "views/print/writer.h"

/* The columns of the time that starts a line, and of what is said under a part. */
#define TIME_WIDTH 9
#define DETAIL_INDENT (TIME_WIDTH + 4)

struct buf *open_timed_line(struct writer *writer, size_t indent, uint64_t ns);
/* A line for what a signature says of a thread, if it says anything. */
void context_line(struct writer *writer, size_t indent, const struct context *context);

/* Such as "pid 30 (app), idle in a transaction for 3.00 s, then in statement: commit". */
void waker_text(struct buf *out, const struct woken_wait *wait, const struct waker *waker);
/* Lines for each waker and for the earlier calls of the last; or else for what ended the wait. */
void chain_lines(struct writer *writer, const struct woken_wait *wait);
/* A line for each of the first blockers that have a twentieth of the greatest one's time, with
 * the earlier calls of so many of them. */
void blocker_lines(struct writer *writer, const struct breakdown *parts, size_t most,
		   size_t most_in_full);

/* Appends a comma and the member "woken_by", and what else is known of the wait; it may be NULL. */
void woken_by_json(struct buf *out, const struct woken_wait *wait);
/* Sorts them, the greatest time first, and appends a comma and the member "blockers". */
void blockers_json(struct buf *out, struct breakdown *parts);
