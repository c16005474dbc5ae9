#include "calls/key/normalize.h"
#include "tests/unit/unit.h"

static void check(const char *text, const char *expected)
{
	AUTO(buf) out = { 0 };

	normalize_text(&out, text, strlen(text), false);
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
	check("update t set \"a\" = \"b\", c = d::\"E\"",
	      "update t set \"a\" = \"b\", c = d::\"E\"");
	check("DELETE /o'neil --b /*/c", "DELETE /o'neil --b /*/c");
	check("update user's name", "update user's name");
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
	check("x = b'01' OR y = N'z' OR z LIKE'a'", "x = b? OR y = N? OR z LIKE?");
}

TEST(comments_and_runs_of_blanks_become_one_blank)
{
	check("SELECT 1 -- the users' table\nFROM users", "SELECT ? FROM users");
	check("SELECT 1 --don't\n  FROM users WHERE a = 'b'", "SELECT ? FROM users WHERE a = ?");
	check("/* id=4f */ select /* don't */ 5, 'alice' /* x */;", "select ?, ?;");
	check("a/* b /* it's */ c */d -- e", "a d");
	check("select '/*', 'secret', '*/ --', 'too'", "select ?, ?, ?, ?");
	check("ls --all /api/*/users/*/name /usr/*", "ls --all /api/*/users/*/name /usr/*");
}

TEST(no_form_of_literal_shows)
{
	check("1_000_000, 0b101, 0o17", "?, ?, ?");
	check("x = 'it\\'s secret'", "x = ?");
	check("x = N'two\nlines'", "x = N?");
	check("select a where \"b\"=\"c@d.e\"", "select a where \"b\"=?");
	check("select 1 -- a\r, 'b\nc'", "select ?, ?");
	check("select 1 --old a", "select ?");
	check("select /*/ a */ text'two\nlines'", "select text?");
	check("select 'the boys\\' house', 'a'", "select ?, ?");
	check("select 'a\\' b\\' c', 'd'", "select ?, ?");
	check("select 'C:\\', 'D:\\', a", "select ?, ?, a");
	check("insert into t (\"a\") values (\"b\", \"c\"), (\"d\", \"e\") returning \"f\"",
	      "insert into t (\"a\") values (?, ?) returning \"f\"");
	check("a in (\"b\", \"c\") or a like \"d\" or a in (select \"e\", \"f\")",
	      "a in (?) or a like ? or a in (select \"e\", \"f\")");
	check("a = true AND b IS NULL AND f(null, FALSE)", "a = ? AND b IS NULL AND f(?, ?)");
}

TEST(a_list_has_one_shape_at_any_length)
{
	check("a IN (1) AND b in ( 'x','y' , NULL )", "a IN (?) AND b in (?)");
	check("ANY(ARRAY['a'::text, 'b'::text])", "ANY(ARRAY[?::text])");
	check("(a, b) IN ((1, 2), (3, 4), (5, 6))", "(a, b) IN ((?, ?))");
	check("VALUES (1, now()), (2, now()),(3, now()) RETURNING id",
	      "VALUES (?, now()) RETURNING id");
	check("x = $1 AND a IN ($2, $3) AND b = $4", "x = $1 AND a IN (?) AND b = ?");
	check("f(1, 2), g(1, 2), a IN (b, c)", "f(?, ?), g(?, ?), a IN (b, c)");
	check(")) ], (", "))], (");
}

/* Whatever precedes the same statement, and so wherever a cut at 255 bytes falls in it. */
static void check_cut(const char *start, const char *repeated, const char *expected)
{
	for (int digits = 1; digits < 60; digits++) {
		AUTO(buf) text = { 0 };
		AUTO(buf) out = { 0 };

		buf_printf(&text, "/* %0*d */ %s", digits, 0, start);
		while (text.size < 255)
			buf_puts(&text, repeated);
		normalize_text(&out, text.data, 255, true);
		assert_string_equal(buf_text(&out), expected);
	}
}

TEST(the_place_of_a_cut_changes_nothing)
{
	AUTO(buf) columns = { 0 };

	while (columns.size < 128)
		buf_puts(&columns, "column, ");
	check_cut("", "column, ", buf_text(&columns));
	check_cut("select 1 in (", "-12, 'ab', ", "select ? in (");
	check_cut("where (a, b) in (", "(1, 'ab'), ", "where (a, b) in (");
	check_cut("insert into t values ", "(17, now(), 'ab'), ",
		  "insert into t values (?, now(), ?)");
	buf_puts(&columns, "last in (");
	check_cut(buf_text(&columns), "1,", buf_text(&columns));
	check_cut("where a like'", "secret", "where a like?");
	check_cut("select 1 /* ", "it's ", "select ?");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(numbers_of_every_form_become_one_mark),
		cmocka_unit_test(names_and_parameters_keep_their_digits),
		cmocka_unit_test(quoted_literals_become_one_mark),
		cmocka_unit_test(comments_and_runs_of_blanks_become_one_blank),
		cmocka_unit_test(no_form_of_literal_shows),
		cmocka_unit_test(a_list_has_one_shape_at_any_length),
		cmocka_unit_test(the_place_of_a_cut_changes_nothing),
		cmocka_unit_test(an_apostrophe_opens_no_literal),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
