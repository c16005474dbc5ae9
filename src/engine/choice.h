/* Which engine records: the rule behind --engine auto, as a pure function. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum engine_kind {
	ENGINE_AUTO,
	ENGINE_TRACEFS,
	ENGINE_BPF,
};

struct engine_facts {
	/* From the command line. */
	enum engine_kind asked;
	bool off_cpu, stacks, has_stack_size;
	uint32_t max_string;
	enum target_kind {
		TARGET_SYSTEM,
		TARGET_COMMAND,
		TARGET_RUNNING,
	} target;

	/* From the search. */
	bool wants_waits;	  /* a preset does, if it can have them */
	bool has_named_entry;	  /* a site is known only as an entry of uprobe_events */
	bool reuses_event;	  /* tracefs would serve a site by an event that exists */
	bool has_hard_argument;	  /* tracefs cannot always fetch one that BPF can */
	bool has_shared_binary;	  /* a process outside the target has a binary mapped */
	bool has_guessed_binary;  /* nothing but the cache says that the command will run one */
	bool has_stray_semaphore; /* the kernel miscounts one, as with lld and mold */
};

struct engine_choice {
	enum engine_kind kind; /* never ENGINE_AUTO */
	const char *reason;    /* a clause */
	/* What tracefs would cost in place of BPF, as a clause; NULL if it cannot stand in. */
	const char *fallback_cost;
};

/* The flag that only the BPF engine can serve, or NULL. It looks at the command line alone. */
const char *engine_flag_needing_bpf(const struct engine_facts *facts);
struct engine_choice engine_choose(const struct engine_facts *facts);
