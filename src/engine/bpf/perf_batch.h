/*
 * Opening or closing a perf event on a uprobe event writes breakpoints into processes, and the
 * kernel abandons that half-way if the caller is killed. So a detached child does both.
 *
 * For each event of a process that it opens or closes, the kernel makes a pass over every site in
 * every process of the file, and blocks all forks meanwhile. Here all but one pass are avoided, so
 * the time grows with the number of processes and not with its square.
 */
#pragma once

#include <stdint.h>

#include "base/vec.h"

enum perf_scope {
	SCOPE_SDT,
	SCOPE_THREAD, /* and all that it starts from now on */
	SCOPE_APPLY,  /* gives the threads before it their breakpoints; it keeps no descriptor */
	SCOPE_MACHINE,
};

struct perf_request {
	enum perf_scope scope;
	int32_t tid;
	uint16_t id;	/* of the uprobe event */
	uint32_t event; /* for the caller */
	int result;	/* a descriptor, or -errno */
};

DEFINE_LIST(perf_batch, struct perf_request)

/* Whether this kernel has SCOPE_THREAD, in the form that loses no hits. */
bool perf_can_inherit(void);
/* Fills in each result. The latch is open only meanwhile. Threads' events get the mark. */
struct sdt_error *perf_batch_open(struct perf_batch *batch, int latch, uint64_t mark);
void perf_close_all(const int *descriptors, size_t count);

/* All descriptors of one uprobe event. */
struct perf_closing {
	const int *descriptors;
	size_t count;
	size_t closed_last; /* so many of the first stay until those of the threads are gone */
	uint16_t id;
	int latch;
	/* Whether to arm the whole machine meanwhile, if each process takes that long without. */
	bool (*wants_machine)(const void *context, uint64_t each_ns);
	const void *context;
};

void perf_close_event(struct perf_closing *closing);
