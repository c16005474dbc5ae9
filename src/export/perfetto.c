/*
 * Perfetto's trace: a run of packets, each a track's descriptor or an event on a track. A slice is
 * known only at its end, so packets are out of order; Perfetto sorts them as it loads the file.
 */
#include "export/perfetto_samples.h"
#include "export/protobuf.h"
#include "export/timeline.h"
#include "views/print/render.h"

/* Field numbers, from protos/perfetto/trace/ in Perfetto's source. */
enum {
	SNAPSHOT_CLOCK = 1,
	SNAPSHOT_PRIMARY_CLOCK = 2,

	SNAPSHOT_CLOCK_ID = 1,
	SNAPSHOT_CLOCK_TIMESTAMP = 2,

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
	EVENT_FLOW_ID = 47,
	EVENT_TERMINATING_FLOW_ID = 48,

	ANNOTATION_BOOL = 2,
	ANNOTATION_UINT = 3,
	ANNOTATION_INT = 4,
	ANNOTATION_DOUBLE = 5,
	ANNOTATION_STRING = 6,
	ANNOTATION_POINTER = 7,
	ANNOTATION_NAME = 10,
	ANNOTATION_ARRAY_VALUE = 12,
};

enum event_type {
	SLICE_BEGIN = 1,
	SLICE_END = 2,
	INSTANT = 3,
};

#define LOSS_UUID 1
#define RESTART_UUID 2
#define FIRST_TRACK_UUID 3
#define FIRST_PROCESS_UUID (UINT64_C(1) << 40)

struct perfetto {
	struct timeline timeline;
	struct profile samples; /* the stacks that have been written */
	struct output_buffer *output;
	struct buf *out;
	size_t packet, body; /* where the open ones start */
	uint64_t flow_count;
	bool has_loss_track, has_restart_track;
};

static void open_packet(struct perfetto *perfetto, uint32_t field)
{
	perfetto->packet = protobuf_open(perfetto->out, TRACE_PACKET);
	protobuf_number(perfetto->out, PACKET_SEQUENCE_ID, 1);
	perfetto->body = protobuf_open(perfetto->out, field);
}

static struct sdt_error *close_packet(struct perfetto *perfetto)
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

static void put_clock(struct buf *out, enum builtin_clock clock, uint64_t time_ns)
{
	size_t start = protobuf_open(out, SNAPSHOT_CLOCK);

	protobuf_number(out, SNAPSHOT_CLOCK_ID, clock);
	protobuf_number(out, SNAPSHOT_CLOCK_TIMESTAMP, time_ns);
	protobuf_close(out, start);
}

/* Without this, Perfetto would take the times for CLOCK_BOOTTIME's. */
static struct sdt_error *put_clocks(struct perfetto *perfetto, const struct trace_header *header)
{
	open_packet(perfetto, PACKET_CLOCK_SNAPSHOT);
	put_clock(perfetto->out, BUILTIN_CLOCK_MONOTONIC, header->start_ns);
	put_clock(perfetto->out, BUILTIN_CLOCK_REALTIME, header->wall_ns);
	protobuf_number(perfetto->out, SNAPSHOT_PRIMARY_CLOCK, BUILTIN_CLOCK_MONOTONIC);
	return close_packet(perfetto);
}

static uint64_t uuid_of(const struct track *track)
{
	return FIRST_TRACK_UUID + (uint64_t)track->index;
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
	return close_packet(perfetto);
}

static struct sdt_error *put_track(void *context, const struct track *track)
{
	const struct trace_thread *thread = &track->thread;
	struct perfetto *perfetto = context;
	struct buf *out = perfetto->out;

	if (track->kind == TRACK_OF_THREAD)
		TRY(put_process(perfetto, thread));
	open_descriptor(perfetto, uuid_of(track));
	if (track->kind == TRACK_OF_OVERLAPS) {
		protobuf_number(out, TRACK_PARENT_UUID, FIRST_PROCESS_UUID + (uint64_t)thread->pid);
		protobuf_string(out, TRACK_NAME, "overlapping calls");
	} else if (track->kind == TRACK_OF_WAITS) {
		protobuf_number(out, TRACK_PARENT_UUID, uuid_of(track->owner));
		protobuf_string(out, TRACK_NAME, "waits");
	} else {
		size_t start = protobuf_open(out, TRACK_THREAD);

		protobuf_number(out, THREAD_PID, (uint64_t)thread->pid);
		protobuf_number(out, THREAD_TID, (uint64_t)thread->tid);
		protobuf_string(out, THREAD_NAME, thread->comm);
		protobuf_close(out, start);
	}
	return close_packet(perfetto);
}

