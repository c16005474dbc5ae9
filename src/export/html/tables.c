#include "export/html/tables.h"

#include "base/json.h"
#include "views/print/render.h"
#include "views/report/call_text.h"

/* The page says how many more rows a table has. */
#define PAGE_ROWS_MAX 1000
#define BLOCKERS_SHOWN 20
/*
 * A flame graph shows the frames that weigh at least this part of the whole. If those are too many,
 * it shows fewer.
 */
#define FLAME_RESOLUTION 100000
#define FLAME_FRAMES_MAX 100000

struct tables {
	const struct export_options *options;
	struct output_buffer *output;
	struct buf *out, text;
	uint64_t start_ns;
};

static void tables_release(struct tables *tables)
{
	buf_release(&tables->text);
}

/* Writes tables->text as a string, and empties it. */
static void put_text(struct tables *tables, const char *before)
{
	json_text(tables->out, before, buf_text(&tables->text));
	tables->out->failed |= tables->text.failed;
	tables->text.size = 0;
}

static void put_key(struct tables *tables, const char *before, const struct key *key,
		    const char *bytes)
{
	export_key_text(&tables->text, tables->options, key, bytes);
	put_text(tables, before);
}

/* Starts an object in a list. */
static void open_item(struct buf *out)
{
	buf_puts(out, out->size && out->data[out->size - 1] == '[' ? "{" : ",{");
}

static void put_call(struct tables *tables, const struct call *call)
{
	struct buf *out = tables->out;

	json_text(out, "\"kind\":", call->pair->name);
	json_signed(out, ",\"start\":", (int64_t)(call->begin->time_ns - tables->start_ns));
	json_unsigned(out, ",\"duration\":", call->duration_ns);
	json_signed(out, ",\"tid\":", call->begin->thread.tid);
	export_arguments(&tables->text, tables->options, call);
	put_text(tables, ",\"text\":");
}

static void put_calls(struct tables *tables, const char *before, const struct slow_calls *calls)
{
	buf_puts(tables->out, before);
	buf_putc(tables->out, '[');
	vec_each(slow, calls) {
		open_item(tables->out);
		put_call(tables, slow->call);
		buf_putc(tables->out, '}');
	}
	buf_putc(tables->out, ']');
}

static void put_spread(struct buf *out, struct group *group)
{
	json_unsigned(out, "\"count\":", group->count);
	json_unsigned(out, ",\"failed\":", group->failed);
	json_unsigned(out, ",\"open\":", group->unmatched_begins - group->failed);
	json_unsigned(out, ",\"noBegin\":", group->unmatched_ends);
	json_unsigned(out, ",\"spansLoss\":", group->spanning_loss);
	json_unsigned(out, ",\"guessed\":", group->guessed);
	if (group->count)
		buf_printf(out, ",\"total\":%.0f,\"p50\":%.0f,\"p99\":%.0f,\"max\":%.0f",
			   group->numbers.total, distribution_percentile(&group->numbers, 50),
			   distribution_percentile(&group->numbers, 99), group->numbers.most);
}

static struct sdt_error *put_pair(struct tables *tables, struct latencies *latencies)
{
	const struct pair *pair = latencies->pair;
	AUTO(group_list) ranked = { 0 };
	AUTO(bars) bars = { 0 };
	struct buf *out = tables->out;

	put_spread(out, latencies->all);
	json_text(out, ",\"kind\":", pair->name);
	json_text(out, ",\"begin\":", pair->begin);
	json_text(out, ",\"end\":", pair->end);
	key_names_text(&tables->text, pair->key);
	put_text(tables, ",\"by\":");
	put_calls(tables, ",\"slowest\":", &latencies->slowest);
	put_calls(tables, ",\"longestOpen\":", &latencies->open);
	TRY(distribution_bars(&latencies->all->numbers, &bars));
	buf_puts(out, ",\"bars\":[");
	vec_each(bar, &bars) {
		open_item(out);
		buf_printf(out, "\"from\":%.0f,\"to\":%.0f", bar->from, bar->to);
		json_unsigned(out, ",\"count\":", bar->count);
		buf_putc(out, '}');
	}
	if (pair->key->count)
		TRY(groups_rank(&latencies->groups, ORDER_TOTAL, PAGE_ROWS_MAX, &ranked));
	json_unsigned(out, "],\"keyCount\":", pair->key->count ? latencies->groups.list.count : 0);
	buf_puts(out, ",\"keys\":[");
	vec_each(group, &ranked) {
		open_item(out);
		put_spread(out, *group);
		put_key(tables, ",\"key\":", pair->key, (*group)->key);
		buf_putc(out, '}');
		TRY(output_buffer_flush_if_full(tables->output));
	}
	buf_putc(out, ']');
	return NULL;
}

struct sdt_error *html_report(const struct export_options *options, struct report *report,
			      struct output_buffer *output)
{
	AUTO(tables) tables = {
		options, output, &output->buf, { 0 }, report->coverage.header->start_ns
	};
	AUTO(group_list) ranked = { 0 };
	struct buf *out = tables.out;

	buf_puts(out, ",\"pairs\":[");
	vec_each(latencies, &report->latencies) {
		if (!report_shows(latencies))
			continue;
		open_item(out);
		TRY(put_pair(&tables, latencies));
		buf_putc(out, '}');
	}
	TRY(groups_rank(&report->counts, ORDER_COUNT, PAGE_ROWS_MAX, &ranked));
	key_names_text(&tables.text, report_hit_key(report));
	put_text(&tables, "],\"countsBy\":");
	json_unsigned(out, ",\"countsKeyCount\":", report->counts.list.count);
	buf_puts(out, ",\"counts\":[");
	vec_each(group, &ranked) {
		open_item(out);
		json_unsigned(out, "\"count\":", (*group)->count);
		put_key(&tables, ",\"key\":", report_hit_key(report), (*group)->key);
		buf_putc(out, '}');
		TRY(output_buffer_flush_if_full(output));
	}
	buf_putc(out, ']');
	return NULL;
}

