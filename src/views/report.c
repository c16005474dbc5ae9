#include "views/report.h"

#include <inttypes.h>
#include <math.h>

#include "base/json.h"
#include "sum/numbers.h"
#include "views/print/call_text.h"
#include "views/print/render.h"
#include "views/print/rows.h"

#define HISTOGRAMS_MAX 10

/* Gives the keys that are shown, and how many are not. */
static struct sdt_error *rank_keys(const struct writer *writer, const struct node *parent,
				   enum order order, struct nodes *keys, size_t *rest)
{
	TRY(nodes_add(keys, parent, NAME_KEY));
	*rest = keys->count - MIN(keys->count, writer->top);
	return nodes_rank(keys, order, writer->top);
}

static struct sdt_error *put_counts(struct writer *writer, const struct sums *sums)
{
	const struct rows rows = { { COLUMN_HITS, COLUMN_HIT_RATE, COLUMN_SHARE },
				   .key = sums_hit_key(sums),
				   .span_ns = coverage_span_ns(&sums->coverage),
				   .hits = sums->coverage.hits };
	struct buf *out = &writer->output.buf;
	AUTO(nodes) keys = { 0 };
	size_t rest;

	TRY(rank_keys(writer, sums->sum->hits, ORDER_COUNT, &keys, &rest));
	if (!writer->json) {
		buf_putc(out, '\n');
		TRY(rows_table(writer, &rows, &keys));
		writer_rest(writer, rest);
		return NULL;
	}
	vec_each(key, &keys) {
		double hits = (double)(*key)->figures.hits,
		       seconds = (double)rows.span_ns / NS_PER_S;

		buf_puts(out, "{\"type\":\"count\",");
		key_json(out, rows.key, (*key)->name->bytes);
		json_unsigned(out, ",\"count\":", (*key)->figures.hits);
		number_json(out, "per_second", "",
			    seconds > 0 ? nearest_whole(1e6 * hits / seconds) / 1e6 : NAN);
		TRY(writer_end_object(writer));
	}
	return NULL;
}

static struct sdt_error *put_values_json(struct writer *writer, const char *argument,
					 const struct nodes *keys)
{
	struct buf *out = &writer->output.buf;

	vec_each(key, keys) {
		struct figures *figures = &(*key)->figures;

		json_text(out, "{\"type\":\"hist\",\"argument\":", argument);
		buf_putc(out, ',');
		key_json(out, (*key)->name->key, (*key)->name->bytes);
		json_unsigned(out, ",\"missing\":", figures->hits - figures->times.count);
		spread_json(out, &figures->times, "");
		TRY(histogram_json(out, &figures->times, ""));
		TRY(writer_end_object(writer));
	}
	return NULL;
}

static struct sdt_error *put_values(struct writer *writer, const struct sums *sums)
{
	const struct rows rows = { { COLUMN_COUNT, COLUMN_TOTAL, COLUMN_P50, COLUMN_P99, COLUMN_MAX,
				     COLUMN_MIN, COLUMN_MISSING },
				   .key = sums_hit_key(sums),
				   .of_values = true };
	struct buf *out = &writer->output.buf;
	AUTO(nodes) keys = { 0 };
	size_t rest;

	TRY(rank_keys(writer, sums->sum->values, writer->order, &keys, &rest));
	if (writer->json)
		return put_values_json(writer, sums->options->hist.names[0], &keys);
	writer_title(writer, sums->options->hist.names[0]);
	TRY(rows_table(writer, &rows, &keys));
	writer_rest(writer, rest);
	for (size_t i = 0; i < MIN(keys.count, (size_t)HISTOGRAMS_MAX); i++) {
		if (!keys.items[i]->figures.times.count)
			continue;
		buf_puts(out, "\n  ");
		name_text(out, keys.items[i]->name);
		buf_putc(out, '\n');
		TRY(rows_histogram(writer, &keys.items[i]->figures.times, true));
	}
	return NULL;
}

/* The begins that went longest without an end, whether or not they still ran. */
static struct sdt_error *find_open(const struct sums *sums, const struct node *pair,
				   struct slow_calls *open)
{
	const struct slow_calls *lists = pair->figures.lists;

	for (enum call_list list = LIST_RUNNING; list <= LIST_NO_END; list++)
		vec_each(slow, &lists[list])
			TRY(slow_calls_offer(open, sums->options->slowest, slow->call, slow->row));
	return NULL;
}

/* Those of the pair's calls that belong to the row. */
static void put_calls_json(struct buf *out, const char *member, const struct slow_calls *calls,
			   const struct node *row)
{
	buf_puts(out, member);
	vec_each(slow, calls) {
		if (slow->row != row && slow->row->parent != row)
			continue;
		json_open_item(out);
		call_json(out, slow->call);
		buf_putc(out, '}');
	}
	buf_putc(out, ']');
}

struct sdt_error *report_latency_json(struct buf *out, const struct sums *sums, struct node *row)
{
	const struct node *pair = row->name->kind == NAME_PAIR ? row : row->parent;
	AUTO(slow_calls) open = { 0 };

