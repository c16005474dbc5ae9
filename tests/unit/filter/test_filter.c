#include <math.h>

#include "filter/filter.h"
#include "tests/unit/unit.h"

static const struct argument arguments[] = {
	{ "n", TYPE_S32, NULL },     { "big", TYPE_U64, NULL },	  { "query", TYPE_STR, NULL },
	{ "ratio", TYPE_F32, NULL }, { "ok", TYPE_BOOL, NULL },	  { "none", TYPE_STR, NULL },
	{ "gone", TYPE_S64, NULL },  { "cut", TYPE_STR, NULL },	  { "at", TYPE_PTR, NULL },
	{ "nan", TYPE_F64, NULL },   { "raw", TYPE_BYTES, NULL },
};
static const uint8_t positions[] = { 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11 };
static const struct value values[] = {
	{ .s = -5 },
	{ .u = UINT64_MAX },
	{ .bytes = "SELECT *\"; junk", .size = 9 },
	{ .f = 0.1F },
	{ .u = 1 },
	{ .state = VALUE_NULL },
	{ .state = VALUE_UNAVAILABLE },
	{ .bytes = "abc", .size = 3, .truncated = true },
	{ .u = 0 },
	{ .f = NAN },
	{ .bytes = "\0\xff", .size = 2 },
};

static struct sdt_error *test(const char *text, bool *passes)
{
	const struct filter_subject subject = { values, 10, 11, -1, "postgres" };
	AUTO_PTR(filter) filter = NULL;
	struct bound_filter *bound;

	TRY(filter_parse(text, &filter));
	TRY(filter_bind(filter, arguments, positions, ARRAY_SIZE(arguments), &bound));
	*passes = bound_filter_test(bound, &subject);
	bound_filter_free(bound);
	return filter_check_names(filter);
}

static void assert_all(const char *const *texts, size_t count, bool expected)
{
	for (size_t i = 0; i < count; i++) {
		bool passes;

		assert_ok(test(texts[i], &passes));
		if (passes != expected)
			fail_msg("%s", texts[i]);
	}
}

TEST(true_filters_pass)
{
	static const char *const texts[] = {
		"n == -5",
		"arg1==-5",
		"n < 0",
		"n >= -5",
		"n > -5.5",
		"n <= -4.9",
		"n == -5.0",
		"n < 1e30",
		"n != 4294967291",
		"n & 0x100000000",
		"n",
		"big == 18446744073709551615",
		"big > -1",
		"big > 0xfffffffffffffffe",
		"query ~ \"SELECT*\"",
		"query ~ 'S?LECT \\*\"'",
		"query !~ 'select*'",
		"query == \"SELECT *\\\"\"",
		"query > 'SELECT'",
		"query",
		"ratio == 0.1",
		"ratio < 1",
		"ok",
		"ok == true",
		"none == null",
		"gone == null",
		"query != null",
		"at == null",
		"!(gone > 0)",
		"cut != 'abc'",
		"cut > 'abc'",
		"cut ~ 'ab*'",
		"nan != 0",
		"raw == '\\x00\\xff'",
		"pid == 10 && tid == 11 && comm ~ 'post*'",
		"cpu == null",
		"ok || n > 0 && n > 0",
		"!!ok&&n",
		" ( n > 0 || ok ) && !(n > 0) ",
	};

	assert_all(texts, ARRAY_SIZE(texts), true);
}

TEST(false_filters_do_not)
{
	static const char *const texts[] = {
		"n == 5",
		"n > -5",
		"n == -5.5",
		"n < -1e30",
		"n & 4",
		"big == -1",
		"big < 0",
		"big == 18446744073709551614",
		"query == 'SELECT'",
		"query ~ '*junk'",
		"ratio > 0.1",
		"!ok",
		"ok == false",
		"none == ''",
		"none != 'x'",
		"none !~ 'x'",
		"none != null",
		"none",
		"gone != 0",
		"gone == 0",
		"at",
		"at != null",
		"n == null",
		"cut == 'abc'",
		"cut == 'abcd'",
		"nan >= 0",
		"nan < 0",
		"cpu < 0",
		"(ok || n > 0) && n > 0",
	};

	assert_all(texts, ARRAY_SIZE(texts), false);
}

TEST(a_bad_filter_names_its_fault)
{
	static const char *const cases[][2] = {
		{ "", "name of an argument at its end" },
		{ "n = 1", "== or ~ at column 3" },
		{ "n > 1 and ok", "&& or || at column 7" },
		{ "(n", "&&, || or )" },
		{ "n ==", "a number" },
		{ "comm == psql", "\"psql\"" },
		{ "query == 'a", "closing quote" },
		{ "n ~ 1", "quoted glob" },
		{ "n & 1.5", "an integer" },
		{ "n < null", "a number or a text" },
		{ "n == 1x", "a number" },
		{ "n == 0x", "a number" },
		{ "n == 18446744073709551616", "64 bits" },
		{ "1 < n", "name" },
		{ "query > 1", "'query' is of type str" },
		{ "at ~ 'a*'", "at:str" },
		{ "ratio & 1", "with &" },
		{ "arg0 == 1", "argument 'arg0'" },
		{ "qurey", "n, big, query" },
	};
	char text[FILTER_SIZE_MAX + 2] = "";
	bool passes;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_fails(test(cases[i][0], &passes), ERROR_USAGE, cases[i][1]);
	memset(text, '(', FILTER_SIZE_MAX);
	assert_fails(test(text, &passes), ERROR_USAGE, "limit of 64");
	text[FILTER_SIZE_MAX] = '(';
	assert_fails(test(text, &passes), ERROR_USAGE, "limit of 4096");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(true_filters_pass),
		cmocka_unit_test(false_filters_do_not),
		cmocka_unit_test(a_bad_filter_names_its_fault),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
