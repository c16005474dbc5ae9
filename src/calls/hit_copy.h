/* A hit kept beyond the next event, with its values and without its stack. */
#pragma once

#include <string.h>

#include "trace/event.h"

static inline bool hit_value_has_bytes(const struct trace_hit *hit, uint8_t index)
{
	return hit->values[index].state == VALUE_PRESENT &&
	       value_type_is_buffer(hit->site->arguments[index].type);
}

/* The size of what the hit points to. */
static inline size_t hit_copy_size(const struct trace_hit *hit)
{
	size_t size = hit->site->argument_count * sizeof(struct value);

	for (uint8_t i = 0; i < hit->site->argument_count; i++) {
		if (hit_value_has_bytes(hit, i))
			size += hit->values[i].size;
		else if (hit->values[i].state == VALUE_UNAVAILABLE)
			size += strlen(hit->values[i].reason) + 1;
	}
	return size;
}

/* `room` has hit_copy_size() bytes. */
static inline void hit_copy(struct trace_event *copy, struct value *room,
			    const struct trace_event *event)
{
	const struct trace_hit *hit = &event->hit;
	char *bytes = (char *)(room + hit->site->argument_count);

	*copy = *event;
	copy->hit.values = room;
	copy->hit.stack = NULL;
	for (uint8_t i = 0; i < hit->site->argument_count; i++) {
		room[i] = hit->values[i];
		if (hit_value_has_bytes(hit, i)) {
			room[i].bytes = bytes;
			if (room[i].size)
				bytes = mempcpy(bytes, hit->values[i].bytes, room[i].size);
		} else if (room[i].state == VALUE_UNAVAILABLE) {
			room[i].reason = bytes;
			bytes = stpcpy(bytes, hit->values[i].reason) + 1;
		}
	}
}
