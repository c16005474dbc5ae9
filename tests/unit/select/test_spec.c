#include <stdio.h>

#include "select/spec/spec.h"
#include "tests/unit/unit.h"

static bool matches(const char *text, const char *provider, const char *name)
{
	AUTO(specs) specs = { 0 };

	assert_ok(specs_parse(&specs, text));
	return specs_match(&specs, provider, name);
}

TEST(every_spelling_matches)
{
	static const char *const spellings[] = {
		"pg:query__start",
		"pg:query-start",
		"sdt_pg:query__start",
		"%pg:query__start",
		"%sdt_pg:query-start",
		"pg:*",
		"*:query-start",
		"*",
		"*start",
		"pg:query_*",
		"pg:query-*",
		"p?:[p-r]uery__start",
		"a:b, pg:query__start (q:str)",
	};

	for (size_t i = 0; i < ARRAY_SIZE(spellings); i++) {
		assert_true(matches(spellings[i], "pg", "query__start"));
		assert_true(matches(spellings[i], "pg", "query-start"));
	}
	assert_false(matches("pg:query_start", "pg", "query__start"));
	assert_false(matches("pg:query", "pg", "query__start"));
	assert_false(matches("g:query__start", "pg", "query__start"));
	assert_false(matches("pg:[a-p]*", "pg", "query__start"));
}

TEST(odd_names_match_as_written)
{
	char name[101] = "", spec[128];

	assert_true(matches("app:ns::get", "app", "ns::get"));
	assert_true(matches("ns::app:get(key:str)", "ns::app", "get"));
	assert_true(matches("app:a&b%c", "app", "a&b%c"));
	assert_true(matches("%app:x", "%app", "x"));
	assert_true(matches("sdt_app:x", "sdt_app", "x"));
	assert_true(matches("9p:1st", "9p", "1st"));
	assert_true(matches("app:at[0]", "app", "at[0]"));
	assert_true(matches("app:f\\(a\\,b\\)(n:u8)", "app", "f(a,b)"));
	assert_false(matches("app:\\*", "app", "x"));
	memset(name, 'n', 100);
	snprintf(spec, sizeof(spec), "app:%s", name);
	assert_true(matches(spec, "app", name));
	name[99] = 'm';
	assert_false(matches(spec, "app", name));
}

TEST(arguments_go_by_position)
{
	AUTO(specs) specs = { 0 };
	const struct spec_argument *arguments;

	assert_ok(specs_parse(&specs,
			      "sdt_a:*,app:get( key:str[len], _, len : u32, raw:bytes[arg1], n)"));
	require(specs.count == 2);
	assert_true(specs.items[0].is_glob && specs.items[0].perf_spelling);
	assert_false(specs.items[0].has_arguments || specs.items[1].is_glob);
	assert_string_equal(specs.items[1].pattern, "app:get");
	assert_int_equal(specs.items[1].argument_count, 5);
	arguments = specs.items[1].arguments;
	assert_string_equal(arguments[0].name, "key");
	assert_true(arguments[0].type == TYPE_STR && arguments[0].length_position == 2);
	assert_null(arguments[1].name);
	assert_true(arguments[2].type == TYPE_U32 && arguments[2].length_position == -1);
	assert_true(arguments[3].type == TYPE_BYTES && arguments[3].length_position == 1);
	assert_false(arguments[4].has_type);
}

TEST(a_bad_spec_names_its_fault)
{
	static const char *const cases[][2] = {
		{ "", "empty spec" },
		{ "a:b,,c:d", "empty spec" },
		{ "a:", "PROVIDER:NAME" },
		{ ":b", "PROVIDER:NAME" },
		{ "(x)", "PROVIDER:NAME" },
		{ "a:b(x", "')' is missing" },
		{ "a:b)", "'(' is missing" },
		{ "a:b(x)y", "follows" },
		{ "a:b(x:int)", "'int' is not a type" },
		{ "a:b(str)", "NAME:str" },
		{ "a:b(x,x)", "two arguments" },
		{ "a:b(x,,y)", "not a name" },
		{ "a:b(1x)", "not a name" },
		{ "a:b(arg1)", "place of arg0" },
		{ "a:b(x:errno[y],y)", "takes no length" },
		{ "a:b(x:str[y)", "must end with" },
		{ "a:b(x:str[x])", "not another argument" },
		{ "a:b(x:str[0])", "from 1 to" },
		{ "a:b(x:u8[99999])", "from 1 to" },
		{ "a:b(x=p:u8[x])", "not another argument" },
		{ "a:b(x=)", "expected a name" },
		{ "a:b(x=p->)", "expected a name" },
		{ "a:b(x=p[i])", "expected a number" },
		{ "a:b(x=p[1)", "expected ']'" },
		{ "a:b(x=p q)", "'q' follows 'p'" },
		{ "a:b(x:u8=p)", "cannot stand before" },
		{ "a:b(arg0=p)", "cannot stand before" },
		{ "a:b(x,x=p)", "two arguments" },
		{ "a:b(x=*********************************p)", "at most 32 steps" },
		{ "a:b@", "no binary" },
		{ "a:b(x:str[])", "not another argument" },
		{ "a:b(_,_,_,_,_,_,_,_,_,_,_,_,_)", "at most 12" },
	};
	AUTO(specs) specs = { 0 };
	char long_spec[SPEC_SIZE_MAX + 2] = "a:";

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_fails(specs_parse(&specs, cases[i][0]), ERROR_USAGE, cases[i][1]);
	memset(long_spec + 2, 'x', SPEC_SIZE_MAX - 1);
	assert_fails(specs_parse(&specs, long_spec), ERROR_USAGE, "limit of 4096");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_spelling_matches),
		cmocka_unit_test(odd_names_match_as_written),
		cmocka_unit_test(arguments_go_by_position),
		cmocka_unit_test(a_bad_spec_names_its_fault),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
