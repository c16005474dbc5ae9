/* Which of a thread's open begins an end belongs to, going by the arguments that both have. */
#pragma once

#include "analyze/calls/begins.h"

/* How far below the top of a lane a begin is looked for. */
#define CLUES_DEPTH_MAX 1024

/*
 * Returns the begin, or NULL if the end belongs to none of the lane's. It learns from what it
 * finds, unless hits may have been lost since the top begin.
 */
struct begin *clues_find_begin(struct begin *top, const struct role *role,
			       const struct trace_event *end, bool after_loss);
