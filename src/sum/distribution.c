/*
 * A number's bucket is read off its IEEE 754 bits: sign and exponent choose an octave, and the
 * top bits of the fraction one of its 64 equal steps. The middle of a step is off by at most
 * half of 1/64.
 */
#include "sum/distribution.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "sum/numbers.h"

#define FRACTION_BITS 52
#define STEP_BITS 6
#define STEPS (1U << STEP_BITS)
#define RECENT 32
#define SIGN (UINT64_C(1) << 63)

struct octave {
	uint32_t rank;
	uint64_t count, steps[STEPS];
};

struct octaves {
	VEC(struct octave *) sorted;
	struct octave *recent[RECENT]; /* by the rank's low bits */
	bool has_fractions;
};

/* Maps numbers to integers in the same order. */
static uint64_t ordinal_of(double number)
{
	uint64_t bits;

	memcpy(&bits, &number, sizeof(bits));
	return bits & SIGN ? ~bits : bits | SIGN;
}

static double number_of(uint64_t ordinal)
{
	uint64_t bits = ordinal & SIGN ? ordinal & ~SIGN : ~ordinal;
	double number;

	memcpy(&number, &bits, sizeof(number));
	return number;
}

/* NULL without memory. */
static struct octave *get_octave(struct octaves *octaves, uint32_t rank, size_t *spent)
{
	size_t at = 0, count = octaves->sorted.count;
	AUTO_PTR(sdt_error) error = vec_reserve(&octaves->sorted, count + 1);
	struct octave **items = octaves->sorted.items, *fresh;

	if (error || !items)
		return NULL;
	for (size_t end = count; at < end;) {
		size_t middle = (at + end) / 2;

		if (items[middle]->rank < rank)
			at = middle + 1;
		else
			end = middle;
	}
	if (at < count && items[at]->rank == rank)
		return items[at];
	fresh = calloc(1, sizeof(*fresh));
	if (!fresh)
		return NULL;
	fresh->rank = rank;
	memmove(items + at + 1, items + at, (count - at) * sizeof(*items));
	items[at] = fresh;
	octaves->sorted.count++;
	*spent += sizeof(*fresh);
	return fresh;
}

static struct sdt_error *octaves_add(struct octaves *octaves, double number, size_t *spent)
{
	uint64_t ordinal = ordinal_of(number);
	uint32_t rank = (uint32_t)(ordinal >> FRACTION_BITS);
	struct octave **octave = &octaves->recent[rank % RECENT];

	if (unlikely(!*octave || (*octave)->rank != rank))
		*octave = get_octave(octaves, rank, spent);
	if (!*octave)
		return error_memory();
	(*octave)->count++;
	(*octave)->steps[(ordinal >> (FRACTION_BITS - STEP_BITS)) % STEPS]++;
	octaves->has_fractions |= fabs(number) < 0x1p52 && number != (double)(int64_t)number;
	return NULL;
}

static void octaves_free(struct octaves *octaves)
{
	vec_each(octave, &octaves->sorted)
		free(*octave);
	vec_free(&octaves->sorted);
	free(octaves);
}

DEFINE_AUTO_PTR(octaves, octaves_free)

static double nth_exact(const struct distribution *distribution, size_t index)
{
	if (distribution->numbers)
		return distribution->numbers[index];
	return index ? distribution->most : distribution->least;
}

static struct sdt_error *turn_to_octaves(struct distribution *distribution, size_t *spent)
{
	AUTO_PTR(octaves) octaves = calloc(1, sizeof(*octaves));

	TRY_ALLOC(octaves);
	for (size_t i = 0; i < distribution->count; i++)
		TRY(octaves_add(octaves, nth_exact(distribution, i), spent));
	free(TAKE(distribution->numbers));
	distribution->octaves = TAKE(octaves);
	return NULL;
}

static struct sdt_error *keep_exactly(struct distribution *distribution, double number,
				      size_t *spent)
{
	size_t count = distribution->count;

	if ((count & (count - 1)) == 0) {
		double *grown = reallocarray(distribution->numbers, 2 * count, sizeof(*grown));

		TRY_ALLOC(grown);
		if (count == 2) {
			grown[0] = distribution->least;
			grown[1] = distribution->most;
		}
		distribution->numbers = grown;
		*spent += count * sizeof(*grown);
	}
	distribution->numbers[count] = number;
	return NULL;
}

static void add_sums(struct distribution *sum, const struct distribution *more)
{
	sum->least = sum->count ? MIN(sum->least, more->least) : more->least;
	sum->most = sum->count ? MAX(sum->most, more->most) : more->most;
	sum->total += more->total;
	sum->count += more->count;
}

struct sdt_error *distribution_add(struct distribution *distribution, double number, size_t *spent)
{
	/* Minus zero, and what is too small to have an octave, count as zero. */
	if (fabs(number) < DBL_MIN)
		number = 0;
	if (spent && distribution->count == DISTRIBUTION_EXACT_MAX && !distribution->octaves)
		TRY(turn_to_octaves(distribution, spent));
	if (spent && distribution->octaves)
		TRY(octaves_add(distribution->octaves, number, spent));
	else if (spent && distribution->count >= 2)
		TRY(keep_exactly(distribution, number, spent));
	distribution->is_brief = !spent;
	add_sums(distribution, &(struct distribution){ 1, number, number, .most = number });
	return NULL;
}

