/*
 * The translation to an ftrace filter, which spares the ring buffer the hits that cannot pass.
 *
 * Negations are carried down to the comparisons, so that one which the kernel cannot make can
 * simply count as true. The kernel casts a constant to its field's type and compares in that
 * type's signedness, so a range is first cut to what the argument can hold, and split where the
 * two orders differ. It has no way to compare part of a field, but it can test bits: an argument
 * in the low bits of a whole register is compared bit by bit, from the top.
 */
#include "filter/tree.h"

/* A part of the filter. Only one that depends on the hit leaves any text. */
enum outcome {
	NEVER,
	ALWAYS,
	WRITTEN
};

/* Parts joined by && or by ||. */
struct group {
	struct buf *out;
	bool is_and, is_decided;
	size_t start, end; /* of its text */
	size_t count;
};

/* An argument in a field. Its keys count its values from the least, starting at 0. */
struct column {
	struct buf *out;
	const struct filter_field *field;
	bool is_signed;
	uint64_t top_bit, last_key;
};

static enum outcome constant(bool truth)
{
	return truth ? ALWAYS : NEVER;
}

static struct group group_open(struct buf *out, bool is_and)
{
	struct group group = { out, is_and, .start = out->size };

	buf_putc(out, '(');
	return group;
}

/* Takes the part that was just written. */
static void group_add(struct group *group, enum outcome part)
{
	if (part == WRITTEN) {
		group->count++;
		group->end = group->out->size;
		buf_puts(group->out, group->is_and ? " && " : " || ");
	}
	group->is_decided |= part == constant(!group->is_and);
}

static enum outcome group_close(struct group *group)
{
	struct buf *out = group->out;

	if (group->is_decided || !group->count || out->failed) {
		out->size = group->start;
		return constant(group->is_and != group->is_decided);
	}
	out->size = group->end;
	if (group->count == 1)
		memmove(out->data + group->start, out->data + group->start + 1,
			--out->size - group->start);
	else
		buf_putc(out, ')');
	return WRITTEN;
}

static enum outcome put_any_bit(const struct column *column, uint64_t mask, bool negated)
{
	if (!mask)
		return constant(negated);
	buf_printf(column->out, negated ? "!(%s & " : "%s & ", column->field->name);
	if (column->field->is_signed)
		buf_signed(column->out, (int64_t)bits_extend(mask, column->field->size, true));
	else
		buf_hex(column->out, mask);
	buf_fill(column->out, ')', negated);
	return WRITTEN;
}

static enum outcome put_compared(const struct column *column, const char *sign, uint64_t bits)
{
	buf_printf(column->out, "%s %s ", column->field->name, sign);
	if (column->field->is_signed)
		buf_signed(column->out, (int64_t)bits_extend(bits, column->field->size, true));
	else
		buf_unsigned(column->out, bits);
	return WRITTEN;
}

static uint64_t bits_of(const struct column *column, uint64_t key)
{
	return column->is_signed ? key ^ column->top_bit : key;
}

static bool is_wide(const struct column *column)
{
	return column->top_bit != UINT64_C(1) << (column->field->size * 8 - 1);
}

/* Whether the key's bits from `bit` down are at least those of `least`. */
static enum outcome put_at_least_by_bits(const struct column *column, uint64_t least, uint64_t bit,
					 bool negated)
{
	bool is_sign = column->is_signed && bit == column->top_bit;
	uint64_t mask = bit;
	struct group group;

	if (!bit || !(least & (bit | (bit - 1))))
		return constant(!negated);
	/* Where `least` has a one the key needs one too; where it has zeros, any one decides. */
	group = group_open(column->out, (bool)(least & bit) != negated);
	while (!is_sign && !(least & (bit | bit >> 1)))
		mask |= bit >>= 1;
	group_add(&group, put_any_bit(column, mask, negated != is_sign));
	group_add(&group, put_at_least_by_bits(column, least, bit >> 1, negated));
	return group_close(&group);
}

static enum outcome put_at_least(const struct column *column, uint64_t least, bool negated)
{
	const char *at_least = negated ? "<" : ">=", *below = negated ? ">=" : "<";
	struct group group;

