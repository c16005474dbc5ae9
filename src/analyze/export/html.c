/*
 * One page that needs nothing else: the files of page/, and three blocks of JSON that its script
 * reads. "marks" is a flat list with five numbers for each slice or instant: its track, its label,
 * its start after the previous mark's, its duration or -1, and its arguments' text or -1.
 * "trace" has what those numbers stand for. "report" has the lines of `sdt report --json`.
 */
#include "analyze/export/timeline.h"
#include "analyze/print/render.h"
#include "base/embed.h"
#include "base/escape.h"
#include "base/units.h"

/* What a browser still opens with ease. The tables and histograms always cover all hits. */
#define MARKS_MAX 4000000
#define DETAILS_SIZE_MAX (24 * MIB)
#define LOSSES_MAX 100000
#define NOTES_MAX 20
#define PAGE_ROWS 20

EMBED(page_html, "src/analyze/export/page/page.html");
EMBED(page_css, "src/analyze/export/page/page.css");
EMBED(page_format_js, "src/analyze/export/page/format.js");
EMBED(page_timeline_js, "src/analyze/export/page/timeline.js");
EMBED(page_js, "src/analyze/export/page/page.js");

/* Distinct texts, numbered from 0, as the items of a JSON array. */
struct texts {
	struct strmap numbers; /* each plus 1 */
	struct buf json;
};

struct html {
	struct output_buffer *page;
	struct output_buffer data; /* JSON, on its way into the page */
	struct timeline *timeline;
	struct report *report;
	VEC(const struct track *) tracks;
	struct texts labels, details;
	struct buf text, losses, notes;
	uint64_t marks, losses_count, notes_count, previous_ns;
	bool ended;
};

/* "<" stands only in strings, where this form means the same and cannot close the script. */
static struct sdt_error *embed_json(void *context, const char *bytes, size_t size)
{
	struct output_buffer *page = context;

	for (const char *angle; (angle = memchr(bytes, '<', size));) {
		buf_put(&page->buf, bytes, (size_t)(angle - bytes));
		buf_puts(&page->buf, "\\u003c");
		size -= (size_t)(angle - bytes) + 1;
		bytes = angle + 1;
	}
	buf_put(&page->buf, bytes, size);
	return output_buffer_flush_if_full(page);
}

static struct sdt_error *put_markup(struct html *html, const char *markup)
{
	TRY(output_buffer_flush(&html->data));
	buf_puts(&html->page->buf, markup);
	return NULL;
}

/* The number is -1 once the texts are over their limit. */
static struct sdt_error *intern(struct texts *texts, const char *text, size_t size, int64_t *number)
{
	*number = (intptr_t)strmap_get(&texts->numbers, text, size) - 1;
	if (*number >= 0 || texts->json.size > DETAILS_SIZE_MAX)
		return NULL;
	*number = (int64_t)texts->numbers.count;
	buf_puts(&texts->json, *number ? "," : "");
	escape_json(&texts->json, text, size);
	return strmap_put(&texts->numbers, text, size, (void *)(intptr_t)(*number + 1));
}

/* The details are in html->text. */
static struct sdt_error *put_mark(struct html *html, const struct track *track, const char *label,
				  uint64_t time_ns, int64_t duration_ns)
{
	int64_t numbers[5] = { track->index, 0, (int64_t)(time_ns - html->previous_ns),
			       duration_ns };

	if (html->marks++ >= MARKS_MAX)
		return NULL;
	TRY(buf_check(&html->text));
	TRY(intern(&html->labels, label, strlen(label), &numbers[1]));
	TRY(intern(&html->details, buf_text(&html->text), html->text.size, &numbers[4]));
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		if (i || html->marks > 1)
			buf_putc(&html->data.buf, ',');
		buf_signed(&html->data.buf, numbers[i]);
	}
	html->previous_ns = time_ns;
	return output_buffer_flush_if_full(&html->data);
}

static struct sdt_error *put_track(void *context, const struct track *track)
{
	struct html *html = context;

	return track->index < html->tracks.count ? NULL : vec_push(&html->tracks, track);
}

static struct sdt_error *put_slice(void *context, const struct track *track,
				   const struct call *call, const char *name)
{
	struct html *html = context;

	(void)name;
	html->text.size = 0;
	call_arguments_text(&html->text, &call->begin->hit, &call->end->hit);
	return put_mark(html, track, call->pair->name, call->begin->time_ns,
			(int64_t)MIN(call->duration_ns, (uint64_t)INT64_MAX));
}

static struct sdt_error *put_instant(void *context, const struct track *track,
				     const struct trace_event *hit, const char *unpaired)
{
	struct html *html = context;

	html->text.size = 0;
	if (unpaired)
		buf_printf(&html->text, "(%s) ", unpaired);
	call_arguments_text(&html->text, &hit->hit, NULL);
	return put_mark(html, track, hit->hit.site->probe, hit->time_ns, -1);
}

static void put_loss(struct html *html, const struct trace_event *event)
{
	uint64_t start_ns = html->report->coverage.header->start_ns;

	buf_puts(&html->losses, html->losses_count++ ? ",[" : "[");
	buf_signed(&html->losses, (int64_t)(event->time_ns - start_ns));
	buf_putc(&html->losses, ',');
	buf_unsigned(&html->losses, MAX(event->loss.until_ns, start_ns) - start_ns);
	buf_putc(&html->losses, ']');
}