	json_text(out, "{\"type\":\"latency\",\"pair\":", row->name->pair->name);
	json_text(out, ",\"begin\":", row->name->pair->begin);
	json_text(out, ",\"end\":", row->name->pair->end);
	buf_putc(out, ',');
	name_json(out, row->name);
	figures_json(out, &row->figures);
	TRY(histogram_json(out, &row->figures.times, "_ns"));
	TRY(find_open(sums, pair, &open));
	put_calls_json(out, ",\"slowest\":[", &pair->figures.lists[LIST_SLOWEST], row);
	put_calls_json(out, ",\"open\":[", &open, row);
	return NULL;
}

/* Calls inside others of their pair count twice in the total. */
static void put_nesting(struct buf *out, const struct figures *all)
{
	if ((double)all->unnested_ns < all->times.total)
		buf_printf(out, "  these calls nest: %s in the outermost, %s of self time\n",
			   format_duration(all->unnested_ns).text,
			   format_duration(all->self_ns).text);
	else if ((double)all->self_ns < all->times.total)
		buf_printf(out, "  self time, less that of inner calls: %s\n",
			   format_duration(all->self_ns).text);
}

static struct sdt_error *put_calls(struct writer *writer, const struct trace_header *header,
				   const char *heading, const struct slow_calls *calls)
{
	AUTO(table) table = { .has_heading = true, .has_keys = true };

	if (!calls->count)
		return NULL;
	table_row(&table, (const char *[]){ heading, "at second", "tid", "arguments", NULL });
	vec_each(slow, calls) {
		const struct trace_event *begin = slow->call->begin;

		table_cell(&table, format_duration(slow->call->duration_ns).text);
		buf_printf(&table.cells, "%.6f", trace_second(header, begin->time_ns));
		table_cell(&table, "");
		if (begin->thread.tid >= 0)
			buf_signed(&table.cells, begin->thread.tid);
		table_cell(&table, begin->thread.tid < 0 ? "?" : "");
		call_arguments(&table.cells, slow->call);
		table_end_row(&table, slow->call->outcome == CALL_FAILED ? " (failed)" : "");
	}
	buf_putc(&writer->output.buf, '\n');
	return writer_table(writer, &table);
}

static void put_pair_title(struct writer *writer, const struct pair *pair)
{
	AUTO(buf) title = { 0 };

	if (pair->is_status)
		buf_puts(&title, pair->name);
	else
		buf_printf(&title, "%s to %s", pair->begin, pair->end);
	writer_title(writer, buf_text(&title));
}

static struct sdt_error *put_latencies(struct writer *writer, const struct sums *sums,
				       struct node *pair)
{
	const struct rows rows = { { COLUMN_COUNT, COLUMN_FAILED, COLUMN_GUESSED, COLUMN_TOTAL,
				     COLUMN_P50, COLUMN_P99, COLUMN_MAX, COLUMN_UNMATCHED,
				     COLUMN_SPAN_LOSS },
				   .key = pair->name->pair->key };
	struct buf *out = &writer->output.buf;
	struct figures *all = &pair->figures;
	AUTO(nodes) keys = { 0 }, shown = { 0 };
	AUTO(slow_calls) open = { 0 };
	size_t rest;

	TRY(rank_keys(writer, pair, writer->order, &keys, &rest));
	if (rows.key->count ? keys.count + rest > 1 && !writer->json : !keys.count)
		TRY(vec_push(&shown, pair));
	vec_each(key, &keys)
		TRY(vec_push(&shown, *key));
	for (size_t i = 0; writer->json && i < shown.count; i++) {
		TRY(report_latency_json(out, sums, shown.items[i]));
		TRY(writer_end_object(writer));
	}
	if (writer->json)
		return NULL;
	put_pair_title(writer, pair->name->pair);
	if (all->times.count || (rows.key->count && keys.count))
		TRY(rows_table(writer, &rows, &shown));
	else
		buf_puts(out, "  " NO_CALLS_TEXT "\n");
	writer_rest(writer, rest);
	put_nesting(out, all);
	rows_notes(writer, pair, true);
	if (all->times.count > 1) {
		buf_putc(out, '\n');
		TRY(rows_histogram(writer, &all->times, false));
	}
	TRY(put_calls(writer, sums->coverage.header, "slowest", &all->lists[LIST_SLOWEST]));
	TRY(find_open(sums, pair, &open));
	return put_calls(writer, sums->coverage.header, "open for at least", &open);
}

const char *report_emptiness(const struct sums *sums)
{
	if (sums->options->paths)
		return sums->sum->paths->first_child ? NULL : NO_CALLS_TEXT;
	if (sums->sum->hits->first_child || sums->sum->values->first_child)
		return NULL;
	node_each(pair, sums->sum->calls)
		if (pair_is_shown(pair))
			return NULL;
	if (!sums->coverage.hits)
		return "no hit is selected; 'sdt info' shows what the trace holds";
	return sums->options->latency ? NO_CALLS_TEXT
				      : "no hit that is selected has the argument of --hist";
}

struct sdt_error *report_print(struct writer *writer, const struct sums *sums)
{
	if (!writer->json)
		coverage_text(&writer->output.buf, &sums->coverage);
	if (sums->sum->hits->first_child)
		TRY(put_counts(writer, sums));
	if (sums->sum->values->first_child)
		TRY(put_values(writer, sums));
	node_each(pair, sums->sum->calls)
		if (pair_is_shown(pair))
			TRY(put_latencies(writer, sums, pair));
	if (!writer->json && report_emptiness(sums))
		buf_printf(&writer->output.buf, "\n%s\n", report_emptiness(sums));
	return output_buffer_flush(&writer->output);
}
