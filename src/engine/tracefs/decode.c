#include "engine/tracefs/decode.h"

#include "base/float_bits.h"

/* No process has memory in its first page, or at an address with one of these bits. */
#define LOWEST_ADDRESS 4096
#define KERNEL_ADDRESS_BIT (UINT64_C(1) << 55)

static void set_unavailable(struct value *value, const char *reason)
{
	*value = (struct value){ .state = VALUE_UNAVAILABLE, .reason = reason };
}

/* Joins the fields of a run, after what `out` holds so far. */
static char *gather(const struct decoder *decoder, const uint8_t *record, struct field_run run,
		    struct decoded *out)
{
	char *start = out->bytes + out->used;

	for (uint8_t i = run.first; i < run.first + run.count; i++) {
		const struct field_request *field = &decoder->capture->request.fields[i];
		size_t size = (size_t)field->size * field->count;

		memcpy(out->bytes + out->used, record + decoder->offsets[i], size);
		out->used += size;
	}
	return start;
}

static inline uint64_t field_bits(const struct decoder *decoder, const uint8_t *record,
				  const struct captured_number *number)
{
	return load_number(record + decoder->offsets[number->field], number->width);
}

static bool read_indexed(const struct decoder *decoder, const uint8_t *record,
			 const struct captured_number *number, struct decoded *out, uint64_t *bits)
{
	const struct operand *operand = number->operand;
	uint64_t index = field_bits(decoder, record, number);
	const char *window;

	if (index >= WINDOW_ELEMENTS)
		return false;
	window = gather(decoder, record, number->window, out);
	*bits = load_number(window + index * operand->fetch.scale, (uint8_t)operand->size);
	out->used -= number->window.size;
	return true;
}

/* The operand's value, extended as the note says. False for an index outside its window. */
static inline bool read_number(const struct decoder *decoder, const uint8_t *record,
			       const struct captured_number *number, struct decoded *out,
			       uint64_t *bits)
{
	const struct operand *operand = number->operand;

	if (number->field == NO_FIELD)
		*bits = operand->fetch.constant;
	else if (likely(!number->window.count))
		*bits = field_bits(decoder, record, number) >> operand->fetch.shift;
	else if (!read_indexed(decoder, record, number, out, bits))
		return false;
	*bits = bits_extend(*bits, (uint8_t)operand->size, operand->is_signed);
	return true;
}

static double float_of(uint64_t bits, const struct operand *operand, enum value_type type)
{
	bool is_single = operand->size < 8 || (type == TYPE_F32 && !operand->is_float);
	double number = bits_to_float(bits, is_single ? 4 : 8);

	return type == TYPE_F32 ? (float)number : number;
}

static void convert(uint64_t bits, const struct captured_argument *argument, struct value *value)
{
	const struct operand *operand = argument->number.operand;
	enum value_type type = argument->type;

	if (type <= TYPE_X64)
		value->u = bits_extend(bits, value_type_size(type), value_type_is_signed(type));
	else if (type == TYPE_BOOL)
		value->u = bits != 0;
	else if (type == TYPE_PTR)
		value->u = bits_extend(bits, (uint8_t)operand->size, false);
	else
		value->f = float_of(bits, operand, type);
}

/* A cut in the middle of a UTF-8 sequence would turn valid text into invalid. */
static uint32_t whole_characters(const char *text, uint32_t size)
{
	for (uint32_t back = 1; back <= 3 && back <= size; back++) {
		uint8_t byte = (uint8_t)text[size - back];

		if (byte >= 0xc0)
			return back < (byte >= 0xf0   ? 4U
				       : byte >= 0xe0 ? 3U
						      : 2U)
				       ? size - back
				       : size;
		if (byte < 0x80)
			break;
	}
	return size;
}

static void set_buffer(const struct captured_argument *argument, const char *bytes, uint64_t length,
		       struct value *value)
{
	value->bytes = bytes;
	value->truncated = length > argument->limit;
	value->size = value->truncated ? argument->limit : (uint32_t)length;
	if (value->truncated && argument->type == TYPE_STR)
		value->size = whole_characters(bytes, value->size);
}

