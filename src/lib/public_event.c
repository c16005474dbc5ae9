/* struct sdt_event is never defined: it is struct trace_event under another name. */
#include <stdio.h>

#include "base/labels.h"
#include "sdt/trace.h"
#include "trace/event.h"

static const struct trace_event *inner(const struct sdt_event *event)
{
	return (const struct trace_event *)event;
}

static bool is(const struct sdt_event *event, enum trace_event_type type)
{
	return inner(event)->type == type;
}

static const struct trace_site *site_of(const struct sdt_event *event)
{
	if (is(event, TRACE_HIT))
		return inner(event)->hit.site;
	return is(event, TRACE_SITE) ? inner(event)->site : NULL;
}

static const struct argument *argument_of(const struct sdt_event *event, size_t index)
{
	return index < sdt_event_arg_count(event) ? &site_of(event)->arguments[index] : NULL;
}

/* NULL unless it is of that kind. */
static const struct value *value_of(const struct sdt_event *event, size_t index,
				    enum sdt_value_kind kind)
{
	return sdt_event_arg_kind(event, index) == kind ? &inner(event)->hit.values[index] : NULL;
}

static const struct trace_stack *stack_of(const struct sdt_event *event)
{
	return is(event, TRACE_HIT) ? inner(event)->hit.stack : NULL;
}

static struct trace_frame frame_of(const struct sdt_event *event, size_t index)
{
	return index < sdt_event_frame_count(event) ? stack_of(event)->frames[index]
						    : (struct trace_frame){ 0 };
}

static int32_t exit_number(const struct sdt_event *event, enum exit_kind kind)
{
	return is(event, TRACE_EXIT) && inner(event)->exit.kind == kind ? inner(event)->exit.number
									: -1;
}

enum sdt_event_type sdt_event_get_type(const struct sdt_event *event)
{
	static const enum sdt_event_type types[] = {
		[TRACE_SITE] = SDT_EVENT_SITE,	    [TRACE_HIT] = SDT_EVENT_HIT,
		[TRACE_LOST] = SDT_EVENT_LOST_HITS, [TRACE_FORK] = SDT_EVENT_FORK,
		[TRACE_EXEC] = SDT_EVENT_EXEC,	    [TRACE_RENAME] = SDT_EVENT_RENAME,
		[TRACE_EXIT] = SDT_EVENT_EXIT,	    [TRACE_NOTE] = SDT_EVENT_NOTE,
		[TRACE_END] = SDT_EVENT_END,
	};

	if (is(event, TRACE_LOST) && inner(event)->loss.kind == LOSS_PROCESS_EVENTS)
		return SDT_EVENT_LOST_PROCESS_EVENTS;
	if (is(event, TRACE_LOST) && inner(event)->loss.kind == LOSS_SAMPLES)
		return 0;
	if (is(event, TRACE_NOTE) && inner(event)->note.is_warning)
		return SDT_EVENT_WARNING;
	return inner(event)->type < ARRAY_SIZE(types) ? types[inner(event)->type] : 0;
}

uint64_t sdt_event_time_ns(const struct sdt_event *event)
{
	return inner(event)->time_ns;
}

int32_t sdt_event_cpu(const struct sdt_event *event)
{
	return inner(event)->cpu;
}

int32_t sdt_event_pid(const struct sdt_event *event)
{
	return inner(event)->thread.pid;
}

int32_t sdt_event_tid(const struct sdt_event *event)
{
	return inner(event)->thread.tid;
}

const char *sdt_event_comm(const struct sdt_event *event)
{
	return *inner(event)->thread.comm ? inner(event)->thread.comm : NULL;
}

int32_t sdt_event_site(const struct sdt_event *event)
{
	return site_of(event) ? (int32_t)site_of(event)->id : -1;
}

const char *sdt_event_probe(const struct sdt_event *event)
{
	return site_of(event) ? site_of(event)->probe : NULL;
}

const char *sdt_event_binary(const struct sdt_event *event)
{
	return site_of(event) ? site_of(event)->binary : NULL;
}

size_t sdt_event_arg_count(const struct sdt_event *event)
{
	return site_of(event) ? site_of(event)->argument_count : 0;
}

const char *sdt_event_arg_name(const struct sdt_event *event, size_t index)
{
	return argument_of(event, index) ? argument_of(event, index)->name : NULL;
}

const char *sdt_event_arg_type(const struct sdt_event *event, size_t index)
{
	return argument_of(event, index) ? value_type_name(argument_of(event, index)->type) : NULL;
}

enum sdt_value_kind sdt_event_arg_kind(const struct sdt_event *event, size_t index)
{
	const struct argument *argument = argument_of(event, index);
	enum value_state state;

	if (!argument || !is(event, TRACE_HIT))
		return SDT_VALUE_NONE;
	state = inner(event)->hit.values[index].state;
	if (state != VALUE_PRESENT)
		return state == VALUE_NULL ? SDT_VALUE_NULL : SDT_VALUE_UNAVAILABLE;
	if (value_type_is_buffer(argument->type))
		return SDT_VALUE_BYTES;
	if (value_type_is_float(argument->type))
		return SDT_VALUE_FLOAT;
	return value_type_is_signed(argument->type) ? SDT_VALUE_SIGNED : SDT_VALUE_UNSIGNED;
}

