#include "sum/moment.h"

#include <string.h>

#include "base/units.h"

/* So that "--since 14:00" fits a recording that began at 14:00:30. */
#define EARLY_SECONDS 3600

struct sdt_error *moment_parse(const char *text, struct moment *moment)
{
	static const struct {
		const char *format;
		enum moment_kind kind;
	} forms[] = {
		{ "%F %T", MOMENT_DATE_AND_TIME }, { "%FT%T", MOMENT_DATE_AND_TIME },
		{ "%F %R", MOMENT_DATE_AND_TIME }, { "%FT%R", MOMENT_DATE_AND_TIME },
		{ "%T", MOMENT_TIME_OF_DAY },	   { "%R", MOMENT_TIME_OF_DAY },
	};

	*moment = (struct moment){ .kind = MOMENT_ELAPSED };
	if (!strchr(text, ':'))
		return parse_duration(text, &moment->ns);
	for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
		const char *rest;

		*moment = (struct moment){ .kind = forms[i].kind };
		rest = strptime(text, forms[i].format, &moment->local);
		if (rest && !*rest)
			return NULL;
		if (rest && *rest == '.' && strstr(forms[i].format, "%T") && rest[1] &&
		    !rest[1 + strspn(rest + 1, "0123456789")])
			return parse_duration(rest, &moment->ns);
	}
	return error_hint(error_new(ERROR_USAGE, "'%s' is not a time of day", text),
			  "give one such as 14:05, 14:05:09.25 or '2026-03-01 14:05'");
}

static time_t seconds_of(struct tm local)
{
	local.tm_isdst = -1;
	return mktime(&local);
}

static time_t first_time_of_day(const struct tm *clock, time_t from)
{
	struct tm day = { 0 };

	localtime_r(&from, &day);
	day.tm_hour = clock->tm_hour;
	day.tm_min = clock->tm_min;
	day.tm_sec = clock->tm_sec;
	day.tm_mday += seconds_of(day) < from;
	return seconds_of(day);
}

/* It is negative before the recording began. */
static __int128 elapsed_ns(const struct moment *moment, const struct trace_event *event)
{
	const struct trace_header *header = event->header;
	uint64_t skipped_ns = event->time_ns - MIN(event->time_ns, header->start_ns);
	time_t first = (time_t)((header->wall_ns + skipped_ns) / NS_PER_S), seconds;

	if (!moment_is_by_clock(moment))
		return moment->ns;
	seconds = moment->kind == MOMENT_TIME_OF_DAY
			  ? first_time_of_day(&moment->local, first - EARLY_SECONDS)
			  : seconds_of(moment->local);
	return (__int128)seconds * NS_PER_S + moment->ns - header->wall_ns;
}

struct sdt_error *time_range_between(const struct moment *since, const struct moment *until,
				     const struct trace_event *header, struct time_range *range)
{
	const __int128 last = UINT64_MAX;
	__int128 from = elapsed_ns(since, header);
	__int128 to = until->kind == MOMENT_NONE ? last : elapsed_ns(until, header);

	if (to < 0)
		return error_hint(error_new(ERROR_USAGE, "--until is before the recording began"),
				  "'sdt info' says when that was");
	from = MIN(MAX(from, 0), last);
	if (to < from)
		return error_new(ERROR_USAGE, "--until is earlier than --since");
	*range = (struct time_range){ (uint64_t)from, (uint64_t)MIN(to, last) };
	return NULL;
}
