#include "reconcile/persistent.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "kernel/detached_child.h"
#include "kernel/retry.h"
#include "reconcile/candidates.h"
#include "reconcile/naming.h"

/* The ledger, locked, beside the kernel's listing. */
struct ledger_view {
	struct tracefs *tracefs;
	int folder;
	struct uprobe_table table;
	struct ledger ledger; /* only the records that match the kernel, then new ones */
};

static void ledger_view_release(struct ledger_view *view)
{
	uprobe_table_release(&view->table);
	ledger_release(&view->ledger);
	fd_close(&view->folder);
}

static struct sdt_error *ledger_view_read(struct ledger_view *view)
{
	struct ledger *ledger = &view->ledger;
	size_t kept = 0;

	TRY(ledger_read(ledger));
	TRY(tracefs_read_uprobes(view->tracefs, &view->table));
	/* A record moves only to an index that has been looked up already. */
	vec_each(record, ledger) {
		const struct uprobe_event *event =
			uprobe_table_find(&view->table, record->entry.group, record->entry.event);

		if (event && ledger_find(ledger, event) == record)
			ledger->items[kept++] = *record;
	}
	ledger->count = kept;
	strmap_release(&ledger->by_line);
	return NULL;
}

static struct sdt_error *ledger_view_open(struct ledger_view *view)
{
	TRY(ledger_lock(&view->folder));
	return ledger_view_read(view);
}

static struct sdt_error *ledger_view_write(const struct ledger_view *view)
{
	return ledger_write(view->folder, view->ledger.items, view->ledger.count);
}

/* Drops the records of what is gone. One that stays behind is harmless, so this cannot fail. */
static void ledger_view_settle(const struct ledger_view *view)
{
	AUTO(ledger_view) fresh = { .tracefs = view->tracefs, .folder = -1 };
	AUTO_PTR(sdt_error) error = ledger_view_read(&fresh);

	if (!error)
		error_free(ledger_write(view->folder, fresh.ledger.items, fresh.ledger.count));
}

/* An added event has one site, so the kernel refuses safely if perf holds it. */
static struct sdt_error *delete_entry(struct tracefs *tracefs, const struct uprobe_entry *entry)
{
	return RETRIED(tracefs_delete(tracefs, entry->group, entry->event),
		       failure->errnum == EBUSY);
}

static struct sdt_error *make_entry(struct arena *arena, const struct uprobe_entry *site_entry,
				    int fd, const char *fields, struct uprobe_entry *entry)
{
	AUTO(buf) line = { 0 };
	const char *path;

	TRY(naming_path(fd, arena, &path));
	uprobe_line_start(&line, site_entry->group, site_entry->event, path, site_entry->offset,
			  site_entry->semaphore_offset);
	buf_puts(&line, fields);
	TRY(buf_check(&line));
	if (line.size > UPROBE_LINE_MAX)
		return error_new(ERROR_LIMIT, "the arguments of %s/%s do not fit a kernel event",
				 site_entry->group, site_entry->event);
	return uprobe_entry_parse(line.data, line.size, arena, entry);
}

static const char *fields_of(const struct uprobe_entry *entry)
{
	return strchrnul(strchr(entry->line, ' ') + 1, ' ');
}

/* One call of persistent_add(). The maps keep it linear. */
struct addition {
	struct ledger_view view;
	size_t old_count;
	struct strmap by_site;	/* the records from before */
	struct strmap names;	/* "GROUP/EVENT" of all records */
	struct strmap ordinals; /* for each first name, the next ordinal to try */
	struct buf key;
	const struct notifier *notifier;
};

static void addition_release(struct addition *addition)
{
	ledger_view_release(&addition->view);
	strmap_release(&addition->by_site);
	strmap_release(&addition->names);
	strmap_release(&addition->ordinals);
	buf_release(&addition->key);
}

static struct sdt_error *site_key(struct buf *key, const struct ledger_record *record)
{
	key->size = 0;
	buf_put(key, &record->file, sizeof(record->file));
	buf_printf(key, "%" PRIx64 " %s%c%s", record->entry.offset, record->provider, '\0',
		   record->name);
	return buf_check(key);
}

static struct sdt_error *name_key(struct buf *key, const char *group, const char *event)
{
	key->size = 0;
	buf_printf(key, "%s/%s", group, event);
	return buf_check(key);
}

static struct sdt_error *index_records(struct addition *addition)
{
	struct buf *key = &addition->key;

