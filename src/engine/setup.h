/* Gathers the facts that the choice of an engine needs, and opens that engine. */
#pragma once

#include "engine/choice.h"
#include "engine/engine.h"
#include "select/search/selection.h"

struct engine_setup {
	/* The caller fills these in, and leaves the rest all zeros. */
	struct engine_facts facts;
	struct engine_options options;

	/* BPF is tried at most once, and only if it is wanted. */
	struct engine *bpf;
	struct sdt_error *bpf_refusal;

	/* After engine_setup_open(). */
	const char *reason; /* for the engine, as a clause */
	char *fallback;	    /* what it costs that the engine is not BPF, or NULL */
};

/* Before the search: fails if no engine could serve what the command line asks for. */
struct sdt_error *engine_setup_check(struct engine_setup *setup);
void engine_setup_release(struct engine_setup *setup);

/* Whether a binary can be armed without touching any process outside the target. */
bool engine_setup_spares_others(struct engine_setup *setup);

/* Opens the engine for what the search found. */
struct sdt_error *engine_setup_open(struct engine_setup *setup, const struct selection *selection,
				    struct engine **engine);
