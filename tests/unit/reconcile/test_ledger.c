#include "tests/unit/unit.h"

#include <fcntl.h>

#include "reconcile/lease/token.h"
#include "reconcile/ledger.h"
#include "reconcile/naming.h"

static struct sdt_error *parse(const char *text, struct ledger *ledger)
{
	return ledger_parse(text, strlen(text), ledger);
}

TEST(the_sample_of_version_1_is_read_and_written_back)
{
	AUTO(buf) sample = { 0 };
	AUTO(buf) printed = { 0 };
	AUTO(ledger) ledger = { 0 };

	assert_ok(io_read_file(AT_FDCWD, "tests/unit/reconcile/ledger-1.txt", 4096, &sample));
	assert_ok(ledger_parse(sample.data, sample.size, &ledger));
	require(ledger.count == 2);
	assert_int_equal(ledger.items[0].file.device, 65024);
	assert_int_equal(ledger.items[0].file.inode, 1234);
	assert_int_equal(ledger.items[0].entry.semaphore_offset, 0x3030);
	assert_string_equal(ledger.items[1].provider, "my app");
	assert_string_equal(ledger.items[1].name, "100%");
	assert_string_equal(ledger.items[1].path, "/srv/a b/caf\xc3\xa9");
	ledger_print(ledger.items, ledger.count, &printed);
	assert_string_equal(buf_text(&printed), buf_text(&sample));
}

TEST(a_record_counts_only_for_exactly_its_line)
{
	static const char *const listings[] = {
		"p:sdt_a/b /a:0x10 arg1=%di\n",
		"p:sdt_a/b /a:0x10 arg1=%si\n",
		"p:sdt_a/b /other:0x10 arg1=%di\n",
		"p:sdt_a/b /a:0x10 arg1=%di\np:sdt_a/b /a:0x20 arg1=%di\n",
	};
	AUTO(ledger) ledger = { 0 };
	AUTO(uprobe_table) table = { 0 };

	assert_ok(parse("sdt ledger 1\n1 2 a b /a p:sdt_a/b /a:0x10 arg1=%di\n", &ledger));
	for (size_t i = 0; i < ARRAY_SIZE(listings); i++) {
		assert_ok(uprobe_table_parse(listings[i], strlen(listings[i]), &table));
		assert_int_equal(ledger_find(&ledger, table.events.items[0]) != NULL, i == 0);
	}
}

TEST(a_damaged_ledger_is_refused)
{
	AUTO(ledger) ledger = { 0 };

	assert_fails(parse("", &ledger), ERROR_DAMAGED, "not a ledger");
	assert_fails(parse("sdt ledger 2\n", &ledger), ERROR_DAMAGED, "not a ledger");
	assert_fails(parse("sdt ledger 1\n1 2 a b /a p:sdt_a/b /a:0x1", &ledger), ERROR_DAMAGED,
		     "not a ledger");
	assert_fails(parse("sdt ledger 1\n1 x a b /a p:sdt_a/b /a:0x1\n", &ledger), ERROR_DAMAGED,
		     "record 1");
	assert_fails(parse("sdt ledger 1\n1 2 a b /a%2 p:sdt_a/b /a:0x1\n", &ledger), ERROR_DAMAGED,
		     "record 1");
	assert_fails(parse("sdt ledger 1\n1 2 a b /a p:g/b /a:0x1\n", &ledger), ERROR_DAMAGED,
		     "record 1");
}

TEST(names_are_perfs_where_the_kernel_takes_them)
{
	char endless[101] = "";

	memset(endless, 'x', 100);
	assert_string_equal(naming_group("libc").text, "sdt_libc");
	assert_string_equal(naming_event("query__start", 0).text, "query__start");
	assert_string_equal(naming_event("a::b&%", 2).text, "a__b___2");
	assert_string_equal(naming_event("1st", 0).text, "_1st");
	assert_string_equal(naming_event("enable", 0).text, "_enable");
	assert_int_equal(strlen(naming_group(endless).text), 63);
	assert_string_equal(naming_event(endless, 12).text + 59, "x_12");
}

TEST(only_an_exact_name_is_a_token)
{
	struct token drawn, parsed;

	assert_ok(token_generate(&drawn));
	assert_true(token_parse(drawn.name, &parsed));
	assert_string_equal(parsed.check_instance, drawn.check_instance);
	assert_false(token_parse(drawn.check_instance, &parsed));
	assert_false(token_parse("sdtrec_0123", &parsed));
	assert_false(token_parse("sdtrec_0123456789abcdef0", &parsed));
	assert_false(token_parse("sdtrec_0123456789ABCDEF", &parsed));
	assert_false(token_parse("sdt_rec0123456789abcdef", &parsed));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_sample_of_version_1_is_read_and_written_back),
		cmocka_unit_test(a_record_counts_only_for_exactly_its_line),
		cmocka_unit_test(a_damaged_ledger_is_refused),
		cmocka_unit_test(names_are_perfs_where_the_kernel_takes_them),
		cmocka_unit_test(only_an_exact_name_is_a_token),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