int64_t sdt_event_arg_signed(const struct sdt_event *event, size_t index)
{
	return (int64_t)sdt_event_arg_unsigned(event, index);
}

uint64_t sdt_event_arg_unsigned(const struct sdt_event *event, size_t index)
{
	const struct value *value = value_of(event, index, SDT_VALUE_UNSIGNED);

	if (!value)
		value = value_of(event, index, SDT_VALUE_SIGNED);
	return value ? value->u : 0;
}

double sdt_event_arg_float(const struct sdt_event *event, size_t index)
{
	const struct value *value = value_of(event, index, SDT_VALUE_FLOAT);

	return value ? value->f : 0;
}

const char *sdt_event_arg_bytes(const struct sdt_event *event, size_t index, size_t *size)
{
	const struct value *value = value_of(event, index, SDT_VALUE_BYTES);

	if (size)
		*size = value ? value->size : 0;
	return value ? value->bytes : NULL;
}

bool sdt_event_arg_truncated(const struct sdt_event *event, size_t index)
{
	const struct value *value = value_of(event, index, SDT_VALUE_BYTES);

	return value && value->truncated;
}

const char *sdt_event_arg_unavailable(const struct sdt_event *event, size_t index)
{
	const struct value *value = value_of(event, index, SDT_VALUE_UNAVAILABLE);

	return value ? value->reason : NULL;
}

size_t sdt_event_arg_label(const struct sdt_event *event, size_t index, char *label, size_t size)
{
	AUTO(buf) name = { 0 };

	if (sdt_event_arg_kind(event, index) != SDT_VALUE_NONE)
		label_put(&name, argument_of(event, index), &inner(event)->hit.values[index]);
	return (size_t)snprintf(label, size, "%s", buf_text(&name));
}

size_t sdt_event_arg_element_count(const struct sdt_event *event, size_t index)
{
	const struct value *value = value_of(event, index, SDT_VALUE_BYTES);

	if (!value || !value_type_is_array(argument_of(event, index)->type))
		return 0;
	return value_element_count(argument_of(event, index)->type, value);
}

/* All zeros if there is no such element, or it is of the other kind. */
static struct value element_of(const struct sdt_event *event, size_t index, size_t element,
			       bool is_float)
{
	const struct argument *argument = argument_of(event, index);

	if (element >= sdt_event_arg_element_count(event, index) ||
	    value_type_is_float(value_type_element(argument->type)) != is_float)
		return (struct value){ 0 };
	return value_element(argument->type, &inner(event)->hit.values[index], (uint32_t)element);
}

int64_t sdt_event_arg_element_signed(const struct sdt_event *event, size_t index, size_t element)
{
	return element_of(event, index, element, false).s;
}

uint64_t sdt_event_arg_element_unsigned(const struct sdt_event *event, size_t index, size_t element)
{
	return element_of(event, index, element, false).u;
}

double sdt_event_arg_element_float(const struct sdt_event *event, size_t index, size_t element)
{
	return element_of(event, index, element, true).f;
}

size_t sdt_event_frame_count(const struct sdt_event *event)
{
	return stack_of(event) ? stack_of(event)->count : 0;
}

const char *sdt_event_frame_function(const struct sdt_event *event, size_t index)
{
	return frame_of(event, index).function;
}

const char *sdt_event_frame_binary(const struct sdt_event *event, size_t index)
{
	return frame_of(event, index).binary;
}

uint64_t sdt_event_frame_address(const struct sdt_event *event, size_t index)
{
	return frame_of(event, index).address;
}

const char *sdt_event_stack_cut(const struct sdt_event *event)
{
	return stack_of(event) ? stack_of(event)->cut : NULL;
}

uint64_t sdt_event_lost_count(const struct sdt_event *event)
{
	return is(event, TRACE_LOST) ? inner(event)->loss.count : 0;
}

int32_t sdt_event_child_pid(const struct sdt_event *event)
{
	return is(event, TRACE_FORK) ? inner(event)->child_pid : -1;
}

int32_t sdt_event_exit_status(const struct sdt_event *event)
{
	return exit_number(event, EXIT_STATUS);
}

int32_t sdt_event_exit_signal(const struct sdt_event *event)
{
	return exit_number(event, EXIT_SIGNAL);
}

const char *sdt_event_text(const struct sdt_event *event)
{
	switch (inner(event)->type) {
	case TRACE_LOST:
		return inner(event)->loss.reason;
	case TRACE_EXEC:
		return inner(event)->exec_path;
	case TRACE_RENAME:
		return inner(event)->old_comm;
	case TRACE_NOTE:
		return inner(event)->note.text;
	case TRACE_END:
		return inner(event)->end.reason;
	default:
		return NULL;
	}
}
