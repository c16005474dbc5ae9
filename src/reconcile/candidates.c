#include "reconcile/candidates.h"

#include <errno.h>
#include <inttypes.h>

#include "reconcile/lease/token.h"

static struct file_id locate(const struct survey *survey, const struct uprobe_event *event,
			     const struct uprobe_entry *entry)
{
	const struct ledger_record *record = ledger_find(&survey->ledger, event);
	struct stat status;

	if (record)
		return record->file;
	return stat(entry->path, &status) == 0 ? file_id_of(&status) : (struct file_id){ 0 };
}

static const char *first_refusal(const struct uprobe_event *event, bool reuse)
{
	struct token token;

	if (token_parse(event->group, &token))
		return "is another recorder's own";
	return reuse ? NULL : "is left alone because of --no-reuse";
}

/* Others' paths are followed only where the offset is of interest: one may hang on a dead mount. */
static struct sdt_error *note_event(struct survey *survey, const struct intmap *offsets,
				    const struct uprobe_event *event, bool reuse)
{
	struct file_id *files = NULL;

	for (size_t i = 0; i < event->count; i++) {
		if (!intmap_get(offsets, event->entries[i]->offset))
			continue;
		if (!files)
			files = arena_alloc(&survey->arena, event->count, sizeof(*files));
		TRY_ALLOC(files);
		files[i] = locate(survey, event, event->entries[i]);
	}
	if (!files)
		return NULL;
	return vec_push(&survey->candidates,
			(struct candidate){ event, files, first_refusal(event, reuse), false });
}

struct sdt_error *survey_take(const struct tracefs *tracefs, const struct site_request *requests,
			      size_t count, bool reuse, struct survey *survey)
{
	AUTO(intmap) offsets = { 0 };
	struct sdt_error *error = ledger_read(&survey->ledger);

	if (error) { /* it only adds candidates, so a recording can do without */
		error_free(error);
		ledger_release(&survey->ledger);
	}
	TRY(uprobe_table_read(tracefs, &survey->table));
	for (size_t i = 0; i < count; i++)
		TRY(intmap_put(&offsets, requests[i].offset, survey));
	vec_each(event, &survey->table.events)
		TRY(note_event(survey, &offsets, *event, reuse));
	return NULL;
}

void survey_release(struct survey *survey)
{
	uprobe_table_release(&survey->table);
	ledger_release(&survey->ledger);
	vec_free(&survey->candidates);
	arena_release(&survey->arena);
}

/* The kernel has said that there is one, so an entry whose path has gone stale is a suspect too. */
static const struct uprobe_entry *find_blocker(const struct survey *survey,
					       const struct site_request *request)
{
	const struct uprobe_entry *suspect = NULL;

	vec_each(candidate, &survey->candidates) {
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

static struct sdt_error *advise_removal(const struct survey *survey,
					const struct uprobe_entry *blocker, struct sdt_error *error)
{
	struct token token;

	if (token_parse(blocker->group, &token))
		return error_hint(error, "it is another recorder's: let that end, or run 'sdt "
					 "cleanup' if it has died");
	if (ledger_find(&survey->ledger,
			uprobe_table_find(&survey->table, blocker->group, blocker->event)))
		return error_hint(error, "remove it with 'sdt remove -e %s:%s'", blocker->group,
				  blocker->event);
	return error_hint(error,
			  "once nobody has it enabled, remove it: "
			  "echo '-:%s/%s' >> /sys/kernel/tracing/uprobe_events",
			  blocker->group, blocker->event);
}

struct sdt_error *survey_explain(const struct tracefs *tracefs, const struct site_request *request,
				 struct sdt_error *refusal)
{
	AUTO(survey) survey = { 0 };
	AUTO_PTR(sdt_error) failure = survey_take(tracefs, request, 1, true, &survey);
	const struct uprobe_entry *blocker = failure ? NULL : find_blocker(&survey, request);

	if (refusal->errnum != EINVAL || !blocker)
		return error_context(refusal, "cannot create %s at %s:0x%" PRIx64, request->probe,
				     request->path, request->offset);
	error_free(refusal);
	return advise_removal(
		&survey, blocker,
		error_new(ERROR_FAILED,
			  "cannot create %s at %s:0x%" PRIx64 ": the entry %s/%s is at that site "
			  "with %s semaphore, and the kernel does not allow both",
			  request->probe, request->path, request->offset, blocker->group,
			  blocker->event, blocker->semaphore_offset ? "another" : "no"));
}
