#include "engine/bpf/filter_plan.h"

#include "base/wildcard.h"
#include "filter/tree.h"

struct planner {
	const struct armed_site *site;
	const struct fetch_plan *fetches;
	bool has_global_ids;
	struct filter_tables *tables;
	uint16_t tested;
	struct sdt_error *error;
};

void filter_tables_release(struct filter_tables *tables)
{
	vec_free(&tables->tests);
	vec_free(&tables->patterns);
	intmap_release(&tables->pattern_numbers);
}

static bool make_glob(struct word text, struct text_pattern *pattern)
{
	for (const char *at = text.text, *end = at + text.size; at < end;) {
		bool matches[256];

		if (*at == '*') {
			pattern->stars |= UINT64_C(1) << pattern->size;
			at++;
			continue;
		}
		if (pattern->size++ == PATTERN_ITEMS_MAX)
			return false;
		at = wildcard_item(at, end, matches);
		for (size_t byte = 0; byte < ARRAY_SIZE(matches); byte++)
			pattern->steps[byte] |= (uint64_t)matches[byte] << pattern->size;
	}
	return true;
}

static bool make_literal(struct word text, struct text_pattern *pattern)
{
	if (text.size > PATTERN_BYTES_MAX)
		return false;
	pattern->size = (uint32_t)text.size;
	if (text.size)
		memcpy(pattern->bytes, text.text, text.size);
	return true;
}

/* All sites share the pattern of a comparison. */
static bool find_pattern(struct planner *planner, size_t number, struct word text,
			 struct filter_test *out)
{
	struct filter_tables *tables = planner->tables;
	uintptr_t known = (uintptr_t)intmap_get(&tables->pattern_numbers, number);
	struct text_pattern pattern = { 0 };

	out->pattern = (uint32_t)(known ? known - 1 : tables->patterns.count);
	if (known)
		return true;
	if (out->pattern == PATTERNS_MAX ||
	    !(out->form == TEST_FORM_MATCH ? make_glob : make_literal)(text, &pattern))
		return false;
	planner->error = vec_push(&tables->patterns, pattern);
	if (!planner->error)
		planner->error = intmap_put(&tables->pattern_numbers, number,
					    (void *)(uintptr_t)tables->patterns.count);
	return !planner->error;
}

static uint8_t orders_of(enum relation relation)
{
	switch (relation) {
	case RELATION_EQUAL:
		return ORDER_EQUAL;
	case RELATION_LESS:
		return ORDER_LESS;
	case RELATION_AT_MOST:
		return ORDER_LESS | ORDER_EQUAL;
	case RELATION_GREATER:
		return ORDER_GREATER;
	case RELATION_AT_LEAST:
		return ORDER_GREATER | ORDER_EQUAL;
	default:
		return ORDER_LESS | ORDER_GREATER;
	}
}

static void invert(struct filter_test *out)
{
	uint16_t if_true = out->if_true;

	out->if_true = out->if_false;
	out->if_false = if_true;
}

/* Each of these gives false if the program cannot run the test. */
static bool plan_text(struct planner *planner, size_t number, const struct test *test,
		      struct filter_test *out)
{
	const struct comparison *comparison =
		&planner->site->filter->filter->comparisons.items[number];
	enum relation relation = comparison->relation;

	if (test->source == FROM_ARGUMENT) {
		const struct fetch_entry *entry = &planner->fetches->entries[test->argument];

		if (entry->form < FETCH_FORM_RUN || entry->unit != 1)
			return false;
		out->limit = entry->limit;
	}
	out->form = relation == RELATION_MATCH || relation == RELATION_NO_MATCH ? TEST_FORM_MATCH
										: TEST_FORM_COMPARE;
	out->first = orders_of(relation);
	if (relation == RELATION_NO_MATCH)
		invert(out);
	return find_pattern(planner, number, comparison->literal.text, out);
}

/* Says how the bits become the value, as value_from_number() does. */
static bool plan_number(const struct planner *planner, const struct test *test,
			struct filter_test *out)
{
	const struct reading *reading = &planner->site->wanted->arguments[test->argument].reading;

	out->flip = value_type_is_signed(test->type) ? SIGN_BIT : 0;
	if (test->source != FROM_ARGUMENT)
		return test->source == FROM_CPU || planner->has_global_ids;
	if (reading->kind != READ_NUMBER || !size_is_scalar(reading->at.size))
		return false;
	out->own_bits = bit_field_of_access(&reading->at);
	out->is_bool = test->type == TYPE_BOOL;
	if (test->type == TYPE_PTR)
		out->typed_bits = bit_field_of_size(reading->at.size, false);
	else if (!out->is_bool)
		out->typed_bits = bit_field_of_size(value_type_size(test->type),
						    value_type_is_signed(test->type));
	return true;
}

