/*
 * A sink that keeps a trace of --off-cpu small: it drops the waits of threads that are in no call,
 * such as a server's wait for its next request. While the recording has no pair at all, it drops
 * none, since the user may name one later with --latency.
 */
#pragma once

#include "trace/event.h"

struct wait_filter;

/* The sites and pairs that it is given must outlive it. */
struct sdt_error *wait_filter_new(struct trace_sink next, struct wait_filter **filter);
void wait_filter_free(struct wait_filter *filter);
DEFINE_AUTO_PTR(wait_filter, wait_filter_free)

struct trace_sink wait_filter_sink(struct wait_filter *filter);