static struct sdt_error *html_put(void *exporter, const struct trace_event *event)
{
	struct html *html = exporter;

	TRY(report_sink(html->report).put(html->report, event));
	if (event->type == TRACE_HEADER)
		html->previous_ns = event->header->start_ns;
	if (event->type == TRACE_LOST && event->loss.kind == LOSS_HITS &&
	    html->losses_count < LOSSES_MAX)
		put_loss(html, event);
	if (event->type == TRACE_NOTE && event->note.is_warning && html->notes_count < NOTES_MAX) {
		buf_puts(&html->notes, html->notes_count++ ? "," : "");
		escape_json_text(&html->notes, event->note.text);
	}
	html->ended |= event->type == TRACE_END;
	return timeline_put(html->timeline, event);
}

static void put_number(struct buf *out, const char *name, uint64_t number)
{
	buf_printf(out, ",\"%s\":", name);
	buf_unsigned(out, number);
}

static void put_facts(struct html *html, struct buf *out)
{
	const struct report *report = html->report;
	const struct trace_header *header = report->coverage.header;

	buf_printf(out, "{\"complete\":%s,\"host\":", html->ended ? "true" : "false");
	escape_json_text(out, header->host);
	buf_puts(out, ",\"command_line\":");
	escape_json_text(out, header->command_line);
	put_number(out, "wall_ms", header->wall_ns / NS_PER_MS);
	put_number(out, "start_ns", header->start_ns);
	put_number(out, "span_ns", coverage_span_ns(&report->coverage));
	put_number(out, "hits", report->coverage.hits);
	put_number(out, "lost", report->coverage.lost_hits);
	put_number(out, "undrawn", html->marks - MIN(html->marks, (uint64_t)MARKS_MAX));
	buf_puts(out, ",\"by\":[");
	for (uint8_t i = 0; i < report->options->calls.by.count; i++) {
		buf_puts(out, i ? "," : "");
		escape_json_text(out, report->options->calls.by.names[i]);
	}
	buf_putc(out, ']');
}

static struct sdt_error *put_list(struct html *html, const char *name, const struct buf *items)
{
	TRY(buf_check(items));
	buf_printf(&html->data.buf, ",\"%s\":[", name);
	buf_put(&html->data.buf, items->data, items->size);
	buf_putc(&html->data.buf, ']');
	return output_buffer_flush_if_full(&html->data);
}

static struct sdt_error *put_trace(struct html *html)
{
	struct buf *tracks = &html->text;

	tracks->size = 0;
	vec_each(track, &html->tracks) {
		const struct trace_thread *thread = &(*track)->thread;

		buf_printf(tracks, "%s[%d,%d,%d,", tracks->size ? "," : "", thread->pid,
			   thread->tid, (*track)->is_side);
		escape_json_text(tracks, thread->comm);
		buf_putc(tracks, ']');
	}
	put_facts(html, &html->data.buf);
	TRY(put_list(html, "tracks", tracks));
	TRY(put_list(html, "labels", &html->labels.json));
	TRY(put_list(html, "details", &html->details.json));
	TRY(put_list(html, "losses", &html->losses));
	TRY(put_list(html, "warnings", &html->notes));
	buf_putc(&html->data.buf, '}');
	return NULL;
}

#define DATA_BLOCK(id) "<script type=\"application/json\" id=\"" id "\">"

static struct sdt_error *html_finish(void *exporter)
{
	const struct report_style style = { .top = PAGE_ROWS, .totals = true };
	struct html *html = exporter;

	TRY(timeline_finish(html->timeline));
	TRY(report_finish(html->report));
	TRY(put_markup(html, "]</script>\n" DATA_BLOCK("trace")));
	TRY(put_trace(html));
	TRY(put_markup(html, "</script>\n" DATA_BLOCK("report")));
	TRY(report_json(html->report, &style, &html->data));
	buf_printf(&html->page->buf, "</script>\n<script>\n%s%s%s</script>\n", page_format_js,
		   page_timeline_js, page_js);
	return output_buffer_flush(html->page);
}

static struct sdt_error *html_open(struct report_options *options, struct output_buffer *output,
				   void **exporter)
{
	static const struct timeline_painter painter = { put_track, put_slice, put_instant };
	struct html *html = calloc(1, sizeof(*html));

	TRY_ALLOC(*exporter = html);
	html->page = output;
	html->data = (struct output_buffer){ .take = embed_json, .context = output };
	options->counts = options->latency = true;
	options->slowest = PAGE_ROWS / 2;
	buf_printf(&output->buf, "%s<style>\n%s</style>\n" DATA_BLOCK("marks") "[", page_html,
		   page_css);
	TRY(report_new(options, &html->report));
	return timeline_new(options, &painter, html, &html->timeline);
}

static void texts_release(struct texts *texts)
{
	strmap_release(&texts->numbers);
	buf_release(&texts->json);
}

static void html_close(void *exporter)
{
	struct html *html = exporter;

	timeline_free(html->timeline);
	if (html->report)
		report_free(html->report);
	vec_free(&html->tracks);
	texts_release(&html->labels);
	texts_release(&html->details);
	output_buffer_release(&html->data);
	buf_release(&html->text);
	buf_release(&html->losses);
	buf_release(&html->notes);
	free(html);
}

const struct export_format html_format = {
	.name = "html",
	.draws_calls = true,
	.open = html_open,
	.put = html_put,
	.finish = html_finish,
	.close = html_close,
};
