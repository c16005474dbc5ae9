/* An encoder's life, and the records that have a fixed format. */
#include "trace/encoder.h"

#define LOAD_MAX ((size_t)1024 * 1024)
#define CUT_MARK "..."

struct sdt_error *encoder_new(int fd, const char *name, bool compress, uint32_t cpu_count,
			      struct encoder **encoder)
{
	struct evtr_writer_options options = {
		.compress = compress,
		.cpu_count = (uint8_t)MIN(MAX(cpu_count, 1U), (uint32_t)EVTR_NO_CPU),
	};
	AUTO_PTR(evtr_writer) evtr = NULL;

	TRY(evtr_writer_new(fd, name, &options, &evtr));
	TRY_ALLOC(*encoder = calloc(1, sizeof(**encoder)));
	(*encoder)->evtr = TAKE(evtr);
	(*encoder)->cpu_count = options.cpu_count;
	return NULL;
}

void encoder_free(struct encoder *encoder)
{
	if (!encoder)
		return;
	vec_each(site, &encoder->sites)
		for (size_t i = 0; i < ARGS_MAX; i++)
			free(site->states[i].unavailable);
	vec_free(&encoder->sites);
	strmap_release(&encoder->schemas);
	strmap_release(&encoder->labels);
	strmap_release(&encoder->stacks);
	buf_release(&encoder->scratch);
	arena_release(&encoder->arena);
	evtr_writer_free(encoder->evtr);
	free(encoder);
}

struct sdt_error *encoder_forget_if_full(struct encoder *encoder)
{
	if (likely(encoder->load < LOAD_MAX && !evtr_writer_is_crowded(encoder->evtr)))
		return NULL;
	encoder->load = 0;
	strmap_release(&encoder->stacks);
	memset(encoder->contexts, 0, sizeof(encoder->contexts));
	memset(encoder->named, 0, sizeof(encoder->named));
	return evtr_writer_forget(encoder->evtr, encoder->cpu);
}

static struct sdt_error *use_format(struct encoder *encoder, enum record_kind kind)
{
	const char *text = record_format(kind);
	struct evtr_format *format;

	if (likely(encoder->formats[kind]))
		return NULL;
	TRY_ALLOC(format = evtr_format_parse(&encoder->arena, text, (uint8_t)strlen(text)));
	TRY(evtr_writer_format(encoder->evtr, text, &format->id));
	encoder->formats[kind] = format;
	return NULL;
}

struct sdt_error *encode_piece(struct encoder *encoder, uint8_t field, const char *text,
			       size_t size)
{
	const struct evtr_format *format;
	struct evtr_data data;
	uint32_t id;

	TRY(use_format(encoder, RECORD_PIECE));
	format = encoder->formats[RECORD_PIECE];
	TRY(evtr_writer_string(encoder->evtr, text, size, &id));
	data.size = 0;
	evtr_data_put(&data, field, format->fields[0].size);
	evtr_data_put(&data, id, format->fields[1].size);
	encoder->load += size;
	return evtr_writer_event(encoder->evtr, &(struct evtr_head){ .format = format->id },
				 encoder->cpu, &data);
}

/* What one evtr string cannot hold goes before the record, in pieces. */
static struct sdt_error *encode_text(struct encoder *encoder, uint8_t field, const char *text,
				     uint32_t *id)
{
	size_t size = strnlen(text, RECORD_TEXT_MAX + 1);
	bool is_cut = size > RECORD_TEXT_MAX;

	if (is_cut)
		size = RECORD_TEXT_MAX - strlen(CUT_MARK);
	for (; size > EVTR_STRING_PORTABLE;
	     text += EVTR_STRING_PORTABLE, size -= EVTR_STRING_PORTABLE)
		TRY(encode_piece(encoder, field, text, EVTR_STRING_PORTABLE));
	if (!is_cut)
		return evtr_writer_string(encoder->evtr, text, size, id);
	TRY(encode_piece(encoder, field, text, size));
	return evtr_writer_string(encoder->evtr, CUT_MARK, strlen(CUT_MARK), id);
}

struct sdt_error *encode_tagged(struct encoder *encoder, enum record_kind kind, uint32_t tag,
				const union record_field *fields)
{
	const struct evtr_format *format;
	struct evtr_data data;

	TRY(use_format(encoder, kind));
	format = encoder->formats[kind];
	data.size = 0;
	for (uint8_t i = 0; i < format->field_count; i++) {
		bool is_text = format->fields[i].conversion == 's';
		uint32_t id = 0;

		if (is_text)
			TRY(encode_text(encoder, i, fields[i].text ? fields[i].text : "", &id));
		evtr_data_put(&data, is_text ? id : fields[i].number, format->fields[i].size);
	}
	return evtr_writer_event(encoder->evtr,
				 &(struct evtr_head){ .format = format->id, .tag = tag },
				 encoder->cpu, &data);
}