static struct sdt_error *put_causes(struct tables *tables, struct breakdown *parts, bool has_waits)
{
	AUTO(causes) causes = { 0 };
	struct buf *out = tables->out;

	parts_text(&tables->text, parts, has_waits, 0);
	put_text(tables, ",\"summary\":");
	TRY(causes_find(parts, &causes));
	buf_puts(out, ",\"causes\":[");
	vec_each(cause, &causes) {
		const struct share *share = cause->greatest;

		if (cause->pair)
			buf_puts(&tables->text, cause->pair->name);
		else if (share->state == SHARE_ON_CPU)
			buf_puts(&tables->text, "self");
		else
			export_wait_name(&tables->text, share->state == SHARE_BLOCKED,
					 share->syscall);
		open_item(out);
		put_text(tables, "\"name\":");
		json_unsigned(out, ",\"total\":", cause->ns);
		buf_putc(out, '}');
	}
	buf_putc(out, ']');
	return NULL;
}

static struct sdt_error *put_why_row(struct tables *tables, struct why_row *row, bool has_waits)
{
	struct buf *out = tables->out;

	open_item(out);
	json_text(out, "\"kind\":", row->pair->name);
	put_key(tables, ",\"key\":", row->pair->key, row->key);
	json_unsigned(out, ",\"count\":", row->count);
	json_unsigned(out, ",\"failed\":", row->failed);
	json_unsigned(out, ",\"total\":", row->total_ns);
	json_unsigned(out, ",\"max\":", row->max_ns);
	TRY(put_causes(tables, &row->parts, has_waits));
	buf_putc(out, '}');
	return output_buffer_flush_if_full(tables->output);
}

static void put_blocker(struct tables *tables, const struct blocker *blocker)
{
	const struct waker *head = woken_wait_head(blocker->longest);
	const struct call *call = head->call ? head->call : head->before[0];
	struct buf *out = tables->out;

	open_item(out);
	thread_json(out, &blocker->thread);
	json_unsigned(out, ",\"waits\":", blocker->waits);
	json_unsigned(out, ",\"total\":", blocker->ns);
	if (call && blocker->thread.tid >= 0) {
		buf_printf(out, ",\"inCall\":%s,\"call\":{", head->call ? "true" : "false");
		put_call(tables, call);
		buf_putc(out, '}');
	}
	buf_putc(out, '}');
}

struct sdt_error *html_why(const struct export_options *options, struct why *why,
			   struct output_buffer *output)
{
	const struct trace_header *header = why->coverage.header;
	AUTO(tables) tables = { options, output, &output->buf, { 0 }, header->start_ns };
	struct why_table *table = &why->table;
	struct buf *out = tables.out;

	json_unsigned(out, ",\"why\":{\"rowCount\":", table->rows.count);
	buf_puts(out, ",\"rows\":[");
	for (size_t i = 0; i < MIN(table->rows.count, (size_t)PAGE_ROWS_MAX); i++)
		TRY(put_why_row(&tables, table->rows.items[i], header->has_waits));
	buf_puts(out, "],\"slowest\":[");
	vec_each(slow, &table->slowest) {
		open_item(out);
		put_call(&tables, slow->call);
		TRY(put_causes(&tables, &slow->call->parts, header->has_waits));
		buf_putc(out, '}');
	}
	breakdown_sort_blockers(&table->all);
	json_unsigned(out, "],\"blockerCount\":", table->all.blockers.count);
	buf_puts(out, ",\"blockers\":[");
	for (size_t i = 0; i < MIN(table->all.blockers.count, (size_t)BLOCKERS_SHOWN); i++)
		put_blocker(&tables, &table->all.blockers.items[i]);
	why_hints(&tables.text, why);
	put_text(&tables, "],\"hints\":");
	buf_putc(out, '}');
	return NULL;
}

static bool has_too_many_frames(const struct profile_node *node, uint64_t least)
{
	for (size_t count = 0; (node = profile_next(node, least)); count++)
		if (count == FLAME_FRAMES_MAX)
			return true;
	return false;
}

struct sdt_error *html_flame(const char *member, const struct profile_node *root,
			     struct output_buffer *output)
{
	uint64_t least = root->total / FLAME_RESOLUTION + 1;
	struct buf *out = &output->buf;

	while (has_too_many_frames(root, least))
		least *= 2;
	buf_printf(out, ",\"%s\":", member);
	json_unsigned(out, "{\"least\":", least);
	json_unsigned(out, ",\"frames\":[[0,\"all\",0,0,", root->total);
	for (const struct profile_node *node = root; (node = profile_next(node, least));) {
		json_unsigned(out, "],[", node->depth);
		json_text(out, ",", node->name->text);
		json_unsigned(out, ",", node->count);
		json_unsigned(out, ",", node->weight);
		json_unsigned(out, ",", node->total);
		TRY(output_buffer_flush_if_full(output));
	}
	buf_puts(out, "]]}");
	return NULL;
}

struct sdt_error *html_list(const char *member, const struct buf *items,
			    struct output_buffer *output)
{
	TRY(buf_check(items));
	buf_printf(&output->buf, ",\"%s\":[", member);
	buf_put(&output->buf, items->data, items->size);
	buf_putc(&output->buf, ']');
	return output_buffer_flush_if_full(output);
}
