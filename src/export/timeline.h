/* Lays hits out on tracks, for the formats that draw them. Each is a slice's edge or an instant. */
#pragma once

#include "export/export.h"

/* Stands for an id that is not known, since viewers take 0 for the idle task. */
#define TRACK_UNKNOWN_ID INT32_MAX

/* Slices on one track nest. */
struct track {
	uint32_t index; /* counts up from 0 */
	enum track_kind {
		TRACK_OF_THREAD,
		TRACK_OF_OVERLAPS, /* for calls that would not nest, or change threads */
		TRACK_OF_WAITS,
	} kind;
	struct trace_thread thread;
	const struct track *owner; /* the thread's own track, or NULL if this is it */
};

/* A slice or an instant. Its texts are valid UTF-8 without controls. */
struct mark {
	const struct track *track;
	const char *name;
	const struct trace_event *event; /* the masked hit, a slice's begin, or the wait */
	const struct call *call;	 /* that the hit is of, or NULL */
	const struct open_call *open;	 /* the same, not masked */
	const char *stack; /* of the hit, innermost first, a frame to a line; or NULL */
};

struct timeline_painter {
	/* Before a track's first use, and again when its thread has a new name. */
	struct sdt_error *(*track)(void *context, const struct track *track);
	/* For each timed call, in the order of their ends. */
	struct sdt_error *(*slice)(void *context, const struct mark *mark);
	struct sdt_error *(*instant)(void *context, const struct mark *mark);
	/* May be NULL. */
	struct sdt_error *(*wait)(void *context, const struct mark *mark);
};

/* What a viewer shows beside a mark. */
struct annotation {
	const char *name;
	enum value_type type;
	struct value value;
};

typedef void annotation_writer(struct buf *out, const struct annotation *annotation);

/* The category of what is not a hit. */
#define LOSS_CATEGORY "sdt.lost"
#define RESTART_CATEGORY "sdt.restart"

struct timeline {
	struct export *export;
	const struct timeline_painter *painter;
	void *context;
	struct intmap threads; /* by pid and tid */
	struct arena arena;
	uint32_t track_count;
	struct buf name, annotation, text;
};

/* It becomes the export's consumer of calls. */
void timeline_init(struct timeline *timeline, struct export *export,
		   const struct timeline_painter *painter, void *context);
void timeline_release(struct timeline *timeline);

/* Takes every event. */
struct sdt_error *timeline_put(struct timeline *timeline, const struct trace_event *event);
/* As its consumer does. */
struct sdt_error *timeline_end(void *context, struct open_call *open);

/* The track of a thread, which is made if need be. */
struct sdt_error *timeline_track(struct timeline *timeline, const struct trace_thread *ids,
				 const struct track **track);
/* Writes the arguments of a slice or an instant, and what else is to be said of it. */
void timeline_annotate(struct timeline *timeline, const struct mark *mark, annotation_writer *write,
		       struct buf *out);

static inline void annotate_text(annotation_writer *write, struct buf *out, const char *name,
				 const char *text)
{
	write(out, &(struct annotation){
			   name, TYPE_STR, { .bytes = text, .size = (uint32_t)strlen(text) } });
}

/* Such as "1,024 hits lost". */
void timeline_loss_name(struct buf *out, const struct trace_loss *loss);