static struct sdt_error *merge_octaves(struct octaves *sum, const struct octaves *more,
				       size_t *spent)
{
	sum->has_fractions |= more->has_fractions;
	vec_each(from, &more->sorted) {
		struct octave *to = get_octave(sum, (*from)->rank, spent);

		TRY_ALLOC(to);
		to->count += (*from)->count;
		for (size_t i = 0; i < STEPS; i++)
			to->steps[i] += (*from)->steps[i];
	}
	return NULL;
}

struct sdt_error *distribution_merge(struct distribution *sum, const struct distribution *more,
				     size_t *spent)
{
	if (!more->is_brief && !more->octaves) {
		for (size_t i = 0; i < more->count; i++)
			TRY(distribution_add(sum, nth_exact(more, i), spent));
		return NULL;
	}
	if (more->octaves && !sum->octaves)
		TRY(turn_to_octaves(sum, spent));
	if (more->octaves)
		TRY(merge_octaves(sum->octaves, more->octaves, spent));
	sum->is_brief = more->is_brief;
	add_sums(sum, more);
	return NULL;
}

void distribution_release(struct distribution *distribution)
{
	if (distribution->octaves)
		octaves_free(distribution->octaves);
	free(distribution->numbers);
	*distribution = (struct distribution){ 0 };
}

static int compare_numbers(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

static void sort_exact(struct distribution *distribution)
{
	const double *numbers = distribution->numbers;
	size_t at = 1;

	while (numbers && at < distribution->count && numbers[at - 1] <= numbers[at])
		at++;
	if (numbers && at < distribution->count)
		qsort(distribution->numbers, distribution->count, sizeof(double), compare_numbers);
}

static double nth_estimate(const struct octaves *octaves, uint64_t index)
{
	const unsigned int shift = FRACTION_BITS - STEP_BITS;
	struct octave *const *octave = octaves->sorted.items;
	uint64_t step = 0;
	double middle;

	for (; index >= (*octave)->count; octave++)
		index -= (*octave)->count;
	for (; index >= (*octave)->steps[step]; step++)
		index -= (*octave)->steps[step];
	step += (uint64_t)(*octave)->rank * STEPS;
	middle = number_of(step << shift | UINT64_C(1) << (shift - 1));
	if (fabs(middle) < DBL_MIN)
		return 0;
	/* A step that is at most 1 wide holds a single whole number, at its end nearer to zero. */
	if (!octaves->has_fractions)
		return fabs(middle) < 2 * STEPS ? trunc(middle) : nearest_whole(middle);
	return middle;
}

double distribution_percentile(struct distribution *distribution, unsigned int percent)
{
	uint64_t rank = MAX((distribution->count * percent + 99) / 100, 1U);
	double estimate;

	if (!distribution->octaves) {
		sort_exact(distribution);
		return nth_exact(distribution, rank - 1);
	}
	estimate = nth_estimate(distribution->octaves, rank - 1);
	return clamped(estimate, distribution->least, distribution->most);
}

uint64_t distribution_count_up_to(const struct distribution *distribution, double bound)
{
	uint64_t last = ordinal_of(bound) >> (FRACTION_BITS - STEP_BITS), count = 0;

	if (bound >= distribution->most || bound < distribution->least)
		return bound < distribution->least ? 0 : distribution->count;
	for (size_t i = 0; !distribution->octaves && i < distribution->count; i++)
		count += nth_exact(distribution, i) <= bound;
	if (distribution->octaves)
		vec_each(octave, &distribution->octaves->sorted)
			for (uint64_t i = 0;
			     i < STEPS && (uint64_t)(*octave)->rank * STEPS + i <= last; i++)
				count += (*octave)->steps[i];
	return count;
}

static struct sdt_error *add_to_bars(struct bars *bars, uint64_t ordinal, uint64_t count)
{
	uint64_t fraction = (UINT64_C(1) << FRACTION_BITS) - 1;
	double from = number_of(ordinal & SIGN ? ordinal & ~fraction : ordinal | fraction);
	double to = clamped(2 * from, -DBL_MAX, DBL_MAX);

	if (!bars->count || bars->items[bars->count - 1].from != from)
		TRY(vec_push(bars, (struct bar){ from, to, 0 }));
	bars->items[bars->count - 1].count += count;
	return NULL;
}

struct sdt_error *distribution_bars(struct distribution *distribution, struct bars *bars)
{
	bars->count = 0;
	if (distribution->octaves) {
		vec_each(octave, &distribution->octaves->sorted)
			TRY(add_to_bars(bars, (uint64_t)(*octave)->rank << FRACTION_BITS,
					(*octave)->count));
		return NULL;
	}
	sort_exact(distribution);
	for (size_t i = 0; i < distribution->count; i++)
		TRY(add_to_bars(bars, ordinal_of(nth_exact(distribution, i)), 1));
	return NULL;
}
