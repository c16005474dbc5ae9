#include "views/why.h"

#include "base/json.h"
#include "views/print/blame.h"
#include "views/print/call_text.h"
#include "views/print/explain.h"
#include "views/print/parts.h"
#include "views/print/render.h"
#include "views/print/rows.h"

#define BLOCKERS_SHOWN 5
#define ERRORS_SHOWN 5
#define HOT_ROWS_SHOWN 5
#define HOT_SHOWN 4

/* A pair that is only a part of others is worth a word if its hits do not pair. */
static bool has_notes(const struct sum *sum, const struct node *pair)
{
	AUTO(buf) advice = { 0 };

	pair_advice(&advice, pair->name->pair);
	return pair->first_child &&
	       (advice.size || (figures_untimed(&pair->figures) && !sum_is_part(sum, pair)));
}

/* Whether its rows are only a few calls of a part whose parents were not seen, as at the start. */
static bool is_stray(const struct sum *sum, const struct node *pair, const struct nodes *rows)
{
	double listed_ns = 0;

	vec_each(row, rows)
		listed_ns += (*row)->figures.times.total + (double)(*row)->figures.running_ns;
	return sum_is_part(sum, pair) && listed_ns < pair->figures.times.total / 100;
}

/* Adds the keys that have enough samples to `sampled`. */
static struct sdt_error *put_table(struct writer *writer, const struct sums *sums,
				   const struct node *pair, struct nodes *sampled)
{
	const struct rows rows = { { COLUMN_CALLS, COLUMN_FAILED, COLUMN_GUESSED, COLUMN_RUNNING,
				     COLUMN_TOTAL, COLUMN_P50, COLUMN_MAX, COLUMN_HELPERS,
				     COLUMN_PARTS },
				   .key = pair->name->pair->key,
				   .has_waits = sums->coverage.header->has_waits };
	AUTO(nodes) keys = { 0 };
	size_t count;

	TRY(sum_rows(sums->sum, pair, &keys));
	count = is_stray(sums->sum, pair, &keys) ? 0 : keys.count;
	if (!count && !has_notes(sums->sum, pair))
		return NULL;
	vec_each(key, &keys)
		if (hot_tells(&(*key)->figures.parts))
			TRY(vec_push(sampled, *key));
	TRY(nodes_rank(&keys, ORDER_BUSY, writer->top));
	writer_title(writer, pair->name->pair->name);
	if (count) {
		TRY(rows_table(writer, &rows, &keys));
		writer_rest(writer, count - keys.count);
	}
	rows_notes(writer, pair, false);
	return NULL;
}

/* Notes that the call was explained. */
static struct sdt_error *explain(struct writer *writer, const struct sums *sums,
				 const struct call *call)
{
	TRY(intmap_put(&writer->told, ~call->id, writer));
	return explain_call(writer, sums->coverage.header, call);
}

static struct sdt_error *put_calls(struct writer *writer, const struct sums *sums,
				   enum call_list list, const char *title)
{
	AUTO(slow_calls) calls = { 0 };

	TRY(sum_longest(sums->sum, list, sums->options->slowest, &calls));
	if (calls.count)
		writer_title(writer, title);
	vec_each(slow, &calls)
		TRY(explain(writer, sums, slow->call));
	return NULL;
}

static const struct call *slowest_of(const struct figures *figures)
{
	const struct slow_calls *calls = &figures->lists[LIST_SLOWEST];

	return calls->count ? calls->items->call : NULL;
}

static struct sdt_error *put_errors(struct writer *writer, const struct sums *sums)
{
	AUTO(nodes) errors = { 0 };
	size_t count;

	node_each(pair, sums->sum->calls)
		if (!sum_is_part(sums->sum, pair))
			TRY(nodes_add(&errors, pair, NAME_ERROR));
	count = errors.count;
	TRY(nodes_rank(&errors, ORDER_COUNT, writer->top));
	if (count)
		writer_title(writer, "failed calls, by their error");
	vec_each(error, &errors) {
		const struct figures *figures = &(*error)->figures;
		struct buf *out = writer_open_line(writer, 0);

		buf_printf(out, "%*s  ", TIME_WIDTH, format_count(figures->hits).text);
		name_text(out, (*error)->name);
		buf_puts(out, figures->hits > 1 ? ", such as " : ", in ");
		call_words(out, slowest_of(figures));
		writer_close_line(writer);
	}
	writer_rest(writer, count - errors.count);
	return NULL;
}

/* A failure after a long wait, as a deadlock is, may be short beside the slowest calls. */
static struct sdt_error *put_blocked_failures(struct writer *writer, const struct sums *sums)
{
	const char *title = "failed calls that were held up";
	size_t left = MIN(sums->options->slowest, (size_t)ERRORS_SHOWN);

