#include "select/reading.h"

#include <arpa/inet.h>
#include <errno.h>

#include "base/float_bits.h"

#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"

enum value_type type_in_note(const struct operand *operand)
{
	if (!size_is_scalar(operand->size))
		return TYPE_BYTES;
	if (operand->is_float && operand->size >= 4)
		return operand->size == 4 ? TYPE_F32 : TYPE_F64;
	if (operand->is_float) /* half precision */
		return operand->size == 2 ? TYPE_X16 : TYPE_X8;
	return value_type_integer((uint8_t)operand->size, operand->is_signed);
}

struct access access_of_operand(const struct operand *operand)
{
	return (struct access){ .operand = operand,
				.size = operand->size,
				.is_signed = operand->is_signed,
				.is_float = operand->is_float };
}

struct sdt_error *access_follow(struct access *access, int64_t offset, struct arena *arena)
{
	int64_t *offsets = arena_alloc(arena, access->depth + 1U, sizeof(*offsets));

	TRY_ALLOC(offsets);
	for (uint8_t i = 0; i < access->depth; i++)
		offsets[i] = access->offsets[i];
	offsets[access->depth++] = offset;
	access->offsets = offsets;
	return NULL;
}

uint64_t access_number(const struct access *access, uint64_t bits)
{
	unsigned int spare = 64U - access->bit_size;

	if (!access->bit_size)
		return bits_extend(bits, (uint8_t)access->size, access->is_signed);
	bits = bits >> access->bit_offset << spare;
	return access->is_signed ? (uint64_t)((int64_t)bits >> spare) : bits >> spare;
}

uint32_t reading_limit(const struct reading *reading, uint32_t max_string)
{
	uint64_t elements = TEXT_MAX / reading->unit;

	if (!reading->is_fixed)
		elements = MIN(elements, max_string);
	if (reading->count)
		elements = MIN(elements, reading->count);
	return (uint32_t)elements * reading->unit;
}

bool reading_run_size(const struct reading *reading, uint64_t counter_bits, uint64_t *size)
{
	const struct access *counter = reading->counter;
	uint64_t count = counter ? access_number(counter, counter_bits) : reading->count;

	if (counter && counter->is_signed && (int64_t)count < 0)
		return false;
	*size = MIN(count, UINT32_MAX) * reading->unit;
	return true;
}

uint32_t reading_text_size(const struct reading *reading, const char *bytes, uint32_t fetched)
{
	uint32_t size = 0;

	if (reading->count)
		fetched = (uint32_t)MIN(fetched, (uint64_t)reading->count * reading->unit);
	if (reading->unit == 1)
		return (uint32_t)strnlen(bytes, fetched);
	while (size + reading->unit <= fetched &&
	       memcmp(bytes + size, "\0\0\0", reading->unit) != 0)
		size += reading->unit;
	return size;
}

static double float_of(const struct access *access, enum value_type type, uint64_t bits)
{
	bool is_single = access->size < 8 || (type == TYPE_F32 && !access->is_float);
	double number = bits_to_float(bits, is_single ? 4 : 8);

	return type == TYPE_F32 ? (float)number : number;
}

void value_from_number(const struct access *access, enum value_type type, uint64_t bits,
		       struct value *value)
{
	*value = (struct value){ .state = VALUE_PRESENT };
	bits = access_number(access, bits);
	if (type == TYPE_BOOL)
		value->u = bits != 0;
	else if (type == TYPE_PTR)
		value->u = bits_extend(bits, (uint8_t)access->size, false);
	else if (value_type_is_big_endian(type))
		value->u = __builtin_bswap64(bits) >> (64 - 8 * value_type_size(type));
	else if (value_type_is_float(type))
		value->f = float_of(access, type, bits);
	else
		value->u = bits_extend(bits, value_type_size(type), value_type_is_signed(type));
}

/* A cut in the middle of a UTF-8 sequence would turn valid text into invalid. */
static uint32_t whole_characters(const char *text, uint32_t size)
{
	for (uint32_t back = 1; back <= 3 && back <= size; back++) {
		uint8_t byte = (uint8_t)text[size - back];
		uint32_t needed = byte >= 0xf0 ? 4 : byte >= 0xe0 ? 3 : 2;

		if (byte >= 0xc0)
			return back < needed ? size - back : size;
		if (byte < 0x80)
			break;
	}
	return size;
}

void wide_texts_release(struct wide_texts *texts)
{
	if (texts->from_utf16)
		iconv_close(texts->from_utf16);
	if (texts->from_utf32)
		iconv_close(texts->from_utf32);
	texts->from_utf16 = texts->from_utf32 = NULL;
}

static iconv_t converter_for(struct wide_texts *texts, uint8_t unit)
{
	iconv_t *kept = unit == 2 ? &texts->from_utf16 : &texts->from_utf32;
	iconv_t opened = *kept ?: iconv_open("UTF-8", unit == 2 ? "UTF-16LE" : "UTF-32LE");

	if ((intptr_t)opened != -1)
		*kept = opened;
	return *kept;
}

/* A unit that is no character, such as half of a surrogate pair, becomes U+FFFD. */
static void convert_wide(struct wide_texts *texts, uint8_t unit, struct value *value)
{
	iconv_t converter = converter_for(texts, unit);
	char *in = (char *)value->bytes, *start = texts->bytes + texts->used, *out = start;
	size_t left = value->size, room = MIN(TEXT_MAX, sizeof(texts->bytes) - texts->used);

	if (!converter) {
		*value = (struct value){ .state = VALUE_UNAVAILABLE,
					 .reason = "the C library cannot convert wide text" };
		return;
	}
	while (iconv(converter, &in, &left, &out, &room) == (size_t)-1) {
		if (errno == E2BIG || (errno == EINVAL && value->truncated) ||
		    room < strlen(REPLACEMENT_CHARACTER))
			break;
		out = mempcpy(out, REPLACEMENT_CHARACTER, strlen(REPLACEMENT_CHARACTER));
		room -= strlen(REPLACEMENT_CHARACTER);
		in += unit;
		left -= unit;
	}
	value->truncated |= left != 0;
	value->bytes = start;
	value->size = (uint32_t)(out - start);
	texts->used += value->size;
}

static void convert_address(struct wide_texts *texts, enum value_type type, struct value *value)
{
	char *text = texts->bytes + texts->used;

	if (value->size < value_type_address_size(type)) {
		*value = (struct value){ .state = VALUE_UNAVAILABLE,
					 .reason = "only a part of it could be fetched" };
		return;
	}
	inet_ntop(type == TYPE_IP4 ? AF_INET : AF_INET6, value->bytes, text, INET6_ADDRSTRLEN);
	*value = (struct value){ .bytes = text, .size = (uint32_t)strlen(text) };
	texts->used += value->size;
}

void value_from_buffer(const struct reading *reading, enum value_type type, const char *bytes,
		       uint64_t size, uint32_t limit, struct wide_texts *texts, struct value *value)
{
	*value = (struct value){ .bytes = bytes,
				 .truncated = size > limit,
				 .size = (uint32_t)MIN(size, limit) };
	if (value_type_of_values(type) != TYPE_STR)
		return;
	if (value_type_address_size(type))
		convert_address(texts, type, value);
	else if (reading->unit > 1)
		convert_wide(texts, reading->unit, value);
	else if (value->truncated)
		value->size = whole_characters(bytes, value->size);
}