/* A pointer is null also when it is 0. Wide text can turn out null in sdt. */
static bool plan_null(const struct planner *planner, const struct test *test,
		      struct filter_test *out)
{
	if (test->source != FROM_ARGUMENT || planner->fetches->entries[test->argument].unit > 1)
		return false;
	out->if_null = test->inverted ? out->if_false : out->if_true;
	if (!test->inverted)
		invert(out);
	out->form = test->type == TYPE_PTR ? TEST_FORM_MASK : TEST_FORM_PRESENT;
	out->first = UINT64_MAX;
	return test->type != TYPE_PTR || plan_number(planner, test, out);
}

/* Only sdt turns what is in network order into its value. */
static bool is_converted(enum value_type type)
{
	return value_type_is_big_endian(type) || value_type_address_size(type);
}

static bool plan_test(struct planner *planner, size_t number, struct filter_test *out)
{
	static const uint8_t subjects[] = { [FROM_PID] = SUBJECT_PID,
					    [FROM_TID] = SUBJECT_TID,
					    [FROM_CPU] = SUBJECT_CPU,
					    [FROM_COMM] = SUBJECT_COMM };
	const struct bound_filter *bound = planner->site->filter;
	const struct test *test = &bound->tests[number];

	if (test->source == FROM_ELEMENT)
		return false;
	if (test->source == FROM_ARGUMENT &&
	    is_converted(planner->site->wanted->arguments[test->argument].type))
		return false;
	out->subject = test->source == FROM_ARGUMENT ? test->argument : subjects[test->source];
	switch (test->kind) {
	case TEST_NULL:
		return plan_null(planner, test, out);
	case TEST_TEXT:
		return plan_text(planner, number, test, out);
	case TEST_RANGE:
		out->form = TEST_FORM_RANGE;
		out->first = test->first;
		out->last = test->last;
		out->has_twin = test->has_twin;
		out->twin = test->twin;
		if (test->inverted)
			invert(out);
		return plan_number(planner, test, out);
	case TEST_MASK:
		out->form = TEST_FORM_MASK;
		out->first = test->mask;
		return plan_number(planner, test, out);
	default:
		return false;
	}
}

/* Where a part of the filter leads, and whether it is under an odd number of negations. */
struct exits {
	uint16_t if_true, if_false;
	bool is_negated;
};

static uint16_t plan_comparison(struct planner *planner, size_t number, struct exits exits)
{
	struct filter_test test = { .if_true = exits.if_true,
				    .if_false = exits.if_false,
				    .if_null = exits.if_false };
	struct filter_tables *tables = planner->tables;

	if (planner->site->filter->tests[number].kind == TEST_FALSE)
		return exits.if_false;
	/* A test that is left to sdt counts here as whichever result keeps the hit. */
	if (planner->error || exits.if_true == exits.if_false || tables->tests.count == TESTS_MAX ||
	    !plan_test(planner, number, &test) || (planner->error = vec_push(&tables->tests, test)))
		return exits.is_negated ? exits.if_false : exits.if_true;
	if (test.subject < ARGUMENT_WORDS)
		planner->tested |= 1U << test.subject;
	return (uint16_t)(tables->tests.count - 1);
}

static uint16_t plan_node(struct planner *planner, const struct node *node, struct exits exits);

/* The later parts of an && or || are planned first, since the earlier lead to them. */
static uint16_t plan_chain(struct planner *planner, const struct node *node, enum node_kind kind,
			   struct exits exits)
{
	if (node->next && kind == NODE_AND)
		exits.if_true = plan_chain(planner, node->next, kind, exits);
	else if (node->next)
		exits.if_false = plan_chain(planner, node->next, kind, exits);
	return plan_node(planner, node, exits);
}

static uint16_t plan_node(struct planner *planner, const struct node *node, struct exits exits)
{
	if (node->kind == NODE_COMPARISON)
		return plan_comparison(planner, node->comparison, exits);
	if (node->kind == NODE_NOT)
		return plan_node(
			planner, node->child,
			(struct exits){ exits.if_false, exits.if_true, !exits.is_negated });
	if (!node->child)
		return node->kind == NODE_AND ? exits.if_true : exits.if_false;
	return plan_chain(planner, node->child, node->kind, exits);
}

struct sdt_error *filter_plan_make(const struct armed_site *site, const struct fetch_plan *fetches,
				   bool has_global_ids, struct filter_tables *tables,
				   struct site_entry *entry)
{
	struct planner planner = { site, fetches, has_global_ids, tables, 0, NULL };

	entry->first_test = plan_node(&planner, &site->filter->filter->root,
				      (struct exits){ VERDICT_KEEP, VERDICT_DROP, false });
	entry->tested = entry->first_test == VERDICT_KEEP ? 0 : planner.tested;
	return planner.error;
}
