#include "tests/unit/unit.h"

#include "sum/tree.h"

#define KEYS 1000U

static struct node *descend(struct tree *tree, struct node *node, uint32_t key)
{
	assert_ok(tree_descend_text(tree, &node, (const char *)&key, sizeof(key)));
	return node;
}

static struct node *new_root(struct tree *tree)
{
	struct node *root;

	assert_ok(tree_root(tree, &root));
	return root;
}

TEST(the_top_is_the_start_of_the_whole_order)
{
	AUTO(tree) tree = { 0 };
	AUTO(nodes) all = { 0 }, top = { 0 };
	struct node *root = new_root(&tree);
	uint64_t seed = 1, hits = 0;

	for (uint32_t i = 0; i < 20 * KEYS; i++)
		descend(&tree, root, i < KEYS ? i : (uint32_t)draw(&seed, KEYS))->figures.hits++;
	assert_ok(nodes_add(&all, root, NAME_TEXT));
	assert_ok(nodes_rank(&all, ORDER_COUNT, SIZE_MAX));
	require(all.count == KEYS && all.items);
	for (size_t i = 0; i < KEYS; i++) {
		require(!i || all.items[i - 1]->figures.hits >= all.items[i]->figures.hits);
		hits += all.items[i]->figures.hits;
	}
	assert_int_equal(hits, 20 * KEYS);
	for (size_t most = 1; most < KEYS; most *= 3) {
		top.count = 0;
		assert_ok(nodes_add(&top, root, NAME_TEXT));
		assert_ok(nodes_rank(&top, ORDER_COUNT, most));
		assert_int_equal(top.count, most);
		assert_memory_equal(top.items, all.items, most * sizeof(*top.items));
	}
}

/* Some keys get so many numbers that they are no longer kept one by one. */
TEST(grafts_give_what_adding_in_one_place_gives)
{
	AUTO(tree) tree = { 0 };
	struct node *whole = new_root(&tree), *grafted = new_root(&tree);
	uint64_t seed = 2;

	for (size_t round = 0; round < 40; round++) {
		struct node *roots[] = { whole, new_root(&tree) };

		for (uint64_t left = draw(&seed, round % 8 ? 50 : 20000); left; left--) {
			uint32_t outer = (uint32_t)draw(&seed, 3),
				 inner = (uint32_t)draw(&seed, 1 + 9 * outer);
			double number = (double)draw(&seed, 100000);

			for (size_t i = 0; i < ARRAY_SIZE(roots); i++)
				assert_ok(distribution_add(
					&descend(&tree, descend(&tree, roots[i], outer), inner)
						 ->figures.times,
					number, &tree.spent));
		}
		assert_ok(tree_graft(&tree, roots[1], grafted));
	}
	node_each(outer, whole) {
		struct node *twin = tree_find(&tree, grafted, outer->name);

		require(twin && twin->child_count == outer->child_count);
		node_each(inner, outer) {
			struct distribution *a = &inner->figures.times;
			struct distribution *b =
				&tree_find(&tree, twin, inner->name)->figures.times;

			assert_true(a->count == b->count && a->total == b->total &&
				    a->least == b->least);
			assert_true(distribution_percentile(a, 90) ==
				    distribution_percentile(b, 90));
			assert_int_equal(distribution_count_up_to(a, 5000),
					 distribution_count_up_to(b, 5000));
		}
	}
}

TEST(nodes_are_refused_past_the_limit)
{
	AUTO(tree) tree = { 0 };
	struct node *node = new_root(&tree);

	tree.spent = TREE_MEMORY_MAX;
	assert_fails(tree_descend_text(&tree, &node, "b", 1), ERROR_LIMIT, "--normalize");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_top_is_the_start_of_the_whole_order),
		cmocka_unit_test(grafts_give_what_adding_in_one_place_gives),
		cmocka_unit_test(nodes_are_refused_past_the_limit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
