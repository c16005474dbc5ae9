#include <stdarg.h>
#include <stdio.h>

#include "base/escape.h"
#include "base/units.h"
#include "views/info.h"
#include "views/print/printer_value.h"

#define LABEL_WIDTH 13

/* A label, and a line in which whatever the values hold is escaped. */
PRINTF(3, 4) static void put_line(struct buf *out, const char *label, const char *format, ...)
{
	va_list values;
	char *text;
	int size;

	va_start(values, format);
	size = vasprintf(&text, format, values);
	va_end(values);
	if (size < 0) {
		out->failed = true;
		return;
	}
	buf_printf(out, "%-*s", LABEL_WIDTH, label);
	escape_terminal(out, text, (size_t)size);
	buf_putc(out, '\n');
	free(text);
}

static void put_origin(const struct summary *summary, const struct summary_file *file,
		       struct buf *out)
{
	const struct trace_header *header = summary->header;
	AUTO(buf) date = { 0 };

	print_date(&date, summary_wall_ns(summary) / NS_PER_S, true);
	put_line(out, "file", "%s: %s%s, %s", file->path, format_size(file->size).text,
		 file->is_compressed ? " compressed" : "",
		 file->is_being_written ? "still being written"
		 : file->damage		? "NOT WHOLE"
					: "whole");
	if (header->part)
		put_line(out, "part", "%u of a rotated recording, counted from 0", header->part);
	put_line(out, "command", "%s", header->command_line);
	put_line(out, "host", "%s: Linux %s, %s, %u CPU%s", header->host, header->kernel,
		 header->arch, header->cpu_count, plural(header->cpu_count));
	put_line(out, "recorder", "sdt %s, format version %u", header->sdt_version,
		 header->version);
	put_line(out, "engine", "%s", summary_engine(summary));
	put_line(out, "started", "%s", buf_text(&date));
	put_line(out, "duration", "%s%s", file->damage ? "at least " : "",
		 format_duration(summary->last_ns - summary->first_ns).text);
	if (summary->end_reason)
		put_line(out, "ended", "%s", summary->end_reason);
}

static void put_flaw(struct buf *out, const char *label, uint64_t count, const char *thing)
{
	if (count)
		put_line(out, label, "%s %s%s", format_count(count).text, thing, plural(count));
}

static void put_counts(const struct summary *summary, struct buf *out)
{
	const struct trace_totals *totals = &summary->totals;

	put_line(out, "hits", "%s", format_count(totals->hits).text);
	if (summary->header->has_waits)
		put_line(out, "waits", "%s", format_count(summary->waits).text);
	if (summary->header->sample_hz)
		put_line(out, "samples", "%s, at %u Hz", format_count(totals->samples).text,
			 summary->header->sample_hz);
	if (summary->restarts)
		put_line(out, "restarts", "%s", format_count(summary->restarts).text);
	if (summary->slower_than_ns)
		put_line(out, "selection", "only calls over %s; %s faster ones were left out",
			 format_duration(summary->slower_than_ns).text,
			 format_count(summary->omitted_calls).text);
	if (!summary->losses.count)
		put_line(out, "lost", "0");
	vec_each(loss, &summary->losses)
		put_line(out, "lost", "%s %s%s: %s",
			 loss->count ? format_count(loss->count).text : "uncounted",
			 loss_noun(loss->kind), plural(loss->count), loss->reason);
	put_flaw(out, "unavailable", totals->unavailable_values, "value");
	put_flaw(out, "truncated", totals->truncated_values, "value");
	put_flaw(out, "truncated", totals->cut_stacks, "stack");
	put_flaw(out, "truncated", totals->cut_samples, "sample");
	vec_each(warning, &summary->warnings)
		put_line(out, "warning", "%s", *warning);
	put_flaw(out, "and", summary->warning_count - summary->warnings.count, "more warning");
}

/* One line for each run of sites from one binary. */
static void put_binaries(const struct summary *summary, struct buf *out)
{
	const struct summary_site *before = NULL;

	vec_each(entry, &summary->sites) {
		const struct trace_site *site = entry->site;
		uint64_t start_ns = MIN(summary->header->start_ns, entry->armed_ns);

		if (before && before->site->late == site->late &&
		    strcmp(before->site->binary, site->binary) == 0)
			continue;
		before = entry;
		if (site->late)
			put_line(out, "binary", "%s (armed after %s)", site->binary,
				 format_duration(entry->armed_ns - start_ns).text);
		else
			put_line(out, "binary", "%s", site->binary);
	}
}

static void put_probe(const struct summary *summary, const struct summary_probe *probe,
		      struct buf *out)
{
	const struct trace_site *site = summary->sites.items[probe->sites.items[0]].site;

	buf_printf(out, "%13s %6zu  ", format_count(probe->hits).text, probe->sites.count);
	escape_terminal(out, probe->name, strlen(probe->name));
	for (uint8_t i = 0; i < site->argument_count; i++) {
		buf_puts(out, i ? ", " : "(");
		escape_terminal(out, site->arguments[i].name, strlen(site->arguments[i].name));
		buf_printf(out, ":%s", value_type_name(site->arguments[i].type));
	}
	buf_puts(out, site->argument_count ? ")\n" : "\n");
}

static int by_hits(const void *left, const void *right)
{
	const struct summary_probe *one = *(struct summary_probe *const *)left;
	const struct summary_probe *other = *(struct summary_probe *const *)right;

	return one->hits == other->hits	 ? strcmp(one->name, other->name)
	       : one->hits > other->hits ? -1
					 : 1;
}

void summary_print_text(const struct summary *summary, const struct summary_file *file,
			struct buf *out)
{
	size_t count = summary->probes.count;
	AUTO_FREE struct summary_probe **sorted = NULL;

	put_origin(summary, file, out);
	put_binaries(summary, out);
	put_counts(summary, out);
	if (!count)
		return;
	sorted = calloc(count, sizeof(*sorted));
	if (!sorted) {
		out->failed = true;
		return;
	}
	memcpy(sorted, summary->probes.items, count * sizeof(*sorted));
	qsort(sorted, count, sizeof(*sorted), by_hits);
	buf_printf(out, "\n%13s %6s  PROBE\n", "HITS", "SITES");
	for (size_t i = 0; i < count; i++)
		put_probe(summary, sorted[i], out);
}
