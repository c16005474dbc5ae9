/* Events as lines of text or JSON, for `show` and `trace` alike. */
#pragma once

#include "trace/event.h"

struct printer_options {
	bool json;
	bool wall_clock; /* else seconds since the recording began */
	bool colour;
};

struct printer;

/* It buffers what it writes to `fd`. A closed pipe is an error with errnum EPIPE. */
struct sdt_error *printer_new(int fd, const struct printer_options *options,
			      struct printer **printer);
void printer_free(struct printer *printer);
DEFINE_AUTO_PTR(printer, printer_free)

struct trace_sink printer_sink(struct printer *printer);
