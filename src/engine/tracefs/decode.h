/* From the fields in a kernel record to the values of a hit. */
#pragma once

#include "engine/tracefs/capture.h"
#include "stack/unwinder.h"

struct decoder {
	const struct capture *capture;
	const uint16_t *offsets; /* in the record, of each requested field; 0 if it is not there */
};

/* The values point into the same struct, and hold nothing from past the end of a text. */
struct decoded {
	struct value values[ARGS_MAX];
	char bytes[REQUEST_BYTES_MAX + ARGS_MAX * sizeof(uint64_t)];
	size_t used;
	struct wide_texts wide; /* its owner releases this */
};

/* The record must reach to the end of every field. */
void decode_values(const struct decoder *decoder, const uint8_t *record, struct decoded *out);
/* After decode_values(), for a capture with a stack. Leaves the site's address to the caller. */
void decode_stack(const struct decoder *decoder, const uint8_t *record, struct decoded *out,
		  struct stack_sample *sample);

/* A number of 1, 2, 4 or 8 bytes, or the low bytes of a wider one. */
static inline uint64_t load_number(const void *at, uint8_t width)
{
	uint64_t bits = 0;

	_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "low bytes must come first");
	if (width == 8)
		memcpy(&bits, at, 8);
	else if (width == 4)
		memcpy(&bits, at, 4);
	else if (width == 2)
		memcpy(&bits, at, 2);
	else
		memcpy(&bits, at, 1);
	return bits;
}
