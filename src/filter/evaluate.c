/* Tests one hit. This runs for every hit, and only a glob over names allocates. */
#include "base/wildcard.h"
#include "filter/tree.h"

/* One that the array lacks is null. */
static struct value element_of(const struct test *test, const struct value *array, uint32_t index)
{
	enum value_type type = value_type_array(test->type);

	if (array->state != VALUE_PRESENT || index >= value_element_count(type, array))
		return (struct value){ .state = VALUE_NULL };
	return value_element(type, array, index);
}

static struct value value_of(const struct test *test, const struct comparison *comparison,
			     const struct filter_subject *subject)
{
	int32_t id;

	if (test->source == FROM_ARGUMENT)
		return subject->values[test->argument];
	if (test->source == FROM_ELEMENT)
		return element_of(test, &subject->values[test->argument], comparison->index);
	if (test->source == FROM_COMM) {
		size_t size = subject->comm ? strlen(subject->comm) : 0;

		return (struct value){ size ? VALUE_PRESENT : VALUE_NULL, .size = (uint32_t)size,
				       .bytes = subject->comm };
	}
	id = test->source == FROM_PID	? subject->pid
	     : test->source == FROM_TID ? subject->tid
					: subject->cpu;
	return (struct value){ id < 0 ? VALUE_NULL : VALUE_PRESENT, .s = id };
}

/* All three are false of a NaN. */
static bool relation_holds(enum relation relation, bool less, bool equal, bool greater)
{
	switch (relation) {
	case RELATION_EQUAL:
		return equal;
	case RELATION_LESS:
		return less;
	case RELATION_AT_MOST:
		return less || equal;
	case RELATION_GREATER:
		return greater;
	case RELATION_AT_LEAST:
		return greater || equal;
	default:
		return !equal;
	}
}

static bool text_passes(const struct comparison *comparison, const struct value *value)
{
	struct word text = comparison->literal.text;
	size_t shared = MIN(text.size, value->size);
	/* A text that was cut is known to be longer than what is left of it. */
	size_t size = (size_t)value->size + value->truncated;
	int order;

	if (comparison->relation == RELATION_MATCH || comparison->relation == RELATION_NO_MATCH)
		return wildcard_match(text.text, text.size, value->bytes, value->size) ==
		       (comparison->relation == RELATION_MATCH);
	order = shared ? memcmp(value->bytes, text.text, shared) : 0;
	if (!order && size != text.size)
		order = size < text.size ? -1 : 1;
	else if (!order && value->truncated)
		order = -1;
	return relation_holds(comparison->relation, order<0, order == 0, order> 0);
}

/* A value that has no name has the empty one. */
static bool label_passes(const struct test *test, const struct comparison *comparison,
			 const struct value *value)
{
	AUTO(buf) name = { 0 };

	label_put(&name, &(struct argument){ comparison->name, test->type, test->labels }, value);
	return text_passes(comparison, &(struct value){ .size = (uint32_t)name.size,
							.bytes = buf_text(&name) });
}

static bool test_passes(const struct test *test, const struct comparison *comparison,
			const struct filter_subject *subject)
{
	struct value value;
	uint64_t rank;

	if (test->kind == TEST_FALSE)
		return false;
	value = value_of(test, comparison, subject);
	if (value.state != VALUE_PRESENT)
		return test->kind == TEST_NULL && !test->inverted;
	switch (test->kind) {
	case TEST_NULL:
		return (test->type == TYPE_PTR && value.u == 0) != test->inverted;
	case TEST_RANGE:
		rank = value_type_is_signed(test->type) ? value.u ^ SIGN_BIT : value.u;
		return ((test->first <= rank && rank <= test->last) ||
			(test->has_twin && rank == test->twin)) != test->inverted;
	case TEST_MASK:
		return value.u & test->mask;
	case TEST_LABEL:
		return label_passes(test, comparison, &value);
	case TEST_FLOAT:
		return relation_holds(
			comparison->relation,
			value.f<test->real, value.f == test->real, value.f> test->real);
	default:
		return text_passes(comparison, &value);
	}
}

static bool node_passes(const struct bound_filter *bound, const struct node *node,
			const struct filter_subject *subject)
{
	if (node->kind == NODE_COMPARISON)
		return test_passes(&bound->tests[node->comparison],
				   &bound->filter->comparisons.items[node->comparison], subject);
	if (node->kind == NODE_NOT)
		return !node_passes(bound, node->child, subject);
	for (const struct node *child = node->child; child; child = child->next)
		if (node_passes(bound, child, subject) == (node->kind == NODE_OR))
			return node->kind == NODE_OR;
	return node->kind == NODE_AND;
}

bool bound_filter_test(const struct bound_filter *bound, const struct filter_subject *subject)
{
	return node_passes(bound, &bound->filter->root, subject);
}
