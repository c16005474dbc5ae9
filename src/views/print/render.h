/* Keys, arguments and frames as reports and exports spell them. All text is escaped. */
#pragma once

#include "calls/key/key.h"
#include "views/print/printer_value.h"

/* The names of its parts, with commas between them. */
void key_names_text(struct buf *out, const struct key *key);
/* The parts of an encoded key, with commas between them. */
void key_text(struct buf *out, const struct key *key, const char *bytes);
/* The member "key", and where they apply "key_truncated" and "key_unavailable". */
void key_json(struct buf *out, const struct key *key, const char *bytes);

/* name=value for each of the begin's, and for those that the end adds or changes. */
void call_arguments_text(struct buf *out, const struct trace_hit *begin,
			 const struct trace_hit *end);
/* The same, but of the begin only those of the key, if it has any of them. */
void key_arguments_text(struct buf *out, const struct key *key, const struct trace_hit *begin,
			const struct trace_hit *end);
/* The member "args", and where they apply "truncated" and "unavailable". */
void arguments_json(struct buf *out, const struct trace_hit *hit);

/* The function; else the binary's name, or "unknown", in brackets. */
void frame_name(struct buf *out, const struct trace_frame *frame);
