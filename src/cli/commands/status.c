#include <inttypes.h>
#include <stdio.h>

#include "base/escape.h"
#include "base/json.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/output.h"
#include "reconcile/inventory.h"

enum column {
	OWNER,
	EVENT,
	PROBE,
	ENABLED,
	HITS,
	SITE,
	COLUMNS
};

/* One long name does not widen every row. */
#define WIDTH_MAX 48

static const char *const titles[COLUMNS] = { "OWNER", "EVENT", "PROBE", "ENABLED", "HITS", "SITE" };

static const char *const owner_names[] = {
	[OWNER_FOREIGN] = "foreign",
	[OWNER_ADDED] = "added",
	[OWNER_RECORDER] = "recorder",
	[OWNER_ORPHAN] = "orphan",
};

static void put_json(struct buf *out, const struct inventory_item *item)
{
	const struct uprobe_entry *entry = item->entry;

	buf_printf(out, "{\"owner\":\"%s\"", owner_names[item->owner]);
	json_text(out, ",\"group\":", entry->group);
	json_text(out, ",\"event\":", entry->event);
	json_text(out, ",\"probe\":", item->probe);
	json_text(out, ",\"binary\":", item->binary);
	json_text(out, ",\"path\":", entry->path);
	buf_printf(out, ",\"offset\":\"0x%" PRIx64 "\",\"semaphore\":\"0x%" PRIx64 "\"",
		   entry->offset, entry->semaphore_offset);
	buf_printf(out, ",\"enabled\":%s,\"hits\":", item->is_enabled ? "true" : "false");
	if (item->has_hits)
		buf_unsigned(out, item->hits);
	else
		buf_puts(out, "null");
	json_text(out, ",\"entry\":", entry->line);
	buf_puts(out, "}\n");
}

/* A NULL item gives the title. */
static void make_cell(const struct inventory_item *item, enum column column, struct buf *cell)
{
	AUTO(buf) raw = { 0 };

	if (!item)
		buf_puts(&raw, titles[column]);
	else if (column == OWNER)
		buf_puts(&raw, owner_names[item->owner]);
	else if (column == EVENT)
		buf_printf(&raw, "%s/%s", item->entry->group, item->entry->event);
	else if (column == PROBE)
		buf_puts(&raw, item->probe ? item->probe : "-");
	else if (column == ENABLED)
		buf_puts(&raw, item->is_enabled ? "yes" : "no");
	else if (column == HITS)
		buf_puts(&raw, item->has_hits ? format_count(item->hits).text : "-");
	else
		buf_printf(&raw, "%s:0x%" PRIx64, item->binary ? item->binary : item->entry->path,
			   item->entry->offset);
	cell->size = 0;
	cell->failed |= raw.failed;
	escape_terminal(cell, raw.data, raw.size);
}

static void put_row(struct buf *out, const struct inventory_item *item, const size_t *widths,
		    struct buf *cell)
{
	for (enum column column = OWNER; column < COLUMNS; column++) {
		size_t padding;

		make_cell(item, column, cell);
		padding = widths[column] - MIN(widths[column], cell->size);
		buf_fill(out, ' ', column == HITS ? padding : 0);
		buf_put(out, cell->data, cell->size);
		if (column != SITE)
			buf_fill(out, ' ', 2 + (column == HITS ? 0 : padding));
	}
	buf_putc(out, '\n');
}

static struct sdt_error *put_table(struct buf *out, const struct inventory *inventory)
{
	AUTO(buf) cell = { 0 };
	size_t widths[COLUMNS];

	for (enum column column = OWNER; column < COLUMNS; column++) {
		widths[column] = strlen(titles[column]);
		vec_each(item, inventory) {
			make_cell(item, column, &cell);
			widths[column] = MAX(widths[column], MIN(cell.size, WIDTH_MAX));
		}
	}
	put_row(out, NULL, widths, &cell);
	vec_each(item, inventory)
		put_row(out, item, widths, &cell);
	return buf_check(&cell);
}

static struct sdt_error *show_status(const struct command *command, int argc, char **argv)
{
	AUTO_PTR(tracefs) tracefs = NULL;
	AUTO(inventory) inventory = { 0 };
	AUTO(buf) out = { 0 };
	bool json = false;
	size_t orphans;

	TRY(command_parse(command, argc, argv, flag_set, &json, 0, NULL));
	TRY(tracefs_open(&tracefs));
	TRY(inventory_take(tracefs, &inventory));
	TRY(inventory_inspect(tracefs, &inventory));
	if (!inventory.count) {
		say("the kernel has no uprobe entries");
	} else if (json) {
		vec_each(item, &inventory)
			put_json(&out, item);
	} else {
		TRY(put_table(&out, &inventory));
	}
	TRY(output_write(&out));
	orphans = inventory_count_orphans(&inventory);
	if (orphans)
		say("%zu dead recorder%s left probes or an instance; 'sdt cleanup' removes them",
		    orphans, plural(orphans));
	return NULL;
}

static int run(const struct command *command, int argc, char **argv)
{
	return command_status(command, show_status(command, argc, argv));
}

static const struct flag flags[] = {
	{ FLAG_LONG_ONLY, "json", NULL, "print one JSON object for each entry" },
	{ 0 },
};

const struct command status_command = {
	.name = "status",
	.summary = "show the kernel's uprobe entries and who owns them",
	.synopsis = "[--json]",
	.description =
		"Print each entry of uprobe_events with its owner, its probe where that is\n"
		"known, whether it is enabled, and its hits. It changes nothing.\n"
		"\n"
		"The owner is 'recorder' for a running sdt, 'orphan' for one that died,\n"
		"'added' for 'sdt add', and 'foreign' for anybody else. The kernel does not\n"
		"show whether perf is using an entry, and lists no probes of BPF tracers.\n",
	.flags = { flags },
	.examples = "sudo sdt status\n"
		    "sudo sdt status --json | jq 'select(.owner == \"orphan\")'\n",
	.run = run,
};