static void put_scalar(struct buf *out, enum value_type type, const struct value *value)
{
	if (value->state != VALUE_PRESENT || (value_type_is_buffer(type) && type != TYPE_STR)) {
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

/* An array without elements is the text "[]", as an annotation must have some value. */
static void annotate(struct buf *out, const struct annotation *annotation)
{
	const struct value *value = &annotation->value;
	enum value_type type = annotation->type;
	uint32_t count = value_type_is_array(type) && value->state == VALUE_PRESENT
				 ? value_element_count(type, value)
				 : 0;
	size_t start = protobuf_open(out, EVENT_ANNOTATION);

	protobuf_string(out, ANNOTATION_NAME, annotation->name);
	if (!count)
		put_scalar(out, type, value);
	for (uint32_t i = 0; i < count; i++) {
		struct value element = value_element(type, value, i);
		size_t item = protobuf_open(out, ANNOTATION_ARRAY_VALUE);

		put_scalar(out, value_type_element(type), &element);
		protobuf_close(out, item);
	}
	protobuf_close(out, start);
}

static void annotate_number(struct buf *out, const char *name, uint64_t number)
{
	annotate(out, &(struct annotation){ name, TYPE_U64, { .u = number } });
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
	protobuf_number(perfetto->out, PACKET_CLOCK_ID, BUILTIN_CLOCK_MONOTONIC);
	protobuf_close(perfetto->out, perfetto->packet);
	return output_buffer_flush_if_full(perfetto->output);
}

static struct sdt_error *put_hit(struct perfetto *perfetto, enum event_type type,
				 const struct mark *mark)
{
	open_event(perfetto, type, uuid_of(mark->track), mark->event->hit.site->provider,
		   mark->name);
	timeline_annotate(&perfetto->timeline, mark, annotate, perfetto->out);
	return close_event(perfetto, mark->event->time_ns);
}

static struct sdt_error *put_slice(void *context, const struct mark *mark)
{
	TRY(put_hit(context, SLICE_BEGIN, mark));
	open_event(context, SLICE_END, uuid_of(mark->track), "", "");
	return close_event(context, mark->call->end->time_ns);
}

static struct sdt_error *put_instant(void *context, const struct mark *mark)
{
	return put_hit(context, INSTANT, mark);
}

/* A flow leads from an instant on the waker's thread to one at the end of the wait. */
static struct sdt_error *put_wake(struct perfetto *perfetto, const struct mark *mark)
{
	const struct trace_event *event = mark->event;
	const struct track *waker;

	TRY(timeline_track(&perfetto->timeline, &event->wait.waker, &waker));
	open_event(perfetto, INSTANT, uuid_of(waker), "sdt.wake", "wakes");
	annotate_number(perfetto->out, "tid", (uint64_t)mark->track->thread.tid);
	protobuf_fixed64(perfetto->out, EVENT_FLOW_ID, ++perfetto->flow_count);
	TRY(close_event(perfetto, event->time_ns));
	open_event(perfetto, INSTANT, uuid_of(mark->track->owner), "sdt.wake", "woken");
	annotate_number(perfetto->out, "waker_tid", (uint64_t)waker->thread.tid);
	protobuf_fixed64(perfetto->out, EVENT_TERMINATING_FLOW_ID, perfetto->flow_count);
	return close_event(perfetto, event->time_ns);
}

static struct sdt_error *put_wait(void *context, const struct mark *mark)
{
	const struct trace_wait *wait = &mark->event->wait;

	open_event(context, SLICE_BEGIN, uuid_of(mark->track), "sdt.wait", mark->name);
	TRY(close_event(context, wait->since_ns));
	open_event(context, SLICE_END, uuid_of(mark->track), "", "");
	TRY(close_event(context, mark->event->time_ns));
	return wait->kind == WAIT_BLOCKED && wait->waker.tid >= 0 ? put_wake(context, mark) : NULL;
}

static struct sdt_error *need_track(struct perfetto *perfetto, bool *exists, uint64_t uuid,
				    const char *name)
{
	if (*exists)
		return NULL;
	*exists = true;
	open_descriptor(perfetto, uuid);
	protobuf_string(perfetto->out, TRACK_NAME, name);
	return close_packet(perfetto);
}

static struct sdt_error *put_loss(struct perfetto *perfetto, const struct trace_event *event)
{
	AUTO(buf) name = { 0 };

	TRY(need_track(perfetto, &perfetto->has_loss_track, LOSS_UUID, "losses"));
	timeline_loss_name(&name, &event->loss);
	TRY(buf_check(&name));
	open_event(perfetto, INSTANT, LOSS_UUID, LOSS_CATEGORY, buf_text(&name));
	annotate_number(perfetto->out, "until_ns", event->loss.until_ns);
	annotate_text(annotate, perfetto->out, "reason",
		      event->loss.reason ? event->loss.reason : "");
	return close_event(perfetto, event->time_ns);
}

static struct sdt_error *put_restart(struct perfetto *perfetto, const struct trace_event *event)
{
	TRY(need_track(perfetto, &perfetto->has_restart_track, RESTART_UUID, "restarts"));
	open_event(perfetto, INSTANT, RESTART_UUID, RESTART_CATEGORY, "restart");
	annotate_text(annotate, perfetto->out, "target", event->restarted);
	return close_event(perfetto, event->time_ns);
}

static struct sdt_error *perfetto_open(struct export *export)
{
	static const struct timeline_painter painter = { put_track, put_slice, put_instant,
							 put_wait };
	struct perfetto *perfetto = export->state;

	perfetto->output = export->output;
	perfetto->out = &export->output->buf;
	timeline_init(&perfetto->timeline, export, &painter, perfetto);
	return profile_init(&perfetto->samples, export, WEIGHT_CPU, true);
}

static struct sdt_error *perfetto_put(struct export *export, const struct trace_event *event)
{
	struct perfetto *perfetto = export->state;
	const struct track *track;

	if (event->type == TRACE_HEADER)
		return put_clocks(perfetto, event->header);
	if (event->type == TRACE_LOST)
		return put_loss(perfetto, event);
	if (event->type == TRACE_RESTART)
		return put_restart(perfetto, event);
	if (!export_wants(event, TRACE_SAMPLE))
		return timeline_put(&perfetto->timeline, event);
	TRY(timeline_track(&perfetto->timeline, &event->thread, &track));
	return perfetto_put_sample(&perfetto->samples, event, &track->thread);
}

static void perfetto_close(void *state)
{
	struct perfetto *perfetto = state;

	timeline_release(&perfetto->timeline);
	profile_release(&perfetto->samples);
}

const struct export_format perfetto_format = {
	.name = "perfetto",
	.is_binary = true,
	.state_size = sizeof(struct perfetto),
	.open = perfetto_open,
	.put = perfetto_put,
	.close = perfetto_close,
};
