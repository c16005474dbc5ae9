#include "stack/runtime/python_stack.h"

#include "base/cursor.h"
#include "stack/runtime/python_frames.h"

/* The forms of an entry in co_linetable. Those below the first leave the line as it is. */
enum {
	FORM_SAME_LINE = 10,
	FORM_NO_COLUMNS = 13,
	FORM_NO_LOCATION = 15,
};

/* Six bits to a byte, the lowest first. The lowest of all is the sign. */
static int64_t line_step(struct cursor table)
{
	uint64_t bits = 0;
	uint8_t byte = 0x40;

	for (int shift = 0; byte & 0x40 && shift < 32; shift += 6) {
		byte = cursor_u8(&table);
		bits |= (uint64_t)(byte & 0x3f) << shift;
	}
	return bits & 1 ? -(int64_t)(bits >> 1) : (int64_t)(bits >> 1);
}

/* Only the first byte of an entry has its top bit set. It has the form, and a count of words. */
static uint32_t line_of(const struct python_frame *frame, struct cursor table)
{
	int64_t line = frame->first_line;

	for (int64_t covered = 0; table.left && covered <= frame->instruction;) {
		uint8_t byte = cursor_u8(&table), form = byte >> 3 & 15;

		if (!(byte & 0x80))
			continue;
		covered += 2 * (int64_t)((byte & 7) + 1);
		if (form >= FORM_NO_COLUMNS && form != FORM_NO_LOCATION)
			line += line_step(table);
		else if (form >= FORM_SAME_LINE && form != FORM_NO_LOCATION)
			line += form - FORM_SAME_LINE;
	}
	return (uint32_t)MIN(MAX(line, 1), INT32_MAX);
}

static void put_utf8(struct buf *out, uint32_t point)
{
	int more = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;

	buf_putc(out, (char)((more ? 0xff80U >> more : 0) | point >> 6 * more));
	while (more--)
		buf_putc(out, (char)(0x80 | (point >> 6 * more & 0x3f)));
}

static const char *take_text(struct cursor *in, const struct python_frame *frame,
			     enum python_part part, struct buf *texts)
{
	const char *start = texts->data + texts->size;
	uint16_t size = frame->sizes[part];
	const uint8_t *bytes = cursor_bytes(in, size);
	size_t width = MAX(MIN(frame->widths[part], sizeof(uint32_t)), 1U);

	for (size_t at = 0; bytes && at + width <= size; at += width) {
		uint32_t point = 0;

		memcpy(&point, bytes + at, width);
		put_utf8(texts, point);
	}
	buf_puts(texts, size >= PYTHON_TEXT_MAX ? "..." : "");
	buf_putc(texts, '\0');
	return start;
}

static void take_call(struct cursor *in, const struct python_frame *frame,
		      struct python_calls *calls)
{
	struct python_call call = { 0 };
	const uint8_t *lines;

	call.frame.function = take_text(in, frame, PYTHON_NAME, &calls->texts);
	call.frame.binary = take_text(in, frame, PYTHON_FILE, &calls->texts);
	lines = cursor_bytes(in, frame->sizes[PYTHON_LINES]);
	if (in->overrun)
		return;
	call.frame.line = line_of(frame, cursor_over(lines, frame->sizes[PYTHON_LINES]));
	calls->items[calls->count++] = call;
}

static bool take(struct cursor *in, void *to, size_t size)
{
	const uint8_t *bytes = cursor_bytes(in, size);

	if (bytes)
		memcpy(to, bytes, size);
	return bytes;
}

struct sdt_error *python_calls_read(struct python_calls *calls, const void *bytes, size_t size)
{
	struct cursor in = cursor_over(bytes, size);
	struct python_stack stack;
	struct python_frame frame;
	uint32_t placed = 0;

	calls->count = 0;
	calls->texts.size = 0;
	calls->is_whole = true;
	if (!take(&in, &stack, sizeof(stack)))
		return NULL;
	/* So the texts never move: a byte becomes at most two, and a frame's own has the rest. */
	TRY_ALLOC(buf_reserve(&calls->texts, 2 * size));
	while (calls->count < ARRAY_SIZE(calls->items) && take(&in, &frame, sizeof(frame))) {
		if (frame.first_line)
			take_call(&in, &frame, calls);
		while (frame.entry && placed < calls->count)
			calls->items[placed++].entry = frame.entry;
		cursor_bytes(&in, (in.left - size) % sizeof(uint64_t));
	}
	calls->code = stack.code;
	calls->is_whole = stack.is_whole && !in.left;
	return NULL;
}

void python_calls_release(struct python_calls *calls)
{
	buf_release(&calls->texts);
}
