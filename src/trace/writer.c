#include "trace/writer.h"

#include <inttypes.h>
#include <stdio.h>

#include "trace/encoder.h"

/* The bytes of warnings that each rotated file repeats. */
#define WARNINGS_SIZE_MAX ((size_t)256 * 1024)

struct trace_writer {
	int fd;
	char *name;
	bool compress;
	struct encoder *encoder; /* NULL until the header */
	uint64_t time_ns;	 /* the latest so far */

	/* What the next file starts with. */
	struct trace_header header;
	VEC(struct trace_event) preamble; /* sites, pairs and warnings */
	struct arena warnings;
	size_t warnings_size;
	uint64_t warnings_left_out;
};

static struct sdt_error *aim(struct trace_writer *writer, int fd, const char *name)
{
	char *copy = strdup(name);

	TRY_ALLOC(copy);
	free(writer->name);
	writer->name = copy;
	writer->fd = fd;
	return NULL;
}

struct sdt_error *trace_writer_new(int fd, const char *name, bool compress,
				   struct trace_writer **writer)
{
	AUTO_PTR(trace_writer) made = calloc(1, sizeof(*made));

	TRY_ALLOC(made);
	made->compress = compress;
	TRY(aim(made, fd, name));
	*writer = TAKE(made);
	return NULL;
}

void trace_writer_free(struct trace_writer *writer)
{
	if (!writer)
		return;
	encoder_free(writer->encoder);
	vec_free(&writer->preamble);
	arena_release(&writer->warnings);
	free(writer->name);
	free(writer);
}

static struct sdt_error *start_file(struct trace_writer *writer)
{
	const struct trace_header *header = &writer->header;

	encoder_free(TAKE(writer->encoder));
	TRY(encoder_new(writer->fd, writer->name, writer->compress, header->cpu_count,
			&writer->encoder));
	evtr_writer_advance(writer->encoder->evtr, writer->time_ns);
	TRY(ENCODE(writer->encoder, RECORD_VERSION, NUMBER(TRACE_VERSION), TEXT("little")));
	if (header->engine)
		TRY(ENCODE(writer->encoder, RECORD_RECORDER, TEXT(header->engine),
			   NUMBER(header->has_waits)));
	if (header->sample_hz)
		TRY(ENCODE(writer->encoder, RECORD_SAMPLER, NUMBER(header->sample_hz)));
	if (header->match)
		TRY(ENCODE(writer->encoder, RECORD_MATCH, TEXT(header->match)));
	if (header->secret_words)
		TRY(ENCODE(writer->encoder, RECORD_SECRET_WORDS, TEXT(header->secret_words)));
	if (header->statements)
		TRY(ENCODE(writer->encoder, RECORD_STATEMENTS, TEXT(header->statements)));
	if (header->rotates)
		TRY(ENCODE(writer->encoder, RECORD_ROTATES, NUMBER(true)));
	return ENCODE(writer->encoder, RECORD_HEADER, TEXT(header->sdt_version), TEXT(header->arch),
		      TEXT(header->host), TEXT(header->kernel), NUMBER(header->cpu_count),
		      TEXT("monotonic"), NUMBER(header->start_ns), NUMBER(header->wall_ns),
		      NUMBER(header->part), TEXT(header->command_line));
}

static struct sdt_error *encode_end(struct encoder *encoder, const char *reason)
{
	const struct trace_totals *totals = &encoder->totals;

	TRY(ENCODE(encoder, RECORD_END, NUMBER(totals->hits), NUMBER(totals->lost_hits),
		   NUMBER(totals->lost_process_events), NUMBER(totals->unavailable_values),
		   NUMBER(totals->truncated_values), NUMBER(totals->cut_stacks), TEXT(reason)));
	return evtr_writer_flush(encoder->evtr);
}

