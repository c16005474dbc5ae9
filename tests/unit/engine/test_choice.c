#include "tests/unit/unit.h"

#include "engine/choice.h"

#define CHOICE(...) engine_choose(&(struct engine_facts){ __VA_ARGS__ })
#define assert_tracefs(...) assert_int_equal(CHOICE(__VA_ARGS__).kind, ENGINE_TRACEFS)
#define assert_bpf_preferred(...)                                                                  \
	assert_true(CHOICE(__VA_ARGS__).kind == ENGINE_BPF && CHOICE(__VA_ARGS__).tracefs_cost)
#define assert_bpf_required(...)                                                                   \
	assert_true(CHOICE(__VA_ARGS__).kind == ENGINE_BPF && !CHOICE(__VA_ARGS__).tracefs_cost)

TEST(tracefs_serves_the_whole_system)
{
	assert_tracefs(.target = TARGET_SYSTEM);
	assert_tracefs(.target = TARGET_SYSTEM, .max_string = 2048);
}

TEST(bpf_spares_other_processes)
{
	assert_bpf_preferred(.target = TARGET_RUNNING);
	assert_bpf_preferred(.target = TARGET_COMMAND);
	assert_bpf_preferred(.target = TARGET_COMMAND, .has_guessed_binary = true,
			     .reuses_event = true);
}

TEST(only_tracefs_uses_an_event_that_exists)
{
	assert_tracefs(.target = TARGET_RUNNING, .reuses_event = true);
	assert_tracefs(.target = TARGET_COMMAND, .reuses_event = true);
	assert_tracefs(.target = TARGET_RUNNING, .has_named_entry = true, .stacks = true);
}

TEST(the_request_decides_for_any_target)
{
	for (enum target_kind target = TARGET_SYSTEM; target <= TARGET_RUNNING; target++) {
		assert_bpf_preferred(.target = target, .reuses_event = true, .stacks = true);
		assert_bpf_preferred(.target = target, .has_hard_argument = true);
		assert_bpf_required(.target = target, .off_cpu = true, .stacks = true);
		assert_bpf_required(.target = target, .has_stack_size = true, .stacks = true);
		assert_bpf_required(.target = target, .max_string = 2049);
	}
}

TEST(without_uprobes_a_command_gets_the_jump_engine)
{
	assert_int_equal(CHOICE(.target = TARGET_COMMAND, .lacks_uprobes = true,
				.wants_waits = true, .max_string = 4096)
				 .kind,
			 ENGINE_JUMP);
	assert_bpf_preferred(.target = TARGET_RUNNING, .lacks_uprobes = true);
	assert_tracefs(.asked = ENGINE_TRACEFS, .target = TARGET_COMMAND, .lacks_uprobes = true);
}

TEST(a_forced_engine_never_falls_back)
{
	assert_bpf_required(.asked = ENGINE_BPF, .target = TARGET_COMMAND);
	assert_bpf_required(.asked = ENGINE_BPF, .target = TARGET_RUNNING, .reuses_event = true);
	assert_tracefs(.asked = ENGINE_TRACEFS, .target = TARGET_RUNNING, .stacks = true);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(tracefs_serves_the_whole_system),
		cmocka_unit_test(bpf_spares_other_processes),
		cmocka_unit_test(only_tracefs_uses_an_event_that_exists),
		cmocka_unit_test(the_request_decides_for_any_target),
		cmocka_unit_test(without_uprobes_a_command_gets_the_jump_engine),
		cmocka_unit_test(a_forced_engine_never_falls_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
