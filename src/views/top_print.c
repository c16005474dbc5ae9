/* An interval of sdt top as text, for a screen or a pipe, and as JSON. */
#include "base/json.h"
#include "views/print/blame.h"
#include "views/print/call_text.h"
#include "views/print/parts.h"
#include "views/print/render.h"
#include "views/print/rows.h"
#include "views/top.h"
#include "views/why.h"

#define PIPE_RUNNING 5
#define RUNNING_PARTS_WIDTH 20
#define BLOCKERS_SHOWN 3

static uint64_t wall_end_ns(const struct top_interval *interval)
{
	return interval->header->wall_ns + (interval->end_ns - interval->header->start_ns);
}

static void put_count(struct buf *out, uint64_t count, const char *what)
{
	if (count)
		buf_printf(out, ", %s %s", format_count(count).text, what);
}

void top_summary(struct buf *out, const struct top_interval *interval)
{
	uint64_t calls = 0, failed = 0, untimed = 0, running = 0;
	uint64_t span_ns = interval->end_ns - interval->start_ns;
	time_t seconds = (time_t)(wall_end_ns(interval) / NS_PER_S);
	char clock[16] = "";

	vec_each(row, &interval->rows) {
		calls += (*row)->figures.times.count;
		failed += (*row)->figures.failed;
		untimed += figures_untimed(&(*row)->figures);
		running += (*row)->figures.running;
	}
	strftime(clock, sizeof(clock), "%T", localtime_r(&seconds, &(struct tm){ 0 }));
	buf_printf(out, "%s  %s lost", clock, format_count(interval->gaps.lost[LOSS_HITS]).text);
	if (interval->lost_so_far != interval->gaps.lost[LOSS_HITS])
		buf_printf(out, " (%s in all)", format_count(interval->lost_so_far).text);
	buf_puts(out, interval->gaps.pauses ? " and a pause" : "");
	gaps_text(out, &interval->gaps, interval->header->has_waits);
	buf_printf(out, ", %s hits/s, %s calls/s", format_rate(interval->hits, span_ns).text,
		   format_rate(calls, span_ns).text);
	put_count(out, failed, "failed");
	put_count(out, untimed, "not timed");
	buf_printf(out, ", %s running%s", format_count(running).text,
		   interval->misses_earlier ? " (calls begun earlier cannot be seen)" : "");
}

void top_name(struct buf *out, const struct node *row)
{
	const struct name *name = row->name;
	bool has_key = name->kind != NAME_KEY || name->key->count;

	if (name->kind == NAME_THREAD)
		buf_puts(out, "in no call: ");
	else if (!name->pair || !has_key || name->kind == NAME_REST) {
		put_escaped(out, name->pair ? name->pair->name : row->parent->name->bytes);
		buf_puts(out, has_key ? " " : "");
	}
	name_text(out, name);
}

static void put_name(struct buf *out, const struct node *row, const struct rows *rows)
{
	(void)rows;
	top_name(out, row);
}

struct sdt_error *top_table(struct writer *writer, const struct top_interval *interval,
			    size_t first, size_t count)
{
	const struct rows rows = { { COLUMN_CALL_RATE, COLUMN_FAILED, COLUMN_GUESSED, COLUMN_P50,
				     COLUMN_P99, COLUMN_MAX, COLUMN_RUN, COLUMN_PARTS, COLUMN_HOT },
				   .heading = "key",
				   .name = put_name,
				   .has_waits = interval->header->has_waits,
				   .span_ns = interval->end_ns - interval->start_ns };

	return rows_table(
		writer, &rows,
		&(struct nodes){ count ? interval->rows.items + first : NULL, count, count });
}

static void put_running(struct table *table, const struct slow_call *slow, bool has_waits)
{
	const struct call *call = slow->call;
	const struct woken_wait *wait = call->longest_wait;

	buf_printf(&table->cells, "%s%s", call->began_before ? ">" : "",
		   format_duration(call->duration_ns).text);
	table_tighten(table);
	table_cell(table, "");
	buf_signed(&table->cells, call->begin->thread.tid);
	table_cell(table, "");
	if (wait && wait->goes_on && wait->waker_count)
		buf_printf(&table->cells, "%d%s", woken_wait_head(wait)->thread.tid,
			   woken_wait_head(wait)->how == BLAME_MAY_HOLD ? "?" : "");
	table_cell(table, table->cells.size > table->start ? "" : "-");
	parts_text(&table->cells, &call->parts.shares, has_waits, RUNNING_PARTS_WIDTH);
	table_cell(table, "");
	call_brief_arguments(&table->cells, call, "", false);
	if (table->cells.size == table->start)
		pair_words(&table->cells, call->pair);
	table_end_row(table, "");
}

