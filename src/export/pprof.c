/*
 * A profile for pprof: one message, compressed by gzip. Each distinct frame is a function and a
 * location with the same id. Repeated fields may come in any order, so all is written as it is met.
 */
#define ZLIB_CONST
#include <zlib.h>

#include "export/profile.h"
#include "export/protobuf.h"

/* Field numbers, from proto/profile.proto in pprof's source. */
enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE = 2,
	PROFILE_MAPPING = 3,
	PROFILE_LOCATION = 4,
	PROFILE_FUNCTION = 5,
	PROFILE_STRING = 6,
	PROFILE_TIME_NANOS = 9,
	PROFILE_DURATION_NANOS = 10,

	VALUE_TYPE_NAME = 1,
	VALUE_TYPE_UNIT = 2,

	SAMPLE_LOCATION_ID = 1,
	SAMPLE_VALUE = 2,

	MAPPING_ID = 1,
	MAPPING_HAS_FUNCTIONS = 7,

	LOCATION_ID = 1,
	LOCATION_MAPPING_ID = 2,
	LOCATION_LINE = 4,

	LINE_FUNCTION_ID = 1,

	FUNCTION_ID = 1,
	FUNCTION_NAME = 2,
};

#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define GZIP_MEMORY_LEVEL 8
#define ONLY_MAPPING 1

struct pprof {
	const struct export_options *options;
	struct output_buffer *output;
	struct output_buffer message; /* on its way to be compressed */
	z_stream gzip;
	struct profile *profile;
	struct intmap written; /* the names, by their index */
	uint64_t string_count;
	struct coverage coverage;
};

static struct sdt_error *run_gzip(struct pprof *pprof, int flush)
{
	struct buf *out = &pprof->output->buf;

	do {
		TRY_ALLOC(buf_reserve(out, OUTPUT_BUFFER_SIZE));
		pprof->gzip.next_out = (Bytef *)out->data + out->size;
		pprof->gzip.avail_out = OUTPUT_BUFFER_SIZE;
		deflate(&pprof->gzip, flush);
		out->size += OUTPUT_BUFFER_SIZE - pprof->gzip.avail_out;
		TRY(output_buffer_flush_if_full(pprof->output));
	} while (!pprof->gzip.avail_out);
	return NULL;
}

static struct sdt_error *take_message(void *context, const char *bytes, size_t size)
{
	struct pprof *pprof = context;

	pprof->gzip.next_in = (const Bytef *)bytes;
	pprof->gzip.avail_in = (uInt)size;
	return run_gzip(pprof, Z_NO_FLUSH);
}

/* Gives its index. */
static uint64_t put_string(struct pprof *pprof, const char *text)
{
	protobuf_string(&pprof->message.buf, PROFILE_STRING, text);
	return pprof->string_count++;
}

static void put_sample_type(struct pprof *pprof, const char *name, const char *unit)
{
	uint64_t name_index = put_string(pprof, name), unit_index = put_string(pprof, unit);
	struct buf *out = &pprof->message.buf;
	size_t start = protobuf_open(out, PROFILE_SAMPLE_TYPE);

	protobuf_number(out, VALUE_TYPE_NAME, name_index);
	protobuf_number(out, VALUE_TYPE_UNIT, unit_index);
	protobuf_close(out, start);
}

/* pprof shows the last sample type by default. The mapping keeps it from looking for a binary. */
static void put_head(struct pprof *pprof)
{
	const struct coverage *coverage = &pprof->coverage;
	uint64_t from_ns =
		MAX(coverage->first_ns - coverage->header->start_ns, coverage->selected.since_ns);
	struct buf *out = &pprof->message.buf;
	size_t start;

	put_string(pprof, "");
	put_sample_type(pprof, pprof->options->weight == WEIGHT_TIME ? "calls" : "hits", "count");
	if (pprof->options->weight == WEIGHT_TIME)
		put_sample_type(pprof, "time", "nanoseconds");
	protobuf_number(out, PROFILE_TIME_NANOS, coverage->header->wall_ns + from_ns);
	protobuf_number(out, PROFILE_DURATION_NANOS, coverage_span_ns(coverage));
	start = protobuf_open(out, PROFILE_MAPPING);
	protobuf_number(out, MAPPING_ID, ONLY_MAPPING);
	protobuf_number(out, MAPPING_HAS_FUNCTIONS, true);
	protobuf_close(out, start);
}

