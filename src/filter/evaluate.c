/* Tests one hit. This runs for every hit, and only a glob over names allocates. */
#include <math.h>

#include "base/units.h"
#include "base/wildcard.h"
#include "filter/tree.h"

/* In this order, so that && is the least and || the greatest. */
enum truth {
	NO,
	PERHAPS, /* it depends on what was cut off */
	YES,
};

static enum truth truth_of(bool holds)
{
	return holds ? YES : NO;
}

static enum truth opposite(enum truth truth)
{
	return (enum truth)(YES - truth);
}

/* One that the array lacks is null, and marked if it may have been cut off. */
static struct value element_of(const struct test *test, const struct value *array, uint32_t index)
{
	enum value_type type = value_type_array(test->type);

	if (array->state != VALUE_PRESENT || index >= value_element_count(type, array))
		return (struct value){ VALUE_NULL,
				       array->state == VALUE_PRESENT && array->truncated,
				       .size = 0 };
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

static enum truth matches(struct word glob, const struct value *value)
{
	struct wildcard_outlook outlook;

	if (!value->truncated)
		return truth_of(wildcard_match(glob.text, glob.size, value->bytes, value->size));
	outlook = wildcard_match_start(glob.text, glob.size, value->bytes, value->size);
	return outlook.all ? YES : outlook.some ? PERHAPS : NO;
}

static enum truth text_passes(const struct comparison *comparison, const struct value *value)
{
	struct word text = comparison->literal.text;
	size_t shared = MIN(text.size, value->size);
	int order;

	if (comparison->relation == RELATION_MATCH)
		return matches(text, value);
	if (comparison->relation == RELATION_NO_MATCH)
		return opposite(matches(text, value));
	order = shared ? memcmp(value->bytes, text.text, shared) : 0;
	if (!order && value->truncated && value->size < text.size)
		return PERHAPS;
	/* A text that was cut is known to be longer than what is left of it. */
	if (!order && (value->truncated || value->size != text.size))
		order = value->size < text.size ? -1 : 1;
	return truth_of(relation_holds(comparison->relation, order<0, order == 0, order> 0));
}

static enum truth network_passes(const struct comparison *comparison, const struct value *value)
{
	struct network address;
	int order;

	if (value->truncated ||
	    !network_parse((struct word){ value->bytes, value->size }, &address))
		return text_passes(comparison, value);
	order = network_compare(&address, &comparison->literal.network);
	return truth_of(relation_holds(comparison->relation, order<0, order == 0, order> 0));
}

/* A value that has no name has the empty one. */
static enum truth label_passes(const struct test *test, const struct comparison *comparison,
			       const struct value *value)
{
	AUTO(buf) name = { 0 };

	label_put(&name, &(struct argument){ comparison->name, test->type, test->labels }, value);
	return text_passes(comparison, &(struct value){ .size = (uint32_t)name.size,
							.bytes = buf_text(&name) });
}

static bool number_passes(const struct test *test, enum relation relation,
			  const struct value *value)
{
	uint64_t rank = value_type_is_signed(test->type) ? value->u ^ SIGN_BIT : value->u;

	switch (test->kind) {
	case TEST_NULL:
		return (test->type == TYPE_PTR && value->u == 0) != test->inverted;
	case TEST_RANGE:
		return ((test->first <= rank && rank <= test->last) ||
			(test->has_twin && rank == test->twin)) != test->inverted;
	case TEST_MASK:
		return value->u & test->mask;
	default:
		return relation_holds(relation, isless(value->f, test->real),
				      value->f == test->real, isgreater(value->f, test->real));
	}
}

static enum truth test_passes(const struct test *test, const struct comparison *comparison,
			      const struct filter_subject *subject)
{
	struct value value;

	if (test->kind == TEST_FALSE)
		return NO;
	value = value_of(test, comparison, subject);
	if (value.state != VALUE_PRESENT)
		return test->source == FROM_ELEMENT && value.truncated
			       ? PERHAPS
			       : truth_of(test->kind == TEST_NULL && !test->inverted);
	if (test->kind == TEST_TEXT)
		return text_passes(comparison, &value);
	if (test->kind == TEST_NETWORK)
		return network_passes(comparison, &value);
	if (test->kind == TEST_LABEL)
		return label_passes(test, comparison, &value);
	return truth_of(number_passes(test, comparison->relation, &value));
}

static enum truth node_passes(const struct bound_filter *bound, const struct node *node,
			      const struct filter_subject *subject)
{
	enum truth decisive = truth_of(node->kind == NODE_OR), result = opposite(decisive);

	if (node->kind == NODE_COMPARISON)
		return test_passes(&bound->tests[node->comparison],
				   &bound->filter->comparisons.items[node->comparison], subject);
	if (node->kind == NODE_NOT)
		return opposite(node_passes(bound, node->child, subject));
	for (const struct node *child = node->child; child; child = child->next) {
		enum truth part = node_passes(bound, child, subject);

		if (part == decisive)
			return part;
		result = part == PERHAPS ? part : result;
	}
	return result;
}

bool bound_filter_test(const struct bound_filter *bound, const struct filter_subject *subject)
{
	enum truth result = node_passes(bound, &bound->filter->root, subject);

	bound->filter->undecided += result == PERHAPS;
	return result != NO;
}

void filter_report(const struct filter *filter, const struct notifier *notifier)
{
	if (filter && filter->undecided)
		notify(notifier, NOTICE_WARNING,
		       "--filter kept %s hit%s that may not match: the answer lies in the part of "
		       "a "
		       "value that was cut (see --max-string)",
		       format_count(filter->undecided).text, plural(filter->undecided));
}
