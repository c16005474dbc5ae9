#include "base/buf.h"
#include "stack/demangle.h"
#include "tests/unit/unit.h"

TEST(only_mangled_names_change)
{
	static const struct {
		const char *mangled, *plain;
		bool is_type;
	} cases[] = {
		{ "f", "f", false },
		{ "_Z!", "_Z!", false },
		{ "_ZN4shop4Cart3addERKS0_i", "shop::Cart::add(shop::Cart const&, int)", false },
		{ "_ZN4core3ptr29drop_in_place$LT$app..Job$GT$17h0123456789abcdefE",
		  "core::ptr::drop_in_place<app::Job>", false },
		{ "_RNvNtCs1234_7mycrate3foo3bar", "mycrate::foo::bar", false },
		{ "_RNvMINtC1a1bFGzzzzzzzzzz_EuEu1f", "_RNvMINtC1a1bFGzzzzzzzzzz_EuEu1f", false },
		{ "i", "int", true },
		{ "St13runtime_error", "std::runtime_error", true },
		{ "*N12_GLOBAL__N_14OopsE", "(anonymous namespace)::Oops", true },
	};
	AUTO(arena) arena = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_string_equal(demangle(cases[i].mangled, cases[i].is_type, &arena),
				    cases[i].plain);
}

/* Each parameter is a pair of the one before, so the name would take gigabytes. */
TEST(a_name_that_explodes_stays_mangled)
{
	AUTO(arena) arena = { 0 };
	AUTO(buf) name = { 0 };

	buf_puts(&name, "_Z1f1PIiiE");
	for (const char *digit = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *digit; digit++)
		buf_printf(&name, "S_IS%c_S%c_E", *digit, *digit);
	assert_string_equal(demangle(buf_text(&name), false, &arena), name.data);
	/* Inside a pack, the same is searched before anything is printed. */
	name.size = 0;
	buf_puts(&name, "_Z1fDp1PIS_IiiE");
	for (const char *digit = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *digit; digit++)
		buf_printf(&name, "S_IS%c_S%c_E", *digit, *digit);
	buf_putc(&name, 'E');
	assert_string_equal(demangle(buf_text(&name), false, &arena), name.data);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_mangled_names_change),
		cmocka_unit_test(a_name_that_explodes_stays_mangled),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
