#include "sum/sum.h"

struct sdt_error *sum_new(struct sum **sum)
{
	AUTO_PTR(sum) fresh = calloc(1, sizeof(*fresh));

	TRY_ALLOC(fresh);
	TRY(tree_root(&fresh->tree, &fresh->calls));
	TRY(tree_root(&fresh->tree, &fresh->hits));
	TRY(tree_root(&fresh->tree, &fresh->values));
	TRY(tree_root(&fresh->tree, &fresh->paths));
	TRY(tree_root(&fresh->tree, &fresh->threads));
	*sum = TAKE(fresh);
	return NULL;
}

void sum_free(struct sum *sum)
{
	tree_release(&sum->tree);
	nodes_release(&sum->pairs);
	free(sum);
}

struct sdt_error *sum_settle(struct sum *sum)
{
	node_each(pair, sum->calls)
		node_each(row, pair)
			if (row->name->kind != NAME_ERROR)
				TRY(figures_merge(&pair->figures, &row->figures, &sum->tree.spent));
	breakdown_sort_blockers(&sum->calls->figures.parts);
	return NULL;
}

static bool has_calls(const struct node *node)
{
	return node->figures.times.count || node->figures.running;
}

bool sum_has_calls(const struct sum *sum)
{
	node_each(pair, sum->calls)
		if (has_calls(pair))
			return true;
	return false;
}

/* In a pile-up, neither a call nor the wait in it has ended yet. */
bool sum_may_be_part(const struct sum *sum, const struct pair *pair)
{
	return pair->is_part || !sum->pairs.items[pair->index]->mark;
}

/* A selection may have left out all the calls around it. */
bool sum_is_part(const struct sum *sum, const struct node *node)
{
	const struct pair *pair = node->name->pair;

	if (!sum_may_be_part(sum, pair) || pair->has_rule || node->figures.enclosed_ns <= 0)
		return false;
	node_each(other, sum->calls)
		if (other->name->pair != pair && has_calls(other))
			return true;
	return false;
}

struct sdt_error *sum_rows(const struct sum *sum, const struct node *pair, struct nodes *rows)
{
	node_each(row, pair)
		if (has_calls(row) && !sum_is_part(sum, row))
			TRY(vec_push(rows, row));
	return NULL;
}

static struct sdt_error *gather(const struct sum *sum, enum call_list list, size_t most,
				struct slow_calls *calls)
{
	node_each(pair, sum->calls)
		vec_each(slow, &pair->figures.lists[list])
			if (!sum_is_part(sum, slow->row))
				TRY(slow_calls_offer(calls, most, slow->call, slow->row));
	return NULL;
}

static bool has_call(const struct slow_calls *calls, const struct call *call)
{
	vec_each(slow, calls)
		if (slow->call->id == call->id)
			return true;
	return false;
}

struct sdt_error *sum_longest(const struct sum *sum, enum call_list list, size_t most,
			      struct slow_calls *calls)
{
	AUTO(slow_calls) others = { 0 };

	TRY(gather(sum, list == LIST_SLOWEST ? LIST_ROWS : list, most, calls));
	if (list != LIST_SLOWEST)
		return NULL;
	while (calls->count > 1 && calls->items[calls->count - 1].call->duration_ns <
					   calls->items->call->duration_ns / 100)
		call_drop(calls->items[--calls->count].call);
	TRY(gather(sum, LIST_SLOWEST, most, &others));
	vec_each(slow, &others)
		if (calls->count < most && !has_call(calls, slow->call))
			TRY(slow_calls_offer(calls, most, slow->call, slow->row));
	return NULL;
}

bool pair_is_shown(const struct node *pair)
{
	return pair->name->pair->has_rule || pair->first_child;
}

uint8_t sum_present_parts(const struct sum *sum, const struct key *key)
{
	uint8_t all = (uint8_t)((1U << key->count) - 1), present = 0;
	bool any = false;

	for (size_t at = 0; at < sum->tree.all.count && present != all; at++) {
		const struct name *name = sum->tree.all.items[at]->name;
		const char *bytes = name && name->key == key ? name->bytes : NULL;

		for (uint8_t i = 0; bytes && i < key->count; i++) {
			struct key_part part;

			bytes = key_decode(bytes, &part);
			present |= !part.absent << i;
			any = true;
		}
	}
	return any ? present : all;
}
