/* A trace in the formats of other tools. */
#pragma once

#include "calls/key/mask.h"
#include "views/report/report.h"

enum export_weight {
	WEIGHT_HITS,
	WEIGHT_TIME,
};

/* Each result has its own, so that all can be in use at once. */
enum export_mask {
	MASK_OF_HIT,
	MASK_OF_END,
	MASK_OF_KEY,
	MASK_COUNT,
};

struct export_options {
	struct report_options *report; /* --by names slices and frames */
	enum export_weight weight;     /* of a profile */
	bool calls;		       /* a table has a row for each call, not for each hit */
	const char *selection;	       /* "sdt export" and the flags that selected hits; or "" */
	struct masks *masks; /* MASK_COUNT that get every event; or NULL to keep the literals */
};

struct export_format {
	const char *name;
	bool is_binary;
	/* The options and the output must outlive the exporter, and so must the trace's sites. */
	struct sdt_error *(*open)(const struct export_options *options,
				  struct output_buffer *output, void **exporter);
	/* Takes every event, selected or not. */
	struct sdt_error *(*put)(void *exporter, const struct trace_event *event);
	/* After the last event, also of a trace that was cut short. */
	struct sdt_error *(*finish)(void *exporter);
	/* Also after `open` failed, if that set the exporter. */
	void (*close)(void *exporter);
};

extern const struct export_format perfetto_format, chrome_format, folded_format, pprof_format,
	csv_format, html_format;

static inline bool export_wants(const struct trace_event *event)
{
	return event->type == TRACE_HIT && event->selection == EVENT_SELECTED;
}

/* Calls are paired by their true texts, and only what is written is masked, if that is wanted. */
const struct trace_event *export_masked_hit(const struct export_options *options,
					    const struct trace_event *hit);
/* Its hits last until the next hit or call is masked. */
struct call export_masked_call(const struct export_options *options, const struct call *call);
/* As key_text() and call_arguments(). */
void export_key_text(struct buf *out, const struct export_options *options, const struct key *key,
		     const char *bytes);
void export_arguments(struct buf *out, const struct export_options *options,
		      const struct call *call);

/*
 * As call_key(), but false also if all of the key comes from the calls around this one. Such a key
 * would give a query and each of its steps the same name.
 */
bool export_own_key(const struct call *call, struct buf *out);

/* Such as "blocked in futex" or "runnable"; escaped. */
void export_wait_name(struct buf *out, bool is_blocked, const char *syscall);

/* Appends the names of the frames, innermost first; and "[cut]" if the stack ends early. */
void export_stack_names(struct buf *out, const struct trace_stack *stack, char separator);
