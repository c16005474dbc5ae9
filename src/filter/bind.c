/* Settles names and types once for each site, so that testing a hit has little left to do. */
#include <float.h>
#include <math.h>
#include <stdio.h>

#include "filter/tree.h"
#include "select/spec/nearest.h"

#define NAMES_SHOWN 16

static const char *const source_names[] = {
	[FROM_PID] = "pid",
	[FROM_TID] = "tid",
	[FROM_CPU] = "cpu",
	[FROM_COMM] = "comm",
};

struct site_arguments {
	const struct argument *items;
	const uint8_t *positions;
	size_t count;
};

static bool is_plain_name(const char *name, unsigned int position)
{
	char plain[16];

	snprintf(plain, sizeof(plain), "arg%u", position);
	return position != NO_POSITION && strcmp(name, plain) == 0;
}

static bool resolve(const char *name, const struct site_arguments *site, struct test *test)
{
	for (size_t i = 0; i < site->count; i++) {
		if (strcmp(name, site->items[i].name) == 0 ||
		    is_plain_name(name, site->positions ? site->positions[i] : i)) {
			test->argument = (uint8_t)i;
			test->type = site->items[i].type;
			test->labels = site->items[i].labels;
			return true;
		}
	}
	for (enum operand_source source = FROM_PID; source <= FROM_COMM; source++) {
		if (strcmp(name, source_names[source]) == 0) {
			test->source = source;
			test->type = source == FROM_COMM ? TYPE_STR : TYPE_S32;
			return true;
		}
	}
	return false;
}

/* Gives the rank of the literal rounded down; or returns -1 or 1 if it is below or above all. */
static int rank_of(const struct literal *literal, bool is_signed, uint64_t *rank)
{
	uint64_t zero = is_signed ? SIGN_BIT : 0;

	*rank = literal->negative ? zero - literal->magnitude : zero + literal->magnitude;
	if (literal->negative)
		return literal->too_large || literal->magnitude > zero ? -1 : 0;
	return literal->too_large || literal->magnitude > UINT64_MAX - zero;
}

/* The range is that of ==, <= or <, and each other relation is the inverse of one of those. */
static void bind_range(const struct comparison *comparison, struct test *test)
{
	enum relation relation = comparison->relation;
	bool is_exact = !comparison->literal.has_fraction, is_empty;
	uint64_t rank;
	int side = rank_of(&comparison->literal, value_type_is_signed(test->type), &rank);

	test->kind = TEST_RANGE;
	test->inverted = relation != RELATION_EQUAL && relation != RELATION_LESS &&
			 relation != RELATION_AT_MOST;
	if (relation == RELATION_EQUAL || relation == RELATION_UNEQUAL ||
	    relation == RELATION_TRUE) {
		test->first = test->last = rank;
		is_empty = side || !is_exact;
	} else if (side) {
		test->last = UINT64_MAX;
		is_empty = side < 0;
	} else {
		bool is_strict =
			is_exact && (relation == RELATION_LESS || relation == RELATION_AT_LEAST);

		test->last = rank - is_strict;
		is_empty = is_strict && rank == 0;
	}
	if (is_empty) {
		test->first = 1;
		test->last = 0;
	}
}

static ERROR_RESULT misfit(const struct comparison *comparison, const struct test *test,
			   const char *what)
{
	return error_new(ERROR_USAGE, "bad filter: '%s' is of type %s, and cannot be %s",
			 comparison->name, value_type_name(test->type), what);
}

static struct sdt_error *bind_test(const struct comparison *comparison, struct test *test)
{
	const struct literal *literal = &comparison->literal;

	if (literal->kind == LITERAL_NAME)
		return error_hint(
			error_new(ERROR_USAGE,
				  "bad filter: expected a constant, since no value of '%s' has a "
				  "name such as '%s'",
				  comparison->name, literal->text.text),
			"a text needs quotes that the shell leaves in: --filter '%s == \"%s\"'",
			comparison->name, literal->text.text);
	if (comparison->relation == RELATION_MASK && literal->kind == LITERAL_TEXT)
		return error_new(ERROR_USAGE, "bad filter: expected an integer after '%s &'",
				 comparison->name);
	if (literal->kind == LITERAL_NULL) {
		test->kind = TEST_NULL;
		test->inverted = comparison->relation == RELATION_UNEQUAL;
	} else if (value_type_is_array(test->type) && comparison->relation != RELATION_TRUE) {
		return error_hint(misfit(comparison, test, "compared as a whole"),
				  "compare an element, as %s[0]", comparison->name);
	} else if (value_type_is_buffer(test->type)) {
		if (literal->kind != LITERAL_TEXT && comparison->relation != RELATION_TRUE)
			return error_hint(misfit(comparison, test, "compared with a number"),
					  "put a text in quotes");
		test->kind = literal->is_network && test->type == TYPE_STR &&
					     comparison->relation < RELATION_MASK
				     ? TEST_NETWORK
				     : TEST_TEXT;
	} else if (literal->kind == LITERAL_TEXT) {
		return error_hint(misfit(comparison, test, "compared with a text"),
				  "if it is the address of one, record it as %s:str in the spec",
				  comparison->name);
	} else if (value_type_is_float(test->type)) {
		if (comparison->relation == RELATION_MASK)
			return misfit(comparison, test, "tested with &");
		test->kind = TEST_FLOAT;
		/* So that 0.1 equals the f32 that is shown as 0.1. */
		test->real = test->type == TYPE_F32 && fabs(literal->real) <= FLT_MAX
				     ? (float)literal->real
				     : literal->real;
	} else if (comparison->relation == RELATION_MASK) {
		test->kind = TEST_MASK;
		test->mask = literal->negative ? -literal->magnitude : literal->magnitude;
	} else {
		bind_range(comparison, test);
	}
	return NULL;
}

