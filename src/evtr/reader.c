#include "evtr/reader.h"

#include "base/map.h"
#include "base/vec.h"

#define BUFFER_SIZE (8 * EVTR_BLOCK)
/* What a definition costs beside its text, in a table that has just doubled. */
#define DEFINITION_COST 112

/* Definitions by their id, which has 16 bits where an event gives it. */
struct id_table {
	const void **items;
	size_t count, capacity;
};

struct evtr_reader {
	struct evtr_input *input;
	struct position {
		uint64_t base; /* the offset of the buffer */
		size_t at, size;
		size_t zeros; /* since the last record */
		uint16_t cpu_count;
		bool has_record, has_event;
	} position;
	struct id_table formats, paths, functions;
	/* Those whose ids count up, as sdt's do; and the others. */
	uint64_t first_in_run;
	VEC(const struct evtr_string *) run;
	struct intmap data_strings;
	struct store {
		struct arena arena;
		size_t cost;
	} definitions, data;
	struct evtr_event event;
	uint8_t buffer[BUFFER_SIZE];
};

static inline const void *id_table_get(const struct id_table *table, uint16_t id)
{
	return id < table->count ? table->items[id] : NULL;
}

static struct sdt_error *id_table_put(struct id_table *table, uint16_t id, const void *definition)
{
	while (table->count <= id)
		TRY(vec_push(table, NULL));
	table->items[id] = definition;
	return NULL;
}

static void forget_data(struct evtr_reader *reader)
{
	reader->run.count = 0;
	intmap_release(&reader->data_strings);
	arena_release(&reader->data.arena);
	reader->data.cost = 0;
}

static void forget_all(struct evtr_reader *reader)
{
	forget_data(reader);
	vec_free(&reader->run);
	vec_free(&reader->formats);
	vec_free(&reader->paths);
	vec_free(&reader->functions);
	arena_release(&reader->definitions.arena);
	reader->definitions.cost = 0;
}

struct sdt_error *evtr_reader_open(const char *path, struct evtr_reader **reader)
{
	AUTO_PTR(evtr_reader) made = calloc(1, sizeof(*made));

	TRY_ALLOC(made);
	TRY(evtr_input_open(path, &made->input));
	*reader = TAKE(made);
	return NULL;
}

void evtr_reader_close(struct evtr_reader *reader)
{
	if (!reader)
		return;
	evtr_input_close(reader->input);
	forget_all(reader);
	free(reader);
}

struct sdt_error *evtr_reader_rewind(struct evtr_reader *reader)
{
	TRY(evtr_input_rewind(reader->input));
	forget_all(reader);
	reader->position = (struct position){ 0 };
	reader->event.time = 0;
	return NULL;
}

static inline const struct evtr_string *find_data(const struct evtr_reader *reader, uint64_t id)
{
	if (likely(id - reader->first_in_run < reader->run.count))
		return reader->run.items[id - reader->first_in_run];
	return reader->data_strings.count ? intmap_get(&reader->data_strings, id) : NULL;
}

static struct sdt_error *add_data(struct evtr_reader *reader, uint32_t id,
				  struct evtr_string *string)
{
	if (!reader->run.count)
		reader->first_in_run = id;
	return id == reader->first_in_run + reader->run.count
		       ? vec_push(&reader->run, string)
		       : intmap_put(&reader->data_strings, id, string);
}

const struct evtr_string *evtr_reader_string(const struct evtr_reader *reader, uint32_t id)
{
	return find_data(reader, id);
}

struct evtr_input *evtr_reader_input(const struct evtr_reader *reader)
{
	return reader->input;
}

uint64_t evtr_reader_offset(const struct evtr_reader *reader)
{
	return reader->position.base + reader->position.at;
}

/* In the record at the reader's position. */
static ERROR_RESULT damage(const struct evtr_reader *reader, const char *cause)
{
	return evtr_input_damage(
		reader->input, reader->position.has_record ? evtr_reader_offset(reader) : 0, cause);
}

/* Reads until `size` bytes are at hand, or the file ends. */
static struct sdt_error *fill(struct evtr_reader *reader, size_t size)
{
	struct position *position = &reader->position;

	position->base += position->at;
	position->size -= position->at;
	memmove(reader->buffer, reader->buffer + position->at, position->size);
	position->at = 0;
	for (size_t got = 1; got && position->size < size; position->size += got)
		TRY(evtr_input_read(reader->input, reader->buffer + position->size,
				    BUFFER_SIZE - position->size, &got));
	return NULL;
}

static inline const void *here(const struct evtr_reader *reader)
{
	return reader->buffer + reader->position.at;
}

