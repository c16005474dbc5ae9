#include "reconcile/lasting.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "reconcile/candidates.h"
#include "reconcile/naming.h"
#include "reconcile/retry.h"
#include "reconcile/signals.h"

/* The ledger, locked, beside the kernel's listing. */
struct books {
	struct tracefs *tracefs;
	int folder;
	struct uprobe_table table;
	struct ledger ledger; /* only the records that the kernel bears out, then new ones */
};

static void books_release(struct books *books)
{
	uprobe_table_release(&books->table);
	ledger_release(&books->ledger);
	fd_close(&books->folder);
}

static struct sdt_error *books_read(struct books *books)
{
	struct ledger *ledger = &books->ledger;
	size_t kept = 0;

	TRY(ledger_read(ledger));
	TRY(uprobe_table_read(books->tracefs, &books->table));
	/* A record moves only to a place that has been looked up already. */
	vec_each(record, ledger) {
		const struct uprobe_event *event =
			uprobe_table_find(&books->table, record->entry.group, record->entry.event);

		if (event && ledger_find(ledger, event) == record)
			ledger->items[kept++] = *record;
	}
	ledger->count = kept;
	strmap_release(&ledger->by_line);
	return NULL;
}

static struct sdt_error *books_open(struct books *books)
{
	TRY(ledger_lock(&books->folder));
	return books_read(books);
}

static struct sdt_error *books_write(const struct books *books)
{
	return ledger_write(books->folder, books->ledger.items, books->ledger.count);
}

/* Drops the records of what is gone. One that stays behind is harmless, so this cannot fail. */
static void books_settle(const struct books *books)
{
	AUTO(books) fresh = { .tracefs = books->tracefs, .folder = -1 };
	AUTO_PTR(sdt_error) error = books_read(&fresh);

	if (!error)
		error_free(ledger_write(books->folder, fresh.ledger.items, fresh.ledger.count));
}

/* An added event has one site, so the kernel refuses safely if perf holds it. */
static struct sdt_error *delete_entry(struct tracefs *tracefs, const struct uprobe_entry *entry)
{
	return RETRIED(tracefs_delete(tracefs, entry->group, entry->event),
		       failure->errnum == EBUSY);
}

static struct sdt_error *make_entry(struct arena *arena, const struct uprobe_entry *place, int fd,
				    const char *fields, struct uprobe_entry *entry)
{
	AUTO(buf) line = { 0 };
	const char *path;

	TRY(naming_path(fd, arena, &path));
	uprobe_line_start(&line, place->group, place->event, path, place->offset,
			  place->semaphore_offset);
	buf_puts(&line, fields);
	TRY(buf_check(&line));
	if (line.size > UPROBE_LINE_MAX)
		return error_new(ERROR_LIMIT, "the arguments of %s/%s do not fit a kernel event",
				 place->group, place->event);
	return uprobe_entry_parse(line.data, line.size, arena, entry);
}

static const char *fields_of(const struct uprobe_entry *entry)
{
	return strchrnul(strchr(entry->line, ' ') + 1, ' ');
}

/* One call of lasting_add(). The maps keep it linear. */
struct addition {
	struct books books;
	size_t old_count;
	struct strmap by_site;	/* the records from before */
	struct strmap names;	/* "GROUP/EVENT" of all records */
	struct strmap ordinals; /* for each first name, the next ordinal to try */
	struct buf key;
	const struct notifier *notifier;
};

static void addition_release(struct addition *addition)
{
	books_release(&addition->books);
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

	vec_each(record, &addition->books.ledger) {
		TRY(site_key(key, record));
		TRY(strmap_put(&addition->by_site, key->data, key->size, record));
		TRY(name_key(key, record->entry.group, record->entry.event));
		TRY(strmap_put(&addition->names, key->data, key->size, addition));
	}
	return NULL;
}

