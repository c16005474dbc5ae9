/* The size of a hit, the memory of a long trace, and traces past the limits of evtr. */
#include "../evtr/scratch.h"
#include "same.h"

#include <malloc.h>

#include "base/arena.h"
#include "base/units.h"
#include "evtr/reader.h"
#include "trace/reader.h"
#include "trace/records.h"
#include "trace/writer.h"

#define PUT(writer, ...) assert_ok(trace_writer_put(writer, &(struct trace_event){ __VA_ARGS__ }))

static const struct trace_header header = { .cpu_count = 2 };
static const struct trace_site pair = {
	.provider = "app",
	.name = "pair",
	.probe = "app:pair",
	.binary = "app",
	.arguments = { { "first", TYPE_S64, NULL }, { "second", TYPE_U64, NULL } },
	.argument_count = 2,
};

static struct trace_writer *start(const struct scratch *file, bool compress,
				  const struct trace_site *site)
{
	struct trace_writer *writer;

	assert_ok(trace_writer_new(file->fd, "the trace", compress, &writer));
	PUT(writer, TRACE_HEADER, .header = &header);
	if (site)
		PUT(writer, TRACE_SITE, .site = site);
	return writer;
}

static const struct trace_event *next(struct trace_reader *reader)
{
	const struct trace_event *event;

	assert_ok(trace_reader_next(reader, &event));
	require(event);
	return event;
}

static double size_of_hit(bool compress, struct value first)
{
	enum {
		HITS = 100000
	};
	AUTO(scratch) file = scratch_new();
	AUTO_PTR(trace_writer) writer = start(&file, compress, &pair);
	uint64_t seed = 1, time = 1000 * NS_PER_S;

	for (int32_t i = 0; i < HITS; i++)
		PUT(writer, TRACE_HIT, i % 2, time += 500 + draw(&seed, 200),
		    { 9, 9 + i % 2, "app" },
		    .hit = { &pair, (struct value[]){ first, { .u = i / 2 } } });
	PUT(writer, TRACE_END, .time_ns = time);
	return (double)scratch_size(&file) / HITS;
}

TEST(two_integers_take_48_bytes_or_under_8_compressed)
{
	assert_true(size_of_hit(false, (struct value){ .s = -1 }) < 48.1);
	assert_true(size_of_hit(false, (struct value){ VALUE_UNAVAILABLE, .reason = "no" }) < 48.1);
	assert_true(size_of_hit(true, (struct value){ .s = -1 }) < 8);
}

size_t __sanitizer_get_current_allocated_bytes(void) __attribute__((weak));

static size_t heap_in_use(void)
{
	struct mallinfo2 heap = mallinfo2();

	return __sanitizer_get_current_allocated_bytes ? __sanitizer_get_current_allocated_bytes()
						       : heap.uordblks + heap.hblkhd;
}

enum novelty {
	NEW_TEXTS,
	NEW_THREADS,
	NEW_STACKS,
};

/* Gives the most memory that writing and then reading took. */
static size_t peak_memory(enum novelty novelty, int32_t hits)
{
	struct trace_site site = pair;
	AUTO(scratch) file = scratch_new();
	size_t before = heap_in_use(), peak = 0;
	struct trace_writer *writer;
	AUTO_PTR(trace_reader) reader = NULL;

	site.arguments[0].type = TYPE_BYTES;
	writer = start(&file, false, &site);
	for (int32_t i = 0; i < hits; i++) {
		struct value values[2] = { { .bytes = (char *)&i,
					     .size = novelty == NEW_TEXTS ? sizeof(i) : 0 } };
		struct trace_stack stack = { &(struct trace_frame){ .address = i }, 1, NULL };

		PUT(writer, TRACE_HIT, .thread = { 1, novelty == NEW_THREADS ? i : 1, "app" },
		    .hit = { &site, values, novelty == NEW_STACKS ? &stack : NULL });
		peak = i % 512 ? peak : MAX(peak, heap_in_use());
	}
	PUT(writer, .type = TRACE_END);
	trace_writer_free(writer);
	assert_ok(trace_reader_open(file.path, &reader));
	for (int32_t i = 0; next(reader)->type != TRACE_END; i++)
		peak = i % 512 ? peak : MAX(peak, heap_in_use());
	return peak - before;
}

TEST(memory_does_not_grow_with_the_trace)
{
	for (enum novelty novelty = NEW_TEXTS; novelty <= NEW_STACKS; novelty++) {
		size_t shorter = peak_memory(novelty, 20000);

		assert_in_range(shorter, MIB / 2, 3 * MIB);
		assert_in_range(peak_memory(novelty, 200000), 0, shorter + shorter / 10);
	}
}

