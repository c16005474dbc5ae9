/*
 * The translation to an ftrace filter, which spares the ring buffer the hits that cannot pass. A
 * comparison that the kernel cannot make becomes the constant that lets the hit through.
 */
#include <inttypes.h>

#include "filter/tree.h"

/* Every event has this field, and no thread a negative id. */
static void put_constant(struct buf *out, bool truth)
{
	buf_puts(out, truth ? "common_pid >= 0" : "common_pid < 0");
}

/* In an unsigned field, a range from a negative number to a positive one wraps around. */
static void put_range(struct buf *out, const char *field, enum value_type type, uint64_t first,
		      uint64_t last)
{
	uint64_t all = bits_extend(UINT64_MAX, value_type_size(type), false);
	uint64_t zero = value_type_is_signed(type) ? SIGN_BIT : 0;
	uint64_t lowest = zero ? zero - all / 2 - 1 : 0;

	first = MAX(first, lowest);
	last = MIN(last, lowest + all);
	if (first > last) {
		put_constant(out, false);
		return;
	}
	first = (first - zero) & all;
	last = (last - zero) & all;
	buf_printf(out, "%s >= %" PRIu64 " %s %s <= %" PRIu64, field, first,
		   first <= last ? "&&" : "||", field, last);
}

/* Above its own bits, a signed argument repeats its sign. */
static void put_mask(struct buf *out, const char *field, const struct test *test)
{
	uint64_t all = bits_extend(UINT64_MAX, value_type_size(test->type), false);
	uint64_t sign = value_type_is_signed(test->type) && test->mask > all ? all / 2 + 1 : 0;

	buf_printf(out, "%s & %" PRIu64, field, (test->mask & all) | sign);
}

static bool put_test(struct buf *out, const struct test *test, const char *const *fields,
		     bool negated)
{
	const char *field = test->source == FROM_ARGUMENT ? fields[test->argument] : NULL;

	if (!field || (test->kind != TEST_RANGE && test->kind != TEST_MASK)) {
		put_constant(out, test->kind != TEST_FALSE && !negated);
		return test->kind == TEST_FALSE;
	}
	if (test->kind == TEST_MASK) {
		put_mask(out, field, test);
		return true;
	}
	buf_puts(out, test->inverted ? "!(" : "(");
	put_range(out, field, test->type, test->first, test->last);
	if (test->has_twin) {
		buf_puts(out, " || ");
		put_range(out, field, test->type, test->twin, test->twin);
	}
	buf_putc(out, ')');
	return true;
}

/* Returns whether the kernel makes any of the comparisons. */
static bool put_node(struct buf *out, const struct bound_filter *bound, const struct node *node,
		     const char *const *fields, bool negated)
{
	bool tests_any = false;

	if (node->kind == NODE_COMPARISON)
		return put_test(out, &bound->tests[node->comparison], fields, negated);
	buf_puts(out, node->kind == NODE_NOT ? "!(" : "(");
	for (const struct node *child = node->child; child; child = child->next) {
		tests_any |=
			put_node(out, bound, child, fields, negated != (node->kind == NODE_NOT));
		buf_puts(out, !child->next ? ")" : node->kind == NODE_AND ? " && " : " || ");
	}
	return tests_any;
}

bool bound_filter_for_kernel(const struct bound_filter *bound, const char *const *fields,
			     struct buf *out)
{
	size_t start = out->size;

	if (put_node(out, bound, &bound->filter->root, fields, false))
		return true;
	out->size = start;
	return false;
}