/* A line under a name that exists would join that event, so a taken name is passed over. */
static struct sdt_error *choose_name(struct addition *addition, const char *group,
				     const struct lasting_site *site, struct event_name *event)
{
	struct buf *key = &addition->key;
	size_t *ordinal;

	TRY(name_key(key, group, naming_event(site->name, 0).text));
	ordinal = strmap_get(&addition->ordinals, key->data, key->size);
	if (!ordinal)
		ordinal = arena_alloc(&addition->books.ledger.arena, 1, sizeof(*ordinal));
	TRY_ALLOC(ordinal);
	TRY(strmap_put(&addition->ordinals, key->data, key->size, ordinal));
	for (;;) {
		*event = naming_event(site->name, (*ordinal)++);
		TRY(name_key(key, group, event->text));
		if (strmap_get(&addition->names, key->data, key->size))
			continue;
		if (!uprobe_table_find(&addition->books.table, group, event->text))
			return strmap_put(&addition->names, key->data, key->size, addition);
		notify(addition->notifier, NOTICE_WARNING,
		       "%s:%s is an entry that sdt did not make, so a site of %s gets the next "
		       "name",
		       group, event->text, site->name);
	}
}

/* Finds the site's record, or appends a new one to the ledger in memory. */
static struct sdt_error *enter_site(struct addition *addition, const struct site_request *request,
				    const struct lasting_site *site,
				    const struct ledger_record **entered)
{
	struct ledger *ledger = &addition->books.ledger;
	struct event_name group = naming_group(site->provider), event;
	struct uprobe_entry place = { .group = group.text,
				      .event = event.text,
				      .offset = request->offset,
				      .semaphore_offset = request->semaphore_offset };
	struct ledger_record record = { request->file, site->provider, site->name, request->path,
					place };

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
	TRY(make_entry(&ledger->arena, &place, request->fd, site->fields, &record.entry));
	*entered = &ledger->items[ledger->count];
	return vec_push(ledger, record);
}

static bool is_new(const struct addition *addition, const struct ledger_record *record)
{
	return record >= addition->books.ledger.items + addition->old_count;
}

static struct sdt_error *define_all(struct addition *addition, const struct site_request *requests,
				    const struct ledger_record **records, size_t count)
{
	HOLD_SIGNALS(); /* Ctrl-C must not leave half */
	struct tracefs *tracefs = addition->books.tracefs;
	struct sdt_error *error = NULL;
	size_t done = 0;

	for (; done < count && !error; done += !error)
		if (is_new(addition, records[done]))
			error = tracefs_define(tracefs, records[done]->entry.line);
	if (!error)
		return NULL;
	error = survey_explain(tracefs, &requests[done], error);
	while (done-- > 0) {
		AUTO_PTR(sdt_error) stuck = NULL;

		if (is_new(addition, records[done]))
			stuck = delete_entry(tracefs, &records[done]->entry);
		if (stuck)
			notify(addition->notifier, NOTICE_WARNING, "%s; 'sdt remove' can try again",
			       stuck->message);
	}
	books_settle(&addition->books);
	return error;
}

struct sdt_error *lasting_add(struct tracefs *tracefs, const struct site_request *requests,
			      const struct lasting_site *sites, size_t count,
			      const struct lasting_observer *observer)
{
	AUTO(addition) addition = { .books = { .tracefs = tracefs, .folder = -1 },
				    .notifier = observer->notifier };
	AUTO_FREE const struct ledger_record **records = calloc(count + 1, sizeof(*records));

	TRY_ALLOC(records);
	TRY(books_open(&addition.books));
	addition.old_count = addition.books.ledger.count;
	TRY(vec_reserve(&addition.books.ledger, addition.old_count + count)); /* none moves */
	TRY(index_records(&addition));
	for (size_t i = 0; i < count; i++)
		TRY(enter_site(&addition, &requests[i], &sites[i], &records[i]));
	TRY(books_write(&addition.books));
	TRY(define_all(&addition, requests, records, count));
	for (size_t i = 0; i < count; i++)
		observer->changed(observer->context,
				  is_new(&addition, records[i]) ? LASTING_ADDED : LASTING_PRESENT,
				  records[i]);
	return NULL;
}