static const char outside_window[] = "its index is outside 0 to 63";

static void read_pointed(const struct decoder *decoder, const uint8_t *record,
			 const struct captured_argument *argument, struct decoded *out,
			 struct value *value)
{
	const struct captured_number *pointer = &argument->number, *length = &argument->length;
	uint64_t followed = pointer->field == NO_FIELD ? pointer->operand->fetch.constant
						       : field_bits(decoder, record, pointer);
	uint64_t address = bits_extend(followed, (uint8_t)pointer->operand->size, false);
	uint64_t size = 0;

	if (!address) {
		value->state = VALUE_NULL;
	} else if (length->operand && !read_number(decoder, record, length, out, &size)) {
		set_unavailable(value, outside_window);
	} else if (length->operand && length->operand->is_signed && (int64_t)size < 0) {
		set_unavailable(value, "its length is negative");
	} else if (length->operand && !size) {
		value->bytes = "";
	} else if (address != followed) {
		set_unavailable(value, "tracefs cannot follow a 32-bit pointer in memory");
	} else if (address < LOWEST_ADDRESS || address & KERNEL_ADDRESS_BIT) {
		set_unavailable(value, "the argument is not an address");
	} else {
		const char *bytes = gather(decoder, record, argument->buffer, out);

		set_buffer(argument, bytes,
			   length->operand ? size : strnlen(bytes, argument->limit + 1U), value);
	}
}

static bool wraps(const struct decoder *decoder, const uint8_t *record,
		  const struct captured_number *number)
{
	const struct operand *operand = number->operand;

	return operand && operand->fetch.may_wrap &&
	       load_number(record + decoder->offsets[number->base_field], 4) +
			       (uint64_t)operand->fetch.offset >
		       UINT32_MAX;
}

__attribute__((noinline)) static void read_argument(const struct decoder *decoder,
						    const uint8_t *record,
						    const struct captured_argument *argument,
						    struct decoded *out, struct value *value)
{
	uint64_t bits;

	*value = (struct value){ .state = VALUE_PRESENT };
	if (argument->form == FORM_UNAVAILABLE) {
		set_unavailable(value, argument->unavailable);
	} else if (unlikely(argument->may_wrap) && (wraps(decoder, record, &argument->number) ||
						    wraps(decoder, record, &argument->length))) {
		set_unavailable(value, "its address wraps at 4 GiB");
	} else if (argument->form == FORM_POINTED) {
		read_pointed(decoder, record, argument, out, value);
	} else if (argument->form == FORM_INLINE) {
		set_buffer(argument, gather(decoder, record, argument->buffer, out),
			   argument->number.operand->size, value);
	} else if (!read_number(decoder, record, &argument->number, out, &bits)) {
		set_unavailable(value, outside_window);
	} else if (argument->form == FORM_NUMBER) {
		convert(bits, argument, value);
	} else {
		set_buffer(argument, memcpy(out->bytes + out->used, &bits, sizeof(bits)),
			   argument->number.operand->size, value);
		out->used += sizeof(bits);
	}
}

void decode_values(const struct decoder *decoder, const uint8_t *record, struct decoded *out)
{
	const struct capture *capture = decoder->capture;

	out->used = 0;
	for (uint8_t i = 0; i < capture->argument_count; i++) {
		const struct captured_argument *argument = &capture->arguments[i];

		if (likely(argument->form == FORM_PLAIN))
			out->values[i] = (struct value){
				.u = bits_extend(field_bits(decoder, record, &argument->number),
						 argument->number.width,
						 value_type_is_signed(argument->type))
			};
		else
			read_argument(decoder, record, argument, out, &out->values[i]);
	}
}

void decode_stack(const struct decoder *decoder, const uint8_t *record, struct decoded *out,
		  struct stack_sample *sample)
{
	const struct capture *capture = decoder->capture;

	sample->registers = capture->registers;
	for (uint8_t i = 0; i < capture->registers->count; i++)
		sample->values[i] =
			load_number(record + decoder->offsets[capture->register_fields[i]], 8);
	sample->bytes = gather(decoder, record, capture->stack, out);
	sample->size = capture->stack.size;
}
