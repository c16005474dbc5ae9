#include "analyze/aggregate/normalize.h"
#include "tests/unit/unit.h"

static void check(const char *text, const char *expected)
{
	AUTO(buf) out = { 0 };

	normalize_text(&out, text, strlen(text));
	assert_string_equal(buf_text(&out), expected);
}

TEST(numbers_of_every_form_become_one_mark)
{
	check("aid = 42;", "aid = ?;");
	check("VALUES (1, -20, 3.5, .5, 1e-9, 2E+3, 0x1F)", "VALUES (?, ?, ?, ?, ?, ?, ?)");
	check("balance + -4023", "balance + ?");
	check("a-1, (b)-2, c - 3", "a-?, (b)-?, c - ?");
	check("GET /user/17/page/2", "GET /user/?/page/?");
	check("took 15ms", "took ?ms");
	check("", "");
}

TEST(names_and_parameters_keep_their_digits)
{
	check("SELECT c1 FROM t_2 WHERE x = $1", "SELECT c1 FROM t_2 WHERE x = $1");
	check("é1 \"Table 1\"", "é1 \"Table 1\"");
	check("ON \"a\".\"id\" = \"b\".\"id\"", "ON \"a\".\"id\" = \"b\".\"id\"");
}

TEST(quoted_literals_become_one_mark)
{
	check("name = 'O''Brien 7' AND x = ''", "name = ? AND x = ?");
	check("'C:\\' || E'it\\'s' || x", "? || ? || x");
	check("name = \"a \\\" b\" AND 1", "name = ? AND ?");
	check("{\"user\": \"bob\", \"id\": 7}", "{\"user\": ?, \"id\": ?}");
	check("SELECT $$it's$$, $q$a $$ b$q$, $1", "SELECT ?, ?, $1");
	check("WHERE note = 'was cut he", "WHERE note = ?");
}

TEST(an_apostrophe_opens_no_literal)
{
	check("can't open 5 files", "can't open ? files");
	check("SELECT 1 -- the users' table\nFROM users",
	      "SELECT ? -- the users' table\nFROM users");
	check("x = b'01' OR y = N'z' OR z LIKE'a'", "x = b? OR y = N? OR z LIKE?");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(numbers_of_every_form_become_one_mark),
		cmocka_unit_test(names_and_parameters_keep_their_digits),
		cmocka_unit_test(quoted_literals_become_one_mark),
		cmocka_unit_test(an_apostrophe_opens_no_literal),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
