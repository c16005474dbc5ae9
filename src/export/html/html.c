/*
 * One page that needs nothing else: the files of page/, and two blocks of JSON that its scripts
 * read. "marks" is the timeline, and is written as the trace is read; "trace" is all the rest.
 */
#include "base/embed.h"
#include "export/html/data.h"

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
PAGE_FILE(page_why_js, "why.js");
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
	struct page_data data;
	struct profile calls, stacks; /* time and samples by the calls around them; hits by stack */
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

static struct sdt_error *put_markup(struct page_data *data, const char *markup)
{
	TRY(output_buffer_flush(&data->json));
	buf_puts(&data->export->output->buf, markup);
	return NULL;
}

/* Adds [from, until, text]. */
static void list_event(const struct html *html, struct event_list *list, uint64_t from_ns,
		       uint64_t until_ns, const char *text)
{
	uint64_t start_ns = html->data.export->sums->coverage.header->start_ns;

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

static struct sdt_error *html_put(struct export *export, const struct trace_event *event)
{
	struct html *html = export->state;

	if (event->type != TRACE_HIT)
		note_event(html, event);
	else if (event->hit.stack)
		TRY(profile_event(&html->stacks, event, NULL));
	return timeline_put(&html->data.timeline, event);
}

static void put_command(struct page_data *data, const char *before, const char *line)
{
	if (data->export->masks_literals)
		mask_command_line(&data->text, line);
	else
		buf_puts(&data->text, line);
	page_put_text(data, before);
}

static struct sdt_error *put_facts(struct html *html)
{
	struct page_data *data = &html->data;
	const struct coverage *coverage = &data->export->sums->coverage;
	const struct trace_header *header = coverage->header;
	struct buf *out = &data->json.buf;

	json_bool(out, "{\"complete\":", html->ended);
	json_bool(out, ",\"hasWaits\":", header->has_waits);
	json_bool(out, ",\"isMasked\":", data->export->masks_literals);
	json_text(out, ",\"host\":", header->host);
	put_command(data, ",\"commandLine\":", header->command_line);
	put_command(data, ",\"selection\":", data->export->selection);
	json_unsigned(out, ",\"partsBefore\":", header->part);
	json_unsigned(out, ",\"wallMicroseconds\":", header->wall_ns / 1000);
	json_unsigned(out, ",\"from\":", export_from_ns(data->export));
	json_unsigned(out, ",\"span\":", coverage_span_ns(coverage));
	json_unsigned(out, ",\"hits\":", coverage->hits);
	json_unsigned(out, ",\"lost\":", coverage->gaps.lost[LOSS_HITS]);
	gaps_text(&data->text, &coverage->gaps, header->has_waits);
	page_put_text(data, ",\"otherLosses\":");
	json_unsigned(out, ",\"omitted\":{\"slowerThan\":", coverage->omitted.slower_than_ns);
	json_unsigned(out, ",\"count\":", coverage->omitted.calls);
	json_unsigned(out, ",\"total\":", coverage->omitted.total_ns);
	json_unsigned(out, "},\"lossCount\":", html->losses.count);
	json_unsigned(out, ",\"restartCount\":", html->restarts.count);
	json_unsigned(out, ",\"warningCount\":", html->warnings.count);
	TRY(page_list(data, "losses", &html->losses.json));
	TRY(page_list(data, "restarts", &html->restarts.json));
	return page_list(data, "warnings", &html->warnings.json);
}

static struct sdt_error *html_finish(struct export *export)
{
	const char *const scripts[] = {
		page_format_js,	  page_data_js,	  page_canvas_js, page_search_js, page_rows_js,
		page_timeline_js, page_charts_js, page_flame_js,  page_panel_js,  page_tables_js,
		page_why_js,	  page_input_js,  page_link_js,	  page_js,
	};
	struct html *html = export->state;
	struct page_data *data = &html->data;

	TRY(put_markup(data, "]</script>\n" DATA_BLOCK("trace")));
	TRY(put_facts(html));
	TRY(page_meanings(data));
	TRY(page_tables(data));
	TRY(page_flame(data, "timeFlame", &html->calls, WEIGHT_TIME));
	TRY(page_flame(data, "cpuFlame", &html->calls, WEIGHT_CPU));
	TRY(page_flame(data, "stackFlame", &html->stacks, WEIGHT_HITS));
	TRY(put_markup(data, "}</script>\n<script>\n"));
	for (size_t i = 0; i < ARRAY_SIZE(scripts); i++)
		TRY(put_markup(data, scripts[i]));
	return put_markup(data, "</script>\n");
}

/* The timeline and the profile share the one tracker. */

static struct sdt_error *begin_call(void *context, struct open_call *open,
				    const struct trace_event *hit)
{
	return export_keep_stack(((struct profile *)context)->export, &open->call, hit);
}

static struct sdt_error *end_call(void *context, struct open_call *open)
{
	struct html *html = ((struct profile *)context)->export->state;

	TRY(timeline_end(&html->data.timeline, open));
	return profile_end(context, open);
}

static struct sdt_error *html_open(struct export *export)
{
	struct sums_options *options = export->options;
	struct html *html = export->state;

	html->data.export = export;
	html->data.json = (struct output_buffer){ .take = embed_json, .context = export->output };
	timeline_init(&html->data.timeline, export, &page_painter, &html->data);
	options->counts = options->latency = options->percentiles = true;
	options->slowest = PAGE_SLOWEST;
	options->calls.rules.others = OTHERS_TIMED;
	options->also = profile_consumer(&html->calls);
	options->also.begin = begin_call;
	options->also.end = end_call;
	buf_printf(&export->output->buf, "%s<style>\n%s</style>\n" DATA_BLOCK("marks") "[",
		   page_html, page_css);
	TRY(profile_init(&html->calls, export, WEIGHT_TIME | WEIGHT_CPU, false));
	return profile_init(&html->stacks, export, WEIGHT_HITS, true);
}

static void html_close(void *state)
{
	struct html *html = state;
	struct page_data *data = &html->data;

	timeline_release(&data->timeline);
	vec_free(&data->tracks);
	for (size_t i = 0; i < TEXT_KIND_COUNT; i++) {
		strmap_release(&data->texts[i].numbers);
		buf_release(&data->texts[i].json);
	}
	buf_release(&data->text);
	output_buffer_release(&data->json);
	profile_release(&html->calls);
	profile_release(&html->stacks);
	buf_release(&html->losses.json);
	buf_release(&html->restarts.json);
	buf_release(&html->warnings.json);
}

const struct export_format html_format = {
	.name = "html",
	.state_size = sizeof(struct html),
	.open = html_open,
	.put = html_put,
	.finish = html_finish,
	.close = html_close,
};
