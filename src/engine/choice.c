#include "engine/choice.h"

#include "base/value.h"

#define SLOWS_OTHERS "the probes also slow every other process that runs the binary"
#define CUTS_STACKS "stacks are cut after at most 2.8 KiB"
#define CUTS_VALUES "some values may be null or cut"

static const char *flag_needing_kernel(const struct engine_facts *facts)
{
	if (facts->off_cpu)
		return "--off-cpu";
	if (facts->on_cpu)
		return "--on-cpu";
	return facts->has_stack_size ? "--stack-size" : NULL;
}

const char *engine_flag_needing_bpf(const struct engine_facts *facts)
{
	return flag_needing_kernel(facts)
		       ?: facts->max_string > SHORT_TEXT_MAX ? "--max-string over 2048"
							     : NULL;
}

const char *engine_flag_needing_uprobes(const struct engine_facts *facts)
{
	return flag_needing_kernel(facts) ?: facts->stacks ? "--stacks" : NULL;
}

static struct engine_choice tracefs_because(const char *reason, const char *cost)
{
	return (struct engine_choice){ ENGINE_TRACEFS, reason, cost };
}

static struct engine_choice bpf_because(const char *reason, const char *tracefs_cost)
{
	return (struct engine_choice){ ENGINE_BPF, reason, tracefs_cost };
}

struct engine_choice engine_choose(const struct engine_facts *facts)
{
	bool has_target = facts->target != TARGET_SYSTEM;

	if (facts->asked != ENGINE_AUTO)
		return (struct engine_choice){ facts->asked, "--engine asks for it", NULL };
	if (facts->lacks_uprobes && facts->target == TARGET_COMMAND)
		return (struct engine_choice){ ENGINE_JUMP, "sdt cannot use uprobes here", NULL };
	if (engine_flag_needing_bpf(facts))
		return bpf_because("a flag needs it", NULL);
	if (facts->may_hang)
		return bpf_because(
			"a process of the binary uses userfaultfd, which can make a hit under "
			"tracefs wait for ever",
			NULL);
	if (facts->has_named_entry)
		return tracefs_because("a probe is known only as an entry of uprobe_events",
				       has_target ? SLOWS_OTHERS : NULL);
	if (facts->wants_waits)
		return bpf_because(
			"the preset records waits",
			facts->wants_samples
				? "waits are not recorded, no samples are taken, and " SLOWS_OTHERS
				: "waits are not recorded, and " SLOWS_OTHERS);
	if (facts->wants_samples)
		return bpf_because("the preset takes samples",
				   "no samples are taken, and " SLOWS_OTHERS);
	if (facts->stacks)
		return bpf_because("it copies whole stacks",
				   has_target ? CUTS_STACKS ", and " SLOWS_OTHERS : CUTS_STACKS);
	if (facts->has_hard_argument)
		return bpf_because("tracefs cannot fetch every argument in full",
				   has_target ? CUTS_VALUES ", and " SLOWS_OTHERS : CUTS_VALUES);
	if (!has_target)
		return tracefs_because("all processes are recorded", NULL);
	if (facts->reuses_event && !facts->has_guessed_binary)
		return tracefs_because("an event that exists is reused", SLOWS_OTHERS);
	return bpf_because("only it leaves other processes alone", SLOWS_OTHERS);
}
