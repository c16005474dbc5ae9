/* Turns the input into events for each analysis and export. No hit or time may go uncounted. */
#include "base/cursor.h"
#include "calls/key/normalize.h"
#include "export/export.h"
#include "record/keep/slow_filter.h"
#include "views/print/parts.h"
#include "views/report.h"
#include "views/why.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define SITE(number, word, ...)                                                                    \
	{                                                                                          \
		.id = (number), .provider = "p", .name = (word), .probe = "p:" word,               \
		.arguments = { __VA_ARGS__ }, .positions = { 0, 1 }, .argument_count = 2           \
	}

static const struct trace_site sites[] = {
	SITE(0, "a_start", { "text", TYPE_STR, NULL }, { "id", TYPE_U8, NULL }),
	SITE(1, "a_done", { "id", TYPE_S64, NULL }, { "text", TYPE_STR, NULL }),
	SITE(2, "b_begin", { "arg0", TYPE_BYTES, NULL }, { "id", TYPE_F64, NULL }),
	SITE(3, "b_end", { "arg0", TYPE_STR, NULL }, { "id", TYPE_PTR, NULL }),
};

#define PAIRS_MAX 2
#define PAIR_VARIANTS 12

static struct trace_pair pairs[PAIRS_MAX];

/* A pair with a failing end, and one that follows a status. Gives how many to declare. */
static size_t choose_pairs(size_t variant)
{
	struct trace_pair *plain = &pairs[0], *status = &pairs[1];

	*plain = *status = pair_empty();
	plain->name = "p:b";
	plain->begin = "b_begin";
	plain->ends = plain->failing_ends = status->ends = status->failing_ends = "b_end";
	status->id = 1;
	status->name = "p:status";
	status->begin = "a_start";
	status->key = "text";
	status->normalize = true;
	status->done = "a_done";
	status->undone_name = "p:undone";
	if (variant / 3 & 1) {
		plain->until = "a_done";
		plain->error = "arg0";
		plain->holder = status->serves = status->transaction = "id";
		plain->hint = "\033";
		status->context = "text";
	}
	plain->recursive = variant / 3 & 2;
	return variant % 3;
}

static void check(struct sdt_error *error)
{
	if (error)
		abort();
}

static struct value take_value(struct cursor *input, enum value_type type)
{
	uint8_t shape = cursor_u8(input);
	struct value value = { 0 };

	if (shape == 0xff)
		return (struct value){ .state = VALUE_UNAVAILABLE, .reason = "why" };
	if (!value_type_is_buffer(type))
		return (struct value){ .u = shape < 0x80 ? shape : cursor_u64(input) };
	value.size = shape % 64;
	value.truncated = shape & 0x80;
	value.bytes = cursor_bytes(input, value.size);
	return value.bytes ? value : (struct value){ .state = VALUE_NULL };
}

static struct trace_thread thread_of(uint8_t bits)
{
	return (struct trace_thread){ (bits >> 2 & 3) - 1, (bits >> 4 & 3) - 1, "t" };
}

static void take_other(struct cursor *input, uint8_t choice, struct trace_event *event)
{
	static const enum trace_event_type types[] = {
		TRACE_LOST,    TRACE_EXIT, TRACE_WAIT,	 TRACE_THREAD_END,
		TRACE_OMITTED, TRACE_EXEC, TRACE_SAMPLE,
	};
	static const struct trace_frame frame = { .function = "\033f" };
	static const struct trace_stack stack = { &frame, 1, NULL };
	uint8_t more = cursor_u8(input);

	event->type = types[choice % ARRAY_SIZE(types)];
	if (event->type == TRACE_LOST)
		event->loss = (struct trace_loss){ more & 1 ? LOSS_HITS : LOSS_PROCESS_EVENTS, 1,
						   event->time_ns + more, "why" };
	else if (event->type == TRACE_EXIT)
		event->exit = (struct trace_exit){ more % 3, 9 };
	else if (event->type == TRACE_SAMPLE)
		event->sample = (struct trace_sample){ &stack, more, more & 1 };
	else if (event->type == TRACE_EXEC)
		event->exec_path = NULL;
	else if (event->type == TRACE_OMITTED)
		event->omitted = (struct trace_omitted){ pairs[1].name, 5, 1, more };
	else if (event->type == TRACE_WAIT)
		event->wait = (struct trace_wait){ more & 1   ? WAIT_BLOCKED
						   : more & 2 ? WAIT_UNKNOWN
							      : WAIT_RUNNABLE,
						   event->time_ns - cursor_u8(input),
						   more & 2 ? "\033read" : NULL, thread_of(more),
						   .goes_on = more & 4 };
}

static void take_event(struct cursor *input, struct trace_event *event, struct value *values)
{
	uint8_t choice = cursor_u8(input), step = cursor_u8(input);
	const struct trace_site *site = &sites[choice % ARRAY_SIZE(sites)];

	/* Time may also go back, and wrap. */
	event->time_ns += step == 0xff	? cursor_u64(input)
			  : step < 0xf0 ? step
					: (uint64_t)step << 16;
	event->thread = thread_of(choice);
	event->type = TRACE_HIT;
	if (choice >= 0xc0) {
		take_other(input, cursor_u8(input), event);
		return;
	}
	for (uint8_t i = 0; i < site->argument_count; i++)
		values[i] = take_value(input, site->arguments[i].type);
	event->hit = (struct trace_hit){ site, values, NULL, step % 4 * 6000U };
}

