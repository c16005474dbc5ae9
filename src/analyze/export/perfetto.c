/*
 * Perfetto's trace: a run of packets, each a track's descriptor or an event on a track. A slice is
 * known only at its end, so packets are out of order; Perfetto sorts them as it loads the file.
 */
#include "analyze/export/protobuf.h"
#include "analyze/export/timeline.h"
#include "analyze/print/render.h"

/* Field numbers, from protos/perfetto/trace/ in Perfetto's source. */
enum {
	TRACE_PACKET = 1,

	PACKET_TIMESTAMP = 8,
	PACKET_SEQUENCE_ID = 10,
	PACKET_TRACK_EVENT = 11,
	PACKET_TRACK_DESCRIPTOR = 60,

	TRACK_UUID = 1,
	TRACK_NAME = 2,
	TRACK_PROCESS = 3,
	TRACK_THREAD = 4,
	TRACK_PARENT_UUID = 5,

	PROCESS_PID = 1,
	PROCESS_NAME = 6,

	THREAD_PID = 1,
	THREAD_TID = 2,
	THREAD_NAME = 5,

	EVENT_ANNOTATION = 4,
	EVENT_TYPE = 9,
	EVENT_TRACK_UUID = 11,
	EVENT_CATEGORY = 22,
	EVENT_NAME = 23,

	ANNOTATION_BOOL = 2,
	ANNOTATION_UINT = 3,
	ANNOTATION_INT = 4,
	ANNOTATION_DOUBLE = 5,
	ANNOTATION_STRING = 6,
	ANNOTATION_POINTER = 7,
	ANNOTATION_NAME = 10,
};

enum event_type {
	SLICE_BEGIN = 1,
	SLICE_END = 2,
	INSTANT = 3,
};

#define LOSS_UUID 1
#define FIRST_TRACK_UUID 2
#define FIRST_PROCESS_UUID (UINT64_C(1) << 40)

struct perfetto {
	struct timeline *timeline;
	struct output_buffer *output;
	struct buf *out, name;
	size_t packet, body; /* where the open ones start */
	bool has_loss_track;
};

static void open_packet(struct perfetto *perfetto, uint32_t field)
{
	perfetto->packet = protobuf_open(perfetto->out, TRACE_PACKET);
	protobuf_number(perfetto->out, PACKET_SEQUENCE_ID, 1);
	perfetto->body = protobuf_open(perfetto->out, field);
}

static struct sdt_error *close_descriptor(struct perfetto *perfetto)
{
	protobuf_close(perfetto->out, perfetto->body);
	protobuf_close(perfetto->out, perfetto->packet);
	return output_buffer_flush_if_full(perfetto->output);
}

static void open_descriptor(struct perfetto *perfetto, uint64_t uuid)
{
	open_packet(perfetto, PACKET_TRACK_DESCRIPTOR);
	protobuf_number(perfetto->out, TRACK_UUID, uuid);
}

static struct sdt_error *put_process(struct perfetto *perfetto, const struct trace_thread *thread)
{
	size_t start;

	open_descriptor(perfetto, FIRST_PROCESS_UUID + (uint64_t)thread->pid);
	start = protobuf_open(perfetto->out, TRACK_PROCESS);
	protobuf_number(perfetto->out, PROCESS_PID, (uint64_t)thread->pid);
	if (thread->pid == thread->tid)
		protobuf_string(perfetto->out, PROCESS_NAME, thread->comm);
	protobuf_close(perfetto->out, start);
	return close_descriptor(perfetto);
}

static struct sdt_error *put_track(void *context, const struct track *track)
{
	const struct trace_thread *thread = &track->thread;
	struct perfetto *perfetto = context;
	struct buf *out = perfetto->out;

	if (!track->is_side)
		TRY(put_process(perfetto, thread));
	open_descriptor(perfetto, FIRST_TRACK_UUID + (uint64_t)track->index);
	if (track->is_side) {
		protobuf_number(out, TRACK_PARENT_UUID, FIRST_PROCESS_UUID + (uint64_t)thread->pid);
		protobuf_string(out, TRACK_NAME, "overlapping calls");
	} else {
		size_t start = protobuf_open(out, TRACK_THREAD);

		protobuf_number(out, THREAD_PID, (uint64_t)thread->pid);
		protobuf_number(out, THREAD_TID, (uint64_t)thread->tid);
		protobuf_string(out, THREAD_NAME, thread->comm);
		protobuf_close(out, start);
	}
	return close_descriptor(perfetto);
}

static void put_value(struct buf *out, enum value_type type, const struct value *value)
{
	if (value->state != VALUE_PRESENT || type == TYPE_BYTES) {
		size_t start = protobuf_open(out, ANNOTATION_STRING);

		print_value_text(out, type, value);
		protobuf_close(out, start);
	} else if (type == TYPE_STR) {
		protobuf_text(out, ANNOTATION_STRING, value->bytes, value->size);
	} else if (value_type_is_float(type)) {
		protobuf_double(out, ANNOTATION_DOUBLE, value->f);
	} else {
		protobuf_number(out,
				type == TYPE_BOOL	     ? ANNOTATION_BOOL
				: value_type_is_signed(type) ? ANNOTATION_INT
				: type <= TYPE_U64	     ? ANNOTATION_UINT
							     : ANNOTATION_POINTER,
				value->u);
	}
}

