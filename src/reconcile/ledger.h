/*
 * What `sdt add` made. A record is written before the kernel is changed, and counts only while
 * the kernel lists exactly its line: whatever else takes the name later is not sdt's.
 */
#pragma once

#include "base/io.h"
#include "kernel/tracefs.h"

#define LEDGER_FOLDER "/run/sdt"

struct ledger_record {
	struct file_id file;
	const char *provider, *name, *path; /* of the probe, and of its binary for people */
	struct uprobe_entry entry;
};

struct ledger {
	struct ledger_record *items;
	size_t count, capacity;
	struct strmap by_line;
	struct arena arena;
};

/* Both replace the contents of the ledger. Where there is none, it is empty. */
struct sdt_error *ledger_parse(const char *text, size_t size, struct ledger *ledger);
struct sdt_error *ledger_read(struct ledger *ledger);
void ledger_release(struct ledger *ledger);

/* The record of an event among those that were read, or NULL. */
const struct ledger_record *ledger_find(const struct ledger *ledger,
					const struct uprobe_event *event);

/* Whoever changes the ledger holds this from reading it until the kernel agrees with it. */
struct sdt_error *ledger_lock(int *folder);
void ledger_print(const struct ledger_record *records, size_t count, struct buf *out);
struct sdt_error *ledger_write(int folder, const struct ledger_record *records, size_t count);
