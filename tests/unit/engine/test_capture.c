#include "tests/unit/unit.h"

#include "engine/tracefs/decode.h"

struct bench {
	struct binary binary;
	struct operand operands[OPERANDS_MAX];
	struct site site;
	struct wanted_site wanted;
	struct capture capture;
	struct arena arena;
	uint16_t offsets[REQUEST_FIELDS_MAX];
	uint8_t record[4096];
	struct decoded decoded;
};

static void bench_release(struct bench *bench)
{
	arena_release(&bench->arena);
}

static void add(struct bench *bench, enum value_type type, int size, struct fetch fetch)
{
	uint8_t at = bench->wanted.argument_count++;

	bench->operands[at] = (struct operand){ "", (uint32_t)abs(size), size < 0, .fetch = fetch };
	bench->wanted.arguments[at] =
		(struct wanted_argument){ "a", type, at, .length_position = -1 };
}

/* Lays the fields out backwards, as no reader may count on their order. Gives their size. */
static size_t make(struct bench *bench, uint32_t max_string, bool stack)
{
	const struct site_request *request = &bench->capture.request;
	size_t size = 0;

	bench->binary.arch = ARCH_X86_64;
	bench->site.operands = bench->operands;
	bench->wanted.binary = &bench->binary;
	bench->wanted.site = &bench->site;
	assert_ok(capture_make(&bench->wanted, &(struct capture_options){ max_string, stack },
			       &bench->arena, &bench->capture));
	for (size_t i = request->field_count; i-- > 0;) {
		bench->offsets[i] = (uint16_t)size;
		size += (size_t)request->fields[i].size * MAX(request->fields[i].count, 1);
	}
	return size;
}

/* Plays the kernel for every field with this expression. */
static void fill(struct bench *bench, const char *expression, const void *bytes, size_t size)
{
	const struct site_request *request = &bench->capture.request;
	bool found = false;

	for (size_t i = 0; i < request->field_count; i++) {
		const struct field_request *field = &request->fields[i];

		if (strcmp(field->expression, expression) != 0)
			continue;
		memcpy(bench->record + bench->offsets[i], bytes,
		       MIN(size, (size_t)field->size * MAX(field->count, 1)));
		found = true;
	}
	assert_true(found);
}

static void fill_number(struct bench *bench, const char *expression, uint64_t bits)
{
	fill(bench, expression, &bits, sizeof(bits));
}

static const struct value *decode(struct bench *bench)
{
	decode_values(&(struct decoder){ &bench->capture, bench->offsets }, bench->record,
		      &bench->decoded);
	return bench->decoded.values;
}

#define REGISTER(name, ...) ((struct fetch){ .kind = FETCH_REGISTER, .base = name, __VA_ARGS__ })

TEST(numbers_are_narrowed_shifted_and_converted)
{
	AUTO(bench) bench = { 0 };
	const struct value *values;

	add(&bench, TYPE_S8, -1, REGISTER("cx", .shift = 8));
	add(&bench, TYPE_S64, -4, REGISTER("cx"));
	add(&bench, TYPE_PTR, -4, REGISTER("cx"));
	add(&bench, TYPE_F64, 8, REGISTER("dx"));
	add(&bench, TYPE_U8, -4, (struct fetch){ .kind = FETCH_CONSTANT, .constant = -2ULL });
	make(&bench, 256, false);
	fill_number(&bench, "%cx", 0x12345678ffff8001);
	fill_number(&bench, "%dx", 0x3ff8000000000000);
	values = decode(&bench);
	assert_int_equal(values[0].s, -128);
	assert_int_equal(values[1].s, -32767);
	assert_int_equal(values[2].u, 0xffff8001);
	assert_true(values[3].f == 1.5);
	assert_int_equal(values[4].u, 254);
}

TEST(text_is_joined_ended_and_cut_between_characters)
{
	AUTO(bench) bench = { 0 };
	char text[608];

	add(&bench, TYPE_STR, 8, REGISTER("di"));
	make(&bench, 600, false);
	assert_int_equal(decode(&bench)->state, VALUE_NULL);
	fill_number(&bench, "%di", 7);
	assert_int_equal(decode(&bench)->state, VALUE_UNAVAILABLE);

	memset(text, 'x', sizeof(text));
	text[512] = 'y';
	text[600] = '\0';
	fill_number(&bench, "%di", 0x10000);
	fill(&bench, "+0(%di)", text, 512);
	fill(&bench, "+512(%di)", text + 512, sizeof(text) - 512);
	assert_int_equal(decode(&bench)->size, 600);
	assert_memory_equal(decode(&bench)->bytes, text, 600);
	assert_false(decode(&bench)->truncated);

	memcpy(text + 598, "\xe2\x82\xac", 4); /* a euro sign over the limit */
	fill(&bench, "+512(%di)", text + 512, sizeof(text) - 512);
	assert_int_equal(decode(&bench)->size, 598);
	assert_true(decode(&bench)->truncated);
}

TEST(any_site_fits_the_kernels_limits)
{
	static const char *const names[] = { "ax", "bx", "r8", "r15" };
	uint64_t seed = 7;

	for (int round = 0; round < 5000; round++) {
		AUTO(bench) bench = { 0 };
		const struct site_request *request = &bench.capture.request;
		uint64_t count = 1 + draw(&seed, OPERANDS_MAX);
		bool stack = draw(&seed, 2);
		struct stack_sample sample;

		for (uint64_t i = 0; i < count; i++) {
			struct fetch fetch = { .kind = FETCH_CONSTANT + draw(&seed, 4),
					       .base = names[draw(&seed, 4)],
					       .index = names[draw(&seed, 4)],
					       .offset = (int32_t)draw(&seed, 0),
					       .constant = draw(&seed, 5000),
					       .scale = (uint8_t)(1U << draw(&seed, 4)),
					       .index_size = 8 };
			int size = draw(&seed, 8) ? 1 << draw(&seed, 4) : (int)draw(&seed, 9000);

			add(&bench, draw(&seed, 2) ? TYPE_STR : draw(&seed, TYPE_BYTES + 1), size,
			    fetch);
			if (!draw(&seed, 4))
				bench.wanted.arguments[i].length_position =
					(int8_t)draw(&seed, count);
		}
		assert_in_range(make(&bench, 1 + draw(&seed, SHORT_TEXT_MAX), stack), 0,
				REQUEST_BYTES_MAX);
		assert_in_range(request->field_count, 0, REQUEST_FIELDS_MAX);
		for (size_t i = 0; i < request->field_count; i++)
			assert_in_range(request->fields[i].count, 0, REQUEST_ARRAY_MAX);
		memset(bench.record, draw(&seed, 2) ? 1 : 0, sizeof(bench.record));
		decode(&bench);
		if (!stack)
			continue;
		decode_stack(&(struct decoder){ &bench.capture, bench.offsets }, bench.record,
			     &bench.decoded, &sample);
		assert_in_range(sample.size, 512, REQUEST_BYTES_MAX);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(numbers_are_narrowed_shifted_and_converted),
		cmocka_unit_test(text_is_joined_ended_and_cut_between_characters),
		cmocka_unit_test(any_site_fits_the_kernels_limits),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
