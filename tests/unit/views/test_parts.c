#include "tests/unit/unit.h"
#include "views/print/parts.h"

static void check(size_t width, const char *expected)
{
	static const struct pair lock = { .name = "app:lock__wait" };
	struct share shares[] = {
		{ .ns = 7 },
		{ .pair = &lock, .state = SHARE_BLOCKED, .syscall = "epoll_wait", .ns = 93 },
	};
	AUTO(buf) out = { 0 };

	parts_text(&out, &(struct shares){ shares, 2, 2 }, true, width);
	assert_string_equal(buf_text(&out), expected);
}

TEST(a_narrow_column_keeps_the_greatest_share)
{
	check(0, "lock wait 93% (epoll_wait), on CPU 7%");
	check(36, "lock wait 93% (epoll_wait)");
	check(25, "lock wait 93%, on CPU 7%");
	check(15, "lock wait 93%");
	check(11, "lock... 93%");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_narrow_column_keeps_the_greatest_share),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
