/* CSV, with a row for each hit or for each call. */
#include "base/units.h"
#include "export/csv_table.h"
#include "export/export.h"
#include "views/print/render.h"
#include "views/print/rows.h"

#define HIT_COLUMNS "time_ns,cpu,pid,tid,comm,probe"
#define CALL_COLUMNS                                                                               \
	"time_ns,wall_ns,wall_time,duration_ns,self_ns,on_cpu_ns,runnable_ns,blocked_ns,"          \
	"pid,tid,comm,pair,outcome,key,error,began_before,unknown_ns,queued_ns,shared_ns"

struct csv {
	struct export *export;
	struct csv_table *table;
	bool has_calls;
	struct buf *row, text;
};

static void put_id_cell(struct buf *out, int32_t id)
{
	buf_putc(out, ',');
	if (id >= 0)
		buf_signed(out, id);
}

static void put_number_cell(struct buf *out, bool is_known, uint64_t number)
{
	buf_putc(out, ',');
	if (is_known)
		buf_unsigned(out, number);
}

static void put_thread(struct buf *row, const struct trace_thread *thread)
{
	put_id_cell(row, thread->pid);
	put_id_cell(row, thread->tid);
	csv_text_cell(row, thread->comm, strlen(thread->comm));
}

/* Writes csv->text, and empties it. */
static void put_text_cell(struct csv *csv)
{
	csv_text_cell(csv->row, csv->text.data, csv->text.size);
	csv->text.size = 0;
}

/* The stack has a frame to a line, or is NULL. */
static struct sdt_error *end_row(struct csv *csv, const struct trace_event *begin,
				 const struct trace_event *end, const char *stack)
{
	for (const char *at = stack; at && *at; at++)
		buf_putc(&csv->text, *at == '\n' ? ';' : *at);
	stack = stack ? buf_text(&csv->text) : NULL;
	csv->text.size = 0;
	return csv_table_end_row(csv->table, (const struct trace_event *[]){ begin, end }, stack);
}

static struct sdt_error *put_hit(struct csv *csv, const struct trace_event *event)
{
	struct buf *row = csv->row;

	buf_unsigned(row, event->time_ns);
	put_id_cell(row, event->cpu);
	put_thread(row, &event->thread);
	csv_text_cell(row, event->hit.site->probe, strlen(event->hit.site->probe));
	return end_row(csv, event, NULL, export_stack(csv->export, &event->hit));
}

/* The time three ways: monotonic, since 1970, and as a UTC date for SQL and spreadsheets. */
static void put_times(struct csv *csv, uint64_t time_ns)
{
	const struct trace_header *header = csv->export->sums->coverage.header;
	uint64_t wall_ns = header->wall_ns + (time_ns - header->start_ns);
	time_t seconds = (time_t)(wall_ns / NS_PER_S);
	struct buf *row = csv->row;
	char date[32];
	struct tm utc;

	buf_unsigned(row, time_ns);
	put_number_cell(row, true, wall_ns);
	buf_put(row, date, strftime(date, sizeof(date), ",%FT%T.", gmtime_r(&seconds, &utc)));
	print_digits(row, wall_ns % NS_PER_S, 9);
	buf_putc(row, 'Z');
}

static void put_state_cell(struct csv *csv, const struct call *call, enum share_state state)
{
	uint64_t ns = 0;

	vec_each(share, &call->parts.shares)
		ns += share->state == state ? share->ns : 0;
	put_number_cell(csv->row,
			call_is_timed(call) && csv->export->sums->coverage.header->has_waits, ns);
}

static struct sdt_error *put_call(struct csv *csv, const struct open_call *open,
				  const struct call *call, const char *stack)
{
	static const char *const outcomes[] = {
		[CALL_WHOLE] = ",whole",	   [CALL_FAILED] = ",failed",
		[CALL_RUNNING] = ",running",	   [CALL_NO_END] = ",no_end",
		[CALL_SPANS_LOSS] = ",spans_loss", [CALL_NO_BEGIN] = ",no_begin",
	};
	struct export *export = csv->export;
	struct buf *row = csv->row;

	if (call->begin)
		put_times(csv, call->begin->time_ns);
	else
		buf_puts(row, ",,");
	put_number_cell(row, call_is_timed(call), call->duration_ns);
	put_number_cell(row, call_is_timed(call), call->self_ns);
	for (enum share_state state = SHARE_ON_CPU; state <= SHARE_BLOCKED; state++)
		put_state_cell(csv, call, state);
	put_thread(row, &(call->begin ? call->begin : call->end)->thread);
	csv_text_cell(row, call->pair->name, strlen(call->pair->name));
	buf_puts(row, call->guessed && call->outcome == CALL_WHOLE ? ",guessed"
								   : outcomes[call->outcome]);
	calls_key(open, &export->key);
	TRY(buf_check(&export->key));
	export_key_text(export, &csv->text, call->pair->key, export->key.data);
	put_text_cell(csv);
	if (call->error)
		export_text(export, &csv->text, call->error);
	put_text_cell(csv);
	buf_puts(row, call->began_before ? ",true" : ",false");
	put_state_cell(csv, call, SHARE_UNKNOWN);
	put_number_cell(row, call_is_timed(call), export_part_ns(call, &queued_part));
	put_number_cell(row, call_is_timed(call), export_part_ns(call, &shared_part));
	return end_row(csv, call->begin, call_own_end(call), stack);
}

static struct sdt_error *begin_call(void *context, struct open_call *open,
				    const struct trace_event *hit)
{
	return export_keep_stack(((struct csv *)context)->export, &open->call, hit);
}

static struct sdt_error *end_call(void *context, struct open_call *open)
{
	struct csv *csv = context;
	AUTO_FREE char *stack = export_take_stack(csv->export, &open->call);

	if (!open->call.selected)
		return NULL;
	csv->has_calls = true;
	return put_call(csv, open, export_masked_call(csv->export, &open->call), stack);
}

static struct sdt_error *csv_put(struct export *export, const struct trace_event *event)
{
	struct csv *csv = export->state;

	if (event->type == TRACE_SITE)
		return csv_table_add_site(csv->table, event->site);
	if (export->lists_calls || !export_wants(event, TRACE_HIT))
		return NULL;
	return put_hit(csv, export_masked_hit(export, event));
}

static struct sdt_error *csv_finish(struct export *export)
{
	struct csv *csv = export->state;

	if (export->lists_calls && !csv->has_calls)
		notify(export->options->calls.notifier, NOTICE_INFO, NO_CALLS_TEXT);
	TRY(buf_check(&csv->text));
	return csv_table_write(csv->table, export->output);
}

static struct sdt_error *csv_open(struct export *export)
{
	struct csv *csv = export->state;

	csv->export = export;
	TRY(csv_table_new(export->lists_calls ? CALL_COLUMNS : HIT_COLUMNS, &csv->table));
	csv->row = csv_table_row(csv->table);
	export->options->calls.wants_parts = export->lists_calls;
	if (export->lists_calls)
		export->options->also = (struct calls_consumer){ .begin = begin_call,
								 .end = end_call,
								 .context = csv };
	return NULL;
}

static void csv_close(void *state)
{
	struct csv *csv = state;

	csv_table_free(csv->table);
	buf_release(&csv->text);
}

const struct export_format csv_format = {
	.name = "csv",
	.state_size = sizeof(struct csv),
	.open = csv_open,
	.put = csv_put,
	.finish = csv_finish,
	.close = csv_close,
};
