#include <math.h>

#include "sum/distribution.h"
#include "tests/unit/unit.h"

#define NUMBERS_MAX 5000

static int ascending(const void *left, const void *right)
{
	return (*(const double *)left > *(const double *)right) -
	       (*(const double *)left < *(const double *)right);
}

static void check_bars(struct distribution *distribution, const double *sorted)
{
	AUTO(bars) bars = { 0 };
	size_t at = 0;

	assert_ok(distribution_bars(distribution, &bars));
	vec_each(bar, &bars) {
		require(bar->to == 2 * bar->from);
		for (uint64_t i = 0; i < bar->count; i++, at++)
			require(bar->from == 0
					? sorted[at] == 0
					: sorted[at] / bar->from >= 1 && sorted[at] / bar->to < 1);
	}
	assert_int_equal(at, distribution->count);
}

static void check(double *numbers, size_t count, double error)
{
	AUTO(distribution) distribution = { 0 };
	size_t spent = 0;

	for (size_t i = 0; i < count; i++)
		assert_ok(distribution_add(&distribution, numbers[i], &spent));
	qsort(numbers, count, sizeof(*numbers), ascending);
	require(distribution.least == numbers[0] && distribution.most == numbers[count - 1]);
	for (unsigned int percent = 1; percent <= 100; percent++) {
		double truth = numbers[(size_t)ceil((double)(count * percent) / 100) - 1];

		require(fabs(distribution_percentile(&distribution, percent) - truth) <=
			error * fabs(truth));
	}
	check_bars(&distribution, numbers);
}

TEST(percentiles_keep_their_bound)
{
	static const size_t counts[] = { 1, 2, 3, 5, 100, 1024, 1025, NUMBERS_MAX };
	static double numbers[NUMBERS_MAX];
	uint64_t seed = 1;

	for (size_t round = 0; round < 4 * ARRAY_SIZE(counts); round++) {
		size_t count = counts[round / 4];

		for (size_t i = 0; i < count; i++) {
			numbers[i] = (double)(draw(&seed, 0) >> draw(&seed, 64));
			numbers[i] *= round & 1 && draw(&seed, 2) ? -1 : 1;
			numbers[i] /= round & 2 ? 1e9 : 1;
		}
		check(numbers, count, count <= 1024 ? 0 : 1.0 / 128);
	}
}

TEST(small_whole_numbers_are_exact_however_many)
{
	static double numbers[NUMBERS_MAX];
	uint64_t seed = 2;

	for (size_t i = 0; i < NUMBERS_MAX; i++)
		numbers[i] = (double)draw(&seed, 255) - 127;
	check(numbers, NUMBERS_MAX, 0);
}

TEST(memory_stops_growing)
{
	AUTO(distribution) distribution = { 0 };
	size_t spent = 0;

	for (int i = 0; i < 1000000; i++) {
		assert_ok(distribution_add(&distribution, i, &spent));
		require(i >= 2 || spent == 0);
	}
	assert_in_range(spent, 1, 20000);
	require(distribution.total == 499999500000.0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(percentiles_keep_their_bound),
		cmocka_unit_test(small_whole_numbers_are_exact_however_many),
		cmocka_unit_test(memory_stops_growing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
