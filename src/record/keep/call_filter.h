/*
 * --filter selects calls, though a begin and its end may have different arguments. This gets
 * the hits of such probes marked, and keeps or drops those of one call together.
 */
#pragma once

#include "filter/filter.h"
#include "trace/event.h"

struct call_filter;

/* The filter, and the sites and pairs that it is given, must outlive it. */
struct sdt_error *call_filter_new(struct filter *filter, const struct trace_header *header,
				  struct trace_sink next, struct call_filter **made);
void call_filter_free(struct call_filter *filter);
DEFINE_AUTO_PTR(call_filter, call_filter_free)

/* Takes every event after the header. */
struct sdt_error *call_filter_put(struct call_filter *filter, const struct trace_event *event);
