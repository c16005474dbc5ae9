#include <fcntl.h>

#include "../unit.h"
#include "probe-cache/cache/cache_entry.h"

#define SAMPLE "tests/fuzz/seeds/cache_entry/version-1"

TEST(the_sample_of_version_1_is_read_and_written)
{
	AUTO(buf) bytes = { 0 };
	AUTO(buf) again = { 0 };
	AUTO(arena) arena = { 0 };
	struct cache_entry entry;

	assert_ok(io_read_file(AT_FDCWD, SAMPLE, 4096, &bytes));
	require(cache_entry_decode(bytes.data, bytes.size, &arena, &entry));
	assert_string_equal(entry.path, "/opt/app/server");
	assert_int_equal(entry.stamp.page_size, 4096);
	assert_int_equal(entry.site_count, 2);
	assert_string_equal(entry.sites[0].operand_text, "8@%rdi -4@%esi");
	assert_int_equal(entry.sites[0].semaphore_offset, 0x3010);
	assert_int_equal(entry.sites[0].shadow, SHADOW_UNTIL_RELOCATED);
	assert_null(entry.sites[0].unsafe);
	assert_string_equal(entry.sites[1].unsafe, "discarded");
	cache_entry_encode(&entry, &again);
	assert_int_equal(again.size, bytes.size);
	assert_memory_equal(again.data, bytes.data, bytes.size);
}

TEST(every_cut_and_every_flipped_bit_is_refused)
{
	AUTO(buf) bytes = { 0 };
	AUTO(arena) arena = { 0 };
	struct cache_entry entry;

	assert_ok(io_read_file(AT_FDCWD, SAMPLE, 4096, &bytes));
	for (size_t at = 0; at < bytes.size; at++) {
		assert_false(cache_entry_decode(bytes.data, at, &arena, &entry));
		for (int bit = 0; bit < 8; bit++) {
			bytes.data[at] ^= 1 << bit;
			assert_false(cache_entry_decode(bytes.data, bytes.size, &arena, &entry));
			bytes.data[at] ^= 1 << bit;
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_sample_of_version_1_is_read_and_written),
		cmocka_unit_test(every_cut_and_every_flipped_bit_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