/* May move the record. */
static inline struct sdt_error *need(struct evtr_reader *reader, size_t size)
{
	if (likely(size <= reader->position.size - reader->position.at))
		return NULL;
	TRY(fill(reader, size));
	return size <= reader->position.size ? NULL : damage(reader, NULL);
}

/* Makes a whole record available, and checks its place and its padding. */
static inline struct sdt_error *need_record(struct evtr_reader *reader, size_t size)
{
	uint64_t tail;

	if (unlikely(evtr_reader_offset(reader) % EVTR_BLOCK + size > EVTR_BLOCK))
		return damage(reader, "a record crosses a block boundary");
	TRY(need(reader, evtr_padded(size)));
	memcpy(&tail, (const char *)here(reader) + evtr_padded(size) - 8, sizeof(tail));
	if (unlikely(le64toh(tail) >> size % 8 * 8))
		return damage(reader, "a record's padding is not zero");
	return NULL;
}

static struct sdt_error *charge(struct evtr_reader *reader, struct store *store, size_t size)
{
	store->cost += size + DEFINITION_COST;
	if (reader->definitions.cost + reader->data.cost <= EVTR_DEFINITIONS_MAX)
		return NULL;
	return error_new(ERROR_LIMIT, "the strings and formats of %s are over the limit of %zu MiB",
			 evtr_input_name(reader->input), EVTR_DEFINITIONS_MAX >> 20);
}

static struct sdt_error *define_string(struct evtr_reader *reader, uint16_t space, uint32_t id,
				       const char *text, size_t size)
{
	bool is_data = space == EVTR_SPACE_DATA;
	struct id_table *places = space == EVTR_SPACE_PATH ? &reader->paths : &reader->functions;
	struct store *store = is_data ? &reader->data : &reader->definitions;
	const struct evtr_string *old;
	struct evtr_string *string;

	/* No event can refer to it. */
	if (!is_data && (!id || id > EVTR_ID_MAX))
		return NULL;
	old = is_data ? evtr_reader_string(reader, id) : id_table_get(places, (uint16_t)id);
	if (old && (old->size != size || memcmp(old->text, text, size) != 0))
		return damage(reader, "a string is redefined");
	if (old)
		return NULL;
	TRY(charge(reader, store, size));
	TRY_ALLOC(string = arena_alloc(&store->arena, 1, sizeof(*string) + size + 1));
	string->size = (uint32_t)size;
	memcpy(string->text, text, size);
	return is_data ? add_data(reader, id, string) : id_table_put(places, (uint16_t)id, string);
}

static struct sdt_error *read_string(struct evtr_reader *reader, size_t *size)
{
	const struct evtr_string_record *record;
	uint16_t space, length;

	TRY(need(reader, sizeof(*record)));
	record = here(reader);
	space = le16toh(record->space);
	length = le16toh(record->size);
	if (space < EVTR_SPACE_PATH || space > EVTR_SPACE_DATA || length > EVTR_STRING_MAX)
		return damage(reader, "a string has a bad namespace or length");
	*size = sizeof(*record) + length;
	TRY(need_record(reader, *size));
	record = here(reader);
	return define_string(reader, space, le32toh(record->id), (const char *)(record + 1),
			     length);
}

static struct sdt_error *define_format(struct evtr_reader *reader, uint16_t id, const char *text,
				       uint8_t size)
{
	const struct evtr_format *old = id_table_get(&reader->formats, id);
	struct evtr_format *format;

	if (!id)
		return damage(reader, "a format has the id 0");
	if (old && (old->text_size != size || memcmp(old->text, text, size) != 0))
		return damage(reader, "a format is redefined");
	if (old)
		return NULL;
	TRY_ALLOC(format = evtr_format_parse(&reader->definitions.arena, text, size));
	format->id = id;
	TRY(charge(reader, &reader->definitions,
		   size + format->field_count * sizeof(*format->fields)));
	return id_table_put(&reader->formats, id, format);
}

static struct sdt_error *read_format(struct evtr_reader *reader, size_t *size)
{
	const struct evtr_format_record *record;

	TRY(need(reader, sizeof(*record)));
	record = here(reader);
	*size = sizeof(*record) + record->subsystem_size + record->size;
	TRY(need_record(reader, *size));
	record = here(reader);
	return define_format(reader, le16toh(record->id),
			     (const char *)(record + 1) + record->subsystem_size, record->size);
}

static struct sdt_error *read_sysinfo(struct evtr_reader *reader, size_t *size)
{
	const struct evtr_sysinfo_record *record;

	*size = sizeof(*record);
	TRY(need_record(reader, *size));
	record = here(reader);
	if (!record->cpu_count)
		return damage(reader, "the number of CPUs is 0");
	if (!reader->position.cpu_count)
		reader->position.cpu_count = le16toh(record->cpu_count);
	return NULL;
}

