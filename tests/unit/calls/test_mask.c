#include "calls/key/mask.h"
#include "tests/unit/unit.h"

/* Masks a hit whose one argument has this name. Only "query" is a statement. */
static void check(const char *name, const char *text, const char *expected)
{
	/* One that ends in "~" was cut there. */
	const bool is_cut = text[strlen(text) - 1] == '~';
	const struct trace_site site = { .arguments = { { name, TYPE_STR } }, .argument_count = 1 };
	const struct value value = { .bytes = text,
				     .size = (uint32_t)strlen(text) - is_cut,
				     .truncated = is_cut };
	const struct trace_event hit = { TRACE_HIT, .hit = { &site, &value } };
	const struct trace_pair pair = { .key = "query,path",
					 .context = "path",
					 .normalize = true };
	AUTO(masks) masks = { .secret_words = "PASSWORD,IDENTIFIED BY,TOKEN=" };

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

TEST(so_does_every_quoted_literal_after_it)
{
	check("path", "set password for 'u' = 'a b'", "set password ? ? = ?");
	check("path", "insert into t ('n', password) values ('u', $$a$$, 5)",
	      "insert into t ('n', password) values (?, ?, 5)");
	check("path", "alter user u identified by password 'a' replace 'b'",
	      "alter user u identified by ? ? replace ?");
	check("path", "select 1 where `password` like 'a'", "select 1 where `password` like ?");
	check("path", "{'token': 'a', \"n\": [\"b\", \"c\"]}", "{'token': ?, \"n\": [?, ?]}");
}

TEST(a_value_that_is_assigned_goes_whole)
{
	check("path", "{\"password\" : a1} password => b", "{\"password\" : ?} password => ?");
	check("path", "{\\\"password\\\":\\\"a b\\\"}", "{\\\"password\\\":?}");
	check("path", "password=a,b;c) x", "password=?) x");
	check("path", "PASSWORD_1=from token_id=)a", "PASSWORD_1=? token_id=?");
	check("path", "u[password]=\"a\"b <token>c</token>", "u[password]=? <token>?");
	check("path", "password = s3.cret password : (a) password=$5-a password=?!",
	      "password = ? password : ?) password=? password=?");
	check("path", "PASSWORD( a) password !b password in-c --token d",
	      "PASSWORD( ?) password ? password ? --token ?");
	check_both("select a where \"password\" = \"b\"", "select a where \"password\" = ?");
	check("path", "auth_token a", "auth_token ?");
	check("path", "/cb#access_token=a.b.c", "/cb#access_token=?");
}

TEST(a_column_of_that_name_hides_nothing_else)
{
	check_both("select password, password_age, password from t",
		   "select password, password_age, password from t");
	check_both("password", "password");
	check_both("tokenizer: max_tokens=many", "tokenizer: max_tokens=many");
	check_both(
		"select \"u\".\"password\", \"u\".\"email\" from token t1 where password is null",
		"select \"u\".\"password\", \"u\".\"email\" from token t1 where password is null");
	check_both("update u set password=$1,token = v.token, a = token::text where f&m=w",
		   "update u set password=$1,token = v.token, a = token::text where f&m=w");
}

TEST(a_url_loses_its_values_and_its_password)
{
	check_both("GET /login?token=a5b&x[]=c&empty=#top HTTP",
		   "GET /login?token=?&x[]=?&empty=#top HTTP");
	check_both("postgres://me:a@b@db/shop", "postgres://me:?@db/shop");
	check_both("http://db/a@b", "http://db/a@b");
	check_both("https://t0ken@git/x db://me:a/b@db", "https://?@git/x db://me:?@db");
	check_both("db://me:was-cu~", "db://me:?");
	check_both("docker://nginx:latest", "docker://nginx:latest");
	check_both("http://h?to=a@b.c&t=a:b /x?&pin=a", "http://h?to=?&t=? /x?&pin=?");
	check_both("db://me:a?b@db", "db://me:?@db");
	check_both("user=me&pin=a /x?flag&café=b", "user=me&pin=? /x?flag&café=?");
	check("path", "http://db:80/a@b http://[::1]:80", "http://db:80/a@b http://[::1]:80");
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
		cmocka_unit_test(so_does_every_quoted_literal_after_it),
		cmocka_unit_test(a_value_that_is_assigned_goes_whole),
		cmocka_unit_test(a_column_of_that_name_hides_nothing_else),
		cmocka_unit_test(a_url_loses_its_values_and_its_password),
		cmocka_unit_test(a_command_line_loses_the_launched_arguments_and_the_filter),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