static void annotate(struct buf *out, const char *name, enum value_type type,
		     const struct value *value)
{
	size_t start = protobuf_open(out, EVENT_ANNOTATION);

	protobuf_string(out, ANNOTATION_NAME, name);
	put_value(out, type, value);
	protobuf_close(out, start);
}

static void annotate_text(struct buf *out, const char *name, const char *text)
{
	annotate(out, name, TYPE_STR,
		 &(struct value){ .bytes = text, .size = (uint32_t)strlen(text) });
}

static void put_arguments(struct perfetto *perfetto, const struct trace_hit *hit,
			  const char *prefix)
{
	struct buf *out = perfetto->out, *name = &perfetto->name;

	for (uint8_t i = 0; i < hit->site->argument_count; i++) {
		const struct argument *argument = &hit->site->arguments[i];

		annotate(out, annotation_name(name, prefix, argument->name, false), argument->type,
			 &hit->values[i]);
		if (hit->values[i].truncated)
			annotate(out, annotation_name(name, prefix, argument->name, true),
				 TYPE_BOOL, &(struct value){ .u = true });
	}
}

/* The end of a slice has neither name nor category. */
static void open_event(struct perfetto *perfetto, enum event_type type, uint64_t uuid,
		       const char *category, const char *name)
{
	open_packet(perfetto, PACKET_TRACK_EVENT);
	protobuf_number(perfetto->out, EVENT_TYPE, type);
	protobuf_number(perfetto->out, EVENT_TRACK_UUID, uuid);
	if (type != SLICE_END) {
		protobuf_string(perfetto->out, EVENT_CATEGORY, category);
		protobuf_string(perfetto->out, EVENT_NAME, name);
	}
}

static struct sdt_error *close_event(struct perfetto *perfetto, uint64_t time_ns)
{
	protobuf_close(perfetto->out, perfetto->body);
	protobuf_number(perfetto->out, PACKET_TIMESTAMP, time_ns);
	protobuf_close(perfetto->out, perfetto->packet);
	return output_buffer_flush_if_full(perfetto->output);
}

static struct sdt_error *put_slice(void *context, const struct track *track,
				   const struct call *call, const char *name)
{
	uint64_t uuid = FIRST_TRACK_UUID + (uint64_t)track->index;
	struct perfetto *perfetto = context;

	open_event(perfetto, SLICE_BEGIN, uuid, call->begin->hit.site->provider, name);
	put_arguments(perfetto, &call->begin->hit, "");
	put_arguments(perfetto, &call->end->hit, END_PREFIX);
	TRY(close_event(perfetto, call->begin->time_ns));
	open_event(perfetto, SLICE_END, uuid, "", "");
	return close_event(perfetto, call->end->time_ns);
}

static struct sdt_error *put_instant(void *context, const struct track *track,
				     const struct trace_event *hit, const char *unpaired)
{
	struct perfetto *perfetto = context;

	open_event(perfetto, INSTANT, FIRST_TRACK_UUID + (uint64_t)track->index,
		   hit->hit.site->provider, hit->hit.site->probe);
	put_arguments(perfetto, &hit->hit, "");
	if (unpaired)
		annotate_text(perfetto->out, UNPAIRED_ANNOTATION, unpaired);
	return close_event(perfetto, hit->time_ns);
}

static struct sdt_error *put_loss(struct perfetto *perfetto, const struct trace_event *event)
{
	AUTO(buf) name = { 0 };

	if (!perfetto->has_loss_track) {
		open_descriptor(perfetto, LOSS_UUID);
		protobuf_string(perfetto->out, TRACK_NAME, "losses");
		TRY(close_descriptor(perfetto));
		perfetto->has_loss_track = true;
	}
	timeline_loss_name(&name, &event->loss);
	TRY(buf_check(&name));
	open_event(perfetto, INSTANT, LOSS_UUID, LOSS_CATEGORY, buf_text(&name));
	annotate(perfetto->out, "until_ns", TYPE_U64, &(struct value){ .u = event->loss.until_ns });
	annotate_text(perfetto->out, "reason", event->loss.reason ? event->loss.reason : "");
	return close_event(perfetto, event->time_ns);
}

static struct sdt_error *perfetto_open(struct report_options *options, struct output_buffer *output,
				       void **exporter)
{
	static const struct timeline_painter painter = { put_track, put_slice, put_instant };
	struct perfetto *perfetto = calloc(1, sizeof(*perfetto));

	TRY_ALLOC(*exporter = perfetto);
	perfetto->output = output;
	perfetto->out = &output->buf;
	return timeline_new(options, &painter, perfetto, &perfetto->timeline);
}

static struct sdt_error *perfetto_put(void *exporter, const struct trace_event *event)
{
	struct perfetto *perfetto = exporter;

	if (event->type == TRACE_LOST)
		TRY(put_loss(perfetto, event));
	return timeline_put(perfetto->timeline, event);
}

static struct sdt_error *perfetto_finish(void *exporter)
{
	struct perfetto *perfetto = exporter;

	TRY(timeline_finish(perfetto->timeline));
	TRY(buf_check(&perfetto->name));
	return output_buffer_flush(perfetto->output);
}

static void perfetto_close(void *exporter)
{
	struct perfetto *perfetto = exporter;

	timeline_free(perfetto->timeline);
	buf_release(&perfetto->name);
	free(perfetto);
}

const struct export_format perfetto_format = {
	.name = "perfetto",
	.is_binary = true,
	.draws_calls = true,
	.open = perfetto_open,
	.put = perfetto_put,
	.finish = perfetto_finish,
	.close = perfetto_close,
};
