#include "views/diff/diff.h"

#include <math.h>

#include "base/units.h"
#include "views/print/render.h"

/* Traces agree on a key by its values, whatever names of values each of them has. */
static void put_identity(struct buf *out, const struct pair *pair, const char *bytes)
{
	out->size = 0;
	buf_puts(out, pair->name);
	for (uint8_t i = 0; i < pair->key->count; i++) {
		struct key_part part;

		bytes = key_decode(bytes, &part);
		buf_putc(out, '\0');
		if (!part.absent)
			print_value_text(out, part.type, &part.value);
	}
}

/* `numbers` has each row's index plus 1. */
static struct sdt_error *add_calls(struct diff *diff, struct strmap *numbers,
				   const struct buf *identity, enum diff_side side,
				   struct diff_calls calls)
{
	uintptr_t number = (uintptr_t)strmap_get(numbers, identity->data, identity->size);

	if (!number || diff->rows.items[number - 1].sides[side].group) {
		TRY(vec_push(&diff->rows, (struct diff_row){ .order = diff->rows.count }));
		number = diff->rows.count;
		TRY(strmap_put(numbers, identity->data, identity->size, (void *)number));
	}
	diff->rows.items[number - 1].sides[side] = calls;
	return NULL;
}

static struct sdt_error *add_side(struct diff *diff, struct strmap *numbers, enum diff_side side)
{
	const struct report *report = diff->reports[side];
	uint64_t span_ns = coverage_span_ns(&report->coverage);
	AUTO(buf) identity = { 0 };

	vec_each(latencies, &report->latencies) {
		if (!report_shows(latencies))
			continue;
		vec_each(group, &latencies->groups.list) {
			double count = (double)(*group)->count;
			struct diff_calls calls = {
				latencies,
				*group,
				.per_second = span_ns ? count * NS_PER_S / (double)span_ns : 0,
				.mean_ns = (*group)->count ? (*group)->numbers.total / count : 0,
			};

			put_identity(&identity, latencies->pair, (*group)->key);
			TRY(buf_check(&identity));
			TRY(add_calls(diff, numbers, &identity, side, calls));
		}
	}
	return NULL;
}

static bool is_same_key(const struct key *a, const struct key *b)
{
	for (uint8_t i = 0; i < a->count && i < b->count; i++)
		if (strcmp(a->names[i], b->names[i]) != 0)
			return false;
	return a->count == b->count && a->normalize == b->normalize;
}

/* As when only one trace was recorded with a preset: every key would seem new or gone. */
static struct sdt_error *check_keys(const struct report *before, const struct report *after)
{
	vec_each(earlier, &before->latencies)
		vec_each(later, &after->latencies)
			if (strcmp(earlier->pair->name, later->pair->name) == 0 &&
			    !is_same_key(earlier->pair->key, later->pair->key))
				return error_hint(error_new(ERROR_FAILED,
							    "the traces group the calls of %s by "
							    "different keys",
							    later->pair->name),
						  "choose one for both with --by");
	return NULL;
}

static int compare_rows(const void *left, const void *right)
{
	const struct diff_row *a = left, *b = right;

	if (a->change_ns != b->change_ns)
		return a->change_ns > b->change_ns ? -1 : 1;
	return a->order < b->order ? -1 : 1;
}

struct sdt_error *diff_make(struct diff *diff, struct report *before, struct report *after)
{
	AUTO(strmap) numbers = { 0 };

	diff->reports[DIFF_BEFORE] = before;
	diff->reports[DIFF_AFTER] = after;
	TRY(check_keys(before, after));
	TRY(add_side(diff, &numbers, DIFF_BEFORE));
	TRY(add_side(diff, &numbers, DIFF_AFTER));
	vec_each(row, &diff->rows) {
		const struct diff_calls *earlier = &row->sides[DIFF_BEFORE],
					*later = &row->sides[DIFF_AFTER];

		row->change_ns = fabs(later->mean_ns - earlier->mean_ns) * later->per_second +
				 fabs(later->per_second - earlier->per_second) * earlier->mean_ns;
	}
	if (diff->rows.count)
		qsort(diff->rows.items, diff->rows.count, sizeof(*diff->rows.items), compare_rows);
	return NULL;
}

void diff_release(struct diff *diff)
{
	vec_free(&diff->rows);
}

bool diff_has_fewer(const struct diff_row *row, uint64_t calls)
{
	for (enum diff_side side = 0; side < DIFF_SIDES; side++)
		if (row->sides[side].group && row->sides[side].group->count < calls)
			return true;
	return false;
}
