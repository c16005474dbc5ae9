/* What printer.c shares with its two styles, text and JSON. */
#pragma once

#include "base/buf.h"
#include "base/vec.h"
#include "views/print/printer.h"

#define PRINTED_THREADS 64

/* The parts of a site's line that are the same in every hit, escaped once. */
struct printed_site {
	/* Part 0 is the probe, and part N + 1 goes before argument N. */
	uint32_t ends[ARGS_MAX + 1];
	size_t start; /* in the printer's `labels` */
	size_t width; /* of the probe, in characters */
};

struct printer {
	int fd;
	struct printer_options options;
	const struct printer_style *style;
	struct buf out, labels;
	uint64_t start_ns, wall_ns;
	VEC(struct printed_site) sites;
	size_t probe_width;	/* of the column */
	const char *just_armed; /* the binary of the last event, if that was a late site */
	struct printed_thread {
		int32_t cpu;
		struct trace_thread thread;
		struct buf text;
	} threads[PRINTED_THREADS];
	struct {
		uint64_t second;
		struct buf text;
	} date;
};

struct printer_style {
	/* Appends part `index` of a site. */
	void (*label)(const struct printer *printer, const struct trace_site *site, uint8_t index,
		      struct buf *out);
	void (*thread)(const struct trace_event *event, struct buf *out);
	/* Each appends whole lines to the printer's `out`. */
	void (*hit)(struct printer *printer, const struct trace_event *event);
	void (*other)(struct printer *printer, const struct trace_event *event);
};

extern const struct printer_style printer_text_style, printer_json_style;

/* Appends what the style makes of the event's CPU and thread. */
void printer_put_thread(struct printer *printer, const struct trace_event *event);

static inline void printer_put_label(struct printer *printer, const struct printed_site *site,
				     uint8_t index)
{
	uint32_t start = index ? site->ends[index - 1] : 0;

	buf_put(&printer->out, printer->labels.data + site->start + start,
		site->ends[index] - start);
}

static inline uint64_t printer_wall_ns(const struct printer *printer, uint64_t time_ns)
{
	return printer->wall_ns + (time_ns - printer->start_ns);
}