#define ENCODE_PROCESS(encoder, kind, event, ...)                                                  \
	ENCODE(encoder, kind, NUMBER((event)->cpu), NUMBER((event)->thread.pid),                   \
	       NUMBER((event)->thread.tid), TEXT((event)->thread.comm), __VA_ARGS__)

static struct sdt_error *encode_wait(struct encoder *encoder, const struct trace_event *event)
{
	const struct trace_wait *wait = &event->wait;

	if (wait->kind != WAIT_BLOCKED)
		return ENCODE_PROCESS(
			encoder, wait->kind == WAIT_RUNNABLE ? RECORD_RUNNABLE : RECORD_LEFT_OUT,
			event, NUMBER(wait->since_ns));
	if (wait->waker.tid < 0)
		return ENCODE_PROCESS(encoder, RECORD_ASLEEP, event, NUMBER(wait->since_ns),
				      TEXT(wait->syscall), TEXT(wake_source_name(wait->source)),
				      NUMBER(wait->goes_on));
	return ENCODE_PROCESS(encoder, RECORD_BLOCKED, event, NUMBER(wait->since_ns),
			      TEXT(wait->syscall), NUMBER(wait->waker.pid), NUMBER(wait->waker.tid),
			      TEXT(wait->waker.comm));
}

static struct sdt_error *encode_pair(struct encoder *encoder, const struct trace_pair *pair)
{
	const struct pair_item *item;

	for (size_t i = 0; (item = pair_item_at(i)); i++) {
		const char *value = pair_item_of(pair, item);

		if (item->is_detail && value && *value)
			TRY(ENCODE(encoder, RECORD_PAIR_DETAIL, TEXT(item->name), TEXT(value)));
	}
	if (pair->recursive)
		TRY(ENCODE(encoder, RECORD_PAIR_DETAIL, TEXT("recursive"), TEXT("")));
	return ENCODE(encoder, RECORD_PAIR, NUMBER(pair->id), TEXT(pair->name), TEXT(pair->begin),
		      TEXT(pair->ends), TEXT(pair->failing_ends), TEXT(pair->identity),
		      TEXT(pair->key), NUMBER(pair->normalize), TEXT(pair->done),
		      TEXT(pair->undone_name));
}

static struct sdt_error *encode_other(struct encoder *encoder, const struct trace_event *event)
{
	switch (event->type) {
	case TRACE_SITE:
		return encode_site(encoder, event->site);
	case TRACE_LOST:
		return ENCODE(encoder,
			      event->loss.kind == LOSS_SAMPLES ? RECORD_LOST_SAMPLES : RECORD_LOST,
			      NUMBER(event->cpu), TEXT(loss_kind_name(event->loss.kind)),
			      NUMBER(event->loss.count), NUMBER(event->loss.until_ns),
			      TEXT(event->loss.reason));
	case TRACE_FORK:
		return ENCODE_PROCESS(encoder, RECORD_FORK, event, NUMBER(event->child_pid));
	case TRACE_EXEC:
		return ENCODE_PROCESS(encoder, RECORD_EXEC, event, TEXT(event->exec_path));
	case TRACE_RENAME:
		return ENCODE_PROCESS(encoder, RECORD_RENAME, event, TEXT(event->old_comm));
	case TRACE_EXIT:
		return ENCODE_PROCESS(encoder, RECORD_EXIT, event,
				      TEXT(exit_kind_name(event->exit.kind)),
				      NUMBER(event->exit.number));
	case TRACE_NOTE:
		return ENCODE(encoder, RECORD_NOTE, NUMBER(event->note.is_warning),
			      TEXT(event->note.text));
	case TRACE_END:
		return encode_end(encoder, event->end.reason);
	case TRACE_THREAD_END:
		return ENCODE_PROCESS(encoder, RECORD_THREAD_END, event);
	case TRACE_WAIT:
		return encode_wait(encoder, event);
	case TRACE_SAMPLE:
		return encode_sample(encoder, event);
	case TRACE_PAIR:
		return encode_pair(encoder, event->pair);
	case TRACE_RESTART:
		return ENCODE(encoder, RECORD_RESTART, TEXT(event->restarted));
	case TRACE_OMITTED:
		return ENCODE(encoder, RECORD_OMITTED, TEXT(event->omitted.pair),
			      NUMBER(event->omitted.slower_than_ns), NUMBER(event->omitted.calls),
			      NUMBER(event->omitted.total_ns), NUMBER(event->thread.pid),
			      NUMBER(event->thread.tid));
	case TRACE_HEADER:
	case TRACE_HIT:
		break;
	}
	return error_new(ERROR_FAILED, "a trace has only one header");
}

