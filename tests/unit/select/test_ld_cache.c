#include "select/search/ld_cache.h"
#include "tests/unit/unit.h"

/* Two entries for "libx.so", laid out as in glibc's dl-cache.h. */
static void put_table(struct buf *file)
{
	static const char texts[] = "libx.so\0/v3/libx.so\0/lib/libx.so";
	static const uint32_t header[7] = { 2, sizeof(texts) };
	static const uint32_t entries[2][6] = { { 0x303, 96, 104, 0, 1, 1 }, { 0x303, 96, 116 } };

	buf_puts(file, "glibc-ld.so.cache1.1");
	buf_put(file, header, sizeof(header));
	buf_put(file, entries, sizeof(entries));
	buf_put(file, texts, sizeof(texts));
}

static void assert_has_both(const struct buf *file)
{
	struct ld_cache_entry entry;
	uint32_t position = 0;

	assert_false(ld_cache_next(file, "liby.so", &(uint32_t){ 0 }, &entry));
	require(ld_cache_next(file, "libx.so", &position, &entry) && entry.is_variant);
	assert_string_equal(entry.path, "/v3/libx.so");
	require(ld_cache_next(file, "libx.so", &position, &entry) && !entry.is_variant);
	assert_string_equal(entry.path, "/lib/libx.so");
	assert_false(ld_cache_next(file, "libx.so", &position, &entry));
}

TEST(both_layouts_are_read)
{
	AUTO(buf) current = { 0 }, compatible = { 0 };

	put_table(&current);
	assert_has_both(&current);
	buf_put(&compatible, "ld.so-1.7.0", 12);
	buf_put(&compatible, &(uint32_t){ 1 }, 4);
	buf_fill(&compatible, 0, 16);
	put_table(&compatible);
	assert_has_both(&compatible);
}

TEST(a_cut_cache_gives_no_partial_path)
{
	AUTO(buf) file = { 0 };
	struct ld_cache_entry entry;

	put_table(&file);
	while (file.size--)
		for (uint32_t position = 0; ld_cache_next(&file, "libx.so", &position, &entry);)
			assert_string_equal(entry.path, "/v3/libx.so");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(both_layouts_are_read),
		cmocka_unit_test(a_cut_cache_gives_no_partial_path),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
