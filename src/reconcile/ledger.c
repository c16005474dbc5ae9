/*
 * After the header, each line is "DEVICE INODE PROVIDER NAME PATH ENTRY". The three texts are
 * percent-encoded, and ENTRY is the line of uprobe_events.
 */
#include "reconcile/ledger.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>

#include "base/units.h"
#include "base/word.h"
#include "kernel/retry.h"
#include "reconcile/naming.h"

#define HEADER "sdt ledger 1\n"
#define FILE_NAME "added"
#define DRAFT_NAME "added.new"
#define LEDGER_PATH LEDGER_FOLDER "/" FILE_NAME
#define LEDGER_LIMIT (64 * MIB)
#define LOCK_WAIT_MS 60000

static void put_encoded(struct buf *out, const char *text)
{
	for (const unsigned char *at = (const unsigned char *)text; *at; at++)
		if (*at > ' ' && *at < 0x7f && *at != '%')
			buf_putc(out, (char)*at);
		else
			buf_printf(out, "%%%02x", *at);
	buf_putc(out, ' ');
}

/* Decodes the word in place. NULL if it is missing or malformed. */
static const char *take_encoded(char **rest)
{
	char *text = strsep(rest, " "), *to = text;

	for (const char *at = text; at && *at; at++, to++) {
		*to = *at;
		if (*at != '%')
			continue;
		if (!char_is_hex_digit(at[1]) || !char_is_hex_digit(at[2]))
			return NULL;
		*to = (char)strtol((char[]){ at[1], at[2], '\0' }, NULL, 16);
		at += 2;
	}
	if (to)
		*to = '\0';
	return text;
}

static bool take_number(char **rest, uint64_t *number)
{
	const char *text = strsep(rest, " ");
	AUTO_PTR(sdt_error) error = text ? parse_number(text, 0, UINT64_MAX, number) : NULL;

	return text && !error;
}

static struct sdt_error *parse_record(char *rest, struct ledger *ledger)
{
	struct ledger_record record = { 0 };
	bool numbered =
		take_number(&rest, &record.file.device) && take_number(&rest, &record.file.inode);

	record.provider = take_encoded(&rest);
	record.name = take_encoded(&rest);
	record.path = take_encoded(&rest);
	if (!numbered || !record.provider || !record.name || !record.path || !rest)
		return error_new(ERROR_DAMAGED, "record %zu is malformed", ledger->count + 1);
	TRY(uprobe_entry_parse(rest, strlen(rest), &ledger->arena, &record.entry));
	if (strncmp(record.entry.group, PERSISTENT_PREFIX, strlen(PERSISTENT_PREFIX)) != 0)
		return error_new(ERROR_DAMAGED, "record %zu is of another's group",
				 ledger->count + 1);
	return vec_push(ledger, record);
}

struct sdt_error *ledger_parse(const char *text, size_t size, struct ledger *ledger)
{
	char *rest;

	ledger_release(ledger);
	if (size < strlen(HEADER) || memcmp(text, HEADER, strlen(HEADER)) != 0 ||
	    text[size - 1] != '\n' || memchr(text, '\0', size))
		return error_new(ERROR_DAMAGED, "it is not a ledger that this sdt can read");
	rest = arena_copy(&ledger->arena, text + strlen(HEADER), size - strlen(HEADER));
	TRY_ALLOC(rest);
	while (rest && *rest)
		TRY(parse_record(strsep(&rest, "\n"), ledger));
	vec_each(record, ledger)
		TRY(strmap_put(&ledger->by_line, record->entry.line, strlen(record->entry.line),
			       record));
	return NULL;
}

