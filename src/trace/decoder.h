/* The inside of a trace reader, which reader.c and decode_record.c share. */
#pragma once

#include "trace/catalog.h"
#include "trace/reader.h"

#define UNKNOWN_THREAD ((struct trace_thread){ .pid = -1, .tid = -1 })

/* The fields of a record or a hit that can come in pieces. */
#define PIECES_MAX ARGS_MAX

struct trace_reader {
	struct evtr_reader *evtr;
	enum stage {
		BEFORE_VERSION,
		BEFORE_HEADER,
		IN_BODY,
		AFTER_END,
	} stage;
	struct trace_header header;
	struct catalog catalog;
	uint32_t pair_count;
	struct trace_totals totals;
	struct trace_event event;
	bool has_event;

	/* What earlier records said of the next event, or of the next record's texts. */
	const struct trace_stack *stack;
	struct trace_pair pair_details; /* NULL where there is none */
	bool has_true_time;
	uint64_t true_time;
	struct buf pieces[PIECES_MAX];
	bool has_pieces;

	/* Who is running, for each value of a record's CPU byte. */
	struct cpu_context {
		int32_t cpu;
		struct trace_thread thread;
	} contexts[EVTR_NO_CPU + 1];
	uint8_t kinds[EVTR_ID_MAX + 1]; /* of each format: its enum record_kind + 1, or 0 */
};

static inline ERROR_RESULT damage(const struct trace_reader *reader, const char *cause)
{
	return catalog_damage(&reader->catalog, cause);
}

/* Makes the record at hand an event, with no CPU and no thread yet. */
static inline struct trace_event *give(struct trace_reader *reader, enum trace_event_type type)
{
	reader->has_event = true;
	reader->event.type = type;
	reader->event.cpu = -1;
	reader->event.thread = UNKNOWN_THREAD;
	return &reader->event;
}

static inline struct trace_thread thread_of(uint64_t pid, uint64_t tid, const char *comm)
{
	struct trace_thread thread = { MAX((int32_t)pid, -1), MAX((int32_t)tid, -1), "" };

	memccpy(thread.comm, comm, 0, COMM_SIZE - 1);
	return thread;
}

static inline struct trace_event *give_in(struct trace_reader *reader, enum trace_event_type type,
					  const struct cpu_context *context)
{
	struct trace_event *event = give(reader, type);

	event->cpu = context->cpu;
	event->thread = context->thread;
	return event;
}

/* Any record but a hit. It may give an event, or only add to what the reader knows. */
struct sdt_error *decode_record(struct trace_reader *reader, enum record_kind kind,
				const union record_field *fields);
