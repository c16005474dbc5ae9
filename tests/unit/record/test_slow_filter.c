#include "../unit.h"

#include "record/keep/slow_filter.h"

#define THRESHOLD 1000
#define EVENTS_MAX 20000

enum site_id {
	BEGIN,
	END,
	MARK,
	SITE_COUNT,
};

#define SITE(id_, name_)                                                                           \
	{                                                                                          \
		.id = (id_), .provider = "app", .name = (name_), .probe = "app:" name_,            \
		.binary = "app", .arguments = { { .name = "id", .type = TYPE_U64 } },              \
		.argument_count = 1                                                                \
	}

static const struct trace_site sites[] = { SITE(BEGIN, "op__start"), SITE(END, "op__done"),
					   SITE(MARK, "mark") };

struct seen_hit {
	uint64_t time_ns, id;
	int32_t tid;
	uint32_t site;
};

struct run {
	struct trace_header header;
	struct notifier notifier;
	struct slow_filter *filter;
	struct seen_hit hits[EVENTS_MAX];
	size_t hit_count, reported, reported_inner, warnings;
	uint64_t omitted, lost, unknown_ns;
	uint32_t stack_pointer;
};

static struct sdt_error *collect(void *context, const struct trace_event *event)
{
	struct run *run = context;

	if (event->type == TRACE_HIT) {
		require(run->hit_count < EVENTS_MAX);
		run->hits[run->hit_count++] =
			(struct seen_hit){ event->time_ns, event->hit.values[0].u,
					   event->thread.tid, event->hit.site->id };
	}
	run->omitted += event->type == TRACE_OMITTED ? event->omitted.calls : 0;
	if (event->type == TRACE_WAIT && event->wait.kind == WAIT_UNKNOWN)
		run->unknown_ns += event->time_ns - event->wait.since_ns;
	run->lost += event->type == TRACE_LOST ? event->loss.count : 0;
	return NULL;
}

static void count_report(void *context, const struct call *call)
{
	((struct run *)context)->reported += !call->depth;
	((struct run *)context)->reported_inner += call->depth > 0;
}

static void count_warning(void *context, enum notice_level level, const char *text)
{
	((struct run *)context)->warnings += level == NOTICE_WARNING && strstr(text, "--before");
}

static void put(struct run *run, struct trace_event event)
{
	struct trace_sink sink = slow_filter_sink(run->filter);

	assert_ok(sink.put(sink.context, &event));
}

static struct run *start(uint64_t before_ns, size_t memory_max, bool has_waits)
{
	struct run *run = calloc(1, sizeof(*run));

	require(run);
	run->header.has_waits = has_waits;
	run->notifier = (struct notifier){ count_warning, run };
	assert_ok(
		slow_filter_new(&(struct slow_filter_options){ THRESHOLD, before_ns, memory_max,
							       count_report, run, &run->notifier },
				(struct trace_sink){ collect, NULL, run }, &run->filter));
	put(run, (struct trace_event){ TRACE_HEADER, .header = &run->header });
	for (size_t i = 0; i < SITE_COUNT; i++)
		put(run, (struct trace_event){ TRACE_SITE, .site = &sites[i] });
	return run;
}

static void hit(struct run *run, uint64_t time_ns, int32_t tid, enum site_id site, uint64_t id)
{
	put(run, (struct trace_event){ TRACE_HIT,
				       0,
				       time_ns,
				       { tid, tid, "app" },
				       .hit = { &sites[site], &(struct value){ .u = id }, NULL,
						run->stack_pointer } });
}

static void finish(struct run *run, uint64_t time_ns)
{
	put(run, (struct trace_event){ TRACE_END, -1, time_ns, NO_THREAD, .end.reason = "done" });
	slow_filter_free(run->filter);
}

static size_t hits_with(const struct run *run, uint64_t id)
{
	size_t count = 0;

	for (size_t i = 0; i < run->hit_count; i++)
		count += run->hits[i].id == id;
	return count;
}

struct true_call {
	uint64_t begin_ns, end_ns; /* the second is 0 while it is open */
	size_t hits;
};

static bool is_slow(const struct true_call *call)
{
	return !call->end_ns || call->end_ns - call->begin_ns > THRESHOLD;
}

static bool is_kept(const struct true_call *calls, size_t count, size_t index, uint64_t before_ns)
{
	for (size_t i = index; before_ns && i < count; i++)
		if (is_slow(&calls[i]) && calls[i].begin_ns - calls[index].begin_ns <= before_ns)
			return true;
	return is_slow(&calls[index]);
}

/*
 * Four threads make calls with marks and an inner call in them. All hits carry the outer call's id.
 */
