/* Lays hits out on tracks, for the formats that draw them. Each is a slice's edge or an instant. */
#pragma once

#include "analyze/export/export.h"

/* Stands for an id that is not known, since viewers take 0 for the idle task. */
#define TRACK_UNKNOWN_ID INT32_MAX

/* Slices on one track nest. A call that would not, or changes threads, gets a side track. */
struct track {
	uint32_t index; /* counts up from 0 */
	bool is_side;
	struct trace_thread thread; /* of a side track: the thread that it stands beside */
	const struct track *owner;  /* of a side track: that thread's own */
};

struct timeline_painter {
	/* Before a track's first use, and again when its thread has a new name. */
	struct sdt_error *(*track)(void *context, const struct track *track);
	/* In the order of their ends. The name is valid UTF-8 without controls. */
	struct sdt_error *(*slice)(void *context, const struct track *track,
				   const struct call *call, const char *name);
	/* `unpaired` says why a begin or an end has no slice; else it is NULL. */
	struct sdt_error *(*instant)(void *context, const struct track *track,
				     const struct trace_event *hit, const char *unpaired);
};

struct timeline;

struct sdt_error *timeline_new(struct report_options *options,
			       const struct timeline_painter *painter, void *context,
			       struct timeline **timeline);
/* Accepts NULL. */
void timeline_free(struct timeline *timeline);

struct sdt_error *timeline_put(struct timeline *timeline, const struct trace_event *event);
struct sdt_error *timeline_finish(struct timeline *timeline);

/* Such as "1,024 hits lost". */
void timeline_loss_name(struct buf *out, const struct trace_loss *loss);
