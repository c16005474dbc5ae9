#include "engine/tracefs/decode.h"

/* No process has memory in its first page, or at an address with one of these bits. */
#define LOWEST_ADDRESS 4096
#define KERNEL_ADDRESS_BIT (UINT64_C(1) << 55)
/* Memory is readable or not in pieces of at least this size. */
#define PAGE_SIZE_MIN 4096U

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
				  const struct captured_operand *number)
{
	return load_number(record + decoder->offsets[number->field], number->width);
}

static bool read_indexed(const struct decoder *decoder, const uint8_t *record,
			 const struct captured_operand *number, struct decoded *out, uint64_t *bits)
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

/* The functions below that return a text return why the value is unavailable, or NULL. */
static const char *read_operand(const struct decoder *decoder, const uint8_t *record,
				const struct captured_operand *number, struct decoded *out,
				uint64_t *bits)
{
	const struct operand *operand = number->operand;

	if (number->field == NO_FIELD)
		*bits = operand->fetch.constant;
	else if (likely(!number->window.count))
		*bits = field_bits(decoder, record, number) >> operand->fetch.shift;
	else if (!read_indexed(decoder, record, number, out, bits))
		return "its index is outside 0 to 63";
	return NULL;
}

/* Bytes of the traced process, as they were fetched. */
struct fetched {
	const void *bytes;
	uint64_t address;
	uint32_t size;
};

static bool shows_page(const struct fetched *fetched, uint64_t page)
{
	for (uint32_t i = 0; i < fetched->size; i++)
		if (((const char *)fetched->bytes)[i] &&
		    (fetched->address + i) / PAGE_SIZE_MIN == page)
			return true;
	return false;
}

/* Whether each page of the first `needed` bytes gave a byte that is not zero, and so was read. */
static bool was_read(const struct decoder *decoder, const uint8_t *record,
		     const struct fetched *value, uint32_t needed, uint64_t pointer,
		     const struct surroundings *around)
{
	struct fetched near = { .address = pointer + (uint64_t)around->offset };

	if (around->field != NO_FIELD) {
		near.bytes = record + decoder->offsets[around->field];
		near.size = around->size;
	}
	for (uint64_t page = value->address / PAGE_SIZE_MIN;
	     page <= (value->address + needed - 1) / PAGE_SIZE_MIN; page++)
		if (!shows_page(value, page) && !shows_page(&near, page))
			return false;
	return true;
}

static const char only_zeros[] = "tracefs cannot tell whether it is zero or cannot be read";

static bool is_address(uint64_t number)
{
	return number >= LOWEST_ADDRESS && !(number & KERNEL_ADDRESS_BIT);
}

static const char *check_pointer(uint64_t followed, uint8_t size, bool is_first)
{
	uint64_t address = bits_extend(followed, size, false);

	if (!address)
		return is_first ? REASON_NULL_POINTER : REASON_NULL_POINTER " or cannot be read";
	if (address != followed)
		return "tracefs cannot follow a 32-bit pointer in memory";
	if (!is_address(address))
		return is_first ? "the argument is not an address" : REASON_UNREADABLE;
	return NULL;
}

static uint8_t pointer_size_at(const struct decoder *decoder, const struct access *access,
			       uint8_t step)
{
	return step ? decoder->capture->pointer_size : (uint8_t)access->operand->size;
}

/* What lies where the first `depth` steps lead. */
static const char *read_access(const struct decoder *decoder, const uint8_t *record,
			       const struct captured_access *captured, uint8_t depth,
			       struct decoded *out, uint64_t *bits)
{
	const struct access *access = &captured->access;
	const char *reason = read_operand(decoder, record, &captured->start, out, bits);
	struct fetched last = { 0 };
	uint64_t pointer = 0;

	for (uint8_t i = 0; i < depth && !reason; i++) {
		pointer = *bits;
		reason = check_pointer(pointer, pointer_size_at(decoder, access, i), !i);
		last = (struct fetched){
			record + decoder->offsets[captured->fields[i]],
			pointer + (uint64_t)access->offsets[i],
			decoder->capture->request.fields[captured->fields[i]].size
		};
		*bits = load_number(last.bytes, (uint8_t)last.size);
	}
	if (depth && !reason &&
	    !was_read(decoder, record, &last, last.size, pointer, &captured->around))
		return only_zeros;
	return reason;
}

static const char *read_run_size(const struct decoder *decoder, const uint8_t *record,
				 const struct captured_argument *argument, struct decoded *out,
				 uint64_t *size)
{
	const struct access *counter = argument->reading.counter;
	uint64_t bits = 0;
	const char *reason = counter ? read_access(decoder, record, &argument->length,
						   counter->depth, out, &bits)
				     : NULL;

	if (reason)
		return reason;
	return reading_run_size(&argument->reading, bits, size) ? NULL : "its length is negative";
}

