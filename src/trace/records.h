/* The evtr events that stand for sdt's own. docs/trace-format.md gives their meaning. */
#pragma once

#include "base/buf.h"
#include "trace/event.h"

/* The longest name, path or message. A longer one is cut and ends in "...". */
#define RECORD_TEXT_MAX ((size_t)64 * 1024)
#define RECORD_FIELDS_MAX 10
/* It follows the arguments of a hit, mostly in bytes that would be padding. */
#define STACK_POINTER_FIELD " sp=%#x"

enum record_kind {
	RECORD_VERSION,
	RECORD_HEADER,
	RECORD_ARGUMENT,
	RECORD_SCHEMA,
	RECORD_SITE,
	RECORD_NEW_THREAD,
	RECORD_SWITCH,
	RECORD_CONTEXT,
	RECORD_STATE,
	RECORD_FRAME,
	RECORD_STACK,
	RECORD_WITH_STACK,
	RECORD_TRUE_TIME,
	RECORD_PIECE,
	RECORD_LOST,
	RECORD_FORK,
	RECORD_EXEC,
	RECORD_RENAME,
	RECORD_EXIT,
	RECORD_NOTE,
	RECORD_END,
	RECORD_FORGET,
	RECORD_RECORDER,
	RECORD_LATE, /* only read: release 0.1 wrote it for some events */
	RECORD_THREAD_END,
	RECORD_BLOCKED,
	RECORD_RUNNABLE,
	RECORD_ASLEEP,
	RECORD_LEFT_OUT,
	RECORD_PAIR,
	RECORD_RESTART,
	RECORD_OMITTED,
	RECORD_LABEL,
	RECORD_LABELS,
	RECORD_ARGUMENT_DETAILS,
	RECORD_LINE,
	RECORD_SAMPLER,
	RECORD_PATH,
	RECORD_SAMPLE,
	RECORD_LOST_SAMPLES,
	RECORD_SECRET_WORDS,
	RECORD_STATEMENTS,
	RECORD_ROTATES,
	RECORD_MATCH,
	RECORD_PAIR_DETAIL,
	RECORD_STATE_SITE,
	/* These two have no format of their own. */
	RECORD_HIT,
	RECORD_UNKNOWN,
};

/* One value of a record, in the order of its format. */
union record_field {
	uint64_t number;
	const char *text; /* NULL is written as "" */
};

const char *record_format(enum record_kind kind);
/* A later version may add fields at the end of a format. */
enum record_kind record_kind_of(const char *format);

/* The words for the enums of these names. */
const char *wait_kind_name(enum wait_kind kind);
const char *wake_source_name(enum wake_source source); /* "" if it is not known */
const char *loss_kind_name(enum loss_kind kind);
const char *exit_kind_name(enum exit_kind kind);

/* A schema's checksum covers its arguments in order, and then its provider and name. */
#define SCHEMA_CHECKSUM_START UINT32_C(0x811c9dc5)
uint32_t schema_checksum_add(uint32_t checksum, const char *text);

/* A thread's id in `new_td` and `sw`. */
static inline uint64_t thread_key(const struct trace_thread *thread)
{
	return (uint64_t)(uint32_t)thread->pid << 32 | (uint32_t)thread->tid;
}