	node_each(pair, sums->sum->calls) {
		node_each(error, pair) {
			const struct call *call = error->name->kind == NAME_ERROR
							  ? slowest_of(&error->figures)
							  : NULL;
			const struct woken_wait *wait = call ? call->longest_wait : NULL;

			if (!left || !wait || !wait->waker_count ||
			    wait->wakers->how == BLAME_WOKE || sum_is_part(sums->sum, pair) ||
			    intmap_get(&writer->told, ~call->id))
				continue;
			if (title)
				writer_title(writer, TAKE(title));
			TRY(explain(writer, sums, call));
			left--;
		}
	}
	return NULL;
}

static int by_samples(const void *left, const void *right)
{
	const struct node *a = *(struct node *const *)left, *b = *(struct node *const *)right;

	return a->mark != b->mark ? (a->mark < b->mark ? 1 : -1)
				  : (a->id > b->id) - (a->id < b->id);
}

/* The keys and the threads with the most samples. */
static struct sdt_error *put_hot(struct writer *writer, const struct sums *sums, struct nodes *rows)
{
	struct buf *out = &writer->output.buf;

	node_each(thread, sums->sum->threads)
		if (hot_tells(&thread->figures.parts))
			TRY(vec_push(rows, thread));
	if (!rows->count)
		return NULL;
	vec_each(row, rows)
		(*row)->mark = hot_samples(&(*row)->figures.parts);
	qsort(rows->items, rows->count, sizeof(*rows->items), by_samples);
	writer_title(writer, "hot functions, by samples on the CPU");
	for (size_t i = 0; i < MIN(rows->count, MIN(writer->top, (size_t)HOT_ROWS_SHOWN)); i++) {
		const struct name *name = rows->items[i]->name;

		buf_printf(writer_open_line(writer, 0), "%*s  ", TIME_WIDTH,
			   format_count(rows->items[i]->mark).text);
		if (name->pair)
			pair_words(out, name->pair);
		buf_puts(out, !name->pair ? "in no call: " : name->key->count ? ": " : "");
		name_text(out, name);
		writer_close_line(writer);
		hot_text(writer_open_line(writer, DETAIL_INDENT), &rows->items[i]->figures.parts,
			 HOT_SHOWN);
		writer_close_line(writer);
	}
	return NULL;
}

/* Addresses lie in this range, and counts and ids seldom do. */
static bool looks_like_pointer(const struct argument *argument, const struct value *value)
{
	return value->state == VALUE_PRESENT &&
	       value_type_size(argument->type) == sizeof(uint64_t) &&
	       !value_type_is_float(argument->type) && value->u >> 44 && !(value->u >> 48) &&
	       strncmp(argument->name, "arg", strlen("arg")) == 0;
}

static void suggest_key(struct buf *out, const struct call *call)
{
	const struct trace_hit *begin = &call->begin->hit;
	const struct trace_site *site = begin->site;

	for (uint8_t i = 0; i < site->argument_count; i++) {
		if (site->arguments[i].type != TYPE_STR)
			continue;
		buf_puts(out, "To tell the calls apart, add --by ");
		put_escaped(out, site->arguments[i].name);
		buf_puts(out, " --normalize.\n");
		return;
	}
	for (uint8_t i = 0; i < site->argument_count; i++) {
		if (!looks_like_pointer(&site->arguments[i], &begin->values[i]))
			continue;
		buf_printf(out, "If arg%u points to a text, record again with one more spec: -e '",
			   site->positions[i]);
		put_escaped(out, site->probe);
		buf_putc(out, '(');
		for (uint8_t before = 0; before < site->positions[i]; before++)
			buf_printf(out, "arg%u,", before);
		buf_puts(out, "text:str)'.\n");
		return;
	}
}

void why_hints(struct buf *out, const struct sums *sums)
{
	const struct trace_header *header = sums->coverage.header;
	const struct figures *greatest = NULL;
	uint64_t on_cpu_ns = 0;

	node_each(pair, sums->sum->calls)
		if (!sum_is_part(sums->sum, pair) &&
		    pair->figures.times.total > (greatest ? greatest->times.total : 0))
			greatest = &pair->figures;
	if (coverage_misses_earlier(&sums->coverage))
		buf_puts(out, "Calls that began before the recording cannot be seen.\n");
	if (!greatest)
		return;
	if (slowest_of(greatest) && !slowest_of(greatest)->pair->key->count)
		suggest_key(out, slowest_of(greatest));
	if (sums->coverage.has_stacks)
		buf_puts(out, "For the stacks of the hits, see 'sdt show' or 'sdt export -o "
			      "sdt.html'.\n");
	if ((double)greatest->unnested_ns < greatest->times.total * 2 / 3)
		buf_puts(out,
			 "These calls lie inside each other: 'sdt report --tree' shows how.\n");
	vec_each(share, &greatest->parts.shares)
		on_cpu_ns += share->state == SHARE_ON_CPU ? share->ns : 0;
	if (!header->has_waits)
		buf_puts(out, "To tell waiting from work, and to see who woke whom, record with "
			      "--off-cpu.\n");
	else if (!header->sample_hz && (double)on_cpu_ns > greatest->times.total / 2)
		buf_puts(out, "To see which functions use the CPU, record with --on-cpu.\n");
}

