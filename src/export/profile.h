/* Sums hits or time by stack, as a tree: for folded stacks, pprof and the page's flame graph. */
#pragma once

#include "export/export.h"

/* What lies deeper is summed in one frame. */
#define PROFILE_DEPTH_MAX 1000

/* Where the frames between the thread and a hit or a call come from. */
enum profile_frames {
	FRAMES_OF_STACK = 1, /* the recorded stack, if there is one */
	FRAMES_OF_CALLS = 2, /* else the calls around it */
};

struct profile_name {
	uint32_t index; /* counts up from 0 */
	char text[];	/* valid UTF-8 without controls; never empty */
};

struct profile_node {
	const struct profile_name *name;
	uint64_t count;		     /* the hits or calls of this very frame */
	uint64_t weight, total;	     /* hits or nanoseconds: its own, and with all below it */
	uint32_t depth;		     /* 0 for the root, 1 for a thread's name */
	uint32_t id;		     /* unique among the nodes in use */
	struct profile_node *parent; /* NULL for the root, which has no name */
	struct profile_node *first_child, *last_child, *next;
};

struct profile;

struct sdt_error *profile_new(const struct export_options *options, enum export_weight weight,
			      enum profile_frames frames, struct profile **profile);
/* Accepts NULL. */
void profile_free(struct profile *profile);

/* Takes every event, selected or not. */
struct sdt_error *profile_put(struct profile *profile, const struct trace_event *event);
/* After the last event. The tree lasts as long as the profile. */
struct sdt_error *profile_finish(struct profile *profile, const struct profile_node **root);

/* Walks the tree, each node before its children, until NULL. Leaves out what weighs less. */
const struct profile_node *profile_next(const struct profile_node *node, uint64_t least_total);
