#include "export/protobuf.h"

#include <endian.h>

#include "base/escape.h"

#define VARINT_SIZE_MAX 10

enum wire_type {
	WIRE_VARINT = 0,
	WIRE_FIXED64 = 1,
	WIRE_SIZED = 2,
};

static inline size_t encode_varint(uint8_t *bytes, uint64_t number)
{
	size_t size = 0;

	for (; number >= 0x80; number >>= 7)
		bytes[size++] = (uint8_t)(number | 0x80);
	bytes[size++] = (uint8_t)number;
	return size;
}

static inline void put_varints(struct buf *out, uint32_t tag, uint64_t number)
{
	uint8_t *start, *at;

	if (!buf_reserve(out, 2 * (size_t)VARINT_SIZE_MAX))
		return;
	start = (uint8_t *)out->data + out->size;
	at = start + encode_varint(start, tag);
	out->size += (size_t)(at - start) + encode_varint(at, number);
}

void protobuf_number(struct buf *out, uint32_t field, uint64_t number)
{
	put_varints(out, field << 3 | WIRE_VARINT, number);
}

void protobuf_fixed64(struct buf *out, uint32_t field, uint64_t bits)
{
	bits = htole64(bits);
	if (buf_reserve(out, VARINT_SIZE_MAX))
		out->size +=
			encode_varint((uint8_t *)out->data + out->size, field << 3 | WIRE_FIXED64);
	buf_put(out, &bits, sizeof(bits));
}

void protobuf_double(struct buf *out, uint32_t field, double number)
{
	uint64_t bits;

	memcpy(&bits, &number, sizeof(bits));
	protobuf_fixed64(out, field, bits);
}

void protobuf_text(struct buf *out, uint32_t field, const char *text, size_t size)
{
	size_t start = protobuf_open(out, field), copied = 0;

	for (size_t at = 0, length; at < size; at += length) {
		uint32_t point;

		length = text[at] & 0x80 ? utf8_decode(text + at, size - at, &point) : 1;
		if (!length) {
			buf_put(out, text + copied, at - copied);
			buf_puts(out, "\xef\xbf\xbd");
			length = 1;
			copied = at + 1;
		}
	}
	if (copied < size)
		buf_put(out, text + copied, size - copied);
	protobuf_close(out, start);
}

/* One byte is kept for the size; the contents move if that turns out too few. */
size_t protobuf_open(struct buf *out, uint32_t field)
{
	put_varints(out, field << 3 | WIRE_SIZED, 0);
	return out->size;
}

void protobuf_close(struct buf *out, size_t start)
{
	uint8_t bytes[VARINT_SIZE_MAX];
	size_t size = out->size - start, more = encode_varint(bytes, size) - 1;

	if (out->failed || !buf_reserve(out, more))
		return;
	if (likely(!more)) {
		out->data[start - 1] = (char)size;
		return;
	}
	memmove(out->data + start + more, out->data + start, size);
	memcpy(out->data + start - 1, bytes, more + 1);
	out->size += more;
}
