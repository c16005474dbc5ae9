/* A hit kept beyond the next event, with its values and without its stack. */
#pragma once

#include <string.h>

#include "trace/event.h"

/* The size of what a value points to. */
static inline size_t value_copy_size(const struct value *value, enum value_type type)
{
	if (value->state == VALUE_UNAVAILABLE)
		return strlen(value->reason) + 1;
	return value->state == VALUE_PRESENT && value_type_is_buffer(type) ? value->size : 0;
}

/* Copies what it points to into `room`, and returns the end of that. */
static inline char *value_copy(struct value *copy, char *room, const struct value *value,
			       enum value_type type)
{
	*copy = *value;
	if (value->state == VALUE_UNAVAILABLE) {
		copy->reason = room;
		return stpcpy(room, value->reason) + 1;
	}
	if (value->state != VALUE_PRESENT || !value_type_is_buffer(type))
		return room;
	copy->bytes = room;
	return value->size ? mempcpy(room, value->bytes, value->size) : room;
}

/* The size of what the hit points to, in whole words. */
static inline size_t hit_copy_size(const struct trace_hit *hit)
{
	size_t size = hit->site->argument_count * sizeof(struct value);

	for (uint8_t i = 0; i < hit->site->argument_count; i++)
		size += value_copy_size(&hit->values[i], hit->site->arguments[i].type);
	return (size + sizeof(void *) - 1) & -sizeof(void *);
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
	for (uint8_t i = 0; i < hit->site->argument_count; i++)
		bytes = value_copy(&room[i], bytes, &hit->values[i], hit->site->arguments[i].type);
}
