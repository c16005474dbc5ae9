#include "tests/unit/unit.h"

#include "base/cursor.h"
#include "base/escape.h"
#include "base/map.h"
#include "base/units.h"

TEST(intmap_agrees_with_an_array)
{
	static char present[500];
	AUTO(intmap) map = { 0 };
	uint64_t seed = 1;
	size_t count = 0;

	for (int step = 0; step < 50000; step++) {
		uint64_t key = draw(&seed, sizeof(present));

		assert_ptr_equal(intmap_get(&map, key), present[key] ? &present[key] : NULL);
		if (present[key])
			assert_ptr_equal(intmap_remove(&map, key), &present[key]);
		else
			assert_ok(intmap_put(&map, key, &present[key]));
		present[key] = (char)!present[key];
		count += present[key] ? 1 : -1;
		assert_int_equal(map.count, count);
	}
}

TEST(strmap_tells_keys_apart_by_size)
{
	AUTO(strmap) map = { 0 };
	int values[3];

	for (size_t size = 0; size < 3; size++)
		assert_ok(strmap_put(&map, "\0\0", size, &values[size]));
	for (size_t size = 0; size < 3; size++)
		assert_ptr_equal(strmap_get(&map, "\0\0", size), &values[size]);
	assert_null(strmap_get(&map, "a", 1));
}

TEST(cursor_stops_at_the_end)
{
	struct cursor cursor = cursor_over("\1\2ab", 4);

	cursor.swap = true;
	assert_int_equal(cursor_u16(&cursor), 0x0102);
	assert_null(cursor_string(&cursor));
	assert_true(cursor.overrun);
	assert_int_equal(cursor_u8(&cursor), 0);
}

TEST(controls_and_broken_utf8_are_escaped)
{
	/* ESC, a quote, e acute, the C1 control CSI, a lone byte, an overlong slash. */
	static const char text[] = "\033\"\xc3\xa9\xc2\x9b\xff\xc0\xaf\n";
	AUTO(buf) out = { 0 };

	escape_terminal_quoted(&out, text, sizeof(text) - 1);
	assert_string_equal(buf_text(&out), "\"\\x1b\\\"\xc3\xa9\\xc2\\x9b\\xff\\xc0\\xaf\\n\"");
	out.size = 0;
	assert_false(escape_json(&out, text, sizeof(text) - 1));
	assert_string_equal(buf_text(&out),
			    "\"\\u001b\\\"\xc3\xa9\\u009b\\ufffd\\ufffd\\ufffd\\n\"");
}

TEST(sizes_and_durations_are_exact)
{
	uint64_t number;

	assert_ok(parse_size("1.5k", &number));
	assert_int_equal(number, 1536);
	assert_ok(parse_duration("0.000000001", &number));
	assert_int_equal(number, 1);
	assert_ok(parse_duration("2m", &number));
	assert_int_equal(number, 120 * NS_PER_S);
	assert_fails(parse_size("-1", &number), ERROR_USAGE, "not a size");
	assert_fails(parse_size("99999999999T", &number), ERROR_USAGE, "not a size");
	assert_fails(parse_duration(".", &number), ERROR_USAGE, "not a length of time");
	assert_fails(parse_number("1.0", 0, 9, &number), ERROR_USAGE, "whole number");
	assert_string_equal(format_count(1234567).text, "1,234,567");
	assert_string_equal(format_duration(999600).text, "1.00 ms");
}

TEST(units_are_read_as_people_type_them)
{
	static const struct {
		struct sdt_error *(*parse)(const char *text, uint64_t *number);
		const char *text;
		uint64_t expected;
	} cases[] = {
		{ parse_duration, "1.5 s", 1500000000 },
		{ parse_duration, "5min", 300000000000 },
		{ parse_duration, "500\xc2\xb5s", 500000 },
		{ parse_duration, "500 \xce\xbcs", 500000 },
		{ parse_duration, " 10MS\n", 10000000 },
		{ parse_duration, "2 hours", 7200000000000 },
		{ parse_size, "50 MB", 52428800 },
		{ parse_size, "10k", 10240 },
		{ parse_size, "1.5 KiB", 1536 },
		{ parse_size, "12 bytes", 12 },
	};
	static const char *const bad[] = { "",	      "s",     "1,500 s", "1 5s",
					   "1 s sec", "5 m s", "1e3",	  "1.2.3" };
	uint64_t number;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_ok(cases[i].parse(cases[i].text, &number));
		assert_int_equal(number, cases[i].expected);
	}
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_fails(parse_duration(bad[i], &number), ERROR_USAGE, "not a length of time");
	assert_ok(parse_count("2.5k", 2500, 2500, &number));
	assert_ok(parse_count("1,200,000", 1200000, 1200000, &number));
	assert_fails(parse_count("1,5", 0, 99, &number), ERROR_USAGE, "whole number");
	assert_fails(parse_count("1.5", 0, 99, &number), ERROR_USAGE, "whole number");
	assert_fails(parse_number("10k", 0, 99999, &number), ERROR_USAGE, "whole number");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(intmap_agrees_with_an_array),
		cmocka_unit_test(strmap_tells_keys_apart_by_size),
		cmocka_unit_test(cursor_stops_at_the_end),
		cmocka_unit_test(controls_and_broken_utf8_are_escaped),
		cmocka_unit_test(sizes_and_durations_are_exact),
		cmocka_unit_test(units_are_read_as_people_type_them),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
