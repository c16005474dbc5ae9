/* Where the time of the outermost calls went, and who held them up; gathered in one pass. */
#pragma once

#include "views/report/report.h"

/* The outermost calls of one pair that have one key. Calls that failed are among them. */
struct why_row {
	const struct pair *pair;
	const char *key; /* as call_key() encodes it */
	uint32_t key_size;
	uint64_t count, failed, total_ns, max_ns;
	struct breakdown parts;
	struct slow_calls slowest;
};

struct why_rows {
	struct why_row **items;
	size_t count, capacity;
};

struct why_table {
	struct groups groups; /* by the pair and the key; the `details` of each is its row */
	struct why_rows rows;
	struct slow_calls slowest;
	struct breakdown all; /* only its blockers are summed */
	size_t spent;
};

struct why {
	struct report_options *options;
	bool details_rows; /* each row gets its own slowest calls and blockers */
	struct coverage coverage;
	struct why_table table; /* after why_finish(), the greatest total comes first */
	struct slow_calls open; /* the begins that went longest without an end */
	struct untimed untimed;

	struct calls *calls;
	/* With --latency and waits: the pairs as the recorder saw them. */
	struct calls_options recorded_options;
	struct calls *recorded;
	bool lacks_waits;
	struct buf key;
};

/* The options must outlive it, and so must the trace's header and sites. */
struct sdt_error *why_new(struct report_options *options, bool details_rows, struct why **why);
void why_free(struct why *why);
DEFINE_AUTO_PTR(why, why_free)

/* It takes every event, selected or not. */
struct trace_sink why_sink(struct why *why);
/* After the last event. Fails with ERROR_USAGE if the options do not fit the trace. */
struct sdt_error *why_finish(struct why *why);

struct sdt_error *why_text(struct why *why, const struct report_style *style,
			   struct output_buffer *output);
/* One object a line. */
struct sdt_error *why_json(struct why *why, const struct report_style *style,
			   struct output_buffer *output);
/* The flags or probes that would explain more, a sentence to a line. */
void why_hints(struct buf *out, const struct why *why);

/* Such as "lock wait 91%, on CPU 7%": as much as fits into `width` columns, or all if that is 0. */
void parts_text(struct buf *out, struct breakdown *parts, bool has_waits, size_t width);
/* Appends a comma and the member "parts". */
struct sdt_error *parts_json(struct buf *out, struct breakdown *parts, bool has_waits);
/* Appends a comma and the member "woken_by". `wait` may be NULL. */
void woken_by_json(struct buf *out, const struct woken_wait *wait);
/* Sorts them, the greatest time first, and appends a comma and the member "blockers". */
void blockers_json(struct buf *out, struct breakdown *parts);

/* "on CPU", "runnable", the system call, or "blocked" if that is not known. Not escaped. */
const char *share_state_name(const struct share *share);
/* "lock wait" for postgresql:lock__wait. */
void pair_words(struct buf *out, const struct pair *pair);

/* What time is put down to in a text: an inner pair, or one state of the call's own time. */
struct cause {
	const struct pair *pair; /* or NULL */
	uint64_t ns;
	const struct share *first, *last, *greatest;
};

DEFINE_LIST(causes, struct cause)

/* Replaces the list, the greatest first. It sorts the shares, and points to them. */
struct sdt_error *causes_find(struct breakdown *breakdown, struct causes *causes);
