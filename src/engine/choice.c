#include "engine/choice.h"

#include "base/value.h"

#define SLOWS_OTHERS "the probes also slow every other process that runs the binary"

const char *engine_flag_needing_bpf(const struct engine_facts *facts)
{
	if (facts->off_cpu)
		return "--off-cpu";
	if (facts->has_stack_size)
		return "--stack-size";
	return facts->max_string > SHORT_TEXT_MAX ? "--max-string over 2048" : NULL;
}

static struct engine_choice tracefs_because(const char *reason)
{
	return (struct engine_choice){ ENGINE_TRACEFS, reason, NULL };
}

static struct engine_choice bpf_because(const char *reason, const char *fallback_cost)
{
	return (struct engine_choice){ ENGINE_BPF, reason, fallback_cost };
}

/* tracefs arms a file for all processes, and BPF only for the target. */
static struct engine_choice choose_by_target(const struct engine_facts *facts)
{
	if (facts->target == TARGET_SYSTEM)
		return tracefs_because("all processes are recorded");
	if (facts->has_stray_semaphore)
		return bpf_because("the kernel would miscount a semaphore in other processes",
				   SLOWS_OTHERS ", and may leave its semaphores raised there");
	if (facts->target == TARGET_RUNNING)
		return facts->reuses_event
			       ? tracefs_because("an event that exists is reused")
			       : bpf_because("the target is already running", SLOWS_OTHERS);
	if (facts->has_shared_binary)
		return bpf_because("another process has the binary mapped", SLOWS_OTHERS);
	if (facts->has_guessed_binary)
		return bpf_because("only the cache names the binary", SLOWS_OTHERS);
	return tracefs_because("no other process has the binary mapped");
}

struct engine_choice engine_choose(const struct engine_facts *facts)
{
	if (facts->asked != ENGINE_AUTO)
		return (struct engine_choice){ facts->asked, "--engine asks for it", NULL };
	if (engine_flag_needing_bpf(facts))
		return bpf_because("a flag needs it", NULL);
	if (facts->has_named_entry)
		return tracefs_because("a probe is known only as an entry of uprobe_events");
	if (facts->wants_waits)
		return bpf_because("the preset records waits",
				   "waits are not recorded, and " SLOWS_OTHERS);
	if (facts->stacks)
		return bpf_because("it copies whole stacks",
				   "stacks are cut after at most 2.8 KiB, and each costs more");
	if (facts->has_hard_argument)
		return bpf_because("tracefs cannot fetch every argument in full",
				   "some values may be null or cut");
	return choose_by_target(facts);
}
