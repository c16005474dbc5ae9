/* Numbers as users type and read them. */
#pragma once

#include <stdint.h>
#include <time.h>

#include "base/error.h"

#define KIB UINT64_C(1024)
#define MIB (KIB * KIB)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S UINT64_C(1000000000)

/* Each fails with ERROR_USAGE. A unit has any case, and a space may stand before it. */

/* Digits alone, as for an id. */
struct sdt_error *parse_number(const char *text, uint64_t least, uint64_t most, uint64_t *number);
/* Also 10,000, or a number with k, M or G (powers of 1,000). */
struct sdt_error *parse_count(const char *text, uint64_t least, uint64_t most, uint64_t *count);
/* Bytes, or a number with K, M, G or T (powers of 1,024). */
struct sdt_error *parse_size(const char *text, uint64_t *bytes);
/* Seconds, or a number with ns, us, ms, s, min, h or d. */
struct sdt_error *parse_duration(const char *text, uint64_t *ns);

/* Returned by value, so that format_size(n).text can be an argument of printf. */
struct short_text {
	char text[32];
};

struct short_text format_count(uint64_t count); /* 1,234,567 */
struct short_text format_size(uint64_t bytes);	/* 1.2 MiB */
struct short_text format_duration(uint64_t ns); /* 1.23 ms */

static inline const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

static inline uint64_t clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}
