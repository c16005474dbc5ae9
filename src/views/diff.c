#include "views/diff.h"

#include <math.h>

#include "base/units.h"
#include "views/print/render.h"

static struct distribution *times_of(const struct diff_row *row, enum diff_side side)
{
	struct node *node = row->sides[side];

	return node && node->figures.times.count ? &node->figures.times : NULL;
}

struct both diff_rates(const struct diff *diff, const struct diff_row *row)
{
	struct both rates = { { 0, 0 } };

	for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
		uint64_t span_ns = coverage_span_ns(&diff->sums[side]->coverage);

		if (span_ns && times_of(row, side))
			rates.sides[side] =
				(double)times_of(row, side)->count * NS_PER_S / (double)span_ns;
	}
	return rates;
}

struct both diff_means(const struct diff_row *row)
{
	struct both means = { { NAN, NAN } };

	for (enum diff_side side = 0; side < DIFF_SIDES; side++)
		if (times_of(row, side))
			means.sides[side] =
				times_of(row, side)->total / (double)times_of(row, side)->count;
	return means;
}

struct both diff_percentiles(const struct diff_row *row, unsigned int percent)
{
	struct both found = { { NAN, NAN } };

	for (enum diff_side side = 0; side < DIFF_SIDES; side++)
		if (times_of(row, side))
			found.sides[side] = distribution_percentile(times_of(row, side), percent);
	return found;
}

bool diff_has_fewer(const struct diff_row *row, uint64_t calls)
{
	for (enum diff_side side = 0; side < DIFF_SIDES; side++)
		if (row->sides[side] && row->sides[side]->figures.times.count < calls)
			return true;
	return false;
}

static bool rose(struct both ns, double percent)
{
	return 100 * ns.sides[DIFF_AFTER] > (100 + percent) * ns.sides[DIFF_BEFORE];
}

unsigned int diff_rose(const struct diff_row *row, double percent)
{
	if (!diff_has_fewer(row, DIFF_CALLS_MIN) && rose(diff_percentiles(row, 50), percent))
		return 50;
	return !diff_has_fewer(row, DIFF_P99_CALLS_MIN) && rose(diff_percentiles(row, 99), percent)
		       ? 99
		       : 0;
}

/* Traces agree on a key by its values, whatever names of values each of them has. */
static void put_identity(struct buf *out, const struct name *name)
{
	const char *bytes = name->bytes;

	out->size = 0;
	buf_puts(out, name->pair->name);
	for (uint8_t i = 0; i < name->key->count; i++) {
		struct key_part part;

		bytes = key_decode(bytes, &part);
		buf_putc(out, '\0');
		if (!part.absent)
			print_value_text(out, part.type, &part.value);
	}
}

/* `numbers` has each row's index plus 1. */
static struct sdt_error *add_keys(struct diff *diff, struct strmap *numbers, enum diff_side side,
				  const struct node *pair)
{
	AUTO(buf) identity = { 0 };

	node_each(key, pair) {
		uintptr_t number;

		if (key->name->kind != NAME_KEY)
			continue;
		put_identity(&identity, key->name);
		TRY(buf_check(&identity));
		number = (uintptr_t)strmap_get(numbers, identity.data, identity.size);
		if (!number || diff->rows.items[number - 1].sides[side]) {
			TRY(vec_push(&diff->rows, (struct diff_row){ .order = diff->rows.count }));
			number = diff->rows.count;
			TRY(strmap_put(numbers, identity.data, identity.size, (void *)number));
		}
		diff->rows.items[number - 1].sides[side] = key;
		diff->rows.items[number - 1].name = key->name;
	}
	return NULL;
}

/* As when only one trace was recorded with a preset: every key would seem new or gone. */
static struct sdt_error *check_key(const struct pair *earlier, const struct pair *later)
{
	const struct key *a = earlier->key, *b = later->key;

	if (strcmp(earlier->name, later->name) != 0 ||
	    (a->normalize == b->normalize && memcmp(a->names, b->names, sizeof(a->names)) == 0))
		return NULL;
	return error_hint(error_new(ERROR_FAILED,
				    "the traces group the calls of %s by different keys",
				    later->name),
			  "choose one for both with --by");
}

static double change_of(struct both rates, struct both means)
{
	double before = isnan(means.sides[DIFF_BEFORE]) ? 0 : means.sides[DIFF_BEFORE];
	double after = isnan(means.sides[DIFF_AFTER]) ? 0 : means.sides[DIFF_AFTER];

	return fabs(after - before) * rates.sides[DIFF_AFTER] +
	       fabs(rates.sides[DIFF_AFTER] - rates.sides[DIFF_BEFORE]) * before;
}

static int compare_rows(const void *left, const void *right)
{
	const struct diff_row *a = left, *b = right;

	if (a->change_ns != b->change_ns)
		return a->change_ns > b->change_ns ? -1 : 1;
	return a->order < b->order ? -1 : 1;
}

struct sdt_error *diff_make(struct diff *diff)
{
	AUTO(strmap) numbers = { 0 };

	node_each(earlier, diff->sums[DIFF_BEFORE]->sum->calls)
		node_each(later, diff->sums[DIFF_AFTER]->sum->calls)
			TRY(check_key(earlier->name->pair, later->name->pair));
	for (enum diff_side side = 0; side < DIFF_SIDES; side++)
		node_each(pair, diff->sums[side]->sum->calls)
			TRY(add_keys(diff, &numbers, side, pair));
	vec_each(row, &diff->rows)
		row->change_ns = change_of(diff_rates(diff, row), diff_means(row));
	if (diff->rows.count)
		qsort(diff->rows.items, diff->rows.count, sizeof(*diff->rows.items), compare_rows);
	return NULL;
}
