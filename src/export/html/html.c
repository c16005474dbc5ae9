/*
 * One page that needs nothing else: the files of page/, and two blocks of JSON that its scripts
 * read. "marks" is the timeline, and is written as the trace is read; "trace" is all the rest.
 */
#include "base/embed.h"
#include "base/json.h"
#include "base/units.h"
#include "export/html/marks.h"
#include "export/html/tables.h"

#define PAGE_FILE(name, file) EMBED(name, "src/export/page/" file)
#define DATA_BLOCK(id) "<script type=\"application/json\" id=\"" id "\">"

PAGE_FILE(page_html, "page.html");
PAGE_FILE(page_css, "page.css");
PAGE_FILE(page_format_js, "format.js");
PAGE_FILE(page_data_js, "data.js");
PAGE_FILE(page_canvas_js, "canvas.js");
PAGE_FILE(page_search_js, "search.js");
PAGE_FILE(page_rows_js, "rows.js");
PAGE_FILE(page_timeline_js, "timeline.js");
PAGE_FILE(page_charts_js, "charts.js");
PAGE_FILE(page_flame_js, "flame.js");
PAGE_FILE(page_panel_js, "panel.js");
PAGE_FILE(page_tables_js, "tables.js");
PAGE_FILE(page_input_js, "input.js");
PAGE_FILE(page_link_js, "link.js");
PAGE_FILE(page_js, "page.js");

/* Events of one kind, as the items of a JSON array. Those past the limit are only counted. */
struct event_list {
	struct buf json;
	uint64_t count;
};

#define PAGE_SLOWEST 10
#define EVENTS_MAX 100000
#define WARNINGS_MAX 1000

struct html {
	const struct export_options *options;
	struct output_buffer *page;
	struct output_buffer data; /* JSON, on its way into the page */
	struct html_marks *marks;
	struct report *report;
	struct why *why;
	struct profile *time, *stacks;
	struct event_list losses, restarts, warnings;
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

/* Adds [from, until, text]. */
static void list_event(const struct html *html, struct event_list *list, uint64_t from_ns,
		       uint64_t until_ns, const char *text)
{
	uint64_t start_ns = html->report->coverage.header->start_ns;

	if (list->count++ >= EVENTS_MAX)
		return;
	json_signed(&list->json, list->count > 1 ? ",[" : "[", (int64_t)(from_ns - start_ns));
	json_unsigned(&list->json, ",", MAX(until_ns, start_ns) - start_ns);
	json_text(&list->json, ",", text);
	buf_putc(&list->json, ']');
}

static void note_event(struct html *html, const struct trace_event *event)
{
	if (event->type == TRACE_LOST && event->loss.kind == LOSS_HITS)
		list_event(html, &html->losses, event->time_ns, event->loss.until_ns,
			   event->loss.count ? "" : event->loss.reason);
	else if (event->type == TRACE_RESTART)
		list_event(html, &html->restarts, event->time_ns, event->time_ns, event->restarted);
	else if (event->type == TRACE_NOTE && event->note.is_warning &&
		 html->warnings.count++ < WARNINGS_MAX)
		json_text(&html->warnings.json, html->warnings.count > 1 ? "," : "",
			  event->note.text);
	html->ended |= event->type == TRACE_END;
}

static struct sdt_error *html_put(void *exporter, const struct trace_event *event)
{
	struct html *html = exporter;
	bool is_hit = event->type == TRACE_HIT;

	TRY(report_sink(html->report).put(html->report, event));
	TRY(why_sink(html->why).put(html->why, event));
	TRY(profile_put(html->time, event));
	if (!is_hit || event->hit.stack)
		TRY(profile_put(html->stacks, event));
	if (!is_hit)
		note_event(html, event);
	return html_marks_put(html->marks, event);
}

static void put_command(struct html *html, const char *before, const char *line)
{
	AUTO(buf) masked = { 0 };

	mask_command_line(&masked, line);
	json_text(&html->data.buf, before, html->options->masks ? buf_text(&masked) : line);
	html->data.buf.failed |= masked.failed;
}

static struct sdt_error *put_facts(struct html *html)
{
	const struct coverage *coverage = &html->report->coverage;
	const struct trace_header *header = coverage->header;
	struct buf *out = &html->data.buf;