	vec_each(record, &addition->view.ledger) {
		TRY(site_key(key, record));
		TRY(strmap_put(&addition->by_site, key->data, key->size, record));
		TRY(name_key(key, record->entry.group, record->entry.event));
		TRY(strmap_put(&addition->names, key->data, key->size, addition));
	}
	return NULL;
}

/* A line under a name that exists would join that event, so a taken name is passed over. */
static struct sdt_error *choose_name(struct addition *addition, const char *group,
				     const struct persistent_site *site, struct event_name *event)
{
	struct buf *key = &addition->key;
	size_t *ordinal;

	TRY(name_key(key, group, naming_event(site->name, 0).text));
	ordinal = strmap_get(&addition->ordinals, key->data, key->size);
	if (!ordinal)
		ordinal = arena_alloc(&addition->view.ledger.arena, 1, sizeof(*ordinal));
	TRY_ALLOC(ordinal);
	TRY(strmap_put(&addition->ordinals, key->data, key->size, ordinal));
	for (;;) {
		*event = naming_event(site->name, (*ordinal)++);
		TRY(name_key(key, group, event->text));
		if (strmap_get(&addition->names, key->data, key->size))
			continue;
		if (!uprobe_table_find(&addition->view.table, group, event->text))
			return strmap_put(&addition->names, key->data, key->size, addition);
		notify(addition->notifier, NOTICE_WARNING,
		       "%s:%s is an entry that sdt did not make, so a site of %s gets the next "
		       "name",
		       group, event->text, site->name);
	}
}

/* Finds the site's record, or appends a new one to the ledger in memory. */
static struct sdt_error *enter_site(struct addition *addition, const struct site_request *request,
				    const struct persistent_site *site,
				    const struct ledger_record **entered)
{
	struct ledger *ledger = &addition->view.ledger;
	struct event_name group = naming_group(site->provider), event;
	struct uprobe_entry site_entry = { .group = group.text,
					   .event = event.text,
					   .offset = request->offset,
					   .semaphore_offset = request->semaphore_offset };
	struct ledger_record record = { request->file, site->provider, site->name, request->path,
					site_entry };

	TRY(site_key(&addition->key, &record));
	*entered = strmap_get(&addition->by_site, addition->key.data, addition->key.size);
	if (*entered && strcmp(fields_of(&(*entered)->entry), site->fields) != 0)
		return error_hint(error_new(ERROR_FAILED,
					    "%s was added before with other arguments, as %s:%s",
					    request->probe, (*entered)->entry.group,
					    (*entered)->entry.event),
				  "run 'sdt remove -e %s' first", request->probe);
	if (*entered)
		return NULL;
	TRY(choose_name(addition, group.text, site, &event));
	TRY(make_entry(&ledger->arena, &site_entry, request->fd, site->fields, &record.entry));
	*entered = &ledger->items[ledger->count];
	return vec_push(ledger, record);
}

static bool is_new(const struct addition *addition, const struct ledger_record *record)
{
	return record >= addition->view.ledger.items + addition->old_count;
}

static struct sdt_error *define_all(struct addition *addition, const struct site_request *requests,
				    const struct ledger_record **records, size_t count)
{
	HOLD_SIGNALS(); /* Ctrl-C must not leave half */
	struct tracefs *tracefs = addition->view.tracefs;
	struct sdt_error *error = NULL;
	size_t done = 0;

	for (; done < count && !error; done += !error)
		if (is_new(addition, records[done]))
			error = tracefs_define(tracefs, records[done]->entry.line);
	if (!error)
		return NULL;
	error = explain_refused_site(tracefs, &requests[done], error);
	while (done-- > 0) {
		AUTO_PTR(sdt_error) stuck = NULL;

		if (is_new(addition, records[done]))
			stuck = delete_entry(tracefs, &records[done]->entry);
		if (stuck)
			notify(addition->notifier, NOTICE_WARNING, "%s; 'sdt remove' can try again",
			       stuck->message);
	}
	ledger_view_settle(&addition->view);
	return error;
}

