/* CSV, with a row for each hit or for each call. */
#include "base/units.h"
#include "export/csv_table.h"
#include "export/export.h"
#include "views/print/render.h"

#define HIT_COLUMNS "time_ns,cpu,pid,tid,comm,probe"
#define CALL_COLUMNS                                                                               \
	"time_ns,wall_ns,wall_time,duration_ns,self_ns,on_cpu_ns,runnable_ns,blocked_ns,"          \
	"pid,tid,comm,pair,outcome,key"

struct csv {
	const struct export_options *options;
	struct output_buffer *output;
	const struct trace_header *header;
	struct csv_table *table;
	struct calls *calls; /* NULL if the rows are hits */
	bool has_calls;
	struct buf *row, text, key;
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

/* NULL if the hit has none. */
static const char *stack_text(struct csv *csv, const struct trace_hit *hit)
{
	if (!hit->stack)
		return NULL;
	csv->key.size = 0;
	export_stack_names(&csv->key, hit->stack, ';');
	return buf_text(&csv->key);
}

static struct sdt_error *put_hit(struct csv *csv, const struct trace_event *event)
{
	struct buf *row = csv->row;

	buf_unsigned(row, event->time_ns);
	put_id_cell(row, event->cpu);
	put_thread(row, &event->thread);
	csv_text_cell(row, event->hit.site->probe, strlen(event->hit.site->probe));
	return csv_table_end_row(csv->table, (const struct trace_event *[]){ event, NULL },
				 stack_text(csv, &event->hit));
}

/* The time three ways: monotonic, since 1970, and as a UTC date for SQL and spreadsheets. */
static void put_times(struct csv *csv, uint64_t time_ns)
{
	uint64_t wall_ns = csv->header->wall_ns + (time_ns - csv->header->start_ns);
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

static void put_durations(struct csv *csv, const struct call *call)
{
	uint64_t states[SHARE_BLOCKED + 1] = { 0 };

	put_number_cell(csv->row, call_is_timed(call), call->duration_ns);
	put_number_cell(csv->row, call_is_timed(call), call->self_ns);
	vec_each(share, &call->parts.shares)
		states[share->state] += share->ns;
	for (enum share_state state = SHARE_ON_CPU; state <= SHARE_BLOCKED; state++)
		put_number_cell(csv->row, call_is_timed(call) && csv->header->has_waits,
				states[state]);
}

static struct sdt_error *put_call(struct csv *csv, const struct call *call)
{
	static const char *const outcomes[] = {
		[CALL_WHOLE] = ",whole",	   [CALL_FAILED] = ",failed",
		[CALL_SPANS_LOSS] = ",spans_loss", [CALL_NO_END] = ",no_end",
		[CALL_NO_BEGIN] = ",no_begin",
	};
	struct buf *row = csv->row;

	csv->has_calls = true;
	if (call->begin)
		put_times(csv, call->begin->time_ns);
	else
		buf_puts(row, ",,");
	put_durations(csv, call);
	put_thread(row, &(call->begin ? call->begin : call->end)->thread);
	csv_text_cell(row, call->pair->name, strlen(call->pair->name));
	buf_puts(row, call->guessed && call->outcome == CALL_WHOLE ? ",guessed"
								   : outcomes[call->outcome]);
	csv->text.size = 0;
	call_key(call, &csv->key);
	TRY(buf_check(&csv->key));
	export_key_text(&csv->text, csv->options, call->pair->key, csv->key.data);
	csv_text_cell(row, csv->text.data, csv->text.size);
	return csv_table_end_row(csv->table,
				 (const struct trace_event *[]){ call->begin, call_own_end(call) },
				 call->user);
}

/* A call does not keep the stack of its begin, so it waits in the call's `user`. */
static struct sdt_error *begin_call(void *context, struct call *call, const struct trace_event *hit)
{
	const char *stack = stack_text(context, &hit->hit);

	if (stack)
		TRY_ALLOC(call->user = strdup(stack));
	return NULL;
}

static void drop_stack(struct call *call)
{
	free(TAKE(call->user));
}

static struct sdt_error *end_call(void *context, struct call *call)
{
	struct csv *csv = context;

	if (call->selected) {
		struct call masked = export_masked_call(csv->options, call);

		TRY(put_call(csv, &masked));
	}
	drop_stack(call);
	return NULL;
}

static struct sdt_error *csv_put(void *exporter, const struct trace_event *event)
{
	struct csv *csv = exporter;

	if (event->type == TRACE_HEADER)
		csv->header = event->header;
	if (event->type == TRACE_SITE)
		TRY(csv_table_add_site(csv->table, event->site));
	if (csv->calls)
		return calls_put(csv->calls, event);
	return export_wants(event) ? put_hit(csv, export_masked_hit(csv->options, event)) : NULL;
}

static struct sdt_error *csv_finish(void *exporter)
{
	struct csv *csv = exporter;

	if (csv->calls) {
		TRY(key_check(&csv->options->report->calls.by, "--by"));
		TRY(calls_finish(csv->calls));
		if (!csv->has_calls)
			notify(csv->options->report->calls.notifier, NOTICE_INFO, NO_CALLS_TEXT);
	}
	TRY(buf_check(&csv->text));
	TRY(buf_check(&csv->key));
	return csv_table_write(csv->table, csv->output);
}

static struct sdt_error *csv_open(const struct export_options *options,
				  struct output_buffer *output, void **exporter)
{
	struct calls_consumer consumer = { .begin = begin_call,
					   .end = end_call,
					   .discard = drop_stack };
	struct csv *csv = calloc(1, sizeof(*csv));

	TRY_ALLOC(*exporter = consumer.context = csv);
	*csv = (struct csv){ .options = options, .output = output };
	TRY(csv_table_new(options->calls ? CALL_COLUMNS : HIT_COLUMNS, &csv->table));
	csv->row = csv_table_row(csv->table);
	options->report->calls.wants_parts = true;
	return options->calls ? calls_new(&options->report->calls, consumer, &csv->calls) : NULL;
}

static void csv_close(void *exporter)
{
	struct csv *csv = exporter;

	if (csv->calls)
		calls_free(csv->calls);
	csv_table_free(csv->table);
	buf_release(&csv->text);
	buf_release(&csv->key);
	free(csv);
}

const struct export_format csv_format = {
	.name = "csv",
	.open = csv_open,
	.put = csv_put,
	.finish = csv_finish,
	.close = csv_close,
};
