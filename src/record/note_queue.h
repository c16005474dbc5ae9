/* A notifier that passes each notice on, and keeps it until it can go into the trace. */
#pragma once

#include "base/notice.h"
#include "trace/event.h"

struct note_queue {
	struct notifier notifier;
	const struct notifier *user;
	VEC(struct trace_note) notes;
};

void note_queue_init(struct note_queue *queue, const struct notifier *user);
void note_queue_release(struct note_queue *queue);

/* Puts the notices so far into the sink, and forgets them. */
struct sdt_error *note_queue_flush(struct note_queue *queue, const struct trace_sink *sink,
				   uint64_t time_ns);