static void feed(struct cursor input, size_t variant, struct trace_sink sink)
{
	static const struct trace_header header = { .command_line = "sdt record -- app secret",
						    .secret_words = "PASSWORD",
						    .start_ns = 10,
						    .has_waits = true };
	struct trace_event event = { .type = TRACE_HEADER, .header = &header };
	size_t pair_count = choose_pairs(variant);
	struct value values[2];

	check(sink.put(sink.context, &event));
	for (size_t i = 0; i < ARRAY_SIZE(sites); i++)
		check(sink.put(sink.context,
			       &(struct trace_event){ .type = TRACE_SITE, .site = &sites[i] }));
	for (size_t i = 0; i < pair_count; i++)
		check(sink.put(sink.context,
			       &(struct trace_event){ .type = TRACE_PAIR, .pair = &pairs[i] }));
	while (input.left) {
		take_event(&input, &event, values);
		check(sink.put(sink.context, &event));
	}
}

/* No text format may carry an escape sequence. The context is set for a binary one. */
static struct sdt_error *inspect(void *context, const char *bytes, size_t size)
{
	if (!context && memchr(bytes, '\033', size))
		abort();
	return NULL;
}

static void run_view(struct sums_options *options, struct cursor input, size_t variant,
		     struct sdt_error *(*print)(struct writer *writer, const struct sums *sums))
{
	AUTO(writer) writer = {
		.output.take = inspect, .json = input.left & 4, .top = 3, .width = 70
	};
	AUTO_PTR(sums) sums = NULL;
	uint64_t hits = 0;

	options->paths = print == call_tree_print;
	options->percentiles = !options->paths;
	options->calls.wants_parts = print == why_print;
	options->detail = DETAIL_KEYS;
	writer.order = print == report_print ? ORDER_P99 : ORDER_TOTAL;
	check(key_parse(&options->hist, "id"));
	check(sums_new(options, &sums));
	feed(input, variant, (struct trace_sink){ sums_put, NULL, sums });
	check(sums_finish(sums));
	node_each(pair, sums->sum->calls) {
		const struct figures *all = &pair->figures;

		hits += 2 * all->times.count + figures_unmatched(all);
		if (options->calls.wants_parts && all->times.total < 0x1p53 &&
		    (double)shares_total_ns(&all->parts.shares) != all->times.total)
			abort();
	}
	/* A call that spans a loss has one hit or two. */
	if (!variant && !sums->coverage.gaps.losses && hits != sums->coverage.hits)
		abort();
	check(print(&writer, sums));
}

/* The whole input, as the value of --since and as a text for --normalize. */
static void run_texts(const char *text, size_t size)
{
	const struct trace_header header = { .wall_ns = 1 };
	AUTO_FREE char *typed = strndup(text, size);
	AUTO(buf) key = { 0 };
	struct time_range range;
	struct moment moment;
	AUTO_PTR(sdt_error) error = moment_parse(typed, &moment);

	if (!error)
		error_free(time_range_between(&moment, &moment,
					      &(struct trace_event){ .header = &header }, &range));
	normalize_text(&key, text, size, size & 1);
	if (key.size > size)
		abort();
}

static void run_export(const struct export_format *format, struct sums_options *options,
		       struct cursor input)
{
	AUTO(output_buffer) output = { .take = inspect,
				       .context = format->is_binary ? options : NULL };
	AUTO(export) export = { .format = format,
				.options = options,
				.output = &output,
				.weight = 1 << input.left % 3,
				.lists_calls = input.left & 1,
				.masks_literals = input.left & 2,
				.selection = "" };

	check(export_open(&export));
	feed(input, input.left % PAIR_VARIANTS,
	     (struct trace_sink){ .put = export_put, .context = &export });
	check(export_finish(&export));
}

static struct sdt_error *take_kept(void *context, const struct trace_event *event)
{
	(void)context, (void)event;
	return NULL;
}

static void take_slow(void *context, const struct call *call)
{
	if (call->duration_ns <= *(const uint64_t *)context)
		abort();
}

static void take_notice(void *context, enum notice_level level, const char *text)
{
	(void)context, (void)level, (void)text;
}

static void run_slow_filter(struct cursor input, uint8_t choice)
{
	const struct notifier notifier = { take_notice, NULL };
	struct slow_filter_options options = {
		300,	   choice & 0x20 ? 200 : 0, choice & 0x40 ? 4096 : SLOW_FILTER_MEMORY_MAX,
		take_slow, &options.slower_than_ns, &notifier
	};
	AUTO_PTR(slow_filter) filter = NULL;
	struct trace_sink sink;

	check(slow_filter_new(&options, (struct trace_sink){ .put = take_kept }, &filter));
	sink = slow_filter_sink(filter);
	feed(input, input.left % PAIR_VARIANTS, sink);
	if (choice & 0x80)
		check(sink.put(sink.context, &(struct trace_event){ TRACE_END, .end.reason = "" }));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct export_format *const formats[] = {
		&perfetto_format, &chrome_format, &folded_format,
		&csv_format,	  &html_format,	  &pprof_format,
	};
	AUTO(sums_options) options = { .counts = true, .latency = true, .slowest = 2 };
	struct cursor input = cursor_over(data, size);
	uint8_t choice = cursor_u8(&input);

	options.calls.by.normalize = choice & 0x20;
	if (choice & 0x40)
		check(key_parse(&options.calls.by, "text,id"));
	if (choice & 0x80)
		check(key_parse(&options.calls.match, "id"));
	run_texts((const char *)data, size);
	if (choice % 16 < ARRAY_SIZE(formats))
		run_export(formats[choice % 16], &options, input);
	else if (choice % 16 < 8)
		run_slow_filter(input, choice);
	else if (choice % 16 < 10)
		run_view(&options, input, 0, report_print);
	else if (choice % 16 < 14)
		run_view(&options, input, input.left % PAIR_VARIANTS, why_print);
	else
		run_view(&options, input, input.left % PAIR_VARIANTS, call_tree_print);
	return 0;
}