static inline struct sdt_error *encode(struct encoder *encoder, const struct trace_event *event)
{
	uint8_t cpu = encoder_cpu_byte(encoder, event->cpu);

	encoder->cpu = cpu == EVTR_NO_CPU ? 0 : cpu;
	TRY(encoder_forget_if_full(encoder));
	if (unlikely(!evtr_writer_advance(encoder->evtr, event->time_ns)))
		TRY(ENCODE(encoder, RECORD_TRUE_TIME, NUMBER(event->time_ns)));
	TRY(likely(event->type == TRACE_HIT) ? encode_hit(encoder, event)
					     : encode_other(encoder, event));
	trace_totals_add(&encoder->totals, event);
	return NULL;
}

static struct sdt_error *keep_warning(struct trace_writer *writer, struct trace_event event)
{
	writer->warnings_size += sizeof(event) + strlen(event.note.text);
	if (writer->warnings_size > WARNINGS_SIZE_MAX) {
		writer->warnings_left_out++;
		return NULL;
	}
	TRY_ALLOC(event.note.text = arena_strdup(&writer->warnings, event.note.text));
	return vec_push(&writer->preamble, event);
}

struct sdt_error *trace_writer_put(struct trace_writer *writer, const struct trace_event *event)
{
	writer->time_ns = MAX(writer->time_ns, event->time_ns);
	if (unlikely(!writer->encoder)) {
		if (event->type != TRACE_HEADER)
			return error_new(ERROR_FAILED, "%s has no header", writer->name);
		writer->header = *event->header;
		return start_file(writer);
	}
	TRY(encode(writer->encoder, event));
	if (event->type == TRACE_SITE || event->type == TRACE_PAIR)
		return vec_push(&writer->preamble, *event);
	if (event->type == TRACE_NOTE && event->note.is_warning)
		return keep_warning(writer, *event);
	return NULL;
}

struct sdt_error *trace_writer_flush(struct trace_writer *writer)
{
	return writer->encoder ? evtr_writer_flush(writer->encoder->evtr) : NULL;
}

uint64_t trace_writer_size(const struct trace_writer *writer)
{
	return writer->encoder ? evtr_writer_size(writer->encoder->evtr) : 0;
}

static struct sdt_error *repeat_preamble(struct trace_writer *writer)
{
	char text[96];

	vec_each(event, &writer->preamble)
		TRY(encode(writer->encoder, event));
	if (!writer->warnings_left_out)
		return NULL;
	snprintf(text, sizeof(text), "%" PRIu64 " more warnings are only in earlier files",
		 writer->warnings_left_out);
	return ENCODE(writer->encoder, RECORD_NOTE, NUMBER(true), TEXT(text));
}

struct sdt_error *trace_writer_rotate(struct trace_writer *writer, int fd, const char *name)
{
	TRY(trace_writer_put(writer, &(struct trace_event){
					     .type = TRACE_END,
					     .time_ns = writer->time_ns,
					     .end.reason = "the recording goes on in the next file",
				     }));
	TRY(aim(writer, fd, name));
	writer->header.part++;
	TRY(start_file(writer));
	TRY(repeat_preamble(writer));
	return trace_writer_flush(writer);
}
