/* Gathers the facts that the choice of an engine needs, and opens that engine. */
#pragma once

#include "engine/engine.h"
#include "record/search.h"

struct engine_setup {
	const struct recording_options *options;
	struct engine_options engine_options;
	/* BPF is tried at most once, and only if it is wanted. */
	struct engine *bpf;
	struct sdt_error *bpf_refusal;

	/* After engine_setup_open(). */
	const char *reason; /* for the engine, as a clause */
	char *fallback;	    /* what it costs that tracefs stands in for BPF, or NULL */
};

/* The facts that the command line gives. */
struct engine_facts engine_facts_of(const struct recording_options *options);

/* Once the search has chosen its presets. */
void engine_setup_init(struct engine_setup *setup, const struct search *search,
		       struct tracefs *tracefs, const struct notifier *notifier);
void engine_setup_release(struct engine_setup *setup);

/* Whether a binary can be armed without touching any process outside the target. */
bool engine_setup_spares_others(struct engine_setup *setup);

/* Opens the engine for what the search found. `command_pid` is that of the held command, or 0. */
struct sdt_error *engine_setup_open(struct engine_setup *setup, const struct search *search,
				    int32_t command_pid, struct engine **engine);
