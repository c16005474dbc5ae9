/* One call in full: where its time went, what was hot, and who held it up. */
#pragma once

#include "sum/coverage.h"
#include "views/print/writer.h"

/* A line for the call, and more for each part that took a hundredth of its time. */
struct sdt_error *explain_call(struct writer *writer, const struct trace_header *header,
			       const struct call *call);
/* Appends a comma and a member that lists the calls. */
struct sdt_error *explain_json(struct buf *out, const struct trace_header *header,
			       const char *member, const struct slow_calls *calls);