/* Whoever could write the ledger could have sdt remove others' events. -1 if there is none. */
static struct sdt_error *open_trusted(int folder, const char *name, const char *path, mode_t kind,
				      int *fd)
{
	struct stat status;

	if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT ? NULL : error_system(errno, "cannot read %s", path);
	if ((status.st_mode & S_IFMT) == kind) {
		*fd = openat(folder, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
		if (*fd < 0 || fstat(*fd, &status) < 0)
			return errno == ENOENT ? NULL : error_system(errno, "cannot read %s", path);
	}
	if ((status.st_mode & S_IFMT) != kind || status.st_uid != 0 || (status.st_mode & 022))
		return error_hint(error_new(ERROR_FAILED, "%s is not a %s that only root can write",
					    path, kind == S_IFDIR ? "folder" : "file"),
				  "sdt did not make it: remove it");
	return NULL;
}

static struct sdt_error *open_folder(int *folder)
{
	return open_trusted(AT_FDCWD, LEDGER_FOLDER, LEDGER_FOLDER, S_IFDIR, folder);
}

struct sdt_error *ledger_read(struct ledger *ledger)
{
	AUTO_FD int folder = -1;
	AUTO_FD int fd = -1;
	AUTO(buf) text = { 0 };
	struct sdt_error *error;

	ledger_release(ledger);
	TRY(open_folder(&folder));
	if (folder >= 0)
		TRY(open_trusted(folder, FILE_NAME, LEDGER_PATH, S_IFREG, &fd));
	if (fd < 0)
		return NULL;
	TRY(io_read_all(fd, LEDGER_PATH, LEDGER_LIMIT, &text));
	error = ledger_parse(text.data, text.size, ledger);
	if (error)
		return error_hint(error_context(error, "cannot use " LEDGER_PATH),
				  "remove it; probes that were added then count as foreign");
	return NULL;
}

void ledger_release(struct ledger *ledger)
{
	vec_free(ledger);
	strmap_release(&ledger->by_line);
	arena_release(&ledger->arena);
	*ledger = (struct ledger){ 0 };
}

const struct ledger_record *ledger_find(const struct ledger *ledger,
					const struct uprobe_event *event)
{
	const char *line = event->entries[0]->line;

	return event->count == 1 ? strmap_get(&ledger->by_line, line, strlen(line)) : NULL;
}

struct sdt_error *ledger_lock(int *folder)
{
	if (mkdir(LEDGER_FOLDER, 0700) < 0 && errno != EEXIST)
		return error_system(errno, "cannot make " LEDGER_FOLDER);
	TRY(open_folder(folder));
	return lock_with_timeout(*folder, LOCK_EX, LOCK_WAIT_MS, LEDGER_FOLDER);
}

void ledger_print(const struct ledger_record *records, size_t count, struct buf *out)
{
	buf_puts(out, HEADER);
	for (size_t i = 0; i < count; i++) {
		const struct ledger_record *record = &records[i];

		buf_printf(out, "%" PRIu64 " %" PRIu64 " ", record->file.device,
			   record->file.inode);
		put_encoded(out, record->provider);
		put_encoded(out, record->name);
		put_encoded(out, record->path);
		buf_printf(out, "%s\n", record->entry.line);
	}
}

static struct sdt_error *write_draft(int folder, struct buf *text)
{
	AUTO_FD int fd = openat(folder, DRAFT_NAME, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0)
		return error_system(errno, "cannot write to " LEDGER_PATH);
	TRY(io_write_all(fd, LEDGER_PATH, text->data, text->size));
	if (renameat(folder, DRAFT_NAME, folder, FILE_NAME) < 0)
		return error_system(errno, "cannot replace " LEDGER_PATH);
	return NULL;
}

struct sdt_error *ledger_write(int folder, const struct ledger_record *records, size_t count)
{
	AUTO(buf) text = { 0 };
	struct sdt_error *error;

	unlinkat(folder, DRAFT_NAME, 0);
	if (!count) {
		if (unlinkat(folder, FILE_NAME, 0) < 0 && errno != ENOENT)
			return error_system(errno, "cannot remove " LEDGER_PATH);
		return NULL;
	}
	ledger_print(records, count, &text);
	TRY(buf_check(&text));
	if (text.size > LEDGER_LIMIT)
		return error_new(ERROR_LIMIT, "too many probes for " LEDGER_PATH);
	error = write_draft(folder, &text);
	if (error)
		unlinkat(folder, DRAFT_NAME, 0);
	return error;
}