static uint64_t id_of(const struct profile_name *name)
{
	return (uint64_t)name->index + 1;
}

static struct sdt_error *put_frame(struct pprof *pprof, const struct profile_name *name)
{
	struct buf *out = &pprof->message.buf;
	uint64_t name_index = put_string(pprof, name->text);
	size_t start, line;

	start = protobuf_open(out, PROFILE_FUNCTION);
	protobuf_number(out, FUNCTION_ID, id_of(name));
	protobuf_number(out, FUNCTION_NAME, name_index);
	protobuf_close(out, start);
	start = protobuf_open(out, PROFILE_LOCATION);
	protobuf_number(out, LOCATION_ID, id_of(name));
	protobuf_number(out, LOCATION_MAPPING_ID, ONLY_MAPPING);
	line = protobuf_open(out, LOCATION_LINE);
	protobuf_number(out, LINE_FUNCTION_ID, id_of(name));
	protobuf_close(out, line);
	protobuf_close(out, start);
	return intmap_put(&pprof->written, name->index, (void *)name);
}

static void put_sample(struct pprof *pprof, const struct profile_node *node)
{
	struct buf *out = &pprof->message.buf;
	size_t start = protobuf_open(out, PROFILE_SAMPLE);

	for (const struct profile_node *frame = node; frame->parent; frame = frame->parent)
		protobuf_number(out, SAMPLE_LOCATION_ID, id_of(frame->name));
	if (pprof->options->weight == WEIGHT_TIME)
		protobuf_number(out, SAMPLE_VALUE, node->count);
	protobuf_number(out, SAMPLE_VALUE, node->weight);
	protobuf_close(out, start);
}

static struct sdt_error *pprof_finish(void *exporter)
{
	struct pprof *pprof = exporter;
	const struct profile_node *node;

	TRY(profile_finish(pprof->profile, &node));
	put_head(pprof);
	while ((node = profile_next(node, 0))) {
		if (!intmap_get(&pprof->written, node->name->index))
			TRY(put_frame(pprof, node->name));
		if (node->count || node->weight)
			put_sample(pprof, node);
		TRY(output_buffer_flush_if_full(&pprof->message));
	}
	TRY(output_buffer_flush(&pprof->message));
	TRY(run_gzip(pprof, Z_FINISH));
	return output_buffer_flush(pprof->output);
}

static struct sdt_error *pprof_put(void *exporter, const struct trace_event *event)
{
	struct pprof *pprof = exporter;

	TRY(coverage_put(&pprof->coverage, event));
	return profile_put(pprof->profile, event);
}

static struct sdt_error *pprof_open(const struct export_options *options,
				    struct output_buffer *output, void **exporter)
{
	struct pprof *pprof = calloc(1, sizeof(*pprof));

	TRY_ALLOC(*exporter = pprof);
	pprof->options = options;
	pprof->output = output;
	pprof->coverage = (struct coverage){ .since = options->report->since,
					     .until = options->report->until };
	pprof->message = (struct output_buffer){ .take = take_message, .context = pprof };
	TRY_ALLOC(deflateInit2(&pprof->gzip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS,
			       GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) == Z_OK);
	return profile_new(options, options->weight, FRAMES_OF_STACK | FRAMES_OF_CALLS,
			   &pprof->profile);
}

static void pprof_close(void *exporter)
{
	struct pprof *pprof = exporter;

	profile_free(pprof->profile);
	deflateEnd(&pprof->gzip);
	intmap_release(&pprof->written);
	output_buffer_release(&pprof->message);
	free(pprof);
}

const struct export_format pprof_format = {
	.name = "pprof",
	.is_binary = true,
	.open = pprof_open,
	.put = pprof_put,
	.finish = pprof_finish,
	.close = pprof_close,
};
