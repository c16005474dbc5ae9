/* docs/scripting.md lists the fields. */
#include "base/json.h"
#include "trace/records.h"
#include "views/info.h"

/* 0 gives null. */
static void put_unless_zero(struct buf *out, const char *before, uint64_t number)
{
	if (number)
		json_unsigned(out, before, number);
	else
		json_text(out, before, NULL);
}

static void put_site(const struct summary_site *entry, struct buf *out)
{
	const struct trace_site *site = entry->site;

	json_open_item(out);
	json_unsigned(out, "\"site\":", site->id);
	json_unsigned(out, ",\"hits\":", entry->hits);
	json_text(out, ",\"binary\":", site->binary);
	buf_puts(out, ",\"address\":\"");
	buf_hex(out, site->address);
	json_text(out, "\",\"function\":", site->function);
	json_text(out, ",\"file\":", site->file);
	put_unless_zero(out, ",\"line\":", site->line);
	json_bool(out, ",\"late\":", site->late);
	json_unsigned(out, ",\"armed_ns\":", entry->armed_ns);
	buf_puts(out, ",\"args\":[");
	for (uint8_t i = 0; i < site->argument_count; i++) {
		json_open_item(out);
		json_text(out, "\"name\":", site->arguments[i].name);
		json_text(out, ",\"type\":", value_type_name(site->arguments[i].type));
		buf_putc(out, '}');
	}
	buf_puts(out, "]}");
}

static void put_lists(const struct summary *summary, struct buf *out)
{
	buf_puts(out, ",\"probes\":[");
	vec_each(probe, &summary->probes) {
		json_open_item(out);
		json_text(out, "\"probe\":", (*probe)->name);
		json_unsigned(out, ",\"hits\":", (*probe)->hits);
		buf_puts(out, ",\"sites\":[");
		vec_each(id, &(*probe)->sites)
			put_site(&summary->sites.items[*id], out);
		buf_puts(out, "]}");
	}
	buf_puts(out, "],\"losses\":[");
	vec_each(loss, &summary->losses) {
		json_open_item(out);
		json_text(out, "\"what\":", loss_kind_name(loss->kind));
		json_unsigned(out, ",\"count\":", loss->count);
		json_text(out, ",\"reason\":", loss->reason);
		buf_putc(out, '}');
	}
	json_unsigned(out, "],\"warning_count\":", summary->warning_count);
	buf_puts(out, ",\"warnings\":[");
	vec_each(warning, &summary->warnings)
		json_text(out, warning > summary->warnings.items ? "," : "", *warning);
	buf_putc(out, ']');
}

static void put_origin(const struct summary *summary, struct buf *out)
{
	const struct trace_header *header = summary->header;

	json_text(out, ",\"engine\":", summary_engine(summary));
	json_bool(out, ",\"off_cpu\":", header->has_waits);
	json_unsigned(out, ",\"sample_hz\":", header->sample_hz);
	json_unsigned(out, ",\"format_version\":", header->version);
	json_text(out, ",\"sdt_version\":", header->sdt_version);
	json_text(out, ",\"command_line\":", header->command_line);
	json_text(out, ",\"host\":", header->host);
	json_text(out, ",\"kernel\":", header->kernel);
	json_text(out, ",\"arch\":", header->arch);
	json_unsigned(out, ",\"cpus\":", header->cpu_count);
	json_unsigned(out, ",\"part\":", header->part);
	json_unsigned(out, ",\"start_ns\":", summary->first_ns);
	json_unsigned(out, ",\"wall_ns\":", summary_wall_ns(summary));
	json_unsigned(out, ",\"duration_ns\":", summary->last_ns - summary->first_ns);
	json_text(out, ",\"end_reason\":", summary->end_reason);
}

static void put_counts(const struct summary *summary, struct buf *out)
{
	const struct trace_totals *totals = &summary->totals;

	json_unsigned(out, ",\"hits\":", totals->hits);
	json_unsigned(out, ",\"lost\":", totals->lost_hits);
	json_unsigned(out, ",\"lost_process_events\":", totals->lost_process_events);
	json_unsigned(out, ",\"unavailable_values\":", totals->unavailable_values);
	json_unsigned(out, ",\"truncated_values\":", totals->truncated_values);
	json_unsigned(out, ",\"cut_stacks\":", totals->cut_stacks);
	json_unsigned(out, ",\"waits\":", summary->waits);
	json_unsigned(out, ",\"samples\":", totals->samples);
	json_unsigned(out, ",\"lost_samples\":", totals->lost_samples);
	json_unsigned(out, ",\"cut_samples\":", totals->cut_samples);
	json_unsigned(out, ",\"restarts\":", summary->restarts);
	json_unsigned(out, ",\"omitted_calls\":", summary->omitted_calls);
	put_unless_zero(out, ",\"slower_than_ns\":", summary->slower_than_ns);
}

void summary_print_json(const struct summary *summary, const struct summary_file *file,
			struct buf *out)
{
	json_text(out, "{\"file\":", file->path);
	json_unsigned(out, ",\"size\":", file->size);
	json_bool(out, ",\"compressed\":", file->is_compressed);
	json_bool(out, ",\"complete\":", !file->damage);
	json_text(out, ",\"damage\":", file->damage);
	json_bool(out, ",\"recording\":", file->is_being_written);
	put_counts(summary, out);
	put_origin(summary, out);
	put_lists(summary, out);
	buf_puts(out, "}\n");
}
