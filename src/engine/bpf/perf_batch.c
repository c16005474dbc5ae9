#include "engine/bpf/perf_batch.h"

#include <errno.h>
#include <sched.h>
#include <sys/mman.h>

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

/* A disabled event arms as well as an enabled one, and one for any CPU arms every process. */
static int open_event(const struct perf_request *request, pid_t sdt)
{
	struct perf_event_attr attributes =
		request->scope == SCOPE_THREAD ? inherited : (struct perf_event_attr){ 0 };

	attributes.type = PERF_TYPE_TRACEPOINT;
	attributes.config = request->id;
	attributes.disabled = 1;
	if (request->scope == SCOPE_MACHINE)
		return perf_open(&attributes, -1, sched_getcpu());
	return perf_open(&attributes, request->scope == SCOPE_SDT ? sdt : request->tid, -1);
}

struct opening {
	struct perf_request *requests; /* in memory that the child shares */
	size_t count;
	int latch;
	pid_t sdt;
};

/* If the latch does not open, the kernel refuses the events. If it stays open, nothing is lost. */
static void open_events(void *context)
{
	const struct opening *opening = context;

	error_free(latch_set_open(opening->latch, true));
	for (size_t i = 0; i < opening->count; i++) {
		int event = open_event(&opening->requests[i], opening->sdt);

		opening->requests[i].result = event < 0 ? -errno : event;
	}
	error_free(latch_set_open(opening->latch, false));
}

struct sdt_error *perf_batch_open(struct perf_batch *batch, int latch)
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
	call_in_child(open_events, &(struct opening){ shared, batch->count, latch, getpid() });
	memcpy(batch->items, shared, size);
	munmap(shared, size);
	return NULL;
}

struct descriptor_list {
	const int *descriptors;
	size_t count;
};

static void close_events(void *context)
{
	const struct descriptor_list *list = context;

	for (size_t i = 0; i < list->count; i++)
		close(list->descriptors[i]);
}

void perf_close_all(const int *descriptors, size_t count)
{
	if (count)
		call_in_child(close_events, &(struct descriptor_list){ descriptors, count });
}
