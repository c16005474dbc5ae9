/* What the user asked of a recording. */
#pragma once

#include "base/proc.h"
#include "engine/choice.h"
#include "engine/engine.h"
#include "process/launch.h"
#include "select/signature/signature.h"

#define SAMPLE_HZ_DEFAULT 99
#define SAMPLE_HZ_MAX 10000

struct recording_options {
	struct specs specs;
	struct strings binaries, signature_files, presets;
	const char *filter, *match; /* or NULL */
	uint32_t max_string;	    /* or 0 for the default of the engine */
	bool stack, off_cpu;
	bool has_sample_hz; /* else a preset decides */
	uint32_t sample_hz;
	uint32_t stack_size; /* or 0 for the default */
	enum engine_kind engine;

	/* At most one of these; with none, the whole system. */
	const char *cgroup, *unit;
	struct ids pids;
	struct launch_options command;

	bool follow_libs, no_reuse, skip_unpatchable;
	bool live; /* someone is watching: pass hits on within a moment */
	uint64_t duration_ns, buffer_size, max_rate; /* 0 for none, or the default */
	uint64_t pause_ns; /* what passing max_rate brings; 0 for the end of the recording */
};

/* What the command line alone says to the choice of an engine, and to the engine. */
/* That of --on-cpu, or else what the chosen presets ask for. */
uint32_t sample_hz_of(const struct recording_options *options, const struct signatures *signatures);
struct engine_facts engine_facts_of(const struct recording_options *options);
struct engine_options engine_options_of(const struct recording_options *options,
					const struct notifier *notifier);

static inline void recording_options_release(struct recording_options *options)
{
	specs_release(&options->specs);
	strings_release(&options->binaries);
	strings_release(&options->signature_files);
	strings_release(&options->presets);
	ids_release(&options->pids);
}