static bool decode_values(struct evtr_reader *reader, const uint8_t *data)
{
	const struct evtr_format *format = reader->event.format;

	for (uint8_t i = 0; i < format->field_count; data += format->fields[i++].size) {
		union evtr_value *value = &reader->event.values[i];
		uint32_t narrow;
		uint64_t wide;

		if (format->fields[i].size == sizeof(narrow)) {
			memcpy(&narrow, data, sizeof(narrow));
			value->bits = le32toh(narrow);
			continue;
		}
		memcpy(&wide, data, sizeof(wide));
		if (format->fields[i].conversion != 's')
			value->bits = le64toh(wide);
		else if (!(value->string = find_data(reader, le64toh(wide))))
			return false;
	}
	return true;
}

/* Returns what is wrong with the event, or NULL. */
static const char *decode_event(struct evtr_reader *reader, const struct evtr_event_record *record)
{
	static const struct evtr_format no_format = { .text = "" };
	struct evtr_event *event = &reader->event;

	if (le64toh(record->time) < event->time)
		return "time goes back";
	if (!reader->position.cpu_count)
		return "an event comes before the number of CPUs";
	if (record->cpu >= reader->position.cpu_count && record->cpu != EVTR_NO_CPU)
		return "an event is on a CPU that does not exist";
	event->offset = evtr_reader_offset(reader);
	event->time = le64toh(record->time);
	event->tag = le32toh(record->tag);
	event->line = le16toh(record->line);
	event->cpu = record->cpu;
	event->format = record->format ? id_table_get(&reader->formats, le16toh(record->format))
				       : &no_format;
	event->file = id_table_get(&reader->paths, le16toh(record->file));
	event->function = id_table_get(&reader->functions, le16toh(record->function));
	if (!event->format)
		return "an event's format is not defined";
	if (le16toh(record->size) < event->format->data_size)
		return "an event has less data than its format takes";
	if ((record->file && !event->file) || (record->function && !event->function) ||
	    !decode_values(reader, (const uint8_t *)(record + 1)))
		return "an event's string is not defined";
	return NULL;
}

static struct sdt_error *read_event(struct evtr_reader *reader, size_t *size)
{
	const struct evtr_event_record *record;
	const char *fault;

	TRY(need(reader, sizeof(*record)));
	record = here(reader);
	if (le16toh(record->size) > EVTR_DATA_MAX)
		return damage(reader, "an event has too much data");
	*size = sizeof(*record) + le16toh(record->size);
	TRY(need_record(reader, *size));
	fault = decode_event(reader, here(reader));
	if (fault)
		return damage(reader, fault);
	if (reader->event.format->forgets)
		forget_data(reader);
	reader->position.has_event = true;
	return NULL;
}

/* Zeros only ever fill a block: more of them are a hole, or a stream without end. */
static struct sdt_error *read_pad(struct evtr_reader *reader, size_t *size)
{
	*size = 1;
	TRY(need_record(reader, *size));
	reader->position.zeros += evtr_padded(*size);
	return reader->position.zeros > EVTR_BLOCK ? damage(reader, "a block of zeros") : NULL;
}

static struct sdt_error *read_record(struct evtr_reader *reader, uint8_t type, size_t *size)
{
	switch (type) {
	case EVTR_RECORD_PAD:
		return read_pad(reader, size);
	case EVTR_RECORD_EVENT:
		return read_event(reader, size);
	case EVTR_RECORD_STRING:
		return read_string(reader, size);
	case EVTR_RECORD_FORMAT:
		return read_format(reader, size);
	case EVTR_RECORD_SYSINFO:
		return read_sysinfo(reader, size);
	case EVTR_RECORD_CPUINFO:
		*size = EVTR_CPUINFO_SIZE;
		return need_record(reader, *size);
	default:
		return damage(reader, "a record of unknown type");
	}
}

struct sdt_error *evtr_reader_next(struct evtr_reader *reader, const struct evtr_event **event)
{
	struct position *position = &reader->position;
	uint8_t type;

	*event = NULL;
	do {
		size_t size = 0;

		if (unlikely(position->at == position->size)) {
			TRY(fill(reader, 1));
			if (!position->size)
				return position->has_event ? NULL : damage(reader, NULL);
		}
		type = reader->buffer[position->at];
		TRY(read_record(reader, type, &size));
		position->at += evtr_padded(size);
		if (type != EVTR_RECORD_PAD) {
			position->zeros = 0;
			position->has_record = true;
		}
	} while (type != EVTR_RECORD_EVENT);
	*event = &reader->event;
	return NULL;
}