struct sdt_error *persistent_add(struct tracefs *tracefs, const struct site_request *requests,
				 const struct persistent_site *sites, size_t count,
				 const struct persistent_observer *observer)
{
	AUTO(addition) addition = { .view = { .tracefs = tracefs, .folder = -1 },
				    .notifier = observer->notifier };
	AUTO_FREE const struct ledger_record **records = calloc(count + 1, sizeof(*records));

	TRY_ALLOC(records);
	TRY(ledger_view_open(&addition.view));
	addition.old_count = addition.view.ledger.count;
	TRY(vec_reserve(&addition.view.ledger, addition.old_count + count)); /* none moves */
	TRY(index_records(&addition));
	for (size_t i = 0; i < count; i++)
		TRY(enter_site(&addition, &requests[i], &sites[i], &records[i]));
	TRY(ledger_view_write(&addition.view));
	TRY(define_all(&addition, requests, records, count));
	for (size_t i = 0; i < count; i++)
		observer->changed(observer->context,
				  is_new(&addition, records[i]) ? PERSISTENT_ADDED
								: PERSISTENT_PRESENT,
				  records[i]);
	return NULL;
}

static struct sdt_error *check_unused(const struct tracefs *tracefs,
				      const struct uprobe_entry *entry)
{
	return tracefs_check_unused(tracefs, entry->group, entry->event);
}

/* The path in the old line may have been a descriptor's, so the file is opened anew. */
static struct sdt_error *restore(struct ledger_view *view, struct ledger_record *record)
{
	struct uprobe_entry old = record->entry, entry = old;
	AUTO_FD int fd = -1;
	struct stat status;

	TRY(io_open_regular(AT_FDCWD, record->path, &fd, &status));
	if (!file_id_equal(file_id_of(&status), record->file))
		return error_new(ERROR_FAILED, "'%s' has been replaced", record->path);
	TRY(make_entry(&view->ledger.arena, &old, fd, fields_of(&old), &entry));
	record->entry = entry;
	if (strcmp(entry.line, old.line) != 0)
		TRY(ledger_view_write(view));
	return tracefs_define(view->tracefs, entry.line);
}

/* From the last, so that undoing it keeps the order of the listing where it can. */
static struct sdt_error *delete_all(struct ledger_view *view, const bool *chosen,
				    const struct notifier *notifier)
{
	HOLD_SIGNALS();
	struct ledger *ledger = &view->ledger;
	struct sdt_error *error = NULL;
	size_t at = ledger->count;

	while (!error && at-- > 0)
		if (chosen[at])
			error = delete_entry(view->tracefs, &ledger->items[at].entry);
	while (error && ++at < ledger->count) {
		struct ledger_record *record = &ledger->items[at];
		AUTO_PTR(sdt_error) lost = chosen[at] ? restore(view, record) : NULL;

		if (lost)
			notify(notifier, NOTICE_WARNING, "%s:%s stays removed: %s",
			       record->entry.group, record->entry.event, lost->message);
	}
	ledger_view_settle(view);
	return error;
}

struct sdt_error *persistent_remove(struct tracefs *tracefs, persistent_choice *choose,
				    const struct persistent_observer *observer)
{
	AUTO(ledger_view) view = { .tracefs = tracefs, .folder = -1 };
	AUTO_FREE bool *chosen = NULL;
	struct sdt_error *error = NULL;

	TRY(ledger_view_open(&view));
	chosen = calloc(view.ledger.count + 1, sizeof(*chosen));
	TRY_ALLOC(chosen);
	TRY(choose(observer->context, &view.ledger, chosen));
	for (size_t i = 0; i < view.ledger.count && !error; i++)
		if (chosen[i])
			error = check_unused(tracefs, &view.ledger.items[i].entry);
	if (!error)
		error = delete_all(&view, chosen, observer->notifier);
	if (error && error->errnum == EBUSY)
		return error_hint(error, "stop the tracer that uses it, then try again");
	TRY(error);
	for (size_t i = 0; i < view.ledger.count; i++)
		if (chosen[i])
			observer->changed(observer->context, PERSISTENT_REMOVED,
					  &view.ledger.items[i]);
	return NULL;
}

struct sdt_error *persistent_clear(struct tracefs *tracefs, bool dry_run,
				   const struct persistent_observer *observer)
{
	AUTO(ledger_view) view = { .tracefs = tracefs, .folder = -1 };
	struct sdt_error *first = NULL;

	TRY(dry_run ? ledger_view_read(&view) : ledger_view_open(&view));
	vec_each(record, &view.ledger) {
		AUTO_PTR(sdt_error) error = dry_run ? check_unused(tracefs, &record->entry)
						    : delete_entry(tracefs, &record->entry);

		if (!error)
			observer->changed(observer->context, PERSISTENT_REMOVED, record);
		else if (error->errnum == EBUSY)
			notify(observer->notifier, NOTICE_WARNING, "%s, so it stays",
			       error->message);
		else
			first = error_first(first, TAKE(error));
	}
	if (!dry_run)
		ledger_view_settle(&view);
	return first;
}
