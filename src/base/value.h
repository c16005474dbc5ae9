/* The types that an argument can have, and one argument's value in one hit. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What sys/sdt.h allows. */
#define OPERANDS_MAX 12
/* A site's own arguments together with those that expressions add. */
#define ARGS_MAX 16
/* The position of an argument that an expression adds: it has no operand of its own. */
#define NO_POSITION UINT8_MAX

/* The most bytes of a text, buffer or array in a value. */
#define TEXT_MAX 65536
/* The most that the tracefs engine fetches, and that a trace holds in one string. */
#define SHORT_TEXT_MAX 2048

enum value_type {
	TYPE_S8,
	TYPE_S16,
	TYPE_S32,
	TYPE_S64,
	TYPE_U8,
	TYPE_U16,
	TYPE_U32,
	TYPE_U64,
	TYPE_X8,
	TYPE_X16,
	TYPE_X32,
	TYPE_X64,
	TYPE_BOOL,
	TYPE_F32,
	TYPE_F64,
	TYPE_PTR,
	TYPE_STR,
	TYPE_BYTES,

	/* These say how to read an argument. Its values then have value_type_of_values(). */
	TYPE_STR16,
	TYPE_STR32,
	TYPE_TYPENAME, /* a mangled one of C++ */
	TYPE_IP4,
	TYPE_IP6,
	TYPE_ERRNO,
	TYPE_BE16,
	TYPE_BE32,
	TYPE_BE64,

	/* Added to a type from TYPE_S8 to TYPE_PTR by value_type_array(). */
	TYPE_ARRAY = 32,
};

enum value_state {
	VALUE_PRESENT,
	VALUE_NULL,	   /* a text or buffer at address 0 */
	VALUE_UNAVAILABLE, /* it could not be fetched */
};

struct value {
	enum value_state state;
	bool truncated;
	uint32_t size; /* of `bytes` */
	union {
		int64_t s;	    /* s8 to s64, with the sign extended */
		uint64_t u;	    /* u8 to u64, x8 to x64, ptr; bool as 0 or 1 */
		double f;	    /* f32, f64 */
		const char *bytes;  /* str, bytes; an array's packed elements. No NUL need follow */
		const char *reason; /* VALUE_UNAVAILABLE */
	};
};

/* An argument as the user sees it. */
struct argument {
	const char *name;
	enum value_type type;
	const struct labels *labels; /* the names of an integer's values, or NULL */
};

/* An array's name is that of its elements and "[]". */
const char *value_type_name(enum value_type type);
bool value_type_parse(const char *name, size_t size, enum value_type *type);
/* In bytes: 8 for ptr, 4 for errno, 0 for texts, bytes and arrays. */
uint8_t value_type_size(enum value_type type);
/* s8 to s64 or u8 to u64, for a size of 1, 2, 4 or 8. */
enum value_type value_type_integer(uint8_t size, bool is_signed);

/* str for wide texts, typename and IP addresses, s32 for errno, and u16 to u64 for be16 to be64. */
enum value_type value_type_of_values(enum value_type type);

static inline enum value_type value_type_array(enum value_type element)
{
	return (enum value_type)(element | TYPE_ARRAY);
}

static inline bool value_type_is_array(enum value_type type)
{
	return type & TYPE_ARRAY;
}

static inline enum value_type value_type_element(enum value_type array)
{
	return (enum value_type)(array & ~TYPE_ARRAY);
}

/* The whole elements in a present value of an array type, and one of them. */
uint32_t value_element_count(enum value_type array, const struct value *value);
struct value value_element(enum value_type array, const struct value *value, uint32_t index);

static inline bool value_type_is_integer(enum value_type type)
{
	return type <= TYPE_X64;
}

static inline bool value_type_is_signed(enum value_type type)
{
	return type <= TYPE_S64 || type == TYPE_ERRNO;
}

static inline bool value_type_is_float(enum value_type type)
{
	return type == TYPE_F32 || type == TYPE_F64;
}

/* Whether its values are in `bytes`: texts, bytes and arrays. */
static inline bool value_type_is_buffer(enum value_type type)
{
	return (type >= TYPE_STR && type <= TYPE_IP6) || value_type_is_array(type);
}

static inline bool value_type_is_big_endian(enum value_type type)
{
	return type >= TYPE_BE16 && type <= TYPE_BE64;
}

/* The bytes of an IP address, or 0 for any other type. */
static inline uint8_t value_type_address_size(enum value_type type)
{
	return type == TYPE_IP4 ? 4 : type == TYPE_IP6 ? 16 : 0;
}

/* Whether an integer or a float can have this many bytes. */
static inline bool size_is_scalar(uint32_t size)
{
	return size == 1 || size == 2 || size == 4 || size == 8;
}

/* The low `size` bytes of bits, extended to 64 with or without their sign. */
static inline uint64_t bits_extend(uint64_t bits, uint8_t size, bool is_signed)
{
	unsigned int spare = (64 - size * 8U) & 63;

	return is_signed ? (uint64_t)((int64_t)(bits << spare) >> spare) : bits << spare >> spare;
}