	buf_printf(out, "{\"complete\":%s,\"hasWaits\":%s", html->ended ? "true" : "false",
		   header->has_waits ? "true" : "false");
	json_text(out, ",\"host\":", header->host);
	put_command(html, ",\"commandLine\":", header->command_line);
	buf_printf(out, ",\"isMasked\":%s", html->options->masks ? "true" : "false");
	put_command(html, ",\"selection\":", html->options->selection);
	json_unsigned(out, ",\"partsBefore\":", header->part);
	json_unsigned(out, ",\"wallMicroseconds\":", header->wall_ns / 1000);
	json_unsigned(out, ",\"from\":",
		      MAX(coverage->first_ns - header->start_ns, coverage->selected.since_ns));
	json_unsigned(out, ",\"span\":", coverage_span_ns(coverage));
	json_unsigned(out, ",\"hits\":", coverage->hits);
	json_unsigned(out, ",\"lost\":", coverage->lost_hits);
	json_unsigned(out, ",\"omitted\":{\"slowerThan\":", coverage->omitted.slower_than_ns);
	json_unsigned(out, ",\"count\":", coverage->omitted.calls);
	json_unsigned(out, ",\"total\":", coverage->omitted.total_ns);
	json_unsigned(out, "},\"lossCount\":", html->losses.count);
	json_unsigned(out, ",\"restartCount\":", html->restarts.count);
	json_unsigned(out, ",\"warningCount\":", html->warnings.count);
	TRY(html_list("losses", &html->losses.json, &html->data));
	TRY(html_list("restarts", &html->restarts.json, &html->data));
	return html_list("warnings", &html->warnings.json, &html->data);
}

static struct sdt_error *put_trace(struct html *html)
{
	const struct profile_node *root;

	TRY(put_facts(html));
	TRY(html_marks_meanings(html->marks));
	TRY(report_finish(html->report));
	TRY(html_report(html->options, html->report, &html->data));
	TRY(why_finish(html->why));
	TRY(html_why(html->options, html->why, &html->data));
	TRY(profile_finish(html->time, &root));
	TRY(html_flame("timeFlame", root, &html->data));
	TRY(profile_finish(html->stacks, &root));
	TRY(html_flame("stackFlame", root, &html->data));
	buf_putc(&html->data.buf, '}');
	return NULL;
}

static struct sdt_error *html_finish(void *exporter)
{
	const char *const scripts[] = {
		page_format_js,	  page_data_js,	  page_canvas_js, page_search_js, page_rows_js,
		page_timeline_js, page_charts_js, page_flame_js,  page_panel_js,  page_tables_js,
		page_input_js,	  page_link_js,	  page_js,
	};
	struct html *html = exporter;

	TRY(html_marks_finish(html->marks));
	/* The other parts pair the same hits, and would repeat each warning about that. */
	html->options->report->calls.notifier = NULL;
	TRY(put_markup(html, "]</script>\n" DATA_BLOCK("trace")));
	TRY(put_trace(html));
	TRY(put_markup(html, "</script>\n<script>\n"));
	for (size_t i = 0; i < ARRAY_SIZE(scripts); i++)
		buf_puts(&html->page->buf, scripts[i]);
	buf_puts(&html->page->buf, "</script>\n");
	return output_buffer_flush(html->page);
}

static struct sdt_error *html_open(const struct export_options *options,
				   struct output_buffer *output, void **exporter)
{
	struct report_options *report = options->report;
	struct html *html = calloc(1, sizeof(*html));

	TRY_ALLOC(*exporter = html);
	html->options = options;
	html->page = output;
	html->data = (struct output_buffer){ .take = embed_json, .context = output };
	report->counts = report->latency = true;
	report->slowest = PAGE_SLOWEST;
	buf_printf(&output->buf, "%s<style>\n%s</style>\n" DATA_BLOCK("marks") "[", page_html,
		   page_css);
	TRY(why_new(report, false, &html->why));
	TRY(report_new(report, &html->report));
	TRY(profile_new(options, WEIGHT_TIME, FRAMES_OF_CALLS, &html->time));
	TRY(profile_new(options, WEIGHT_HITS, FRAMES_OF_STACK, &html->stacks));
	return html_marks_new(options, &html->data, &html->marks);
}

static void html_close(void *exporter)
{
	struct html *html = exporter;

	html_marks_free(html->marks);
	if (html->report)
		report_free(html->report);
	if (html->why)
		why_free(html->why);
	profile_free(html->time);
	profile_free(html->stacks);
	output_buffer_release(&html->data);
	buf_release(&html->losses.json);
	buf_release(&html->restarts.json);
	buf_release(&html->warnings.json);
	free(html);
}

const struct export_format html_format = {
	.name = "html",
	.open = html_open,
	.put = html_put,
	.finish = html_finish,
	.close = html_close,
};
