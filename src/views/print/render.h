/* Keys, arguments and frames as reports and exports spell them. All text is escaped. */
#pragma once

#include "calls/key/key.h"
#include "views/print/printer_value.h"

/* Whether a text can go without quotes, and not be taken for a key of another kind. */
bool text_is_plain(const struct value *value);
/* The names of its parts, with commas between them. */
void key_names_text(struct buf *out, const struct key *key);
/* The parts of an encoded key, with commas between them. */
void key_text(struct buf *out, const struct key *key, const char *bytes);
/* The member "key", and where they apply "key_truncated" and "key_unavailable". */
void key_json(struct buf *out, const struct key *key, const char *bytes);

/* name=value; and that for each argument whose bit is set. */
void argument_text(struct buf *out, const struct argument *argument, const struct value *value);
void arguments_text(struct buf *out, const struct trace_hit *hit, uint32_t chosen);
/* A bit for each argument but the lengths of texts, such as class_length after class. */
uint32_t telling_arguments(const struct trace_site *site);
/* An arrow, and the arguments that the end adds or changes; or nothing. `end` may be NULL. */
void end_arguments_text(struct buf *out, const struct trace_hit *begin,
			const struct trace_hit *end);
/* All of the begin's, and then those. */
void call_arguments_text(struct buf *out, const struct trace_hit *begin,
			 const struct trace_hit *end);
/* The member "args", and where they apply "truncated" and "unavailable". */
void arguments_json(struct buf *out, const struct trace_hit *hit);

/* The function; else the binary's name, or "unknown", in brackets. */
void frame_name(struct buf *out, const struct trace_frame *frame);
