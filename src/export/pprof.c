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
	struct output_buffer *output;
	struct output_buffer message; /* on its way to be compressed */
	z_stream gzip;
	struct profile profile;
	struct intmap written; /* the names, by their index */
	uint64_t string_count;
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
static void put_head(struct pprof *pprof, const struct export *export)
{
	const struct coverage *coverage = &export->sums->coverage;
	bool is_time = export->weight == WEIGHT_TIME;
	struct buf *out = &pprof->message.buf;
	size_t start;

	put_string(pprof, "");
	if (export->weight == WEIGHT_HITS) {
		put_sample_type(pprof, "hits", "count");
	} else {
		put_sample_type(pprof, is_time ? "calls" : "samples", "count");
		put_sample_type(pprof, is_time ? "time" : "cpu", "nanoseconds");
	}
	protobuf_number(out, PROFILE_TIME_NANOS,
			coverage->header->wall_ns + export_from_ns(export));
	protobuf_number(out, PROFILE_DURATION_NANOS, coverage_span_ns(coverage));
	start = protobuf_open(out, PROFILE_MAPPING);
	protobuf_number(out, MAPPING_ID, ONLY_MAPPING);
	protobuf_number(out, MAPPING_HAS_FUNCTIONS, true);
	protobuf_close(out, start);
}

static void put_frame(struct pprof *pprof, const char *name, uint64_t id)
{
	struct buf *out = &pprof->message.buf;
	uint64_t name_index = put_string(pprof, name);
	size_t start, line;

	start = protobuf_open(out, PROFILE_FUNCTION);
	protobuf_number(out, FUNCTION_ID, id);
	protobuf_number(out, FUNCTION_NAME, name_index);
	protobuf_close(out, start);
	start = protobuf_open(out, PROFILE_LOCATION);
	protobuf_number(out, LOCATION_ID, id);
	protobuf_number(out, LOCATION_MAPPING_ID, ONLY_MAPPING);
	line = protobuf_open(out, LOCATION_LINE);
	protobuf_number(out, LINE_FUNCTION_ID, id);
	protobuf_close(out, line);
	protobuf_close(out, start);
}

static void put_sample(struct buf *out, const struct frame_walk *walk, const uint64_t *ids)
{
	size_t start = protobuf_open(out, PROFILE_SAMPLE);

	for (uint32_t depth = walk->depth; depth; depth--)
		protobuf_number(out, SAMPLE_LOCATION_ID, ids[depth]);
	if (walk->weight != WEIGHT_HITS)
		protobuf_number(out, SAMPLE_VALUE, walk->count);
	protobuf_number(out, SAMPLE_VALUE, walk->own);
	protobuf_close(out, start);
}

static struct sdt_error *pprof_finish(struct export *export)
{
	struct pprof *pprof = export->state;
	struct frame_walk walk = profile_walk(&pprof->profile, export->weight, 0);
	uint64_t ids[PROFILE_DEPTH_MAX + 1] = { 0 }; /* of the frame at each depth */

	profile_explain_empty(&walk);
	put_head(pprof, export);
	while (profile_next(&walk)) {
		uint64_t id = ids[walk.depth] = (uint64_t)walk.name_index + 1;

		if (!intmap_get(&pprof->written, id)) {
			put_frame(pprof, walk.name, id);
			TRY(intmap_put(&pprof->written, id, (void *)walk.name));
		}
		if (walk.count || walk.own)
			put_sample(&pprof->message.buf, &walk, ids);
		TRY(output_buffer_flush_if_full(&pprof->message));
	}
	TRY(output_buffer_flush(&pprof->message));
	return run_gzip(pprof, Z_FINISH);
}

static struct sdt_error *pprof_open(struct export *export)
{
	struct pprof *pprof = export->state;

	pprof->output = export->output;
	pprof->message = (struct output_buffer){ .take = take_message, .context = pprof };
	TRY_ALLOC(deflateInit2(&pprof->gzip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS,
			       GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) == Z_OK);
	export->options->also = profile_consumer(&pprof->profile);
	return profile_init(&pprof->profile, export, export->weight, true);
}

static void pprof_close(void *state)
{
	struct pprof *pprof = state;

	profile_release(&pprof->profile);
	deflateEnd(&pprof->gzip);
	intmap_release(&pprof->written);
	output_buffer_release(&pprof->message);
}

const struct export_format pprof_format = {
	.name = "pprof",
	.is_binary = true,
	.state_size = sizeof(struct pprof),
	.open = pprof_open,
	.finish = pprof_finish,
	.close = pprof_close,
};
