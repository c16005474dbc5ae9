/* sdt why: where the time of the calls went, what was hot, and who held them up. */
#pragma once

#include "sum/sums.h"
#include "views/print/writer.h"

/* Prints the finished sums. They need parts and percentiles, and for JSON DETAIL_KEYS. */
struct sdt_error *why_print(struct writer *writer, const struct sums *sums);
/* What the trace cannot tell, and the flags that would explain more; a sentence to a line. */
void why_hints(struct buf *out, const struct sums *sums);

/* Appends the members of a key, or of a thread's samples in no call, that `top` has too. */
struct sdt_error *why_row_json(struct buf *out, const struct trace_header *header,
			       struct node *row);
