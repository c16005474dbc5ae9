/* A point in a recording, as --since and --until name it. */
#pragma once

#include <time.h>

#include "trace/event.h"

/* All zeros is a moment that was not given. */
struct moment {
	enum moment_kind {
		MOMENT_NONE,
		MOMENT_ELAPSED, /* since the recording began */
		MOMENT_TIME_OF_DAY,
		MOMENT_DATE_AND_TIME,
	} kind;
	struct tm local;
	uint64_t ns; /* all that has elapsed, or the fraction of the second of `local` */
};

/* Such as "1.5", "20ms", "14:05", "14:05:09.25" or "2026-03-01 14:05". Fails with ERROR_USAGE. */
struct sdt_error *moment_parse(const char *text, struct moment *moment);

static inline bool moment_is_by_clock(const struct moment *moment)
{
	return moment->kind == MOMENT_TIME_OF_DAY || moment->kind == MOMENT_DATE_AND_TIME;
}

/* Nanoseconds since the recording began. */
struct time_range {
	uint64_t since_ns, until_ns;
};

/*
 * The time between two moments, in the trace that starts with the event `header`. A time of day
 * is the first such time from an hour before that event on. Fails with ERROR_USAGE if `until`
 * is before `since`, or before the recording.
 */
struct sdt_error *time_range_between(const struct moment *since, const struct moment *until,
				     const struct trace_event *header, struct time_range *range);
