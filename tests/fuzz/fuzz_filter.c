#include <assert.h>

#include "base/labels.h"
#include "filter/filter.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const struct label names[] = { { 1, "A" }, { (uint64_t)-1, "A" }, { 4, "B" } };
static const struct labels plain = { names, 3, false }, flags = { names, 3, true };
static const struct argument arguments[] = {
	{ "a", TYPE_S32, &plain },
	{ "b", TYPE_U64, NULL },
	{ "c", TYPE_S8, &flags },
	{ "d", TYPE_BOOL, NULL },
	{ "f", TYPE_F32, NULL },
	{ "t", TYPE_STR, NULL },
	{ "v", TYPE_ARRAY | TYPE_S16, NULL },
};
static const uint8_t positions[] = { 0, 1, 2, 3, 4, 5, NO_POSITION };
static const char *const fields[ARRAY_SIZE(arguments)] = { "f0", "f1", "f2" };
static const struct value values[] = {
	{ .s = -7 },
	{ .u = UINT64_MAX },
	{ .s = 100 },
	{ .u = 1 },
	{ .f = 0.5 },
	{ .bytes = "SELECT 1", .size = 8, .truncated = true },
	{ .bytes = "abcde", .size = 5 },
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct filter_subject subject = { values, 1, 2, 0, "app" };
	AUTO(arena) arena = { 0 };
	AUTO(buf) kernel = { 0 };
	AUTO_PTR(filter) filter = NULL;
	AUTO_PTR(sdt_error) error = filter_parse(arena_copy(&arena, data, size), &filter);
	struct bound_filter *bound;
	bool passes;

	if (!error)
		error = filter_bind(filter, arguments, positions, ARRAY_SIZE(arguments), &bound);
	if (error)
		return 0;
	error_free(filter_check_names(filter));
	passes = bound_filter_test(bound, &subject);
	assert(bound_filter_for_kernel(bound, fields, &kernel) == (kernel.size > 0));
	assert(!passes || strcmp(buf_text(&kernel), "common_pid < 0") != 0);
	bound_filter_free(bound);
	return 0;
}
