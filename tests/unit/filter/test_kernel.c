/*
 * Random filters, each judged three ways: by plain arithmetic as it is generated, by sdt, and by a
 * model of kernel/trace/trace_events_filter.c that runs the translation.
 */
#include <inttypes.h>

#include "filter/filter.h"
#include "tests/unit/unit.h"

#define COLUMNS 3
#define HITS 64

struct world {
	uint64_t seed;
	struct argument arguments[COLUMNS];
	const char *fields[COLUMNS];
	uint64_t raw[HITS][COLUMNS]; /* what the fields hold */
	struct value values[HITS][COLUMNS];
	bool is_exact; /* the kernel can make every comparison */
};

/* Mostly near the edges of the types. */
static uint64_t draw_bits(uint64_t *seed)
{
	static const int edges[] = { 0, 7, 8, 15, 16, 31, 32, 63 };
	uint64_t near = (UINT64_C(1) << edges[draw(seed, ARRAY_SIZE(edges))]) + draw(seed, 5) - 2;

	if (!draw(seed, 5))
		return draw(seed, 0) >> draw(seed, 64);
	return draw(seed, 2) ? near : -near;
}

static void draw_column(struct world *world, int column)
{
	static const char *const names[] = { "a", "b", "c" }, *const fields[] = { "f0", "f1",
										  "f2" };
	enum value_type type = (enum value_type)draw(&world->seed, TYPE_X64 + 1);
	uint8_t size = value_type_size(type);

	world->arguments[column] = (struct argument){ names[column], type, NULL };
	world->fields[column] = draw(&world->seed, 8) ? fields[column] : NULL;
	world->is_exact &= world->fields[column] != NULL;
	for (int hit = 0; hit < HITS; hit++) {
		uint64_t bits = draw_bits(&world->seed),
			 value = bits_extend(bits, size, value_type_is_signed(type));

		world->raw[hit][column] = bits_extend(bits, size, false);
		world->values[hit][column].u = value;
	}
}

/* Each generator returns the hits that pass, one bit for each. */
static uint64_t draw_comparison(struct world *world, struct buf *out)
{
	static const char *const signs[] = { "==", "!=", "<", "<=", ">", ">=", "&" };
	uint64_t column = draw(&world->seed, COLUMNS), sign = draw(&world->seed, ARRAY_SIZE(signs));
	uint64_t magnitude = draw_bits(&world->seed), passing = 0;
	bool negative = !draw(&world->seed, 3),
	     half = sign < 6 && magnitude < 1U << 30 && !draw(&world->seed, 4);
	/* Doubled, so that halves are whole. */
	__int128 right = (2 * (__int128)magnitude + half) * (negative ? -1 : 1);

	if (!draw(&world->seed, 20)) {
		buf_puts(out, "missing != 1");
		return 0;
	}
	buf_printf(out, "%s %s %s%" PRIu64 "%s", world->arguments[column].name, signs[sign],
		   negative ? "-" : "", magnitude, half ? ".5" : "");
	for (int hit = 0; hit < HITS; hit++) {
		const struct value *value = &world->values[hit][column];
		__int128 left = 2 * (value_type_is_signed(world->arguments[column].type)
					     ? (__int128)value->s
					     : (__int128)value->u);
		const bool results[] = { left == right, left != right,
					 left<right, left <= right, left> right, left >= right,
					 value->u & (uint64_t)(right / 2) };

		passing |= (uint64_t)results[sign] << hit;
	}
	return passing;
}

static uint64_t draw_filter(struct world *world, int depth, struct buf *out)
{
	uint64_t shape = depth ? draw(&world->seed, 4) : 0, passing;

	if (shape == 0)
		return draw_comparison(world, out);
	buf_puts(out, shape == 1 ? "!(" : "(");
	passing = draw_filter(world, depth - 1, out);
	if (shape > 1) {
		uint64_t other;

		buf_puts(out, shape == 2 ? " && " : " || ");
		other = draw_filter(world, depth - 1, out);
		passing = shape == 2 ? passing & other : passing | other;
	}
	buf_putc(out, ')');
	return shape == 1 ? ~passing : passing;
}

static bool take(const char **at, const char *text)
{
	bool found = strncmp(*at, text, strlen(text)) == 0;

	*at += found ? strlen(text) : 0;
	return found;
}

/* The kernel casts a constant to the field's type. */
static uint64_t model_comparison(const struct world *world, const char **at)
{
	static const char *const signs[] = { " <= ", " >= ", " & " };
	int column = (*at)[1] - '0';
	uint64_t number, passing = 0;
	size_t sign = 0;

	require(column >= 0 && column < COLUMNS);
	require(world->fields[column] && take(at, world->fields[column]));
	while (!take(at, signs[sign]))
		require(++sign < ARRAY_SIZE(signs));
	number = bits_extend(strtoull(*at, (char **)at, 10),
			     value_type_size(world->arguments[column].type), false);
	for (int hit = 0; hit < HITS; hit++) {
		uint64_t bits = world->raw[hit][column];
		const bool results[] = { bits <= number, bits >= number, bits & number };

		passing |= (uint64_t)results[sign] << hit;
	}
	return passing;
}

static uint64_t model(const struct world *world, const char **at)
{
	uint64_t passing;

	if (take(at, "common_pid < 0"))
		return 0;
	if (take(at, "common_pid >= 0"))
		return UINT64_MAX;
	if (take(at, "!"))
		return ~model(world, at);
	if (!take(at, "("))
		return model_comparison(world, at);
	passing = model(world, at);
	while (take(at, " && "))
		passing &= model(world, at);
	while (take(at, " || "))
		passing |= model(world, at);
	require(take(at, ")"));
	return passing;
}

/* Returns whether the kernel got a filter. */
static bool check_one(struct world *world)
{
	AUTO(buf) text = { 0 }, kernel = { 0 };
	uint64_t expected = draw_filter(world, 3, &text), in_sdt = 0, in_kernel = UINT64_MAX;
	AUTO_PTR(filter) filter = NULL;
	struct bound_filter *bound;
	bool translated;
	const char *at;

	assert_ok(filter_parse(buf_text(&text), &filter));
	assert_ok(filter_bind(filter, world->arguments, (const uint8_t[]){ 0, 1, 2 }, COLUMNS,
			      &bound));
	for (int hit = 0; hit < HITS; hit++)
		in_sdt |= (uint64_t)bound_filter_test(
				  bound, &(struct filter_subject){ .values = world->values[hit] })
			  << hit;
	translated = bound_filter_for_kernel(bound, world->fields, &kernel);
	bound_filter_free(bound);
	at = buf_text(&kernel);
	if (translated)
		in_kernel = model(world, &at);
	if (*at || in_sdt != expected || (expected & ~in_kernel) ||
	    (translated && world->is_exact && in_kernel != expected))
		fail_msg("%s\nbecame %s", buf_text(&text), buf_text(&kernel));
	return translated;
}

TEST(the_kernel_passes_a_superset_and_no_more_than_it_must)
{
	struct world world = { .seed = 7 };
	int translated = 0;

	for (int round = 0; round < 20000; round++) {
		world.is_exact = true;
		for (int column = 0; column < COLUMNS; column++)
			draw_column(&world, column);
		translated += check_one(&world);
	}
	assert_true(translated > 10000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_kernel_passes_a_superset_and_no_more_than_it_must),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
