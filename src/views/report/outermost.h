/*
 * Sums, for each group, the time of the calls that lie in no other counted call of their pair. A
 * call in an open one waits in that one's `user` until it is known whether that one counts.
 */
#pragma once

#include "calls/calls.h"
#include "sum/groups.h"

/* For a call that counts, and so hides those in it. */
struct sdt_error *outermost_add(struct call *call, struct group *group);
/* For a call that does not count, or is a parent no more: those in it go to the next around it. */
struct sdt_error *outermost_pass_on(struct call *call);
