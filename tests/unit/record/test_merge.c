#include "tests/unit/record/script.h"

#define SCRIPTED(name)                                                                             \
	static void name##_body(struct script *script);                                            \
	static void name(void **state)                                                             \
	{                                                                                          \
		name##_body(*state);                                                               \
	}                                                                                          \
	static void name##_body(struct script *script)

static void rename_to(struct script *script, uint64_t us, int32_t pid, const char *comm)
{
	task(script, us, pid, pid, (struct task_event){ TASK_RENAME, .comm = comm });
}

static void exec(struct script *script, uint64_t us, int32_t pid, const char *comm)
{
	task(script, us, pid, pid, (struct task_event){ TASK_EXEC, .comm = comm });
}

static void map(struct script *script, uint64_t us, int32_t pid, const char *path)
{
	task(script, us, pid, pid,
	     (struct task_event){ TASK_MAP, .mapping = { .file.inode = 7, .path = path } });
}

SCRIPTED(a_hit_has_the_process_and_the_name_of_its_moment)
{
	spawn(script, 10, ROOT, 2, 2);
	exec(script, 30, 2, "worker");
	map(script, 31, 2, "/bin/worker");
	rename_to(script, 50, 2, "idle");
	leave(script, 70, 2, 2);
	for (uint64_t us = 20; us <= 60; us += 20)
		hit(script, us, 2);
	advance(script, 100);
	assert_lines(script, "10 fork 1/1(root)\n"
			     "20 hit 2/2(root) p:first\n"
			     "31 exec 2/2(worker) /bin/worker\n"
			     "40 hit 2/2(worker) p:first\n"
			     "50 rename 2/2(idle)\n"
			     "60 hit 2/2(idle) p:first\n"
			     "70 exit 2/2(idle)\n");
}

SCRIPTED(nothing_after_the_given_time_is_merged)
{
	hit(script, 10, ROOT);
	hit(script, 30, ROOT);
	rename_to(script, 25, ROOT, "new");
	advance(script, 20);
	assert_lines(script, "10 hit 1/1(root) p:first\n");
	advance(script, 30);
	assert_lines(script, "25 rename 1/1(new)\n30 hit 1/1(new) p:first\n");
}

SCRIPTED(only_a_hit_that_shows_up_late_keeps_its_time)
{
	hit(script, 50, ROOT);
	advance(script, 60);
	hit(script, 40, ROOT);
	rename_to(script, 45, ROOT, "new");
	advance(script, 70);
	assert_lines(script, "50 hit 1/1(root) p:first\n"
			     "40 hit 1/1(root) p:first\n"
			     "50 rename 1/1(new)\n");
}

SCRIPTED(a_thread_id_that_is_used_again_belongs_to_its_new_process)
{
	spawn(script, 10, ROOT, ROOT, 5);
	spawn(script, 11, ROOT, ROOT, 6);
	leave(script, 30, ROOT, 5);
	leave(script, 31, ROOT, 6);
	spawn(script, 40, ROOT, 5, 5);
	hit(script, 20, 5);
	hit(script, 50, 5);
	advance(script, 100);
	assert_lines(script, "20 hit 1/5(root) p:first\n"
			     "30 end 1/5(root)\n"
			     "40 fork 1/1(root)\n"
			     "50 hit 5/5(root) p:first\n");
}

SCRIPTED(a_pid_that_is_used_again_ends_a_process_whose_exit_was_lost)
{
	spawn(script, 10, ROOT, 2, 2);
	rename_to(script, 11, 2, "old");
	spawn(script, 30, ROOT, 2, 2);
	hit(script, 20, 2);
	hit(script, 40, 2);
	advance(script, 100);
	assert_lines(script, "10 fork 1/1(root)\n"
			     "11 rename 2/2(old)\n"
			     "20 hit 2/2(old) p:first\n"
			     "30 exit 2/2(old)\n"
			     "30 fork 1/1(root)\n"
			     "40 hit 2/2(root) p:first\n");
}

SCRIPTED(a_stranger_is_left_out_and_an_unknown_thread_gets_no_pid)
{
	spawn(script, 10, 8, 9, 9);
	leave(script, 15, 9, 9);
	hit(script, 20, 7);
	advance(script, 100);
	assert_lines(script, "20 hit -1/7() p:first\n");
	assert_int_equal(merge_status(script->merge)->nameless, 1);
}

SCRIPTED(each_loss_stands_at_its_time_and_is_counted)
{
	const struct trace_totals *totals = &merge_status(script->merge)->totals;

	add_item(script, 10, 0,
		 (struct engine_item){ ITEM_LOSS,
				       .loss = { LOSS_HITS, 7, at(script, 19), "full" } });
	hit(script, 20, ROOT);
	task(script, 30, 0, 0, (struct task_event){ TASK_LOST, .lost = 3 });
	script->untold_hits[1] = 5;
	script->tasks.untold[0] = 2;
	advance(script, 100);
	assert_ok(merge_finish(script->merge, at(script, 100)));
	assert_lines(script, "10 lost 7 hits until 19\n"
			     "20 hit 1/1(root) p:first\n"
			     "30 lost 3 events until 30\n"
			     "30 lost 2 events until 100\n"
			     "30 lost 5 hits until 100\n");
	assert_int_equal(totals->hits, 1);
	assert_int_equal(totals->lost_hits, 12);
	assert_int_equal(totals->lost_process_events, 5);
}

SCRIPTED(a_loss_between_an_exec_and_a_mapping_leaves_the_path_unknown)
{
	exec(script, 10, ROOT, "new");
	task(script, 11, 0, 0, (struct task_event){ TASK_LOST, .lost = 1 });
	map(script, 12, ROOT, "/lib/libc.so.6");
	advance(script, 100);
	assert_lines(script, "11 lost 1 events until 11\n12 exec 1/1(new) ?\n");
}

