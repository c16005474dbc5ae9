/* docs/json.md lists the fields, which may be added to but never changed. */
#include <inttypes.h>

#include "base/escape.h"
#include "trace/records.h"
#include "views/report/summary.h"

/* Puts a comma before all but the first member or item. */
static void separate(struct buf *out)
{
	if (out->size && !strchr("[{", out->data[out->size - 1]))
		buf_putc(out, ',');
}

static void put_key(struct buf *out, const char *key)
{
	separate(out);
	buf_printf(out, "\"%s\":", key);
}

static void put_text(struct buf *out, const char *key, const char *text)
{
	put_key(out, key);
	escape_json_text(out, text);
}

static void put_number(struct buf *out, const char *key, uint64_t number)
{
	put_key(out, key);
	buf_unsigned(out, number);
}

static void put_bool(struct buf *out, const char *key, bool holds)
{
	put_key(out, key);
	buf_puts(out, holds ? "true" : "false");
}

static void open_list(struct buf *out, const char *key)
{
	put_key(out, key);
	buf_putc(out, '[');
}

static void open_item(struct buf *out)
{
	separate(out);
	buf_putc(out, '{');
}

static void put_site(const struct summary_site *entry, struct buf *out)
{
	const struct trace_site *site = entry->site;

	open_item(out);
	put_number(out, "site", site->id);
	put_number(out, "hits", entry->hits);
	put_text(out, "binary", site->binary);
	put_key(out, "address");
	buf_printf(out, "\"0x%" PRIx64 "\"", site->address);
	put_text(out, "function", site->function);
	put_text(out, "file", site->file);
	if (site->line)
		put_number(out, "line", site->line);
	else
		put_text(out, "line", NULL);
	put_bool(out, "late", site->late);
	put_number(out, "armed_ns", entry->armed_ns);
	open_list(out, "args");
	for (uint8_t i = 0; i < site->argument_count; i++) {
		open_item(out);
		put_text(out, "name", site->arguments[i].name);
		put_text(out, "type", value_type_name(site->arguments[i].type));
		buf_putc(out, '}');
	}
	buf_puts(out, "]}");
}

static void put_lists(const struct summary *summary, struct buf *out)
{
	open_list(out, "probes");
	vec_each(probe, &summary->probes) {
		open_item(out);
		put_text(out, "probe", (*probe)->name);
		put_number(out, "hits", (*probe)->hits);
		open_list(out, "sites");
		vec_each(id, &(*probe)->sites)
			put_site(&summary->sites.items[*id], out);
		buf_puts(out, "]}");
	}
	buf_putc(out, ']');
	open_list(out, "losses");
	vec_each(loss, &summary->losses) {
		open_item(out);
		put_text(out, "what", loss_kind_name(loss->kind));
		put_number(out, "count", loss->count);
		put_text(out, "reason", loss->reason);
		buf_putc(out, '}');
	}
	buf_putc(out, ']');
	put_number(out, "warning_count", summary->warning_count);
	open_list(out, "warnings");
	vec_each(warning, &summary->warnings) {
		separate(out);
		escape_json_text(out, *warning);
	}
	buf_putc(out, ']');
}

static void put_origin(const struct summary *summary, struct buf *out)
{
	const struct trace_header *header = summary->header;

	put_number(out, "format_version", header->version);
	put_text(out, "sdt_version", header->sdt_version);
	put_text(out, "command_line", header->command_line);
	put_text(out, "host", header->host);
	put_text(out, "kernel", header->kernel);
	put_text(out, "arch", header->arch);
	put_number(out, "cpus", header->cpu_count);
	put_number(out, "part", header->part);
	put_number(out, "start_ns", summary->first_ns);
	put_number(out, "wall_ns", summary_wall_ns(summary));
	put_number(out, "duration_ns", summary->last_ns - summary->first_ns);
	put_text(out, "end_reason", summary->end_reason);
}

/* A trace that does not name its engine has none of this. */
static void put_recorder(const struct summary *summary, struct buf *out)
{
	put_text(out, "engine", summary->header->engine);
	put_bool(out, "off_cpu", summary->header->has_waits);
	put_number(out, "waits", summary->waits);
	put_number(out, "sample_hz", summary->header->sample_hz);
	put_number(out, "samples", summary->totals.samples);
	put_number(out, "lost_samples", summary->totals.lost_samples);
	put_number(out, "cut_samples", summary->totals.cut_samples);
	put_number(out, "restarts", summary->restarts);
	put_number(out, "omitted_calls", summary->omitted_calls);
	if (summary->slower_than_ns)
		put_number(out, "slower_than_ns", summary->slower_than_ns);
	else
		put_text(out, "slower_than_ns", NULL);
}

void summary_print_json(const struct summary *summary, const struct summary_file *file,
			struct buf *out)
{
	const struct trace_totals *totals = &summary->totals;

	buf_putc(out, '{');
	put_text(out, "file", file->path);
	put_number(out, "size", file->size);
	put_bool(out, "compressed", file->is_compressed);
	put_bool(out, "complete", !file->damage);
	put_text(out, "damage", file->damage);
	put_number(out, "hits", totals->hits);
	put_number(out, "lost", totals->lost_hits);
	put_number(out, "lost_process_events", totals->lost_process_events);
	put_number(out, "unavailable_values", totals->unavailable_values);
	put_number(out, "truncated_values", totals->truncated_values);
	put_number(out, "cut_stacks", totals->cut_stacks);
	if (summary->header->engine || file->is_being_written)
		put_bool(out, "recording", file->is_being_written);
	if (summary->header->engine)
		put_recorder(summary, out);
	put_origin(summary, out);
	put_lists(summary, out);
	buf_puts(out, "}\n");
}
