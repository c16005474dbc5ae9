/* Sums hits, time or CPU samples by stack: for folded stacks, pprof and the page's flame graphs. */
#pragma once

#include "export/export.h"

/* What lies deeper is summed in one frame. */
#define PROFILE_DEPTH_MAX 1000

/*
 * The names of its nodes are valid UTF-8 without controls, and never empty. A node's own weight is
 * in `hits`, `self_ns` or `sampled_ns`; `hits` also counts the calls or samples behind the others.
 */
struct profile {
	struct export *export;
	unsigned int weights; /* of enum export_weight */
	bool uses_stacks;     /* a hit or a call stands under its recorded stack, if it has one */
	struct tree tree;
	struct node *root;	 /* the names of the threads are below it */
	struct node *unselected; /* the samples of calls that do not count */
	/* By the ids of open calls: the innermost frame of the begin, and a root for its samples.
	 */
	struct intmap callers, samples;
	struct buf text;
};

struct sdt_error *profile_init(struct profile *profile, struct export *export, unsigned int weights,
			       bool uses_stacks);
void profile_release(struct profile *profile);

/* The members of a consumer of calls, whose context is the profile. It takes their `user`. */
struct calls_consumer profile_consumer(struct profile *profile);
struct sdt_error *profile_end(void *context, struct open_call *open);
struct sdt_error *profile_pass_on(void *context, struct open_call *open, struct open_call *heir);
struct sdt_error *profile_event(void *context, const struct trace_event *event,
				struct open_call *around);

/* Each moves *node down: to the frame of a call, and to the innermost of a sample. */
struct sdt_error *profile_descend_to_call(struct profile *profile, const struct open_call *open,
					  struct node **node);
struct sdt_error *profile_descend_to_sample(struct profile *profile,
					    const struct trace_event *sample, struct node **node);

/* A place in a walk through the tree, each frame before those in it. */
struct frame_walk {
	const struct profile *profile;
	enum export_weight weight;
	uint64_t least; /* it leaves out the frames whose total is less */
	const struct node *node;
	uint32_t depth; /* 0 for the root, 1 for a thread's name */
	const char *name;
	uint32_t name_index; /* equal for equal names */
	uint64_t count, own, total;
};

/* After the last event. It starts at the root, and ends any earlier walk. */
struct frame_walk profile_walk(struct profile *profile, enum export_weight weight, uint64_t least);
/* Returns false after the last frame. */
bool profile_next(struct frame_walk *walk);
/* Tells the user why a walk has no weight, if that is so. */
void profile_explain_empty(const struct frame_walk *walk);
