/* Turns the input into events for a report and each export. No hit may go uncounted. */
#include "analyze/export/export.h"
#include "base/cursor.h"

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

static void take_event(struct cursor *input, struct trace_event *event, struct value *values)
{
	uint8_t choice = cursor_u8(input), step = cursor_u8(input);
	const struct trace_site *site = &sites[choice % ARRAY_SIZE(sites)];

	/* Time may also go back, and wrap. */
	event->time_ns += step == 0xff ? cursor_u64(input) : step;
	event->thread = (struct trace_thread){ (choice >> 2 & 3) - 1, (choice >> 4 & 3) - 1, "t" };
	event->type = choice < 0xc0 ? TRACE_HIT : choice & 1 ? TRACE_EXIT : TRACE_LOST;
	if (event->type == TRACE_LOST)
		event->loss = (struct trace_loss){ LOSS_HITS, 1, event->time_ns + step, "why" };
	if (event->type != TRACE_HIT)
		return;
	for (uint8_t i = 0; i < site->argument_count; i++)
		values[i] = take_value(input, site->arguments[i].type);
	event->hit = (struct trace_hit){ site, values, NULL };
}

static void feed(struct cursor input, struct trace_sink sink)
{
	static const struct trace_header header = { .start_ns = 10 };
	struct trace_event event = { .type = TRACE_HEADER, .header = &header };
	struct value values[2];

	check(sink.put(sink.context, &event));
	for (size_t i = 0; i < ARRAY_SIZE(sites); i++)
		check(sink.put(sink.context,
			       &(struct trace_event){ .type = TRACE_SITE, .site = &sites[i] }));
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

static void run_report(struct report_options *options, struct cursor input)
{
	const struct report_style style = { .order = ORDER_P99, .top = 3, .width = 70 };
	AUTO(output_buffer) output = { .take = inspect };
	AUTO_PTR(report) report = NULL;
	uint64_t hits = 0;

	check(key_parse(&options->hist, "id"));
	check(report_new(options, &report));
	feed(input, report_sink(report));
	check(report_finish(report));
	vec_each(latencies, &report->latencies)
		vec_each(group, &latencies->groups.list)
			hits += 2 * ((*group)->count + (*group)->spanning_loss) +
				(*group)->unmatched_begins + (*group)->unmatched_ends;
	if (hits != report->hits)
		abort();
	check(report_text(report, &style, &output));
	check(report_json(report, &style, &output));
}

static void run_export(const struct export_format *format, struct report_options *options,
		       struct cursor input)
{
	AUTO(output_buffer) output = { .take = inspect,
				       .context = format->is_binary ? options : NULL };
	void *exporter = NULL;

	check(format->open(options, &output, &exporter));
	feed(input, (struct trace_sink){ .put = format->put, .context = exporter });
	check(format->finish(exporter));
	format->close(exporter);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct export_format *const formats[] = {
		&perfetto_format, &chrome_format, &folded_format, &csv_format, &html_format,
	};
	AUTO(report_options) options = { .counts = true, .latency = true, .slowest = 2 };
	struct cursor input = cursor_over(data, size);
	uint8_t choice = cursor_u8(&input);

	options.calls.by.normalize = choice & 0x20;
	if (choice & 0x40)
		check(key_parse(&options.calls.by, "text,id"));
	if (choice & 0x80)
		check(key_parse(&options.calls.match, "id"));
	if (choice % 8 < ARRAY_SIZE(formats))
		run_export(formats[choice % 8], &options, input);
	else
		run_report(&options, input);
	return 0;
}
