#include "calls/key/mask.h"
#include "tests/unit/unit.h"

/* Masks a hit whose one argument has this name. Only "query" is a statement. */
static void check(const char *name, const char *text, const char *expected)
{
	const struct trace_site site = { .arguments = { { name, TYPE_STR } }, .argument_count = 1 };
	const struct value value = { .bytes = text, .size = (uint32_t)strlen(text) };
	const struct trace_event hit = { TRACE_HIT, .hit = { &site, &value } };
	const struct trace_pair pair = { .key = "query,path",
					 .context = "path",
					 .normalize = true };
	AUTO(masks) masks = { .secret_words = "PASSWORD,IDENTIFIED BY" };

	assert_ok(masks_put(&masks, &(struct trace_event){ TRACE_PAIR, .pair = &pair }));
	assert_string_equal(mask_hit(&masks, &hit)->hit.values[0].bytes, expected);
}

static void check_both(const char *text, const char *expected)
{
	check("query", text, expected);
	check("path", text, expected);
}

TEST(only_a_statement_loses_all_its_literals)
{
	check("query", "select 1, 'a' /* b */ from t", "select ?, ? from t");
	check("path", "select 1, 'a' /* b */ from t", "select 1, 'a' /* b */ from t");
	check("query", "a = 'my password' and b = 'x'", "a = ? and b = ?");
}

TEST(what_follows_a_secret_word_goes_in_any_quoting)
{
	check_both("alter user u password 'a b' valid", "alter user u password ? valid");
	check_both("PASSWORD \"a b\";", "PASSWORD ?;");
	check_both("Password $x$a b$x$ login", "Password ? login");
	check_both("password E'a\\' b' login", "password ? login");
	check_both("password U&\"a b\" login", "password ? login");
	check_both("identified by `a b`, v identified by 12a&b-c!",
		   "identified by ?, v identified by ?");
	check_both("with native_password x by \"a b\";", "with native_password ?;");
	check_both("PGPASSWORD=ab host=h", "PGPASSWORD=? host=h");
	check_both("{\"password\": \"a b\"}", "{\"password\": ?}");
	check_both("password \"never clos", "password ?");
	check("path", "IDENTIFIED\n  BY\tx y", "IDENTIFIED\n  BY\t? y");
}

TEST(a_column_of_that_name_hides_nothing_else)
{
	check_both("select password, password_age, password from t",
		   "select password, password_age, password from t");
	check_both("password", "password");
}

TEST(a_url_loses_its_values_and_its_password)
{
	check_both("GET /login?token=a5b&x[]=c&empty=#top HTTP",
		   "GET /login?token=?&x[]=?&empty=#top HTTP");
	check_both("postgres://me:a@b@db/shop", "postgres://me:?@db/shop");
	check_both("http://db/a@b", "http://db/a@b");
}

static void check_line(const char *line, const char *expected)
{
	AUTO(buf) out = { 0 };

	mask_command_line(&out, line);
	assert_string_equal(buf_text(&out), expected);
}

TEST(a_command_line_loses_the_launched_arguments_and_the_filter)
{
	check_line("sdt record -e 'a:b(c, d)' -- psql -c 'it'\\''s so' -- x",
		   "sdt record -e 'a:b(c, d)' -- psql ? ? ? ?");
	check_line("sdt record -g ./app secret", "sdt record -g ./app ?");
	check_line("sdt record --filter 'q == \"x\"' -p 1", "sdt record --filter ? -p 1");
	check_line("sdt record '--filter=q == \"x\"' -p 1", "sdt record --filter=? -p 1");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_a_statement_loses_all_its_literals),
		cmocka_unit_test(what_follows_a_secret_word_goes_in_any_quoting),
		cmocka_unit_test(a_column_of_that_name_hides_nothing_else),
		cmocka_unit_test(a_url_loses_its_values_and_its_password),
		cmocka_unit_test(a_command_line_loses_the_launched_arguments_and_the_filter),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