static size_t make_calls(struct run *run, uint64_t seed, struct true_call *calls, uint64_t *now)
{
	size_t count = 0, current[4] = { 0 }, depth[4] = { 0 };

	for (int step = 0; step < 3000; step++) {
		int32_t tid = (int32_t)draw(&seed, 4);
		enum site_id site = depth[tid] ? (enum site_id)draw(&seed, 3) : BEGIN;

		site = site == BEGIN && depth[tid] == 2 ? END : site;
		*now += 1 + draw(&seed, 30);
		if (!depth[tid]) {
			current[tid] = count++;
			calls[current[tid]] = (struct true_call){ .begin_ns = *now };
		}
		run->stack_pointer = 4096 - 64 * (uint32_t)(depth[tid] + (site == BEGIN));
		hit(run, *now, tid + 1, site, current[tid]);
		calls[current[tid]].hits++;
		depth[tid] += site == BEGIN;
		depth[tid] -= site == END;
		if (!depth[tid])
			calls[current[tid]].end_ns = *now;
	}
	return count;
}

TEST(random_calls_are_kept_whole_or_counted)
{
	static struct true_call calls[3000];

	for (uint64_t seed = 1; seed <= 40; seed++) {
		uint64_t before_ns = seed % 2 ? 0 : seed * 20, now = 0;
		AUTO_FREE struct run *run = start(before_ns, SLOW_FILTER_MEMORY_MAX, seed % 3);
		size_t count = make_calls(run, seed, calls, &now), slow = 0, kept = 0;

		/* Long after, so that a call that is still open is slow in any case. */
		finish(run, now + 2 * THRESHOLD);
		for (size_t i = 0; i < count; i++) {
			bool wanted = is_kept(calls, count, i, before_ns);

			assert_int_equal(hits_with(run, i), wanted ? calls[i].hits : 0);
			slow += is_slow(&calls[i]);
			kept += wanted;
		}
		for (size_t i = 1; i < run->hit_count; i++)
			require(run->hits[i - 1].time_ns < run->hits[i].time_ns);
		require(slow && kept < count);
		assert_int_equal(run->reported, slow);
		assert_int_equal(run->omitted, count - kept);
	}
}

TEST(a_call_that_has_no_end_is_kept_however_young)
{
	AUTO_FREE struct run *run = start(0, SLOW_FILTER_MEMORY_MAX, false);

	hit(run, 10, 1, BEGIN, 1);
	hit(run, 11, 1, MARK, 1);
	put(run, (struct trace_event){ TRACE_THREAD_END, -1, 12, .thread = { 1, 1, "app" } });
	hit(run, 20, 2, BEGIN, 2);
	finish(run, 21);
	assert_int_equal(hits_with(run, 1), 2);
	assert_int_equal(hits_with(run, 2), 1);
	assert_int_equal(run->reported, 0);
}

TEST(a_begin_without_an_end_keeps_no_fast_call_of_its_pair)
{
	AUTO_FREE struct run *run = start(0, SLOW_FILTER_MEMORY_MAX, false);

	hit(run, 10, 1, BEGIN, 1);
	for (uint64_t id = 2; id < 10; id++) {
		hit(run, id * 10000, 1, BEGIN, id);
		hit(run, id * 10000 + (id == 5 ? 2 * THRESHOLD : 10), 1, END, id);
	}
	finish(run, 100000);
	assert_int_equal(run->hit_count, 3);
	assert_int_equal(hits_with(run, 5), 2);
	assert_int_equal(run->reported, 1);
	assert_int_equal(run->reported_inner, 1);
	assert_int_equal(run->omitted, 7);
	assert_int_equal(run->unknown_ns, (40010 - 20000) + (90010 - 60000));
}

TEST(a_call_across_a_loss_is_not_slow)
{
	AUTO_FREE struct run *run = start(0, SLOW_FILTER_MEMORY_MAX, false);

	hit(run, 10, 1, BEGIN, 1);
	put(run,
	    (struct trace_event){ TRACE_LOST, 0, 11, NO_THREAD, .loss = { LOSS_HITS, 2, 20, "" } });
	hit(run, 5000, 1, END, 1);
	finish(run, 9000);
	assert_int_equal(run->hit_count + run->reported, 0);
	assert_int_equal(run->lost, 2);
}