static struct sdt_error *remember_labels(struct filter *filter, struct comparison *comparison,
					 const struct labels *labels)
{
	AUTO(buf) names = { 0 };

	for (uint32_t i = 0; i < labels->count && i <= NAMES_SHOWN; i++)
		if (!i || strcmp(labels->items[i].name, labels->items[i - 1].name) != 0)
			buf_printf(&names, "%s%s", i ? ", " : "", labels->items[i].name);
	buf_puts(&names, labels->count > NAMES_SHOWN + 1 ? ", ..." : "");
	TRY_ALLOC(comparison->some_labels = arena_strdup(&filter->arena, buf_text(&names)));
	return NULL;
}

/* A name becomes its number here, so that the kernel can test it as it does any other. */
static struct sdt_error *bind_label(struct comparison *comparison, struct test *test)
{
	const struct argument argument = { comparison->name, test->type, test->labels };
	bool is_signed = value_type_is_signed(test->type);
	struct comparison numeric = { .name = comparison->name, .relation = comparison->relation };
	bool is_equality =
		numeric.relation == RELATION_EQUAL || numeric.relation == RELATION_UNEQUAL;
	uint64_t numbers[2];
	size_t count;

	if (numeric.relation == RELATION_MATCH || numeric.relation == RELATION_NO_MATCH) {
		test->kind = TEST_LABEL;
		comparison->has_label = true;
		return NULL;
	}
	count = label_find(&argument, comparison->literal.text, numbers);
	comparison->has_label |= count > 0;
	if (!count) { /* another probe's argument of this name may have it */
		test->kind = numeric.relation == RELATION_UNEQUAL ? TEST_NULL : TEST_FALSE;
		test->inverted = true;
		return NULL;
	}
	numeric.literal.negative = is_signed && (int64_t)numbers[0] < 0;
	numeric.literal.magnitude = numeric.literal.negative ? -numbers[0] : numbers[0];
	test->has_twin = count == 2 && is_equality;
	test->twin = numbers[count - 1] ^ (is_signed ? SIGN_BIT : 0);
	return bind_test(&numeric, test);
}

static struct sdt_error *bind_comparison(struct filter *filter, struct comparison *comparison,
					 struct test *test)
{
	enum literal_kind kind = comparison->literal.kind;

	if (comparison->has_index) {
		if (!value_type_is_array(test->type) && test->type != TYPE_BYTES)
			return misfit(comparison, test, "indexed");
		test->source = FROM_ELEMENT;
		test->type = test->type == TYPE_BYTES ? TYPE_U8 : value_type_element(test->type);
	}
	if (!test->labels || (kind != LITERAL_TEXT && kind != LITERAL_NAME))
		return bind_test(comparison, test);
	if (!comparison->some_labels)
		TRY(remember_labels(filter, comparison, test->labels));
	return bind_label(comparison, test);
}

static struct sdt_error *remember_name(struct filter *filter, const char *name)
{
	if (filter->seen_names.count > NAMES_SHOWN)
		return NULL;
	vec_each(seen, &filter->seen_names)
		if (strcmp(*seen, name) == 0)
			return NULL;
	TRY_ALLOC(name = arena_strdup(&filter->arena, name));
	return vec_push(&filter->seen_names, name);
}

struct sdt_error *filter_bind(struct filter *filter, const struct argument *arguments,
			      const uint8_t *positions, size_t count, struct bound_filter **bound)
{
	const struct site_arguments site = { arguments, positions, count };
	AUTO_FREE struct bound_filter *made =
		calloc(1, sizeof(*made) + filter->comparisons.count * sizeof(*made->tests));

	TRY_ALLOC(made);
	made->filter = filter;
	for (size_t i = 0; i < count; i++)
		TRY(remember_name(filter, arguments[i].name));
	for (size_t i = 0; i < filter->comparisons.count; i++) {
		struct comparison *comparison = &filter->comparisons.items[i];

		if (!resolve(comparison->name, &site, &made->tests[i])) {
			made->lacks_argument = true;
			continue;
		}
		comparison->was_bound = true;
		TRY(bind_comparison(filter, comparison, &made->tests[i]));
	}
	*bound = TAKE(made);
	return NULL;
}

bool bound_filter_lacks_argument(const struct bound_filter *bound)
{
	return bound->lacks_argument;
}

void bound_filter_free(struct bound_filter *bound)
{
	free(bound);
}

struct sdt_error *filter_check_names(const struct filter *filter)
{
	const struct site_arguments none = { 0 };
	AUTO(buf) names = { 0 };

	vec_each(comparison, &filter->comparisons) {
		if (comparison->some_labels && !comparison->has_label)
			return error_hint(
				error_new(ERROR_USAGE,
					  "bad filter: no value of '%s' has the name '%s'",
					  comparison->name, comparison->literal.text.text),
				"the names are %s", comparison->some_labels);
		if (comparison->was_bound || resolve(comparison->name, &none, &(struct test){ 0 }))
			continue;
		for (size_t i = 0; i < filter->seen_names.count; i++)
			buf_printf(&names, "%s, ",
				   i < NAMES_SHOWN ? filter->seen_names.items[i] : "...");
		return error_hint(error_new(ERROR_USAGE,
					    "bad filter: no selected probe has an argument '%s'",
					    comparison->name),
				  "the names are %spid, tid, cpu and comm", buf_text(&names));
	}
	return NULL;
}

bool filter_may_fit_later(const struct filter *filter)
{
	vec_each(comparison, &filter->comparisons)
		if (comparison->was_bound ? comparison->some_labels && !comparison->has_label
					  : nearest_any(&filter->seen_names, comparison->name))
			return false;
	return true;
}
