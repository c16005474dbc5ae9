#include "tests/unit/unit.h"

#include <stdio.h>

#include "reconcile/field.h"
#include "reconcile/pack.h"

#define SITES 12

static struct site_request request_of(const struct field_request *fields, size_t count)
{
	return (struct site_request){ .probe = "a:b", .fields = fields, .field_count = count };
}

TEST(scalars_are_padded_and_arrays_divide)
{
	const struct field_request fields[] = { { "%di", .size = 4 },
						{ "-8(%bp)", .size = 8 },
						{ "+0(%si)", .size = 8, .count = 33 } };
	const struct site_request requests[] = { request_of(fields, 1), request_of(fields, 3),
						 request_of(fields + 1, 1), request_of(NULL, 0) };
	struct packed_site sites[ARRAY_SIZE(requests)];
	AUTO(arena) arena = { 0 };
	size_t events;

	for (size_t i = 0; i < ARRAY_SIZE(sites); i++)
		sites[i].request = &requests[i];
	assert_ok(pack_sites(sites, ARRAY_SIZE(sites), &arena, &events));
	assert_int_equal(events, 2);
	assert_string_equal(sites[0].fields, " q0=\\0:x64 d0=%di:x32 site=\\0:u16");
	assert_string_equal(sites[1].fields, " a0=+0(%si):x64[33] q0=-8(%bp):x64 d0=%di:x32");
	assert_string_equal(sites[2].fields, " q0=-8(%bp):x64 d0=\\0:x32 site=\\1:u16");
	assert_string_equal(sites[3].fields, " q0=\\0:x64 d0=\\0:x32 site=\\2:u16");
	assert_int_equal(sites[1].event, 1);
}

TEST(a_site_number_never_wraps)
{
	const size_t count = UINT16_MAX + 2;
	const struct site_request request = request_of(NULL, 0);
	AUTO(arena) arena = { 0 };
	struct packed_site *sites = arena_alloc(&arena, count, sizeof(*sites));
	size_t events;

	require(sites);
	for (size_t i = 0; i < count; i++)
		sites[i].request = &request;
	assert_ok(pack_sites(sites, count, &arena, &events));
	assert_int_equal(events, 2);
	assert_int_equal(sites[count - 2].number, UINT16_MAX);
	assert_int_equal(sites[count - 1].event, 1);
}

TEST(a_site_that_fits_no_event_is_refused)
{
	struct field_request fields[7] = { 0 };
	struct site_request request = request_of(fields, ARRAY_SIZE(fields));
	struct packed_site site = { .request = &request };
	AUTO(arena) arena = { 0 };
	size_t events;

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		fields[i] = (struct field_request){ "+0(%di)", .size = 8, .count = 64 };
	assert_fails(pack_sites(&site, 1, &arena, &events), ERROR_LIMIT, "--max-string");
	fields[0].size = 3;
	assert_fails(pack_sites(&site, 1, &arena, &events), ERROR_LIMIT, "cannot fetch");
}

static struct site_request draw_request(uint64_t *seed, struct field_request *fields)
{
	size_t arrays = draw(seed, 2) * 5, count = arrays + draw(seed, arrays ? 56 : 100);
	uint8_t size = (uint8_t)(1U << draw(seed, 4));
	int digits = count < 70 && draw(seed, 2) ? 30 : 1;

	for (size_t i = 0; i < count; i++) {
		fields[i] = (struct field_request){ .size = i < arrays ? 8 : size,
						    .count = i < arrays ? 64 : 0 };
		snprintf(fields[i].expression, EXPRESSION_SIZE, "+0x%0*zx(%%di)", digits, i);
	}
	return request_of(fields, count);
}

/* Checks the kernel's limits, and prints the names and types that must agree within an event. */
static void check_line(const struct packed_site *site, struct arena *arena, struct buf *signature)
{
	const char *line = arena_printf(arena, "p:g/e /a:0x1%s", site->fields);
	struct uprobe_entry entry;
	size_t bytes = 0, found = 0;

	assert_true(PACK_START_MAX + strlen(site->fields) <= UPROBE_LINE_MAX);
	assert_ok(uprobe_entry_parse(line, strlen(line), arena, &entry));
	assert_true(entry.field_count <= UPROBE_FIELDS_MAX);
	for (const struct uprobe_field *field = entry.fields;
	     field < entry.fields + entry.field_count; field++) {
		char *end;
		size_t size = strtoul(field->type + 1, &end, 10) / 8;

		bytes += size * (*end ? strtoul(end + 1, NULL, 10) : 1);
		buf_printf(signature, "%s:%s ", field->name, field->type);
		for (size_t i = 0; i < site->request->field_count; i++)
			found += strcmp(site->field_names[i], field->name) == 0 &&
				 field_serves(field, &site->request->fields[i]);
	}
	assert_true(bytes <= UPROBE_BYTES_MAX);
	assert_int_equal(found, site->request->field_count);
}

TEST(every_event_is_one_that_the_kernel_accepts)
{
	static struct field_request fields[SITES][REQUEST_FIELDS_MAX];
	uint64_t seed = 7;

	for (int round = 0; round < 100; round++) {
		struct site_request requests[SITES];
		struct packed_site sites[SITES];
		const char *signatures[SITES] = { NULL };
		uint16_t numbers[SITES] = { 0 };
		AUTO(arena) arena = { 0 };
		size_t events;

		for (size_t i = 0; i < SITES; i++) {
			requests[i] = draw_request(&seed, fields[i]);
			sites[i].request = &requests[i];
		}
		assert_ok(pack_sites(sites, SITES, &arena, &events));
		assert_true(events < SITES);
		for (const struct packed_site *site = sites; site < sites + SITES; site++) {
			AUTO(buf) signature = { 0 };

			check_line(site, &arena, &signature);
			assert_int_equal(site->number, numbers[site->event]++);
			if (!signatures[site->event])
				signatures[site->event] =
					arena_strdup(&arena, buf_text(&signature));
			assert_string_equal(buf_text(&signature), signatures[site->event]);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(scalars_are_padded_and_arrays_divide),
		cmocka_unit_test(a_site_number_never_wraps),
		cmocka_unit_test(a_site_that_fits_no_event_is_refused),
		cmocka_unit_test(every_event_is_one_that_the_kernel_accepts),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
