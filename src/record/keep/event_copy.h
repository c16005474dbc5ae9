/* An event of any type, kept beyond the next one together with all that it points to. */
#pragma once

#include "trace/event.h"

/* The size of what the event points to. The header, sites and pairs last anyway, and count as 0. */
size_t event_copy_size(const struct trace_event *event);
/* `room` has event_copy_size() bytes, and is aligned for a pointer. */
void event_copy(struct trace_event *copy, void *room, const struct trace_event *event);