TEST(a_blockers_old_calls_are_kept_and_a_bystanders_are_not)
{
	AUTO_FREE struct run *run = start(0, SLOW_FILTER_MEMORY_MAX, true);

	for (int32_t tid = 2; tid <= 3; tid++) {
		hit(run, 10 * (uint64_t)tid, tid, BEGIN, (uint64_t)tid);
		hit(run, 10 * (uint64_t)tid + 1, tid, END, (uint64_t)tid);
	}
	hit(run, 50000, 1, BEGIN, 1);
	hit(run, 90000, 2, BEGIN, 4);
	put(run, (struct trace_event){ TRACE_WAIT,
				       0,
				       90001,
				       { 1, 1, "app" },
				       .wait = { WAIT_BLOCKED, 50001, "futex", { 2, 2, "app" } } });
	hit(run, 90002, 2, END, 4);
	hit(run, 90003, 1, END, 1);
	finish(run, 99999);
	assert_int_equal(hits_with(run, 1), 2);
	assert_int_equal(hits_with(run, 2), 2);
	assert_int_equal(hits_with(run, 3), 0);
	assert_int_equal(hits_with(run, 4), 2);
	assert_int_equal(run->reported, 1);
	assert_int_equal(run->omitted, 1);
}

TEST(a_blockers_calls_keep_their_order)
{
	static const uint64_t expected[] = { 1, 3, 3, 1 };
	AUTO_FREE struct run *run = start(0, SLOW_FILTER_MEMORY_MAX, true);

	hit(run, 10, 2, BEGIN, 2);
	hit(run, 11, 2, END, 2);
	hit(run, 50000, 1, BEGIN, 1);
	hit(run, 60000, 2, BEGIN, 3);
	hit(run, 90000, 2, END, 3);
	put(run, (struct trace_event){ TRACE_WAIT,
				       0,
				       90001,
				       { 1, 1, "app" },
				       .wait = { WAIT_BLOCKED, 50001, "futex", { 2, 2, "app" } } });
	hit(run, 90003, 1, END, 1);
	finish(run, 99999);
	assert_int_equal(run->hit_count, ARRAY_SIZE(expected));
	for (size_t i = 0; i < ARRAY_SIZE(expected); i++)
		assert_int_equal(run->hits[i].id, expected[i]);
	assert_int_equal(run->omitted, 1);
}

TEST(the_calls_of_others_do_not_push_a_slow_call_out_of_memory)
{
	AUTO_FREE struct run *run = start(0, 8192, false);

	hit(run, 1, 1, BEGIN, 1);
	for (uint64_t time = 2; time < 900; time += 2) {
		hit(run, time, 2, BEGIN, 2);
		hit(run, time + 1, 2, END, 2);
	}
	hit(run, 5000, 1, END, 1);
	finish(run, 5001);
	assert_int_equal(hits_with(run, 1), 2);
	assert_int_equal(run->hit_count, 2);
	assert_int_equal(run->lost, 0);
}

TEST(a_call_that_memory_cannot_hold_is_kept)
{
	AUTO_FREE struct run *run = start(500, 8192, false);

	for (uint64_t time = 2; time < 400; time++)
		hit(run, time, 2, MARK, 2);
	hit(run, 400, 1, BEGIN, 1);
	for (uint64_t time = 401; time < 900; time++)
		hit(run, time, 1, MARK, 1);
	hit(run, 5000, 1, END, 1);
	finish(run, 5001);
	assert_int_equal(run->lost, 0);
	assert_int_equal(hits_with(run, 1), 501);
	assert_int_equal(run->warnings, 1);
}

TEST(a_begin_that_comes_late_is_kept_with_its_end)
{
	AUTO_FREE struct run *run = start(0, 1 << 20, false);

	hit(run, 1900, 2, BEGIN, 2);
	hit(run, 10, 1, BEGIN, 1);
	hit(run, 2000, 1, END, 1);
	hit(run, 2001, 2, END, 2);
	finish(run, 2002);
	assert_int_equal(hits_with(run, 1), 2);
	assert_int_equal(hits_with(run, 2), 0);
	assert_int_equal(run->omitted, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_calls_are_kept_whole_or_counted),
		cmocka_unit_test(a_call_that_has_no_end_is_kept_however_young),
		cmocka_unit_test(a_begin_without_an_end_keeps_no_fast_call_of_its_pair),
		cmocka_unit_test(a_begin_that_comes_late_is_kept_with_its_end),
		cmocka_unit_test(a_call_across_a_loss_is_not_slow),
		cmocka_unit_test(a_blockers_old_calls_are_kept_and_a_bystanders_are_not),
		cmocka_unit_test(a_blockers_calls_keep_their_order),
		cmocka_unit_test(the_calls_of_others_do_not_push_a_slow_call_out_of_memory),
		cmocka_unit_test(a_call_that_memory_cannot_hold_is_kept),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