/* `pointer` is the last one on the way to the buffer, if there is any. */
static const char *read_buffer(const struct decoder *decoder, const uint8_t *record,
			       const struct captured_argument *argument, uint64_t pointer,
			       struct decoded *out, struct value *value)
{
	const struct reading *reading = &argument->reading;
	const uint8_t depth = reading->at.depth,
		      end = reading->kind == READ_TEXT ? reading->unit : 0;
	struct fetched fetched = { .size = argument->buffer.size };
	uint64_t size = 0;
	const char *reason = end ? NULL : read_run_size(decoder, record, argument, out, &size);

	if (!reason && !end && !size) {
		value->bytes = "";
		return NULL;
	}
	if (!reason && depth)
		reason = check_pointer(pointer, pointer_size_at(decoder, &reading->at, depth - 1U),
				       depth == 1);
	if (reason)
		return reason;
	fetched.bytes = gather(decoder, record, argument->buffer, out);
	if (end)
		size = reading_text_size(reading, fetched.bytes, argument->limit + end);
	if (depth) {
		uint64_t needed =
			size + (size == (uint64_t)reading->count * reading->unit && size ? 0 : end);

		fetched.address = pointer + (uint64_t)reading->at.offsets[depth - 1];
		if (!was_read(decoder, record, &fetched, (uint32_t)MIN(needed, argument->limit),
			      pointer, &argument->around_buffer))
			return only_zeros;
	}
	value_from_buffer(reading, argument->type, fetched.bytes, size, argument->limit, &out->wide,
			  value);
	return NULL;
}

static const char *read_pointed(const struct decoder *decoder, const uint8_t *record,
				const struct captured_argument *argument, struct decoded *out,
				struct value *value)
{
	const struct access *access = &argument->reading.at;
	const uint8_t last = access->depth - 1U;
	uint64_t pointer;
	const char *reason = read_access(decoder, record, &argument->at, last, out, &pointer);

	if (reason)
		return reason;
	if (!argument->reading.is_nullable ||
	    bits_extend(pointer, pointer_size_at(decoder, access, last), false))
		return read_buffer(decoder, record, argument, pointer, out, value);
	value->state = VALUE_NULL;
	return NULL;
}

static const char *read_number(const struct decoder *decoder, const uint8_t *record,
			       const struct captured_argument *argument, struct decoded *out,
			       struct value *value)
{
	const struct access *access = &argument->at.access;
	uint64_t bits;
	const char *reason = read_access(decoder, record, &argument->at, access->depth, out, &bits);

	if (reason)
		return reason;
	if (argument->form != FORM_NUMBER_BYTES) {
		value_from_number(access, argument->type, bits, value);
		return NULL;
	}
	value_from_buffer(&argument->reading, argument->type,
			  memcpy(out->bytes + out->used, &bits, sizeof(bits)), access->size,
			  argument->limit, &out->wide, value);
	out->used += sizeof(bits);
	return NULL;
}

static const char *check_address(const struct decoder *decoder, const uint8_t *record,
				 const struct captured_operand *number)
{
	const struct fetch *fetch;
	uint64_t address;

	if (number->base_field == NO_FIELD || !decoder->offsets[number->base_field])
		return NULL;
	fetch = &number->operand->fetch;
	address = load_number(record + decoder->offsets[number->base_field],
			      fetch->may_wrap ? 4 : 8) +
		  (uint64_t)fetch->offset;
	if (fetch->may_wrap && address > UINT32_MAX)
		return "its address wraps at 4 GiB";
	return is_address(address) ? NULL : REASON_UNREADABLE;
}

static const char *read_value(const struct decoder *decoder, const uint8_t *record,
			      const struct captured_argument *argument, struct decoded *out,
			      struct value *value)
{
	if (argument->form == FORM_POINTED)
		return read_pointed(decoder, record, argument, out, value);
	if (argument->form == FORM_INLINE)
		return read_buffer(decoder, record, argument, 0, out, value);
	return read_number(decoder, record, argument, out, value);
}

__attribute__((noinline)) static void read_argument(const struct decoder *decoder,
						    const uint8_t *record,
						    const struct captured_argument *argument,
						    struct decoded *out, struct value *value)
{
	const char *reason = argument->unavailable;

	*value = (struct value){ .state = VALUE_PRESENT };
	if (!reason && argument->checks_address)
		reason = check_address(decoder, record, &argument->at.start)
				 ?: check_address(decoder, record, &argument->length.start);
	reason = reason ?: read_value(decoder, record, argument, out, value);
	if (reason)
		*value = (struct value){ .state = VALUE_UNAVAILABLE, .reason = reason };
}

void decode_values(const struct decoder *decoder, const uint8_t *record, struct decoded *out)
{
	const struct capture *capture = decoder->capture;

	out->used = out->wide.used = 0;
	for (uint8_t i = 0; i < capture->argument_count; i++) {
		const struct captured_argument *argument = &capture->arguments[i];

		if (likely(argument->form == FORM_PLAIN && !argument->checks_address))
			out->values[i] = (struct value){
				.u = bits_extend(field_bits(decoder, record, &argument->at.start),
						 argument->at.start.width,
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
