/* The two engines that rest on the kernel's uprobes, and what they have in common. */
#pragma once

#include "engine/engine.h"
#include "reconcile/request.h"

/* The second fails to open, and says why, where the kernel or the build lacks what it needs. */
extern const struct engine_type tracefs_engine, bpf_engine;

/* Fails with the cause and the remedy where sdt cannot use uprobes. */
struct sdt_error *uprobes_check(void);

/* The `watch` of both: perf's task events of all processes, and the process connector. */
struct sdt_error *uprobes_watch(struct engine *engine, const struct task_options *options,
				struct task_sources *sources);

/* 1 if the site has a long nop after its first byte, and the kernel makes that cheaper; else 0. */
uint8_t uprobes_lead(const struct wanted_site *wanted);

/* The site of a binary, without fields. */
static inline struct site_request request_for(const struct wanted_site *wanted)
{
	return (struct site_request){
		.probe = wanted->probe,
		.path = wanted->binary->path,
		.fd = wanted->binary->fd,
		.file = wanted->binary->id,
		.offset = wanted->site->offset,
		.semaphore_offset = wanted->site->semaphore_offset,
		.lead = uprobes_lead(wanted),
	};
}
