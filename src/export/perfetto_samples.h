/* CPU samples in Perfetto's trace, and what their packets have in common with all others. */
#pragma once

#include "export/profile.h"

/* Field numbers, from protos/perfetto/trace/ in Perfetto's source. */
enum {
	TRACE_PACKET = 1,

	PACKET_CLOCK_SNAPSHOT = 6,
	PACKET_TIMESTAMP = 8,
	PACKET_SEQUENCE_ID = 10,
	PACKET_TRACK_EVENT = 11,
	PACKET_INTERNED_DATA = 12,
	PACKET_SEQUENCE_FLAGS = 13,
	PACKET_CLOCK_ID = 58,
	PACKET_TRACK_DESCRIPTOR = 60,
	PACKET_PERF_SAMPLE = 66,
};

enum builtin_clock {
	BUILTIN_CLOCK_REALTIME = 1,
	BUILTIN_CLOCK_MONOTONIC = 3,
};

/* `stacks` is to be used for nothing else. The thread is as its track has it. */
struct sdt_error *perfetto_put_sample(struct profile *stacks, const struct trace_event *sample,
				      const struct trace_thread *thread);
