#include "reconcile/candidates.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#include "base/same_file.h"
#include "reconcile/lease/token.h"

/* Through another overlay mount, the file of a request has another device. */
static struct file_id locate(const struct existing_events *existing,
			     const struct uprobe_event *event, const struct uprobe_entry *entry,
			     const struct site_request *request)
{
	const struct ledger_record *record = ledger_find(&existing->ledger, event);
	AUTO_FD int fd = -1;
	struct stat status;
	AUTO_PTR(sdt_error) error =
		io_open_regular(AT_FDCWD, record ? record->path : entry->path, &fd, &status);
	struct file_id file = record  ? record->file
			      : error ? (struct file_id){ 0 }
				      : file_id_of(&status);

	if (!error && file_id_equal(file, file_id_of(&status)) && same_file(fd, request->fd))
		return request->file;
	return file;
}

static const char *first_refusal(const struct uprobe_event *event, bool reuse)
{
	struct token token;

	if (token_parse(event->group, &token))
		return "is another recorder's own";
	return reuse ? NULL : "is left alone because of --no-reuse";
}

/* Others' paths are followed only where the offset is of interest: one may hang on a dead mount. */
static struct sdt_error *note_event(struct existing_events *existing, const struct intmap *offsets,
				    const struct uprobe_event *event, bool reuse)
{
	struct file_id *files = NULL;

	for (size_t i = 0; i < event->count; i++) {
		const struct site_request *request = intmap_get(offsets, event->entries[i]->offset);

		if (!request)
			continue;
		if (!files)
			files = arena_alloc(&existing->arena, event->count, sizeof(*files));
		TRY_ALLOC(files);
		files[i] = locate(existing, event, event->entries[i], request);
	}
	if (!files)
		return NULL;
	return vec_push(&existing->candidates,
			(struct candidate){ event, files, first_refusal(event, reuse), false });
}

struct sdt_error *existing_events_read(const struct tracefs *tracefs,
				       const struct site_request *requests, size_t count,
				       bool reuse, struct existing_events *existing)
{
	AUTO(intmap) offsets = { 0 };
	struct sdt_error *error = ledger_read(&existing->ledger);

	if (error) { /* it only adds candidates, so a recording can do without */
		error_free(error);
		ledger_release(&existing->ledger);
	}
	TRY(tracefs_read_uprobes(tracefs, &existing->table));
	for (size_t i = 0; i < count; i++)
		TRY(intmap_put(&offsets, requests[i].offset, (void *)&requests[i]));
	vec_each(event, &existing->table.events)
		TRY(note_event(existing, &offsets, *event, reuse));
	return NULL;
}

void existing_events_release(struct existing_events *existing)
{
	uprobe_table_release(&existing->table);
	ledger_release(&existing->ledger);
	vec_free(&existing->candidates);
	arena_release(&existing->arena);
}

/* The kernel has said that an entry is in the way, so one whose path leads elsewhere now counts
 * too. */
static const struct uprobe_entry *find_blocker(const struct existing_events *existing,
					       const struct site_request *request)
{
	const struct uprobe_entry *suspect = NULL;

	vec_each(candidate, &existing->candidates) {
		for (size_t i = 0; i < candidate->event->count; i++) {
			const struct uprobe_entry *entry = candidate->event->entries[i];

			if (entry->offset != request->offset ||
			    entry->semaphore_offset == request->semaphore_offset)
				continue;
			if (file_id_equal(candidate->files[i], request->file))
				return entry;
			if (!suspect || !candidate->files[i].inode)
				suspect = entry;
		}
	}
	return suspect;
}

static struct sdt_error *advise_removal(const struct existing_events *existing,
					const struct uprobe_entry *blocker, struct sdt_error *error)
{
	struct token token;

	if (token_parse(blocker->group, &token))
		return error_hint(error, "it is another recorder's: let that end, or run 'sdt "
					 "cleanup' if it has died");
	if (ledger_find(&existing->ledger,
			uprobe_table_find(&existing->table, blocker->group, blocker->event)))
		return error_hint(error, "remove it with 'sdt remove -e %s:%s'", blocker->group,
				  blocker->event);
	return error_hint(error,
			  "once nobody has it enabled, remove it: "
			  "echo '-:%s/%s' >> /sys/kernel/tracing/uprobe_events",
			  blocker->group, blocker->event);
}

struct sdt_error *explain_refused_site(const struct tracefs *tracefs,
				       const struct site_request *request,
				       struct sdt_error *refusal)
{
	AUTO(existing_events) existing = { 0 };
	AUTO_PTR(sdt_error) failure = existing_events_read(tracefs, request, 1, true, &existing);
	const struct uprobe_entry *blocker = failure ? NULL : find_blocker(&existing, request);

	if (refusal->errnum != EINVAL || !blocker)
		return error_context(refusal, "cannot create %s at %s:0x%" PRIx64, request->probe,
				     request->path, request->offset);
	error_free(refusal);
	return advise_removal(
		&existing, blocker,
		error_new(ERROR_FAILED,
			  "cannot create %s at %s:0x%" PRIx64 ": the entry %s/%s is at that site "
			  "with %s semaphore, and the kernel does not allow both",
			  request->probe, request->path, request->offset, blocker->group,
			  blocker->event, blocker->semaphore_offset ? "another" : "no"));
}