static struct sdt_error *check_unused(const struct tracefs *tracefs,
				      const struct uprobe_entry *entry)
{
	return tracefs_check_unused(tracefs, entry->group, entry->event);
}

/* The path in the old line may have been a descriptor's, so the file is opened anew. */
static struct sdt_error *restore(struct books *books, struct ledger_record *record)
{
	struct uprobe_entry old = record->entry, entry = old;
	AUTO_FD int fd = -1;
	struct stat status;

	TRY(io_open_regular(AT_FDCWD, record->path, &fd, &status));
	if (!file_id_equal(file_id_of(&status), record->file))
		return error_new(ERROR_FAILED, "'%s' has been replaced", record->path);
	TRY(make_entry(&books->ledger.arena, &old, fd, fields_of(&old), &entry));
	record->entry = entry;
	if (strcmp(entry.line, old.line) != 0)
		TRY(books_write(books));
	return tracefs_define(books->tracefs, entry.line);
}

/* From the last, so that undoing it keeps the order of the listing where it can. */
static struct sdt_error *delete_all(struct books *books, const bool *chosen,
				    const struct notifier *notifier)
{
	HOLD_SIGNALS();
	struct ledger *ledger = &books->ledger;
	struct sdt_error *error = NULL;
	size_t at = ledger->count;

	while (!error && at-- > 0)
		if (chosen[at])
			error = delete_entry(books->tracefs, &ledger->items[at].entry);
	while (error && ++at < ledger->count) {
		struct ledger_record *record = &ledger->items[at];
		AUTO_PTR(sdt_error) lost = chosen[at] ? restore(books, record) : NULL;

		if (lost)
			notify(notifier, NOTICE_WARNING, "%s:%s stays removed: %s",
			       record->entry.group, record->entry.event, lost->message);
	}
	books_settle(books);
	return error;
}

struct sdt_error *lasting_remove(struct tracefs *tracefs, lasting_choice *choose,
				 const struct lasting_observer *observer)
{
	AUTO(books) books = { .tracefs = tracefs, .folder = -1 };
	AUTO_FREE bool *chosen = NULL;
	struct sdt_error *error = NULL;

	TRY(books_open(&books));
	chosen = calloc(books.ledger.count + 1, sizeof(*chosen));
	TRY_ALLOC(chosen);
	TRY(choose(observer->context, &books.ledger, chosen));
	for (size_t i = 0; i < books.ledger.count && !error; i++)
		if (chosen[i])
			error = check_unused(tracefs, &books.ledger.items[i].entry);
	if (!error)
		error = delete_all(&books, chosen, observer->notifier);
	if (error && error->errnum == EBUSY)
		return error_hint(error, "stop the tracer that uses it, then try again");
	TRY(error);
	for (size_t i = 0; i < books.ledger.count; i++)
		if (chosen[i])
			observer->changed(observer->context, LASTING_REMOVED,
					  &books.ledger.items[i]);
	return NULL;
}

struct sdt_error *lasting_clear(struct tracefs *tracefs, bool dry_run,
				const struct lasting_observer *observer)
{
	AUTO(books) books = { .tracefs = tracefs, .folder = -1 };
	struct sdt_error *first = NULL;

	TRY(dry_run ? books_read(&books) : books_open(&books));
	vec_each(record, &books.ledger) {
		AUTO_PTR(sdt_error) error = dry_run ? check_unused(tracefs, &record->entry)
						    : delete_entry(tracefs, &record->entry);

		if (!error)
			observer->changed(observer->context, LASTING_REMOVED, record);
		else if (error->errnum == EBUSY)
			notify(observer->notifier, NOTICE_WARNING, "%s, so it stays",
			       error->message);
		else
			first = error_first(first, TAKE(error));
	}
	if (!dry_run)
		books_settle(&books);
	return first;
}
