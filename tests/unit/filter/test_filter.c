#include <math.h>

#include "filter/filter.h"
#include "tests/unit/unit.h"

static const struct argument arguments[] = {
	{ "n", TYPE_S32, NULL },     { "big", TYPE_U64, NULL },	  { "query", TYPE_STR, NULL },
	{ "ratio", TYPE_F32, NULL }, { "ok", TYPE_BOOL, NULL },	  { "none", TYPE_STR, NULL },
	{ "gone", TYPE_S64, NULL },  { "cut", TYPE_STR, NULL },	  { "at", TYPE_PTR, NULL },
	{ "nan", TYPE_F64, NULL },   { "raw", TYPE_BYTES, NULL }, { "wait_us", TYPE_U32, NULL },
};
static const uint8_t positions[] = { 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, NO_POSITION };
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
	{ .u = 1500000 },
};

enum verdict {
	DROPPED,
	KEPT,
	KEPT_WITH_A_WARNING,
};

static void count_warning(void *verdict, enum notice_level level, const char *text)
{
	assert_int_equal(level, NOTICE_WARNING);
	assert_non_null(strstr(text, "kept 1 hit "));
	++*(enum verdict *)verdict;
}

static struct sdt_error *test(const char *text, enum verdict *passes)
{
	const struct filter_subject subject = { values, 10, 11, -1, "postgres" };
	AUTO_PTR(filter) filter = NULL;
	struct bound_filter *bound;

	TRY(filter_parse(text, &filter));
	TRY(filter_bind(filter, arguments, positions, ARRAY_SIZE(arguments), &bound));
	*passes = bound_filter_test(bound, &subject) ? KEPT : DROPPED;
	filter_report(filter, &(struct notifier){ count_warning, passes });
	bound_filter_free(bound);
	return filter_check_names(filter);
}

static void assert_all(const char *const *texts, size_t count, enum verdict expected)
{
	for (size_t i = 0; i < count; i++) {
		enum verdict passes;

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
		"cut ~ '*b*'",
		"cut ~ '*z' || ok",
		"wait_us == 1.5 s",
		"wait_us == 1500000000ns && wait_us < 1500000001ns",
		"wait_us > 500\xc2\xb5s",
		"wait_us == 1500k",
		"wait_us > 1464 KiB && wait_us < 1465KB",
		"n > -1k",
		"nan != 0",
		"raw == '\\x00\\xff'",
		"pid == 10 && tid == 11 && comm ~ 'post*'",
		"cpu == null",
		"ok || n > 0 && n > 0",
		"!!ok&&n",
		" ( n > 0 || ok ) && !(n > 0) ",
	};

	assert_all(texts, ARRAY_SIZE(texts), KEPT);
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
		"cut == 'abd'",
		"cut == 'abxd'",
		"cut ~ 'abc'",
		"cut ~ 'b*'",
		"cut !~ '*b*'",
		"cut ~ '*z' && n > 0",
		"wait_us > 1.5 s",
		"wait_us > 5m",
		"wait_us > 1.5M",
		"nan >= 0",
		"nan < 0",
		"cpu < 0",
		"(ok || n > 0) && n > 0",
	};

	assert_all(texts, ARRAY_SIZE(texts), DROPPED);
}

TEST(what_depends_on_the_part_that_was_cut_is_kept_and_told)
{
	static const char *const texts[] = {
		"cut == 'abcd'",    "cut != 'abcd'",	   "cut < 'abcd'", "cut ~ '*z'",
		"cut !~ '*z*'",	    "!(cut ~ '*c')",	   "cut ~ 'abc?'", "cut ~ 'a*\\*'",
		"cut ~ '*z' && ok", "cut ~ '*z' || n > 0",
	};

	assert_all(texts, ARRAY_SIZE(texts), KEPT_WITH_A_WARNING);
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
		{ "n > 5ms", "unit of time of 'n'" },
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
	enum verdict passes;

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
		cmocka_unit_test(what_depends_on_the_part_that_was_cut_is_kept_and_told),
		cmocka_unit_test(a_bad_filter_names_its_fault),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
