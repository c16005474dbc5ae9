/* Takes records in their order, checks that order, and joins the texts that came in pieces. */
#include "trace/reader.h"

#include <inttypes.h>

#include "trace/decoder.h"

struct sdt_error *trace_reader_open(const char *path, struct trace_reader **reader)
{
	AUTO_PTR(trace_reader) made = calloc(1, sizeof(*made));

	TRY_ALLOC(made);
	TRY(evtr_reader_open(path, &made->evtr));
	made->catalog.input = evtr_reader_input(made->evtr);
	for (int32_t cpu = 0; cpu <= EVTR_NO_CPU; cpu++)
		made->contexts[cpu] =
			(struct cpu_context){ cpu == EVTR_NO_CPU ? -1 : cpu, UNKNOWN_THREAD };
	*reader = TAKE(made);
	return NULL;
}

void trace_reader_close(struct trace_reader *reader)
{
	if (!reader)
		return;
	for (size_t i = 0; i < PIECES_MAX; i++)
		buf_release(&reader->pieces[i]);
	catalog_release(&reader->catalog);
	evtr_reader_close(reader->evtr);
	free(reader);
}

struct evtr_input *trace_reader_input(const struct trace_reader *reader)
{
	return evtr_reader_input(reader->evtr);
}

static struct sdt_error *read_version(struct trace_reader *reader, const struct evtr_event *record,
				      enum record_kind kind)
{
	const char *name = evtr_input_name(reader->catalog.input);

	if (kind != RECORD_VERSION)
		return error_hint(error_new(ERROR_DAMAGED,
					    "%s is an evtr file, but not a trace of sdt", name),
				  "'sdt show --raw' prints any evtr file");
	if (record->values[0].bits < 1 || record->values[0].bits > TRACE_VERSION)
		return error_hint(error_new(ERROR_FAILED,
					    "%s has format version %" PRIu64
					    ", and this sdt reads versions 1 to %d",
					    name, record->values[0].bits, TRACE_VERSION),
				  "use a newer sdt, or 'sdt show --raw'");
	reader->header.version = (uint32_t)record->values[0].bits;
	reader->stage = BEFORE_HEADER;
	return NULL;
}

static struct sdt_error *add_piece(struct trace_reader *reader, uint64_t field,
				   const struct evtr_string *piece)
{
	/* Only a later version has more fields. */
	if (field >= PIECES_MAX)
		return NULL;
	if (reader->pieces[field].size + piece->size > RECORD_TEXT_MAX)
		return damage(reader, "a text is too long");
	reader->has_pieces = true;
	buf_put(&reader->pieces[field], piece->text, piece->size);
	return buf_check(&reader->pieces[field]);
}

static void drop_pieces(struct trace_reader *reader)
{
	for (size_t i = 0; reader->has_pieces && i < PIECES_MAX; i++)
		reader->pieces[i].size = 0;
	reader->has_pieces = false;
}

/* Takes a record's values, each text with the pieces that came before it. */
static struct sdt_error *join_fields(struct trace_reader *reader, const struct evtr_event *record,
				     union record_field *fields)
{
	for (uint8_t i = 0; i < record->format->field_count && i < RECORD_FIELDS_MAX; i++) {
		if (record->format->fields[i].conversion != 's') {
			fields[i].number = record->values[i].bits;
		} else if (likely(!reader->pieces[i].size)) {
			fields[i].text = record->values[i].string->text;
		} else {
			TRY(add_piece(reader, i, record->values[i].string));
			fields[i].text = buf_text(&reader->pieces[i]);
			TRY(catalog_keep_passing(&reader->catalog, &fields[i].text));
		}
	}
	drop_pieces(reader);
	return NULL;
}

/* The joined values stay in the buffers until the next piece. */
static struct sdt_error *join_values(struct trace_reader *reader, const struct trace_site *site)
{
	for (uint8_t i = 0; i < PIECES_MAX; i++)
		if (reader->pieces[i].size)
			TRY(catalog_join_value(&reader->catalog, site, i, &reader->pieces[i]));
	drop_pieces(reader);
	return NULL;
}

static struct sdt_error *read_switch(struct trace_reader *reader, const struct evtr_event *record)
{
	const struct evtr_string *comm = evtr_reader_string(reader->evtr, record->tag);
	uint64_t key = record->values[1].bits;

	if (!comm)
		return damage(reader, "a thread's name is not defined");
	reader->contexts[record->cpu].thread = thread_of(key >> 32, key, comm->text);
	return NULL;
}

static struct sdt_error *read_other(struct trace_reader *reader, const struct evtr_event *record,
				    enum record_kind kind)
{
	union record_field fields[RECORD_FIELDS_MAX] = { 0 };
	bool is_of_header = kind == RECORD_HEADER || kind == RECORD_RECORDER ||
			    kind == RECORD_SECRET_WORDS || kind == RECORD_MATCH ||
			    kind == RECORD_SAMPLER || kind == RECORD_STATEMENTS ||
			    kind == RECORD_ROTATES;

	if (reader->stage == BEFORE_VERSION)
		return read_version(reader, record, kind);
	if (reader->stage == AFTER_END)
		return damage(reader, "an event follows the end");
	if (kind == RECORD_PIECE)
		return add_piece(reader, record->values[0].bits, record->values[1].string);
	if (kind != RECORD_UNKNOWN && is_of_header != (reader->stage == BEFORE_HEADER))
		return damage(reader, "the header is missing or repeated");
	if (kind == RECORD_SWITCH)
		return read_switch(reader, record);
	if (kind == RECORD_FORGET) {
		catalog_forget(&reader->catalog);
		reader->stack = NULL;
	}
	TRY(join_fields(reader, record, fields));
	return decode_record(reader, kind, fields);
}

static struct sdt_error *read_record(struct trace_reader *reader, const struct evtr_event *record)
{
	uint8_t *kind = &reader->kinds[record->format->id];
	struct trace_hit *hit;

	reader->catalog.offset = record->offset;
	if (unlikely(!*kind))
		*kind = record_kind_of(record->format->text) + 1;
	if (unlikely(*kind - 1 != RECORD_HIT || reader->stage != IN_BODY))
		return read_other(reader, record, *kind - 1);
	hit = &give_in(reader, TRACE_HIT, &reader->contexts[record->cpu])->hit;
	hit->stack = TAKE(reader->stack);
	TRY(catalog_decode_hit(&reader->catalog, record, reader->has_pieces, hit));
	return unlikely(reader->has_pieces) ? join_values(reader, hit->site) : NULL;
}

struct sdt_error *trace_reader_next(struct trace_reader *reader, const struct trace_event **event)
{
	const struct evtr_event *record;

	*event = NULL;
	reader->has_event = false;
	do {
		TRY(evtr_reader_next(reader->evtr, &record));
		if (unlikely(!record)) {
			reader->catalog.offset = evtr_reader_offset(reader->evtr);
			return reader->stage == AFTER_END ? NULL : damage(reader, NULL);
		}
		TRY(read_record(reader, record));
	} while (!reader->has_event);
	reader->event.time_ns = reader->has_true_time ? reader->true_time : record->time;
	reader->has_true_time = false;
	trace_totals_add(&reader->totals, &reader->event);
	*event = &reader->event;
	return NULL;
}
