/* The contents of uprobe_events. */
#pragma once

#include "base/arena.h"
#include "base/buf.h"
#include "base/map.h"
#include "base/vec.h"

struct uprobe_field {
	const char *name, *expression;
	const char *type; /* as listed: "s32", "x64[32]", "string"; "" for the default */
};

/* One line: one site of an event. */
struct uprobe_entry {
	bool is_return;
	const char *group, *event, *path;
	uint64_t offset, semaphore_offset;
	const struct uprobe_field *fields;
	size_t field_count;
	const char *line; /* as listed */
};

/* The entries that share a name. */
struct uprobe_event {
	const char *group, *name;
	const struct uprobe_entry **entries;
	size_t count;
};

struct uprobe_table {
	struct uprobe_entry *items;
	size_t count, capacity;
	VEC(struct uprobe_event *) events; /* in the order of their first entries */
	struct strmap by_name;
	struct arena arena;
};

/* Replaces the contents of the table. */
struct sdt_error *uprobe_table_parse(const char *text, size_t size, struct uprobe_table *table);
void uprobe_table_release(struct uprobe_table *table);

/* NULL if there is none. */
const struct uprobe_event *uprobe_table_find(const struct uprobe_table *table, const char *group,
					     const char *event);

/* One line, without its newline. Fails with ERROR_DAMAGED. */
struct sdt_error *uprobe_entry_parse(const char *line, size_t size, struct arena *arena,
				     struct uprobe_entry *entry);
bool uprobe_event_equal(const struct uprobe_event *left, const struct uprobe_event *right);

/* Whether the entry fetches a text of unbounded length, which sdt never enables. */
bool uprobe_entry_has_string(const struct uprobe_entry *entry);
bool uprobe_event_has_string(const struct uprobe_event *event);

/* `sdt add` fetches a text as an array, which also holds whatever memory follows the text. */
bool uprobe_field_is_text_buffer(const struct uprobe_field *field);

/* The kernel's limits. A name's size counts its NUL. */
#define UPROBE_NAME_SIZE 64
#define UPROBE_LINE_MAX 4094
#define UPROBE_FIELDS_MAX 128
#define UPROBE_BYTES_MAX 3072
#define UPROBE_FETCH_MAX 63

/* Appends "p:GROUP/EVENT PATH:OFFSET(SEMAPHORE)", as the kernel will list it. */
void uprobe_line_start(struct buf *line, const char *group, const char *event, const char *path,
		       uint64_t offset, uint64_t semaphore_offset);
