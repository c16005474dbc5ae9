/*
 * A trace, read event by event. Its length does not add to the memory that reading takes.
 *
 * Example: count the hits in a trace.
 *
 *	#include <sdt/trace.h>
 *	#include <stdio.h>
 *
 *	int main(int argc, char **argv)
 *	{
 *		struct sdt_trace *trace;
 *		const struct sdt_event *event;
 *		struct sdt_error *error = sdt_trace_open(argv[argc - 1], &trace);
 *		size_t hits = 0;
 *
 *		while (!error && !(error = sdt_trace_next(trace, &event)) && event)
 *			hits += sdt_event_get_type(event) == SDT_EVENT_HIT;
 *		printf("%zu hits%s\n", hits, error ? ", and then an error" : "");
 *		sdt_error_free(error);
 *		sdt_trace_close(trace);
 *	}
 */
#ifndef SDT_TRACE_H
#define SDT_TRACE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <sdt/error.h>

struct sdt_trace;
/* An event, and all that it gives, is valid until the trace's next event is read. */
struct sdt_event;

/* The file may be compressed, and "-" is standard input. On failure, *trace is NULL. */
SDT_API struct sdt_error *sdt_trace_open(const char *path, struct sdt_trace **trace);
/* Frees the trace, its texts and its last event. Accepts NULL. */
SDT_API void sdt_trace_close(struct sdt_trace *trace);

/*
 * Gives the next event, or NULL at the end. A file that is cut short or damaged gives every event
 * before the damage, and then SDT_ERROR_DAMAGED. No event follows an error.
 */
SDT_API struct sdt_error *sdt_trace_next(struct sdt_trace *trace, const struct sdt_event **event);

/* The name of the machine that recorded. Like the next three, valid until the trace is closed. */
SDT_API const char *sdt_trace_host(const struct sdt_trace *trace);
/* That machine's kernel release, as `uname -r` prints it. */
SDT_API const char *sdt_trace_kernel(const struct sdt_trace *trace);
/* Its architecture, as `uname -m` prints it. */
SDT_API const char *sdt_trace_arch(const struct sdt_trace *trace);
/* The sdt command that made the trace, quoted for a shell. */
SDT_API const char *sdt_trace_command_line(const struct sdt_trace *trace);
/* When the recording began, on the events' monotonic clock. */
SDT_API uint64_t sdt_trace_start_ns(const struct sdt_trace *trace);
/* The same moment, in nanoseconds since 1970. */
SDT_API uint64_t sdt_trace_wall_ns(const struct sdt_trace *trace);

/* Later versions may add types: skip those that you do not know. */
enum sdt_event_type {
	SDT_EVENT_HIT = 1,
	SDT_EVENT_SITE = 2, /* a site was armed */
	SDT_EVENT_LOST_HITS = 3,
	SDT_EVENT_LOST_PROCESS_EVENTS = 4,
	SDT_EVENT_FORK = 5,
	SDT_EVENT_EXEC = 6,
	SDT_EVENT_RENAME = 7,
	SDT_EVENT_EXIT = 8,
	SDT_EVENT_NOTE = 9,
	SDT_EVENT_WARNING = 10,
	SDT_EVENT_END = 11,
};

/*
 * Every function below takes any event and any index. Where the answer does not apply or is not
 * known, it is NULL for a text, -1 for an int32_t, and otherwise 0.
 */

/* What happened. */
SDT_API enum sdt_event_type sdt_event_get_type(const struct sdt_event *event);
/* When it happened, on the clock of sdt_trace_start_ns(). */
SDT_API uint64_t sdt_event_time_ns(const struct sdt_event *event);
/* The CPU on which it happened. */
SDT_API int32_t sdt_event_cpu(const struct sdt_event *event);
/* The process, by its id in the recorder's PID namespace. */
SDT_API int32_t sdt_event_pid(const struct sdt_event *event);
/* The thread, by its id in that namespace. */
SDT_API int32_t sdt_event_tid(const struct sdt_event *event);
/* The name that the thread had at that moment. */
SDT_API const char *sdt_event_comm(const struct sdt_event *event);

/* The number of the site of a hit, or of the site that was armed. The first is 0. */
SDT_API int32_t sdt_event_site(const struct sdt_event *event);
/* That site's probe, as "provider:name". */
SDT_API const char *sdt_event_probe(const struct sdt_event *event);
/* The path of the file that holds that site. */
SDT_API const char *sdt_event_binary(const struct sdt_event *event);
/* The number of that site's arguments. */
SDT_API size_t sdt_event_arg_count(const struct sdt_event *event);
/* The name of an argument, such as "query" or "arg0". */
SDT_API const char *sdt_event_arg_name(const struct sdt_event *event, size_t index);
/* The type of an argument, as in a spec: "s32", "ptr", "str"; an array is "s32[]". */
SDT_API const char *sdt_event_arg_type(const struct sdt_event *event, size_t index);

