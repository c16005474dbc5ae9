#include "base/value.h"

#include <endian.h>

#include "base/float_bits.h"
#include "base/macros.h"
#include "base/word.h"

#define NUMBER(name, size)                                                                         \
	{                                                                                          \
		name, name "[]", size                                                              \
	}

static const struct {
	const char *name, *array_name;
	uint8_t size;
} types[] = {
	[TYPE_S8] = NUMBER("s8", 1),
	[TYPE_S16] = NUMBER("s16", 2),
	[TYPE_S32] = NUMBER("s32", 4),
	[TYPE_S64] = NUMBER("s64", 8),
	[TYPE_U8] = NUMBER("u8", 1),
	[TYPE_U16] = NUMBER("u16", 2),
	[TYPE_U32] = NUMBER("u32", 4),
	[TYPE_U64] = NUMBER("u64", 8),
	[TYPE_X8] = NUMBER("x8", 1),
	[TYPE_X16] = NUMBER("x16", 2),
	[TYPE_X32] = NUMBER("x32", 4),
	[TYPE_X64] = NUMBER("x64", 8),
	[TYPE_BOOL] = NUMBER("bool", 1),
	[TYPE_F32] = NUMBER("f32", 4),
	[TYPE_F64] = NUMBER("f64", 8),
	[TYPE_PTR] = NUMBER("ptr", 8),
	[TYPE_STR] = { "str", NULL, 0 },
	[TYPE_BYTES] = { "bytes", NULL, 0 },
	[TYPE_STR16] = { "str16", NULL, 0 },
	[TYPE_STR32] = { "str32", NULL, 0 },
	[TYPE_ERRNO] = { "errno", NULL, 4 },
	[TYPE_IP4] = { "ip4", NULL, 0 },
	[TYPE_IP6] = { "ip6", NULL, 0 },
	[TYPE_BE16] = { "be16", NULL, 2 },
	[TYPE_BE32] = { "be32", NULL, 4 },
	[TYPE_BE64] = { "be64", NULL, 8 },
	[TYPE_TYPENAME] = { "typename", NULL, 0 },
};

const char *value_type_name(enum value_type type)
{
	return value_type_is_array(type) ? types[value_type_element(type)].array_name
					 : types[type].name;
}

bool value_type_parse(const char *name, size_t size, enum value_type *type)
{
	struct word word = { name, size };

	for (enum value_type known = 0; known < ARRAY_SIZE(types); known++) {
		bool is_array = types[known].array_name && word_is(word, types[known].array_name);

		if (is_array || word_is(word, types[known].name)) {
			*type = is_array ? value_type_array(known) : known;
			return true;
		}
	}
	return false;
}

uint8_t value_type_size(enum value_type type)
{
	return value_type_is_array(type) ? 0 : types[type].size;
}

enum value_type value_type_integer(uint8_t size, bool is_signed)
{
	return (enum value_type)((is_signed ? TYPE_S8 : TYPE_U8) + __builtin_ctz(size));
}

enum value_type value_type_of_values(enum value_type type)
{
	if (type == TYPE_STR16 || type == TYPE_STR32 || type == TYPE_TYPENAME ||
	    value_type_address_size(type))
		return TYPE_STR;
	if (value_type_is_big_endian(type))
		return value_type_integer(value_type_size(type), false);
	return type == TYPE_ERRNO ? TYPE_S32 : type;
}

uint32_t value_element_count(enum value_type array, const struct value *value)
{
	return value->size / types[value_type_element(array)].size;
}

struct value value_element(enum value_type array, const struct value *value, uint32_t index)
{
	enum value_type type = value_type_element(array);
	uint8_t size = value_type_size(type);
	uint64_t bits = 0;

	memcpy(&bits, value->bytes + (size_t)index * size, size);
	bits = le64toh(bits);
	if (value_type_is_float(type))
		return (struct value){ .f = bits_to_float(bits, size) };
	if (type == TYPE_BOOL)
		return (struct value){ .u = bits != 0 };
	return (struct value){ .u = bits_extend(bits, size, value_type_is_signed(type)) };
}