	if (least == 0)
		return constant(!negated);
	if (is_wide(column))
		return put_at_least_by_bits(column, least, column->top_bit, negated);
	if (column->is_signed == column->field->is_signed)
		return put_compared(column, at_least, bits_of(column, least));
	/* The kernel puts the upper half of the keys first, and the least key right after them. */
	group = group_open(column->out, (least >= column->top_bit) != negated);
	group_add(&group, put_compared(column, at_least, bits_of(column, least)));
	group_add(&group, put_compared(column, below, bits_of(column, 0)));
	return group_close(&group);
}

static enum outcome put_range(const struct column *column, const struct test *test, bool negated)
{
	uint64_t lowest = column->is_signed ? SIGN_BIT - column->top_bit : 0;
	uint64_t first = MAX(test->first, lowest),
		 last = MIN(test->last, lowest + column->last_key);
	struct group group;

	if (first > last)
		return constant(negated);
	first -= lowest;
	last -= lowest;
	if (first == last && !is_wide(column))
		return put_compared(column, negated ? "!=" : "==", bits_of(column, first));
	group = group_open(column->out, !negated);
	group_add(&group, put_at_least(column, first, negated));
	if (last < column->last_key)
		group_add(&group, put_at_least(column, last + 1, !negated));
	return group_close(&group);
}

static enum outcome put_twins(const struct column *column, const struct test *test, bool negated)
{
	const struct test twin = { .first = test->twin, .last = test->twin };
	struct group group = group_open(column->out, negated);

	group_add(&group, put_range(column, test, negated));
	group_add(&group, put_range(column, &twin, negated));
	return group_close(&group);
}

static enum outcome put_test(struct buf *out, const struct test *test,
			     const struct filter_field *fields, bool negated)
{
	uint8_t size = value_type_size(test->type);
	struct column column = { out, .is_signed = value_type_is_signed(test->type) };

	if (test->kind == TEST_FALSE)
		return constant(negated);
	if (test->source != FROM_ARGUMENT || (test->kind != TEST_RANGE && test->kind != TEST_MASK))
		return ALWAYS;
	column.field = &fields[test->argument];
	if (!column.field->name || column.field->size < size)
		return ALWAYS;
	column.top_bit = UINT64_C(1) << (size * 8 - 1);
	column.last_key = column.top_bit | (column.top_bit - 1);
	if (test->type == TYPE_BOOL) {
		/* Any bit makes it true, and a wider field does not say how many of them count. */
		bool of_false = test->kind == TEST_RANGE && (test->first == 0) != test->inverted;
		bool of_true = test->kind == TEST_MASK
				       ? test->mask & 1
				       : (test->first <= 1 && test->last >= 1) != test->inverted;

		if (of_false == of_true)
			return constant(of_true != negated);
		return is_wide(&column) ? ALWAYS : put_any_bit(&column, 0xff, of_false != negated);
	}
	if (test->has_twin)
		return put_twins(&column, test, negated != test->inverted);
	if (test->kind == TEST_RANGE)
		return put_range(&column, test, negated != test->inverted);
	/* Above its own bits, a signed argument repeats its sign. */
	return put_any_bit(
		&column,
		(test->mask & column.last_key) |
			(column.is_signed && test->mask > column.last_key ? column.top_bit : 0),
		negated);
}

static enum outcome put_node(struct buf *out, const struct bound_filter *bound,
			     const struct node *node, const struct filter_field *fields,
			     bool negated)
{
	struct group group;

	if (node->kind == NODE_COMPARISON)
		return put_test(out, &bound->tests[node->comparison], fields, negated);
	if (node->kind == NODE_NOT)
		return put_node(out, bound, node->child, fields, !negated);
	group = group_open(out, (node->kind == NODE_AND) != negated);
	for (const struct node *child = node->child; child; child = child->next)
		group_add(&group, put_node(out, bound, child, fields, negated));
	return group_close(&group);
}

bool bound_filter_for_kernel(const struct bound_filter *bound, const struct filter_field *fields,
			     struct buf *out)
{
	size_t start = out->size;
	enum outcome outcome = put_node(out, bound, &bound->filter->root, fields, false);

	if (outcome == NEVER) /* every event has this field, and no thread a negative id */
		buf_puts(out, "common_pid < 0");
	if (outcome != ALWAYS && !out->failed && out->size - start <= KERNEL_FILTER_SIZE_MAX)
		return true;
	out->size = start;
	return false;
}
