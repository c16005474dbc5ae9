/* What the parts of the trace writer share: the state of one file. Private to this folder. */
#pragma once

#include "base/map.h"
#include "evtr/format.h"
#include "evtr/writer.h"
#include "trace/records.h"

#define NAMED_THREADS 1024

/* What a reader now assumes of one argument in each hit of a site. */
struct argument_state {
	bool is_null, truncated;
	char *unavailable; /* the reason, or NULL */
};

struct encoded_site {
	struct evtr_head head;
	uint8_t sizes[ARGS_MAX]; /* of each argument's field */
	uint16_t unusual;	 /* a bit for each argument whose state is not all zeros */
	struct argument_state states[ARGS_MAX];
};

/* Who a reader takes to be running, for one value of an event's CPU byte. */
struct encoded_context {
	bool is_known;
	int32_t cpu;
	struct trace_thread thread;
};

struct encoder {
	struct evtr_writer *evtr;
	uint8_t cpu_count;
	/* Of the event at hand, or 0: DragonFly's reader warns of each event that has none. */
	uint8_t cpu;
	struct arena arena;
	struct evtr_format *formats[RECORD_HIT]; /* NULL until first used */
	struct strmap schemas;
	struct strmap labels; /* the id of each table, by its contents */
	VEC(struct encoded_site) sites;
	struct trace_totals totals;
	struct buf scratch;
	uint64_t last_stack_id;

	/* All below is forgotten together with the strings. */
	size_t load; /* roughly the bytes that threads and stacks take, here or in a reader */
	struct strmap stacks; /* and paths, whose keys are of another size */
	struct encoded_context contexts[EVTR_NO_CPU + 1];
	struct trace_thread named[NAMED_THREADS];
};

/* encode_record.c */
struct sdt_error *encoder_new(int fd, const char *name, bool compress, uint32_t cpu_count,
			      struct encoder **encoder);
void encoder_free(struct encoder *encoder);
/* Bounds memory. No event may be half written. */
struct sdt_error *encoder_forget_if_full(struct encoder *encoder);
struct sdt_error *encode_tagged(struct encoder *encoder, enum record_kind kind, uint32_t tag,
				const union record_field *fields);
/* The start of a text in that field of the next record that is not a piece. */
struct sdt_error *encode_piece(struct encoder *encoder, uint8_t field, const char *text,
			       size_t size);

static inline uint8_t encoder_cpu_byte(const struct encoder *encoder, int32_t cpu)
{
	return cpu >= 0 && cpu < encoder->cpu_count ? (uint8_t)cpu : EVTR_NO_CPU;
}

#define NUMBER(value)                                                                              \
	{                                                                                          \
		.number = (uint64_t)(value)                                                        \
	}
#define TEXT(value)                                                                                \
	{                                                                                          \
		.text = (value)                                                                    \
	}
#define ENCODE(encoder, kind, ...)                                                                 \
	encode_tagged(encoder, kind, 0,                                                            \
		      (const union record_field[RECORD_FIELDS_MAX]){ __VA_ARGS__ })

/* encode_site.c */
struct sdt_error *encode_site(struct encoder *encoder, const struct trace_site *site);

/* encode_hit.c */
struct sdt_error *encode_hit(struct encoder *encoder, const struct trace_event *event);

/* encode_stack.c */
struct sdt_error *encode_stack(struct encoder *encoder, const struct trace_stack *stack);
struct sdt_error *encode_sample(struct encoder *encoder, const struct trace_event *event);