static struct sdt_error *put_text(struct writer *writer, const struct sums *sums)
{
	const struct sums_options *options = sums->options;
	const struct breakdown *blame = &sums->sum->calls->figures.parts;
	AUTO(nodes) pairs = { 0 }, sampled = { 0 };
	struct buf *out = &writer->output.buf;
	AUTO(buf) hints = { 0 };

	coverage_text(out, &sums->coverage);
	TRY(nodes_add(&pairs, sums->sum->calls, NAME_PAIR));
	TRY(nodes_rank(&pairs, ORDER_BUSY, SIZE_MAX));
	vec_each(pair, &pairs)
		TRY(put_table(writer, sums, *pair, &sampled));
	if (!sum_has_calls(sums->sum) && options->calls.slower_than_ns)
		buf_printf(out, "\nno call is selected that took over %s\n",
			   format_duration(options->calls.slower_than_ns).text);
	else if (!sum_has_calls(sums->sum))
		buf_puts(out, "\n" NO_CALLS_TEXT "\n");
	TRY(put_calls(writer, sums, LIST_SLOWEST, "slowest calls"));
	TRY(put_calls(writer, sums, LIST_RUNNING, "calls that were still running at the end"));
	TRY(put_calls(writer, sums, LIST_NO_END, "calls without an end, open for at least"));
	TRY(put_blocked_failures(writer, sums));
	TRY(put_errors(writer, sums));
	TRY(put_hot(writer, sums, &sampled));
	if (blame->blockers.count)
		writer_title(writer, "blockers, by the time that others waited for them");
	blocker_lines(writer, blame, BLOCKERS_SHOWN, 1);
	why_hints(&hints, sums);
	buf_printf(out, "%s%s", hints.size ? "\n" : "", buf_text(&hints));
	return buf_check(&hints);
}

struct sdt_error *why_row_json(struct buf *out, const struct trace_header *header, struct node *row)
{
	struct figures *figures = &row->figures;

	if (row->name->kind == NAME_THREAD) {
		buf_putc(out, ',');
		thread_json(out, name_thread(row->name));
		return hot_json(out, &figures->parts);
	}
	figures_json(out, figures);
	TRY(parts_json(out, &figures->parts, header));
	if (header->has_waits || figures->parts.blockers.count)
		blockers_json(out, &figures->parts);
	node_each(error, row) {
		buf_puts(out,
			 error == row->first_child ? ",\"errors\":[{\"error\":" : ",{\"error\":");
		escape_json(out, error->name->bytes, error->name->size);
		json_unsigned(out, ",\"count\":", error->figures.hits);
		buf_puts(out, error->next ? "}" : "}]");
	}
	return explain_json(out, header, "open", &figures->lists[LIST_RUNNING]);
}

static struct sdt_error *put_json(struct writer *writer, const struct sums *sums)
{
	const struct trace_header *header = sums->coverage.header;
	struct buf *out = &writer->output.buf;
	AUTO(nodes) rows = { 0 }, threads = { 0 };

	node_each(pair, sums->sum->calls)
		TRY(sum_rows(sums->sum, pair, &rows));
	TRY(nodes_rank(&rows, ORDER_BUSY, writer->top));
	vec_each(row, &rows) {
		json_text(out, "{\"type\":\"why\",\"pair\":", (*row)->name->pair->name);
		buf_putc(out, ',');
		name_json(out, (*row)->name);
		TRY(why_row_json(out, header, *row));
		TRY(explain_json(out, header, "slowest", &(*row)->figures.lists[LIST_SLOWEST]));
		TRY(writer_end_object(writer));
	}
	TRY(nodes_add(&threads, sums->sum->threads, NAME_THREAD));
	TRY(nodes_rank(&threads, ORDER_COUNT, writer->top));
	vec_each(thread, &threads) {
		buf_puts(out, "{\"type\":\"thread\"");
		TRY(why_row_json(out, header, *thread));
		TRY(writer_end_object(writer));
	}
	return NULL;
}

struct sdt_error *why_print(struct writer *writer, const struct sums *sums)
{
	TRY(writer->json ? put_json(writer, sums) : put_text(writer, sums));
	return output_buffer_flush(&writer->output);
}