SCRIPTED(what_a_full_sink_refuses_is_counted_as_lost)
{
	script->room = 1;
	for (uint64_t us = 10; us <= 40; us += 10)
		hit(script, us, ROOT);
	advance(script, 100);
	assert_non_null(merge_status(script->merge)->full);
	assert_ok(merge_finish(script->merge, at(script, 100)));
	assert_lines(script, "10 hit 1/1(root) p:first\n10 lost 3 hits until 100\n");
}

SCRIPTED(a_late_site_is_announced_when_it_was_armed_and_before_its_hits)
{
	struct armed_site *quick;

	add_site(script, "p:silent", 20);
	/* The recorder reads the clock after arming, so a hit can be earlier than that. */
	quick = add_site(script, "p:quick", 50);
	hit(script, 10, ROOT);
	hit(script, 30, ROOT);
	hit_at(script, 45, ROOT, quick);
	advance(script, 100);
	assert_lines(script, "10 hit 1/1(root) p:first\n"
			     "20 site p:silent late\n"
			     "30 hit 1/1(root) p:first\n"
			     "45 site p:quick late\n"
			     "45 hit 1/1(root) p:quick\n");
}

SCRIPTED(hits_of_an_overwritten_binary_are_lost)
{
	sites_all(script->sites)[0]->outdated_ns = at(script, 15);
	hit(script, 10, ROOT);
	hit(script, 20, ROOT);
	advance(script, 100);
	assert_lines(script, "10 hit 1/1(root) p:first\n20 lost 1 hits until 20\n");
}

static void woken(struct script *script, uint64_t us, int32_t tid, int32_t waker,
		  struct trace_thread as_seen)
{
	const struct trace_wait wait = { WAIT_BLOCKED, at(script, us - 5), "futex",
					 .waker = as_seen };

	add_item(script, us, tid,
		 (struct engine_item){ ITEM_WAIT, .wait = wait, .waker_global_id = ID(waker) });
}

SCRIPTED(a_wait_names_its_thread_and_its_waker)
{
	spawn(script, 1, ROOT, ROOT, 5);
	leave(script, 40, ROOT, 5);
	woken(script, 10, 5, ROOT, NO_THREAD);
	woken(script, 20, 5, 9, (struct trace_thread){ ID(8), ID(9), "stranger" });
	woken(script, 50, 5, ROOT, NO_THREAD); /* on its way out */
	advance(script, 100);
	assert_lines(script, "10 wait 1/5(root) since 5 by 1/1(root)\n"
			     "20 wait 1/5(root) since 15 by 8/9(stranger)\n");
}

/* Threads of two processes come and go under a few ids, and the merge runs in uneven steps. */
SCRIPTED(the_steps_of_the_merge_change_nothing)
{
	enum {
		FIRST_TID = 10,
		TIDS = 6,
		STEPS = 20000
	};
	AUTO(buf) expected = { 0 };
	int32_t owner[TIDS] = { 0 };
	bool has_hit[TIDS] = { false };
	uint64_t seed = 12;

	spawn(script, 1, ROOT, 2, 2);
	buf_puts(&expected, "1 fork 1/1(root)\n");
	for (uint64_t us = 2; us < STEPS; us++) {
		size_t slot = draw(&seed, TIDS);
		int32_t tid = FIRST_TID + (int32_t)slot, pid = owner[slot];

		if (!pid) {
			owner[slot] = pid = 1 + (int32_t)draw(&seed, 2);
			has_hit[slot] = false;
			spawn(script, us, pid, pid, tid);
		} else if (draw(&seed, 3)) {
			has_hit[slot] = true;
			hit(script, us, tid);
			buf_printf(&expected, "%" PRIu64 " hit %d/%d(root) p:first\n", us, pid,
				   tid);
		} else {
			owner[slot] = 0;
			leave(script, us, pid, tid);
			if (has_hit[slot])
				buf_printf(&expected, "%" PRIu64 " end %d/%d(root)\n", us, pid,
					   tid);
		}
	}
	for (uint64_t us = 0; us < STEPS;)
		advance(script, us += draw(&seed, 2) ? draw(&seed, 5) : draw(&seed, 5000));
	assert_lines(script, buf_text(&expected));
}

#define scripted_test(name) cmocka_unit_test_setup_teardown(name, script_begin, script_end)

int main(void)
{
	const struct CMUnitTest tests[] = {
		scripted_test(a_hit_has_the_process_and_the_name_of_its_moment),
		scripted_test(nothing_after_the_given_time_is_merged),
		scripted_test(only_a_hit_that_shows_up_late_keeps_its_time),
		scripted_test(a_thread_id_that_is_used_again_belongs_to_its_new_process),
		scripted_test(a_pid_that_is_used_again_ends_a_process_whose_exit_was_lost),
		scripted_test(a_stranger_is_left_out_and_an_unknown_thread_gets_no_pid),
		scripted_test(each_loss_stands_at_its_time_and_is_counted),
		scripted_test(a_loss_between_an_exec_and_a_mapping_leaves_the_path_unknown),
		scripted_test(what_a_full_sink_refuses_is_counted_as_lost),
		scripted_test(a_late_site_is_announced_when_it_was_armed_and_before_its_hits),
		scripted_test(hits_of_an_overwritten_binary_are_lost),
		scripted_test(the_steps_of_the_merge_change_nothing),
		scripted_test(a_wait_names_its_thread_and_its_waker),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
