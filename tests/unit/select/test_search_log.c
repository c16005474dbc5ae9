#include "select/search/search_log.h"
#include "tests/unit/unit.h"

TEST(processes_are_one_place_and_the_count_is_theirs)
{
	AUTO(search_log) log = { 0 };
	AUTO(specs) specs = { 0 };
	AUTO_PTR(sdt_error) error = NULL;

	assert_ok(specs_parse(&specs, "a:b"));
	for (int32_t pid = 11; pid < 19; pid++)
		assert_ok(search_log_add_process(&log, pid));
	assert_ok(search_log_add_search(&log, "the cache"));
	error = search_log_explain(&log, NULL, specs.items);
	assert_string_equal(
		error->message,
		"no probe matches 'a:b' in process 11 and 7 others (no probes) or the cache");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(processes_are_one_place_and_the_count_is_theirs),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