TEST(more_probes_than_evtr_has_formats)
{
	enum {
		SITES = 66000
	};
	AUTO(scratch) file = scratch_new();
	AUTO(arena) arena = { 0 };
	AUTO_PTR(trace_writer) writer = start(&file, false, NULL);
	AUTO_PTR(trace_reader) reader = NULL;
	struct trace_site *sites = arena_alloc(&arena, SITES, sizeof(*sites));
	struct value values[] = { { .s = -5 }, { .f = 1.5 }, { .bytes = "x", .size = 1 } };

	require(sites);
	for (uint32_t id = 0; id < SITES; id++) {
		struct trace_site *site = &sites[id];

		*site = (struct trace_site){ .id = id,
					     .provider = "app",
					     .binary = "app",
					     .argument_count = id > 57000 ? 1 + id % 3 : 0,
					     .arguments = { { "a", TYPE_S16, NULL },
							    { "b", TYPE_F32, NULL },
							    { "c", TYPE_STR, NULL } } };
		site->probe = arena_printf(&arena, "app:p%u", id);
		site->name = site->function = site->probe + strlen("app:");
		PUT(writer, TRACE_SITE, .site = site);
		PUT(writer, TRACE_HIT, .hit = { site, values });
	}
	PUT(writer, .type = TRACE_END);
	assert_obeys_evtr_rules(file.path);
	assert_ok(trace_reader_open(file.path, &reader));
	next(reader);
	for (uint32_t id = 0; id < SITES; id++) {
		assert_same_site(next(reader)->site, &sites[id]);
		assert_same_hit(&next(reader)->hit,
				&(struct trace_hit){ &sites[id], .values = values });
	}
}

TEST(a_text_past_the_limit_is_cut_and_marked)
{
	AUTO(scratch) file = scratch_new();
	AUTO(buf) text = { 0 };
	AUTO_PTR(trace_writer) writer = start(&file, false, NULL);
	AUTO_PTR(trace_reader) reader = NULL;

	buf_fill(&text, 'x', RECORD_TEXT_MAX + 1);
	PUT(writer, TRACE_NOTE, .note.text = buf_text(&text) + 1);
	PUT(writer, TRACE_NOTE, .note.text = buf_text(&text));
	PUT(writer, .type = TRACE_END);
	assert_ok(trace_reader_open(file.path, &reader));
	next(reader);
	assert_string_equal(next(reader)->note.text, buf_text(&text) + 1);
	text.size = RECORD_TEXT_MAX - 3;
	buf_puts(&text, "...");
	assert_string_equal(next(reader)->note.text, buf_text(&text));
}

/* On DragonFly itself, a longer string is an error and an event without a CPU a warning. */
TEST(bookkeeping_suits_dragonflys_own_build)
{
	AUTO(scratch) file = scratch_new();
	AUTO(buf) text = { 0 };
	AUTO_PTR(trace_writer) writer = start(&file, false, &pair);
	AUTO_PTR(evtr_reader) reader = NULL;
	const struct evtr_event *event;

	buf_fill(&text, 'x', 3000);
	PUT(writer, TRACE_END, -1, .end.reason = buf_text(&text));
	assert_ok(evtr_reader_open(file.path, &reader));
	do {
		assert_ok(evtr_reader_next(reader, &event));
		require(event && event->cpu == 0);
		for (uint8_t i = 0; i < event->format->field_count; i++)
			if (event->format->fields[i].conversion == 's')
				assert_in_range(event->values[i].string->size, 0, 1024);
	} while (record_kind_of(event->format->text) != RECORD_END);
}

TEST(rotation_counts_the_warnings_that_it_does_not_repeat)
{
	enum {
		WARNINGS = 10000
	};
	AUTO(scratch) first = scratch_new();
	AUTO(scratch) second = scratch_new();
	AUTO_PTR(trace_writer) writer = start(&first, false, NULL);
	AUTO_PTR(trace_reader) reader = NULL;
	const char *text;
	int repeated = 0;

	for (int i = 0; i < WARNINGS; i++)
		PUT(writer, TRACE_NOTE, .note = { true, "again" });
	assert_ok(trace_writer_rotate(writer, second.fd, "the next"));
	assert_ok(trace_reader_open(second.path, &reader));
	next(reader);
	while (strcmp(text = next(reader)->note.text, "again") == 0)
		repeated++;
	assert_in_range(repeated, 1000, WARNINGS - 1);
	assert_int_equal(strtol(text, NULL, 10), WARNINGS - repeated);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(two_integers_take_48_bytes_or_under_8_compressed),
		cmocka_unit_test(memory_does_not_grow_with_the_trace),
		cmocka_unit_test(more_probes_than_evtr_has_formats),
		cmocka_unit_test(a_text_past_the_limit_is_cut_and_marked),
		cmocka_unit_test(bookkeeping_suits_dragonflys_own_build),
		cmocka_unit_test(rotation_counts_the_warnings_that_it_does_not_repeat),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
