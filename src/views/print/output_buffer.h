/* Output that gathers in a buffer and leaves in large pieces. */
#pragma once

#include "base/buf.h"

#define OUTPUT_BUFFER_SIZE 65536

struct output_buffer {
	struct buf buf;
	struct sdt_error *(*take)(void *context, const char *bytes, size_t size);
	void *context;
};

static inline struct sdt_error *output_buffer_flush(struct output_buffer *output)
{
	size_t size = output->buf.size;

	output->buf.size = 0;
	TRY(buf_check(&output->buf));
	return size ? output->take(output->context, output->buf.data, size) : NULL;
}

/* To be called between records. */
static inline struct sdt_error *output_buffer_flush_if_full(struct output_buffer *output)
{
	return output->buf.size < OUTPUT_BUFFER_SIZE || !output->take ? buf_check(&output->buf)
								      : output_buffer_flush(output);
}

static inline void output_buffer_release(struct output_buffer *output)
{
	buf_release(&output->buf);
}
