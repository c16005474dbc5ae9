#include "sum/groups.h"

#include <math.h>
#include <string.h>

#include "base/units.h"

/* A group's share of the list and of the hash table, at their emptiest. */
#define INDEX_BYTES 80

struct weighed {
	double weight;
	size_t index;
};

struct sdt_error *groups_get(struct groups *groups, const char *key, size_t size, size_t *spent,
			     struct group **group)
{
	uint64_t hash = size ? hash_bytes(key, size) : 0;
	struct group *first = intmap_get(&groups->by_hash, hash), *found = first;

	if (unlikely(*spent > GROUPS_MEMORY_MAX))
		return error_hint(error_new(ERROR_LIMIT, "the keys need more than the limit of %s",
					    format_size(GROUPS_MEMORY_MAX).text),
				  "group them with --normalize, or select fewer hits");
	while (found && (found->key_size != size || (size && memcmp(found->key, key, size) != 0)))
		found = found->same_hash;
	if (!found) {
		TRY_ALLOC(found = arena_alloc(&groups->arena, 1, sizeof(*found) + size));
		found->same_hash = first;
		found->key_size = (uint32_t)size;
		if (size)
			memcpy(found->key, key, size);
		TRY(vec_push(&groups->list, found));
		TRY(intmap_put(&groups->by_hash, hash, found));
		*spent += sizeof(*found) + size + INDEX_BYTES;
	}
	*group = found;
	return NULL;
}

void groups_release(struct groups *groups)
{
	vec_each(group, &groups->list)
		distribution_release(&(*group)->numbers);
	vec_free(&groups->list);
	intmap_release(&groups->by_hash);
	arena_release(&groups->arena);
}

uint8_t groups_present_parts(const struct groups *groups, const struct key *key)
{
	uint8_t all = (uint8_t)((1U << key->count) - 1), present = 0;

	for (size_t at = 0; at < groups->list.count && present != all; at++) {
		const char *bytes = groups->list.items[at]->key;

		for (uint8_t i = 0; i < key->count; i++) {
			struct key_part part;

			bytes = key_decode(bytes, &part);
			present |= !part.absent << i;
		}
	}
	return present;
}

static double weight_of(struct group *group, enum group_order order)
{
	if (order == ORDER_COUNT)
		return (double)group->count;
	if (!group->numbers.count)
		return -INFINITY;
	if (order == ORDER_P50 || order == ORDER_P99)
		return distribution_percentile(&group->numbers, order == ORDER_P50 ? 50 : 99);
	return order == ORDER_MAX ? group->numbers.most : group->numbers.total;
}

static int heavier_first(const void *left, const void *right)
{
	const struct weighed *a = left, *b = right;

	if (a->weight != b->weight)
		return a->weight < b->weight ? 1 : -1;
	return (a->index > b->index) - (a->index < b->index);
}

/* Sorts whenever twice `most` have gathered, and from then on skips what is too light. */
struct sdt_error *groups_rank(const struct groups *groups, enum group_order order, size_t most,
			      struct group_list *ranked)
{
	size_t wanted = MIN(most, groups->list.count), count = 0;
	size_t room = MIN(2 * wanted, groups->list.count);
	AUTO_FREE struct weighed *best = calloc(room + 1, sizeof(*best));
	bool has_bar = false;

	ranked->count = 0;
	TRY_ALLOC(best);
	for (size_t i = 0; wanted && i < groups->list.count; i++) {
		double weight = weight_of(groups->list.items[i], order);

		if (has_bar && weight <= best[wanted - 1].weight)
			continue;
		if (count == room) {
			qsort(best, count, sizeof(*best), heavier_first);
			count = wanted;
			has_bar = true;
		}
		best[count++] = (struct weighed){ weight, i };
	}
	qsort(best, count, sizeof(*best), heavier_first);
	for (size_t i = 0; i < wanted; i++)
		TRY(vec_push(ranked, groups->list.items[best[i].index]));
	return NULL;
}
