/* Compares the arguments of hits, and finds the open calls of an identity. Private to this folder.
 */
#pragma once

#include "calls/tracker.h"

/* A hit, seen as one of a pair. */
struct side {
	const struct role_arguments *arguments;
	const struct trace_event *hit;
};

static inline struct side begin_of(const struct tracked_call *call)
{
	return (struct side){ &call->role->arguments, &call->begin };
}

static inline unsigned int first_of(argument_set set)
{
	return (unsigned int)__builtin_ctz(set);
}

static inline const struct value *value_of(struct side side, unsigned int argument)
{
	return &side.hit->hit.values[side.arguments->at[argument]];
}

/*
 * A missing value agrees with anything, unless --match names it. An empty text may be memory that
 * could not be read.
 */
static inline bool values_differ(const struct value *a, const struct value *b, bool is_buffer,
				 bool is_matched)
{
	if (a->state != VALUE_PRESENT || b->state != VALUE_PRESENT)
		return is_matched;
	if (!is_buffer)
		return a->u != b->u;
	if (!a->size || !b->size)
		return false;
	if (a->size != b->size && !(a->size < b->size ? a : b)->truncated)
		return true;
	return memcmp(a->bytes, b->bytes, MIN(a->size, b->size)) != 0;
}

/* The shared arguments in which the call's begin and the other hit differ. */
static inline argument_set differences(const struct tracked_call *call, struct side other)
{
	const struct pair_entry *entry = call->role->entry;
	argument_set differing = 0;

	for (argument_set left = call->role->arguments.set & other.arguments->set; left;
	     left &= left - 1) {
		unsigned int i = first_of(left);

		if (values_differ(value_of(begin_of(call), i), value_of(other, i),
				  entry->buffers >> i & 1, entry->is_matched))
			differing |= 1U << i;
	}
	return differing;
}

/* Open calls that may fit a hit, newest first. */
struct candidates {
	struct tracked_call *calls[SEARCH_DEPTH_MAX];
	size_t count;
	uint64_t hash; /* of the hit's identity, or 0 */
};

/* These let an open call be found, and undo that. */
struct sdt_error *identity_offer(struct tracked_call *call);
void identity_withdraw(struct tracked_call *call);
/* The open calls that the process may end with such a hit. */
struct sdt_error *identity_find(struct calls *calls, const struct process *process,
				struct side side, struct candidates *found);
