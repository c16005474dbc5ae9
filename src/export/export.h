/* A trace in the formats of other tools. Each format is told of calls by the one tracker here. */
#pragma once

#include "calls/key/mask.h"
#include "sum/sums.h"
#include "views/print/output_buffer.h"

enum export_weight {
	WEIGHT_HITS = 1,
	WEIGHT_TIME = 2,
	WEIGHT_CPU = 4,
};

struct export;

struct export_format {
	const char *name;
	bool is_binary;
	size_t state_size;
	/* Sets what it needs in the options of the sums, and above all their `also`. */
	struct sdt_error *(*open)(struct export *export);
	/* Takes every event, selected or not, after the sums. May be NULL. */
	struct sdt_error *(*put)(struct export *export, const struct trace_event *event);
	/* After the sums are complete, also of a trace that was cut short. May be NULL. */
	struct sdt_error *(*finish)(struct export *export);
	/* Also after `open` failed. */
	void (*close)(void *state);
};

extern const struct export_format perfetto_format, chrome_format, folded_format, pprof_format,
	csv_format, html_format;

/* Each masked copy has its own room, so that all can be in use at once. */
enum export_mask {
	MASK_OF_HIT,
	MASK_OF_END,
	MASK_OF_KEY,
	MASK_COUNT,
};

struct export
{
	/* The caller sets these. They must outlive it, and so must the trace's sites. */
	const struct export_format *format;
	struct sums_options *options; /* --by names slices and frames */
	struct output_buffer *output;
	enum export_weight weight; /* of a profile */
	bool lists_calls;	   /* a table has a row for each call, not for each hit */
	bool masks_literals;
	const char *selection; /* "sdt export" and the flags that selected hits; or "" */

	void *state; /* the format's; all zeros at first */
	struct sums *sums;
	struct masks masks[MASK_COUNT];
	struct call masked;
	struct intmap stacks; /* of the open calls' begins, by the calls' ids */
	struct buf key, stack;
};

struct sdt_error *export_open(struct export *export);
/* Takes every event, selected or not. The context is the export. */
struct sdt_error *export_put(void *context, const struct trace_event *event);
struct sdt_error *export_finish(struct export *export);
void export_release(struct export *export);

/* What follows is for the formats. The texts that it appends are escaped. */

static inline bool export_wants(const struct trace_event *event, enum trace_event_type type)
{
	return event->type == type && event->selection == EVENT_SELECTED;
}

/* The start of the selected time, from that of the recording. */
static inline uint64_t export_from_ns(const struct export *export)
{
	const struct coverage *coverage = &export->sums->coverage;

	return MAX(coverage->first_ns - coverage->header->start_ns, coverage->selected.since_ns);
}

/* Calls are paired by their true texts, and only what is written is masked, if that is wanted. */
const struct trace_event *export_masked_hit(struct export *export, const struct trace_event *hit);
/* It lasts until the next hit or call is masked. */
const struct call *export_masked_call(struct export *export, const struct call *call);
void export_key_text(struct export *export, struct buf *out, const struct key *key,
		     const char *bytes);
/* A text that is no argument, such as an error. */
void export_text(struct export *export, struct buf *out, const struct value *text);

/*
 * Encodes the call's key into export->key, unless all of it comes from the calls around this one.
 * Such a key would give a query and each of its steps the same name.
 */
bool export_own_key(struct export *export, const struct open_call *open);

/* Such as "blocked in futex" or "runnable". */
void export_state_name(struct buf *out, enum share_state state, const char *syscall);
/* The time of the shares of one pair, such as `queued_part`. */
uint64_t export_part_ns(const struct call *call, const struct pair *part);

/*
 * The names of a hit's frames, innermost first and one to a line, with "[cut]" if the stack ends
 * early; or NULL if it has none. It lasts until the next.
 */
const char *export_stack(struct export *export, const struct trace_hit *hit);
/* A call does not keep the stack of its begin, so this does, until the caller takes and frees it.
 */
struct sdt_error *export_keep_stack(struct export *export, const struct call *call,
				    const struct trace_event *begin);
char *export_take_stack(struct export *export, const struct call *call);
