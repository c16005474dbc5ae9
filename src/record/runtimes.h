/* What a recording does so that people get the names they know: of Python, a JIT's code and C++. */
#pragma once

#include "engine/engine.h"

/* All zeros is one for a recording without stacks. */
struct runtimes {
	struct engine *engine;
	struct unwinder *unwinder;
	const struct notifier *notifier;
	struct pythons pythons;
	uint32_t hint_count;
	uint64_t early_stacks;
	struct value values[ARGS_MAX];
	struct arena texts;
};

void runtimes_release(struct runtimes *runtimes);

/* Call it before the recording, with the sites that are known then. */
struct sdt_error *runtimes_take_sites(struct runtimes *runtimes, struct armed_site *const *sites,
				      size_t count);
/* A process of the target has just mapped code. Its stacks lack Python frames until this call. */
struct sdt_error *runtimes_take_mapping(struct runtimes *runtimes, int32_t pid,
					const struct mapping *mapping);
/* The same for all code of one that ran before the recording. It also says how to name that. */
struct sdt_error *runtimes_take_process(struct runtimes *runtimes, int32_t pid,
					struct armed_site *const *sites, size_t site_count);
/*
 * For a hit of a site that `has_names`. It learns the name of compiled code, and replaces values of
 * the type `typename` by demangled ones, until the next call.
 */
struct sdt_error *runtimes_take_hit(struct runtimes *runtimes, const struct armed_site *site,
				    struct trace_event *event);
/* Counts the stacks that came too early for Python's frames. The report warns of them. */
void runtimes_take_stack(struct runtimes *runtimes, const struct stack_sample *sample,
			 const struct trace_stack *stack);
void runtimes_report(const struct runtimes *runtimes);