/* Which function gives the value that an argument has in a hit. */
enum sdt_value_kind {
	SDT_VALUE_NONE = 0,	   /* there is no such argument, or the event is no hit */
	SDT_VALUE_SIGNED = 1,	   /* sdt_event_arg_signed() */
	SDT_VALUE_UNSIGNED = 2,	   /* sdt_event_arg_unsigned(); also pointers and bools */
	SDT_VALUE_FLOAT = 3,	   /* sdt_event_arg_float() */
	SDT_VALUE_BYTES = 4,	   /* sdt_event_arg_bytes(); texts, buffers and arrays */
	SDT_VALUE_NULL = 5,	   /* a text or buffer at address 0 */
	SDT_VALUE_UNAVAILABLE = 6, /* sdt_event_arg_unavailable() says why */
};

/* What kind of value an argument has in this hit. */
SDT_API enum sdt_value_kind sdt_event_arg_kind(const struct sdt_event *event, size_t index);
/* An integer of either kind, converted as a cast to int64_t does. */
SDT_API int64_t sdt_event_arg_signed(const struct sdt_event *event, size_t index);
/* An integer of either kind, converted as a cast to uint64_t does. */
SDT_API uint64_t sdt_event_arg_unsigned(const struct sdt_event *event, size_t index);
/* A floating-point value. */
SDT_API double sdt_event_arg_float(const struct sdt_event *event, size_t index);
/* A text or buffer. A NUL follows the bytes, and may be among them. `size` may be NULL. */
SDT_API const char *sdt_event_arg_bytes(const struct sdt_event *event, size_t index, size_t *size);
/* Whether the text or buffer was longer than what was recorded of it. */
SDT_API bool sdt_event_arg_truncated(const struct sdt_event *event, size_t index);
/* Why the value could not be fetched; NULL if it was. */
SDT_API const char *sdt_event_arg_unavailable(const struct sdt_event *event, size_t index);
/*
 * The name of an enum's, a set of flags' or errno's value, such as "ENOENT" or "READ|WRITE". Like
 * snprintf(), it writes at most `size` bytes and returns the whole length: 0 if there is no name.
 */
SDT_API size_t sdt_event_arg_label(const struct sdt_event *event, size_t index, char *label,
				   size_t size);

/* The number of elements that were recorded of an array. */
SDT_API size_t sdt_event_arg_element_count(const struct sdt_event *event, size_t index);
/* An element of an array of integers, converted as a cast to int64_t does. */
SDT_API int64_t sdt_event_arg_element_signed(const struct sdt_event *event, size_t index,
					     size_t element);
/* An element of an array of integers, converted as a cast to uint64_t does. */
SDT_API uint64_t sdt_event_arg_element_unsigned(const struct sdt_event *event, size_t index,
						size_t element);
/* An element of an array of floating-point values. */
SDT_API double sdt_event_arg_element_float(const struct sdt_event *event, size_t index,
					   size_t element);

/* The number of frames in a hit's stack. Frame 0 is the innermost. */
SDT_API size_t sdt_event_frame_count(const struct sdt_event *event);
/* The name of a frame's function. */
SDT_API const char *sdt_event_frame_function(const struct sdt_event *event, size_t index);
/* The path of the file that holds a frame's code. */
SDT_API const char *sdt_event_frame_binary(const struct sdt_event *event, size_t index);
/* A frame's address in its binary or, if it has none, in the process. */
SDT_API uint64_t sdt_event_frame_address(const struct sdt_event *event, size_t index);
/* Why the stack ends before the thread's first frame. */
SDT_API const char *sdt_event_stack_cut(const struct sdt_event *event);

/* How many hits or process events a loss stands for; 0 if they could not be counted. */
SDT_API uint64_t sdt_event_lost_count(const struct sdt_event *event);
/* The process that a fork made. */
SDT_API int32_t sdt_event_child_pid(const struct sdt_event *event);
/* The status with which a process exited. */
SDT_API int32_t sdt_event_exit_status(const struct sdt_event *event);
/* The signal that killed a process. */
SDT_API int32_t sdt_event_exit_signal(const struct sdt_event *event);
/* The reason of a loss or the end, the path of an exec, a rename's old name, or a message. */
SDT_API const char *sdt_event_text(const struct sdt_event *event);

#endif
