/* Which engine records: the rule behind --engine auto, as a pure function. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum engine_kind {
	ENGINE_AUTO,
	ENGINE_TRACEFS,
	ENGINE_BPF,
	ENGINE_JUMP,
};

struct engine_facts {
	/* From the command line. */
	enum engine_kind asked;
	bool off_cpu, on_cpu, stacks, has_stack_size;
	uint32_t max_string;
	enum target_kind {
		TARGET_SYSTEM,
		TARGET_COMMAND,
		TARGET_RUNNING,
	} target;

	bool lacks_uprobes; /* for want of root, or of the kernel's support */

	/* From the search. */
	bool wants_waits, wants_samples; /* a preset does, if it can have them */
	bool has_named_entry;		 /* a site is known only as an entry of uprobe_events */
	bool reuses_event;		 /* tracefs would serve a site by an event that exists */
	bool has_hard_argument;		 /* tracefs cannot always fetch one that BPF can */
	bool may_hang; /* memory is fetched in a binary that a process with a userfaultfd runs */
	bool has_guessed_binary; /* nothing but the cache says that the command will run one */
};

struct engine_choice {
	enum engine_kind kind; /* never ENGINE_AUTO */
	const char *reason;    /* a clause */
	/* What tracefs costs, if it is chosen or has to stand in for BPF, as a clause; or NULL. */
	const char *tracefs_cost;
};

/* The flag that only the BPF engine can serve, or NULL. It looks at the command line alone. */
const char *engine_flag_needing_bpf(const struct engine_facts *facts);
/* The same of a flag that the jump engine cannot serve. */
const char *engine_flag_needing_uprobes(const struct engine_facts *facts);
/* If it gives BPF without a `tracefs_cost`, tracefs cannot stand in. */
struct engine_choice engine_choose(const struct engine_facts *facts);
