/* Turns the Python frames that the BPF program copied into names, files and lines. */
#pragma once

#include "base/buf.h"
#include "trace/event.h"

/* Start it with all zeros. */
struct python_calls {
	struct python_call {
		struct trace_frame frame;
		/* An address in the native frame that runs it, or 0 if that is not known. */
		uint64_t entry;
	} items[STACK_FRAMES_MAX + 1]; /* innermost first */
	uint32_t count;
	bool is_whole;
	uint64_t code; /* an address in the interpreter's machine code */
	struct buf texts;
};

/* Accepts any bytes, and none. The calls are valid until the next time. */
struct sdt_error *python_calls_read(struct python_calls *calls, const void *bytes, size_t size);
void python_calls_release(struct python_calls *calls);
