#include "tests/unit/unit.h"

#include "sum/groups.h"

#define KEYS 1000U

TEST(the_top_is_the_start_of_the_whole_order)
{
	AUTO(groups) groups = { 0 };
	AUTO(group_list) all = { 0 };
	AUTO(group_list) top = { 0 };
	uint64_t seed = 1, hits = 0;
	size_t spent = 0;

	for (uint32_t i = 0; i < 20 * KEYS; i++) {
		uint32_t key = i < KEYS ? i : (uint32_t)draw(&seed, KEYS);
		struct group *group;

		assert_ok(groups_get(&groups, (const char *)&key, sizeof(key), &spent, &group));
		group->count++;
	}
	assert_ok(groups_rank(&groups, ORDER_COUNT, SIZE_MAX, &all));
	require(all.count == KEYS && all.items);
	for (size_t i = 0; i < KEYS; i++) {
		require(!i || all.items[i - 1]->count >= all.items[i]->count);
		hits += all.items[i]->count;
	}
	assert_int_equal(hits, 20 * KEYS);
	for (size_t most = 1; most < KEYS; most *= 3) {
		assert_ok(groups_rank(&groups, ORDER_COUNT, most, &top));
		assert_int_equal(top.count, most);
		assert_memory_equal(top.items, all.items, most * sizeof(*top.items));
	}
}

TEST(keys_are_refused_past_the_limit)
{
	AUTO(groups) groups = { 0 };
	size_t spent = GROUPS_MEMORY_MAX;
	struct group *group;

	assert_ok(groups_get(&groups, "a", 1, &spent, &group));
	assert_fails(groups_get(&groups, "b", 1, &spent, &group), ERROR_LIMIT, "--normalize");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_top_is_the_start_of_the_whole_order),
		cmocka_unit_test(keys_are_refused_past_the_limit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
