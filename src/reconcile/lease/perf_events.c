#include "reconcile/lease/perf_events.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "kernel/event_format.h"
#include "reconcile/candidates.h"
#include "reconcile/lease/lease_state.h"
#include "reconcile/naming.h"

/* No real site is there: an ELF file starts with its header. */
#define LATCH_OFFSET 16

struct sdt_error *latch_new(int *latch)
{
	*latch = memfd_create("sdt-latch", MFD_CLOEXEC);
	return *latch < 0 ? error_system(errno, "cannot make a file in memory") : NULL;
}

struct sdt_error *latch_set_open(int latch, bool is_open)
{
	return ftruncate(latch, is_open ? 2 * LATCH_OFFSET : 0) < 0
		       ? error_system(errno, "cannot resize a file in memory")
		       : NULL;
}

bool latch_shows_unused(const struct tracefs *tracefs, const struct uprobe_event *event)
{
	struct perf_event_attr attributes = { .type = PERF_TYPE_TRACEPOINT,
					      .size = sizeof(attributes),
					      .disabled = 1 };
	AUTO(format) format = { 0 };
	AUTO_PTR(sdt_error) error = NULL;
	AUTO_FD int opened = -1;

	if (event->entries[0]->offset != LATCH_OFFSET)
		return false;
	error = format_read(tracefs, event->group, event->name, &format);
	if (error)
		return false;
	attributes.config = format.id;
	opened = (int)syscall(SYS_perf_event_open, &attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
	return opened < 0 && errno == EINVAL;
}

static struct sdt_error *define(struct lease *lease, const char *event, int fd, uint64_t offset,
				uint64_t semaphore_offset)
{
	AUTO(buf) line = { 0 };
	struct descriptor_path path;

	TRY(descriptor_path_of(fd, &path));
	uprobe_line_start(&line, lease->token.name, event, path.text, offset, semaphore_offset);
	TRY(buf_check(&line));
	return tracefs_define(lease->tracefs, buf_text(&line));
}

/* Each site takes the first event that has none at its place in a page. */
static struct sdt_error *assign_events(struct lease *lease, const struct site_request *requests,
				       size_t count, size_t *events)
{
	AUTO_FREE uint32_t *taken = calloc(SITE_ADDRESS_MASK + 1, sizeof(*taken));
	size_t first = lease->events.count;

	TRY_ALLOC(taken);
	for (size_t i = 0; i < count; i++) {
		events[i] = first + taken[requests[i].offset & SITE_ADDRESS_MASK]++;
		if (events[i] == lease->events.count) {
			/* Disabled since ever: the release must always look for perf. */
			struct own_event event = {
				.name = arena_printf(&lease->arena, "e%zu", events[i]),
				.probe = arena_strdup(&lease->arena, requests[i].probe),
				.state = EVENT_FOR_PERF,
			};

			TRY_ALLOC(event.name && event.probe);
			TRY(vec_push(&lease->events, event));
		}
		lease->events.items[events[i]].site_count++;
	}
	return NULL;
}

static struct sdt_error *provide_in_binary(struct lease *lease, int latch,
					   const struct site_request *requests, size_t count,
					   struct site_binding *bindings)
{
	AUTO_FREE size_t *events = calloc(count, sizeof(*events));
	size_t first = lease->events.count;

	TRY_ALLOC(events);
	TRY(assign_events(lease, requests, count, events));
	for (size_t i = first; i < lease->events.count; i++)
		TRY(define(lease, lease->events.items[i].name, latch, LATCH_OFFSET, 0));
	for (size_t i = 0; i < count; i++) {
		const struct site_request *request = &requests[i];
		const char *event = lease->events.items[events[i]].name;
		struct sdt_error *error = define(lease, event, request->fd, request->offset,
						 request->semaphore_offset);

		if (error)
			return explain_refused_site(lease->tracefs, request, error);
		bindings[i] =
			(struct site_binding){ lease->token.name, event,
					       .number = request->offset & SITE_ADDRESS_MASK };
	}
	return NULL;
}

struct sdt_error *lease_provide_for_perf(struct lease *lease, int latch,
					 const struct site_request *requests, size_t count,
					 struct site_binding *bindings)
{
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && requests[end].fd == requests[first].fd)
			end++;
		TRY(provide_in_binary(lease, latch, requests + first, end - first,
				      bindings + first));
	}
	return NULL;
}
