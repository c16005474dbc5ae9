/* What is written is read back: whole, cut anywhere, or spread over rotated files. */
#include "same.h"
#include "story.h"

#include <signal.h>
#include <sys/resource.h>

#include "evtr/layout.h"
#include "trace/reader.h"
#include "trace/writer.h"

static struct trace_writer *writer_for(const struct scratch *file, bool compress)
{
	struct trace_writer *writer;

	assert_ok(trace_writer_new(file->fd, "the trace", compress, &writer));
	return writer;
}

/* With `ends`, flushes after each event and notes the size of the file. */
static struct sdt_error *write_story(const struct scratch *file, uint64_t seed, size_t length,
				     bool compress, uint64_t *ends)
{
	AUTO(story) story = { seed, .length = length };
	AUTO_PTR(trace_writer) writer = writer_for(file, compress);

	for (const struct trace_event *event; (event = story_next(&story));) {
		TRY(trace_writer_put(writer, event));
		if (ends) {
			TRY(trace_writer_flush(writer));
			*ends = scratch_size(file);
			assert_int_equal(trace_writer_size(writer), *ends++);
		}
	}
	return NULL;
}

/* Gives how many events were read, each as it was written. */
static size_t read_story(const struct scratch *file, uint64_t seed, size_t length, bool is_whole)
{
	AUTO(story) story = { seed, .length = length };
	AUTO_PTR(trace_reader) reader = NULL;
	const struct trace_event *event;
	struct sdt_error *failure;

	assert_ok(trace_reader_open(file->path, &reader));
	while (!(failure = trace_reader_next(reader, &event)) && event)
		assert_same_event(event, story_next(&story));
	if (is_whole)
		assert_ok(failure);
	else
		assert_fails(failure, ERROR_DAMAGED, "at offset");
	return story.told;
}

TEST(every_event_comes_back)
{
	for (uint64_t seed = 0; seed < 12; seed++) {
		/* The long ones make the writer forget, several times. */
		size_t length = seed < 2 ? 12000 : 400;
		AUTO(scratch) file = scratch_new();

		assert_ok(write_story(&file, seed, length, seed % 2, NULL));
		assert_int_equal(read_story(&file, seed, length, true), length);
		if (seed < 2)
			assert_obeys_evtr_rules(file.path);
	}
}

/* Cuts at every offset below `dense`, and at random later ones. */
static void cut_story(bool compress, uint64_t dense)
{
	enum {
		SEED = 20,
		LENGTH = 300
	};
	AUTO(scratch) file = scratch_new();
	uint64_t ends[LENGTH] = { 0 }, seed = 3;
	size_t whole = LENGTH;

	assert_ok(write_story(&file, SEED, LENGTH, compress, ends));
	require(ends[LENGTH - 1] > 2 * dense);
	for (uint64_t size = ends[LENGTH - 1]; size;) {
		size_t count;

		size = size > dense + 400 && whole < LENGTH ? size - 1 - draw(&seed, 400)
							    : size - 1;
		while (whole && ends[whole - 1] > size)
			whole--;
		require(ftruncate(file.fd, (off_t)size) == 0);
		count = read_story(&file, SEED, LENGTH, false);
		/* A zstd frame that lacks only its checksum still gives its event. */
		require(count == whole || (compress && count == whole + 1));
	}
}

TEST(a_cut_trace_gives_every_event_before_the_cut)
{
	cut_story(false, 2 * EVTR_BLOCK + 64);
}

TEST(a_cut_compressed_trace_gives_all_that_was_flushed)
{
	cut_story(true, 2000);
}

TEST(a_full_disk_leaves_a_cut_trace)
{
	struct rlimit before;

	require(getrlimit(RLIMIT_FSIZE, &before) == 0 && signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
	for (int compress = 0; compress < 2; compress++) {
		AUTO(scratch) file = scratch_new();
		struct sdt_error *failure;

		setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 300001, before.rlim_max });
		failure = write_story(&file, 5, 10000, compress, NULL);
		setrlimit(RLIMIT_FSIZE, &before);
		assert_fails(failure, ERROR_SYSTEM, "cannot write to the trace");
		assert_true(read_story(&file, 5, 10000, false) > 100);
	}
}

static bool is_lasting(const struct trace_event *event)
{
	return event->type == TRACE_SITE || event->type == TRACE_PAIR ||
	       (event->type == TRACE_NOTE && event->note.is_warning);
}

static void check_part(const struct scratch *file, uint32_t part, size_t each, size_t length)
{
	AUTO(story) story = { 7, .length = length };
	AUTO_PTR(trace_reader) reader = NULL;
	const struct trace_event *put, *got;

	assert_ok(trace_reader_open(file->path, &reader));
	assert_ok(trace_reader_next(reader, &got));
	require(got && got->type == TRACE_HEADER && got->header->part == part);
	story_next(&story);
	while (story.told < (part + 1) * each && (put = story_next(&story))) {
		if (story.told <= part * each && !is_lasting(put))
			continue;
		assert_ok(trace_reader_next(reader, &got));
		assert_same_event(got, put);
	}
	if (story.told < length)
		assert_ok(trace_reader_next(reader, &got));
	require(got && got->type == TRACE_END);
	assert_ok(trace_reader_next(reader, &got));
	assert_null(got);
}

TEST(each_rotated_file_is_whole)
{
	enum {
		PARTS = 3,
		EACH = 300,
		LENGTH = PARTS * EACH
	};

	for (int compress = 0; compress < 2; compress++) {
		struct scratch files[PARTS] = { scratch_new(), scratch_new(), scratch_new() };
		AUTO(story) story = { 7, .length = LENGTH };
		AUTO_PTR(trace_writer) writer = writer_for(&files[0], compress);

		for (size_t i = 0; i < LENGTH; i++) {
			if (i && i % EACH == 0)
				assert_ok(trace_writer_rotate(writer, files[i / EACH].fd, "next"));
			assert_ok(trace_writer_put(writer, story_next(&story)));
		}
		assert_obeys_evtr_rules(files[PARTS - 1].path);
		for (uint32_t part = 0; part < PARTS; part++) {
			check_part(&files[part], part, EACH, LENGTH);
			scratch_release(&files[part]);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_event_comes_back),
		cmocka_unit_test(a_cut_trace_gives_every_event_before_the_cut),
		cmocka_unit_test(a_cut_compressed_trace_gives_all_that_was_flushed),
		cmocka_unit_test(a_full_disk_leaves_a_cut_trace),
		cmocka_unit_test(each_rotated_file_is_whole),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