struct sdt_error *top_troubles(struct writer *writer, const struct top_interval *interval,
			       size_t most)
{
	AUTO(table) table = { .has_heading = true, .left = 1 << 3 };
	struct breakdown blame = interval->sum->calls->figures.parts;
	uint64_t least_ns = (interval->end_ns - interval->start_ns) / 100;

	node_each(pair, interval->sum->calls)
		if (pair->first_child)
			advice_lines(&writer->output.buf, pair->name->pair, pair->name->pair->name);
	table_row(&table,
		  (const char *[]){ "running", "tid", "behind", "time goes to", "call", NULL });
	for (size_t i = 0; i < MIN(interval->running.count, most); i++)
		put_running(&table, &interval->running.items[i], interval->header->has_waits);
	if (interval->running.count)
		TRY(writer_table(writer, &table));
	while (blame.blockers.count > BLOCKERS_SHOWN ||
	       (blame.blockers.count &&
		blame.blockers.items[blame.blockers.count - 1].ns < least_ns))
		blame.blockers.count--;
	buf_puts(&writer->output.buf, blame.blockers.count ? "BLOCKERS\n" : "");
	blocker_lines(writer, &blame, BLOCKERS_SHOWN, 1);
	return NULL;
}

/* Without a row, it tells only of the interval. */
static struct sdt_error *put_object(struct writer *writer, const struct top_interval *interval,
				    struct node *row)
{
	const struct name *name = row ? row->name : &(struct name){ .kind = NAME_TEXT };
	bool is_probe = row && !name->pair && name->kind != NAME_THREAD;
	struct buf *out = &writer->output.buf;

	json_unsigned(out, "{\"time_ns\":", interval->end_ns);
	json_unsigned(out, ",\"wall_ns\":", wall_end_ns(interval));
	json_unsigned(out, ",\"interval_ns\":", interval->end_ns - interval->start_ns);
	json_text(out, is_probe ? ",\"probe\":" : ",\"pair\":",
		  is_probe     ? row->parent->name->bytes
		  : name->pair ? name->pair->name
			       : NULL);
	buf_putc(out, ',');
	if (name->key && name->key->count)
		key_json(out, name->key, name->bytes);
	else
		buf_puts(out, name->kind == NAME_REST ? "\"key\":null,\"other_keys\":true"
						      : "\"key\":null");
	if (!name->pair) {
		json_unsigned(out, ",\"count\":", is_probe ? row->figures.hits : 0);
		buf_puts(
			out,
			",\"failed\":0,\"guessed\":0,\"running\":0,\"untimed\":0,\"total_ns\":null,"
			"\"p50_ns\":null,\"p99_ns\":null,\"max_ns\":null,\"parts\":[]");
	}
	if (row && !is_probe)
		TRY(why_row_json(out, interval->header, row));
	if (row && row->figures.running)
		json_unsigned(out, ",\"longest_running_ns\":", row->mark);
	json_unsigned(out, ",\"lost\":", interval->gaps.lost[LOSS_HITS]);
	buf_puts(out, interval->gaps.pauses ? ",\"paused\":true" : "");
	return writer_end_object(writer);
}

struct sdt_error *top_print(struct writer *writer, struct top_interval *interval)
{
	size_t shown = MIN(interval->rows.count, writer->top);
	struct buf *out = &writer->output.buf;

	if (writer->json) {
		vec_each(row, &interval->rows)
			TRY(put_object(writer, interval, *row));
		/* A loss is told also if nothing else came. */
		if (!shown && interval->gaps.losses)
			TRY(put_object(writer, interval, NULL));
		return output_buffer_flush(&writer->output);
	}
	top_summary(out, interval);
	buf_putc(out, '\n');
	if (shown)
		TRY(top_table(writer, interval, 0, shown));
	if (interval->rows.count > shown)
		buf_printf(out, "... and %zu more keys; --json has all\n",
			   interval->rows.count - shown);
	intmap_release(&writer->told); /* each interval is read by itself */
	TRY(top_troubles(writer, interval, PIPE_RUNNING));
	buf_putc(out, '\n');
	return output_buffer_flush(&writer->output);
}
