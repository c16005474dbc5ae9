#include "kernel/tracefs.h"
#include "tests/unit/unit.h"

#include "reconcile/field.h"

static struct sdt_error *parse(const char *text, struct uprobe_table *table)
{
	return uprobe_table_parse(text, strlen(text), table);
}

TEST(entries_are_split_and_gathered_into_events)
{
	AUTO(uprobe_table) table = { 0 };
	const struct uprobe_event *event;

	assert_ok(parse("p:g/two /a:b/c:0x0000000000001139(0x3030) x=-8(%bp):s32 y=%di\n"
			"r:g/back lib.so:0x0000000000000010\n"
			"p:g/two /d:0xffffffffffffffff x=\\-3:s32 y=%si\n",
			&table));
	assert_int_equal(table.count, 3);
	assert_int_equal(table.events.count, 2);
	assert_string_equal(table.items[0].path, "/a:b/c");
	assert_int_equal(table.items[0].offset, 0x1139);
	assert_int_equal(table.items[0].semaphore_offset, 0x3030);
	assert_int_equal(table.items[0].field_count, 2);
	assert_string_equal(table.items[0].fields[0].name, "x");
	assert_string_equal(table.items[0].fields[0].expression, "-8(%bp)");
	assert_string_equal(table.items[0].fields[0].type, "s32");
	assert_string_equal(table.items[0].fields[1].type, "");
	assert_true(table.items[1].is_return);
	assert_string_equal(table.items[1].line, "r:g/back lib.so:0x0000000000000010");
	event = uprobe_table_find(&table, "g", "two");
	require(event && event->count == 2);
	assert_int_equal(event->entries[1]->offset, UINT64_MAX);
	assert_null(uprobe_table_find(&table, "g", "tw"));
	assert_ok(parse("", &table));
	assert_int_equal(table.count, 0);
}

TEST(malformed_lines_are_refused)
{
	static const char *const lines[] = {
		"\n",
		"p",
		"p:g /a:0x1",
		"p:g/e",
		"p:g/e /a",
		"p:g/e /a:12",
		"p:g/e /a:0x1(",
		"p:g/e /a:0x1(0x2)x",
		"p:g/e /a:0x10000000000000000",
		"p:g/e /a:0x1 bare",
		"-:g/e /a:0x1",
		"p:../e /a:0x1",
		"p:g/e/f /a:0x1",
		"p:/e /a:0x1",
	};
	AUTO(uprobe_table) table = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(lines); i++)
		assert_fails(parse(lines[i], &table), ERROR_DAMAGED, "cannot understand");
}

TEST(every_kind_of_string_is_seen)
{
	AUTO(uprobe_table) table = { 0 };

	assert_ok(parse("p:g/a /a:0x1 n=%di s=+0(%si):string\n"
			"p:g/b /a:0x1 s=+0(%si):ustring\n"
			"p:g/c /a:0x1 s=+0(%si):string[2]\n"
			"p:g/d /a:0x1 s=$COMM\n"
			"p:g/e /a:0x1 s=\\\"text\"\n"
			"p:g/string /string:0x1 string=+0(%si):x64[4] sp=$stack\n",
			&table));
	for (size_t i = 0; i < table.count; i++)
		assert_int_equal(uprobe_entry_has_string(&table.items[i]), i < 5);
}

TEST(the_way_into_the_kernel_refuses_strings_and_second_lines)
{
	static const char *const lines[] = {
		"p:g/e /a:0x1 s=+0(%di):string", "p:g/e /a:0x1 s=$comm", "r:g/e /a:0x1",
		"p:g/e /a:0x1 a=%di\n-:g/",	 "p:g/e /a#:0x1",
	};

	/* With no tracefs, a line that got past the check would crash the test. */
	for (size_t i = 0; i < ARRAY_SIZE(lines); i++)
		assert_fails(tracefs_define(NULL, lines[i]), ERROR_FAILED, "does not define");
}

TEST(fields_are_compared_in_normal_form)
{
	static const struct {
		struct uprobe_field field;
		struct field_request request;
		bool serves;
	} cases[] = {
		{ { "a", "%di", "s32" }, { "%di", .size = 4 }, true },
		{ { "a", "%rdi", "u64" }, { "%di", .size = 4 }, true },
		{ { "a", "%di", "" }, { "%di", .size = 4 }, true },
		{ { "a", "%di", "s16" }, { "%di", .size = 4 }, false },
		{ { "a", "%r8", "x64" }, { "%r9", .size = 8 }, false },
		{ { "a", "%r10", "x64" }, { "%r10", .size = 8 }, true },
		{ { "a", "%di", "b8@8/32" }, { "%di", .size = 1 }, false },
		{ { "a", "-0x14(%bp)", "s32" }, { "-20(%bp)", .size = 4 }, true },
		{ { "a", "+20(%bp)", "s32" }, { "-20(%bp)", .size = 4 }, false },
		{ { "a", "+010(%bp)", "s32" }, { "+8(%bp)", .size = 4 }, true },
		{ { "a", "+u8($stack)", "x64" }, { "+8(%sp)", .size = 8 }, true },
		{ { "a", "$stack1", "x64" }, { "%sp", .size = 8 }, false },
		{ { "a", "+0(%di)", "x64" }, { "%di", .size = 8 }, false },
		{ { "a", "+0(+8(%di))", "x64" }, { "+8(+0(%di))", .size = 8 }, false },
		{ { "a", "@+0x1234", "u32" }, { "@+4660", .size = 4 }, true },
		{ { "a", "@4660", "u32" }, { "@+4660", .size = 4 }, false },
		{ { "a", "@4660", "u32" }, { "@0x1234", .size = 4 }, true },
		{ { "a", "+0(%di)", "x64[64]" }, { "+0(%di)", .size = 8, .count = 33 }, true },
		{ { "a", "+0(%di)", "x64[32]" }, { "+0(%di)", .size = 8, .count = 33 }, false },
		{ { "a", "+0(%di)", "u8[64]" }, { "+0(%di)", .size = 8, .count = 2 }, false },
		{ { "a", "+0(%di)", "x64[2]" }, { "+0(%di)", .size = 8 }, false },
		{ { "a", "+0(%di)", "string" }, { "+0(%di)", .size = 1 }, false },
		{ { "a", "+0(%di", "x64" }, { "+0(%di)", .size = 8 }, false },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		if (field_serves(&cases[i].field, &cases[i].request) != cases[i].serves)
			fail_msg("%s:%s for %s", cases[i].field.expression, cases[i].field.type,
				 cases[i].request.expression);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(entries_are_split_and_gathered_into_events),
		cmocka_unit_test(malformed_lines_are_refused),
		cmocka_unit_test(every_kind_of_string_is_seen),
		cmocka_unit_test(the_way_into_the_kernel_refuses_strings_and_second_lines),
		cmocka_unit_test(fields_are_compared_in_normal_form),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
