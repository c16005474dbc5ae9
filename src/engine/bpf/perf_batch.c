#include "engine/bpf/perf_batch.h"

#include <errno.h>
#include <sched.h>
#include <sys/mman.h>

#include "base/units.h"
#include "kernel/detached_child.h"
#include "process/perf_ring.h"
#include "reconcile/lease/perf_events.h"

/*
 * At a context switch the kernel may swap the inherited events of related threads, and an exit
 * then closes those of a thread that lives on. Asking for PERF_SAMPLE_READ forbids the swap, but
 * a kernel before 6.12 refuses to inherit that.
 */
static const struct perf_event_attr inherited = {
	.inherit = 1,
	.sample_period = 1,
	.sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_TID,
};

bool perf_can_inherit(void)
{
	struct perf_event_attr attributes = inherited;
	int event;

	attributes.type = PERF_TYPE_SOFTWARE;
	attributes.config = PERF_COUNT_SW_DUMMY;
	attributes.disabled = 1;
	event = perf_open(&attributes, 0, -1);
	return event >= 0 && close(event) == 0;
}

struct opening {
	struct perf_request *requests; /* in memory that the child shares */
	size_t count;
	int latch;
	pid_t sdt;
	uint64_t mark;
};

/* The kernel leaves it to the exec to set the breakpoints of an event that waits for one. */
static int open_armer(struct perf_event_attr attributes, uint16_t id, bool skips_pass, int tid,
		      int cpu)
{
	attributes.type = PERF_TYPE_TRACEPOINT;
	attributes.config = id;
	attributes.disabled = 1; /* it arms as well as an enabled one */
	attributes.enable_on_exec = skips_pass;
	return perf_open(&attributes, tid, cpu);
}

/* The pass is made for a process that has no such event yet: the child, if there is one. */
static int open_event(const struct perf_request *request, const struct opening *opening)
{
	const struct perf_event_attr plain = { 0 };
	struct perf_event_attr marked = inherited;

	marked.config2 = opening->mark;
	switch (request->scope) {
	case SCOPE_SDT:
		return open_armer(plain, request->id, true, opening->sdt, -1);
	case SCOPE_THREAD:
		return open_armer(marked, request->id, getpid() != opening->sdt, request->tid, -1);
	case SCOPE_APPLY:
		return open_armer(plain, request->id, false, 0, -1);
	default: /* one for any CPU arms every process */
		return open_armer(plain, request->id, false, -1, sched_getcpu());
	}
}

/* If the latch does not open, the kernel refuses the events. If it stays open, nothing is lost. */
static void open_events(void *context)
{
	const struct opening *opening = context;

	error_free(latch_set_open(opening->latch, true));
	for (size_t i = 0; i < opening->count; i++) {
		int event = open_event(&opening->requests[i], opening);

		opening->requests[i].result = event < 0 ? -errno : event;
	}
	error_free(latch_set_open(opening->latch, false));
}

struct sdt_error *perf_batch_open(struct perf_batch *batch, int latch, uint64_t mark)
{
	size_t size = batch->count * sizeof(*batch->items);
	struct perf_request *shared;

	if (!size)
		return NULL;
	shared = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	TRY_ALLOC(shared != MAP_FAILED);
	vec_each(request, batch)
		request->result = -ECANCELED;
	memcpy(shared, batch->items, size);
	call_in_child(open_events,
		      &(struct opening){ shared, batch->count, latch, getpid(), mark });
	memcpy(batch->items, shared, size);
	munmap(shared, size);
	/* Closing the event of a process that has ended changes nothing. */
	vec_each(request, batch)
		if (request->scope == SCOPE_APPLY && request->result >= 0)
			close(request->result);
	return NULL;
}

/*
 * A pass ends at the first site whose breakpoint cannot be removed, and an event's first site is
 * in the latch. So this process maps the latch, gets that breakpoint, and empties the file. Until
 * it unmaps it, each pass ends at once. Gives how long one takes: a kernel that sees no fault in a
 * page that is gone makes them in full.
 */
static uint64_t cut_passes_short(const struct perf_closing *closing, void **mapping)
{
	int armer = open_armer((struct perf_event_attr){ 0 }, closing->id, true, 0, -1);
	uint64_t started_ns;

	error_free(latch_set_open(closing->latch, true));
	*mapping = mmap(NULL, 1, PROT_READ, MAP_PRIVATE, closing->latch, 0);
	error_free(latch_set_open(closing->latch, false));
	started_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	fd_close(&armer);
	return clock_ns(CLOCK_THREAD_CPUTIME_ID) - started_ns;
}

static void unmap_latch(void **mapping)
{
	if (*mapping != MAP_FAILED)
		munmap(*mapping, 1);
	*mapping = MAP_FAILED;
}

/* While the whole machine is armed, a close makes no pass. */
static void close_armers(const struct perf_closing *closing)
{
	int machine = -1;
	void *latch;

	if (closing->wants_machine(closing->context, cut_passes_short(closing, &latch))) {
		unmap_latch(&latch);
		machine = open_armer((struct perf_event_attr){ 0 }, closing->id, false, -1,
				     sched_getcpu());
	}
	for (size_t i = closing->closed_last; i < closing->count; i++)
		close(closing->descriptors[i]);
	fd_close(&machine);
	/* The last pass must find the latch unmapped, or the kernel never frees that site. */
	unmap_latch(&latch);
}

static void close_events(void *context)
{
	const struct perf_closing *closing = context;

	if (closing->closed_last < closing->count)
		close_armers(closing);
	for (size_t i = 0; i < closing->closed_last; i++)
		close(closing->descriptors[i]);
}

void perf_close_event(struct perf_closing *closing)
{
	if (closing->count)
		call_in_child(close_events, closing);
}

void perf_close_all(const int *descriptors, size_t count)
{
	perf_close_event(&(struct perf_closing){ descriptors, count, .closed_last = count });
}
