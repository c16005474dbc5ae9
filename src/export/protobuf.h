/* The few parts of Protocol Buffers' wire format that an export needs. */
#pragma once

#include "base/buf.h"

void protobuf_number(struct buf *out, uint32_t field, uint64_t number);
void protobuf_fixed64(struct buf *out, uint32_t field, uint64_t bits);
void protobuf_double(struct buf *out, uint32_t field, double number);
/* A byte that is not UTF-8 becomes U+FFFD, since decoders refuse such strings. */
void protobuf_text(struct buf *out, uint32_t field, const char *text, size_t size);

/* What is appended between the two is the field's message or string. */
size_t protobuf_open(struct buf *out, uint32_t field);
void protobuf_close(struct buf *out, size_t start);

static inline void protobuf_string(struct buf *out, uint32_t field, const char *text)
{
	protobuf_text(out, field, text, strlen(text));
}
