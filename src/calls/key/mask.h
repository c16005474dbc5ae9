/*
 * Keeps secrets out of what is passed on: the page, the metrics, the lines of --slower-than.
 *
 * A statement is an argument that a signature's pair or --normalize names. It loses all its
 * literals and comments, as by --normalize. Every text, statement or not, loses what secrets.h
 * describes.
 */
#pragma once

#include "base/arena.h"
#include "calls/key/key.h"

/* --literals. Each output has its own default. */
enum literals {
	LITERALS_DEFAULT,
	LITERALS_KEEP,
	LITERALS_MASK,
};

/* Fails with ERROR_USAGE. */
struct sdt_error *literals_parse(const char *text, enum literals *literals);

/* All zeros knows no statement yet. */
struct masks {
	const char *secret_words, *declared; /* as in the header */
	struct strings statements;	     /* the names of arguments */
	struct arena arena;
	struct trace_sink next;
	const struct notifier *notifier; /* until the first hit */
	/* The last result. */
	struct trace_event event;
	struct trace_header header;
	struct value values[ARGS_MAX];
	struct buf texts[ARGS_MAX], key;
};

/* Takes every event, to learn the trace's statements and secret words. */
struct sdt_error *masks_put(struct masks *masks, const struct trace_event *event);
/* The parts of the key are statements too, if it normalizes. */
struct sdt_error *masks_add_key(struct masks *masks, const struct key *key);
void masks_release(struct masks *masks);

/*
 * Each gives a masked copy that lasts until the next call. Without memory a text comes out empty.
 * An event other than a hit is given back as it is.
 */
const struct trace_event *mask_hit(struct masks *masks, const struct trace_event *hit);
const char *mask_key(struct masks *masks, const struct key *key, const char *bytes);

/* Appends a trace's command line with "?" for the launched command's arguments and for --filter. */
void mask_command_line(struct buf *out, const char *line);

/* Passes all events on masked, as "--literals mask" does. It calls masks_put() itself. */
struct trace_sink masks_sink(struct masks *masks, struct trace_sink next,
			     const struct notifier *notifier);
