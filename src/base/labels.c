#include "base/labels.h"

/* Linux's numbers end well below this. */
#define ERRNO_MAX 255

const struct labels *labels_of_errno(struct arena *arena)
{
	struct labels *labels = arena_alloc(arena, 1, sizeof(*labels));
	struct label *items = arena_alloc(arena, ERRNO_MAX, 2 * sizeof(*items));

	if (!labels || !items)
		return NULL;
	for (int number = 1; number <= ERRNO_MAX; number++) {
		const char *name = strerrorname_np(number);

		if (!name)
			continue;
		items[labels->count++] = (struct label){ (uint64_t)number, name };
		items[labels->count++] = (struct label){ -(uint64_t)number, name };
	}
	labels->items = items;
	return labels;
}

static uint64_t low_bytes(const struct argument *argument, uint64_t bits)
{
	return bits_extend(bits, value_type_size(argument->type), false);
}

static bool put_flags(struct buf *out, const struct argument *argument, uint64_t bits)
{
	const struct labels *labels = argument->labels;
	uint64_t left = bits;

	for (uint32_t i = 0; i < labels->count; i++) {
		uint64_t flag = low_bytes(argument, labels->items[i].value);

		if (!flag || (left & flag) != flag)
			continue;
		buf_puts(out, left == bits ? "" : "|");
		buf_puts(out, labels->items[i].name);
		left &= ~flag;
	}
	if (left && left != bits) {
		buf_putc(out, '|');
		buf_hex(out, left);
	}
	return left != bits;
}

bool label_put(struct buf *out, const struct argument *argument, const struct value *value)
{
	const struct labels *labels = argument->labels;
	uint64_t bits;

	if (!labels || value->state != VALUE_PRESENT)
		return false;
	bits = low_bytes(argument, value->u);
	for (uint32_t i = 0; i < labels->count; i++) {
		if (low_bytes(argument, labels->items[i].value) == bits) {
			buf_puts(out, labels->items[i].name);
			return true;
		}
	}
	return labels->are_flags && put_flags(out, argument, bits);
}

static size_t find_named(const struct argument *argument, struct word name, uint64_t numbers[2])
{
	const struct labels *labels = argument->labels;
	size_t count = 0;

	for (uint32_t i = 0; i < labels->count && count < 2; i++)
		if (word_is(name, labels->items[i].name))
			numbers[count++] =
				bits_extend(labels->items[i].value, value_type_size(argument->type),
					    value_type_is_signed(argument->type));
	return count;
}

size_t label_find(const struct argument *argument, struct word name, uint64_t numbers[2])
{
	const char *end = name.text + name.size, *bar;
	uint64_t sum = 0;

	if (!argument->labels)
		return 0;
	if (!argument->labels->are_flags)
		return find_named(argument, name, numbers);
	for (const char *at = name.text; at; at = bar ? bar + 1 : NULL) {
		bar = memchr(at, '|', (size_t)(end - at));
		if (!find_named(argument, (struct word){ at, (size_t)((bar ? bar : end) - at) },
				numbers))
			return 0;
		sum |= numbers[0];
	}
	numbers[0] = sum;
	return 1;
}
