#include "trace/reader.h"

#include <inttypes.h>

#include "trace/catalog.h"

#define UNKNOWN_THREAD ((struct trace_thread){ .pid = -1, .tid = -1 })

/* The fields of a record or a hit that can come in pieces. */
#define PIECES_MAX ARGS_MAX

struct trace_reader {
	struct evtr_reader *evtr;
	enum stage {
		BEFORE_VERSION,
		BEFORE_HEADER,
		IN_BODY,
		AFTER_END,
	} stage;
	struct trace_header header;
	struct catalog catalog;
	uint32_t pair_count;
	struct trace_totals totals;
	struct trace_event event;
	bool has_event;

	/* What earlier records said of the next event, or of the next record's texts. */
	const struct trace_stack *stack;
	bool has_true_time;
	uint64_t true_time;
	struct buf pieces[PIECES_MAX];
	bool has_pieces;

	struct lane {
		int32_t cpu;
		struct trace_thread thread;
	} lanes[EVTR_NO_CPU + 1];
	uint8_t kinds[EVTR_ID_MAX + 1]; /* of each format: its enum record_kind + 1, or 0 */
};

struct sdt_error *trace_reader_open(const char *path, struct trace_reader **reader)
{
	AUTO_PTR(trace_reader) made = calloc(1, sizeof(*made));

	TRY_ALLOC(made);
	TRY(evtr_reader_open(path, &made->evtr));
	made->catalog.input = evtr_reader_input(made->evtr);
	for (int32_t cpu = 0; cpu <= EVTR_NO_CPU; cpu++)
		made->lanes[cpu] = (struct lane){ cpu == EVTR_NO_CPU ? -1 : cpu, UNKNOWN_THREAD };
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

static ERROR_RESULT damage(const struct trace_reader *reader, const char *cause)
{
	return catalog_damage(&reader->catalog, cause);
}

/* Makes the record at hand an event, with no CPU and no thread yet. */
static struct trace_event *give(struct trace_reader *reader, enum trace_event_type type)
{
	reader->has_event = true;
	reader->event.type = type;
	reader->event.cpu = -1;
	reader->event.thread = UNKNOWN_THREAD;
	return &reader->event;
}

static struct trace_thread thread_of(uint64_t pid, uint64_t tid, const char *comm)
{
	struct trace_thread thread = { MAX((int32_t)pid, -1), MAX((int32_t)tid, -1), "" };

	memcpy(thread.comm, comm, strnlen(comm, COMM_SIZE - 1));
	return thread;
}

/* The four fields that the context and every process event start with. */
static struct lane lane_of(const union record_field *fields)
{
	return (struct lane){ MAX((int32_t)fields[0].number, -1),
			      thread_of(fields[1].number, fields[2].number, fields[3].text) };
}

static struct trace_event *give_in(struct trace_reader *reader, enum trace_event_type type,
				   const struct lane *lane)
{
	struct trace_event *event = give(reader, type);

	event->cpu = lane->cpu;
	event->thread = lane->thread;
	return event;
}

static struct sdt_error *read_version(struct trace_reader *reader, const struct evtr_event *record,
				      enum record_kind kind)
{
	const char *name = evtr_input_name(reader->catalog.input);

	if (kind != RECORD_VERSION)
		return error_hint(error_new(ERROR_DAMAGED,
					    "%s is an evtr file, but not a trace of sdt", name),
				  "'sdt show --raw' prints any evtr file");
	if (record->values[0].bits < TRACE_VERSION_FIRST ||
	    record->values[0].bits > TRACE_VERSION_LARGE)
		return error_hint(error_new(ERROR_FAILED,
					    "%s has format version %" PRIu64
					    ", and this sdt reads versions 1 to %d",
					    name, record->values[0].bits, TRACE_VERSION_LARGE),
				  "use a newer sdt, or 'sdt show --raw'");
	reader->header.version = (uint32_t)record->values[0].bits;
	reader->stage = BEFORE_HEADER;
	return NULL;
}

static struct sdt_error *read_header(struct trace_reader *reader, const union record_field *fields)
{
	struct trace_header *header = &reader->header;

	*header = (struct trace_header){
		.version = header->version,
		.engine = header->engine,
		.has_waits = header->has_waits,
		.sdt_version = fields[0].text,
		.arch = fields[1].text,
		.host = fields[2].text,
		.kernel = fields[3].text,
		.cpu_count = (uint32_t)fields[4].number,
		.start_ns = fields[6].number,
		.wall_ns = fields[7].number,
		.part = (uint32_t)fields[8].number,
		.command_line = fields[9].text,
	};
	TRY(catalog_keep(&reader->catalog, &header->sdt_version));
	TRY(catalog_keep(&reader->catalog, &header->arch));
	TRY(catalog_keep(&reader->catalog, &header->host));
	TRY(catalog_keep(&reader->catalog, &header->kernel));
	TRY(catalog_keep(&reader->catalog, &header->command_line));
	give(reader, TRACE_HEADER)->header = header;
	reader->stage = IN_BODY;
	return NULL;
}

static void read_loss(struct trace_reader *reader, const union record_field *fields)
{
	bool of_hits = strcmp(fields[1].text, loss_kind_name(LOSS_HITS)) == 0;
	struct trace_event *event = give(reader, TRACE_LOST);

	event->cpu = MAX((int32_t)fields[0].number, -1);
	event->loss = (struct trace_loss){ of_hits ? LOSS_HITS : LOSS_PROCESS_EVENTS,
					   fields[2].number, fields[3].number, fields[4].text };
}

static void read_process_event(struct trace_reader *reader, enum record_kind kind,
			       const union record_field *fields)
{
	struct lane lane = lane_of(fields);
	enum exit_kind how = EXIT_SIGNAL;

	if (kind == RECORD_FORK) {
		give_in(reader, TRACE_FORK, &lane)->child_pid = (int32_t)fields[4].number;
	} else if (kind == RECORD_EXEC) {
		give_in(reader, TRACE_EXEC, &lane)->exec_path = text_or_null(fields[4].text);
	} else if (kind == RECORD_RENAME) {
		give_in(reader, TRACE_RENAME, &lane)->old_comm = fields[4].text;
	} else if (kind == RECORD_THREAD_END) {
		give_in(reader, TRACE_THREAD_END, &lane);
	} else {
		while (how != EXIT_UNKNOWN && strcmp(fields[4].text, exit_kind_name(how)) != 0)
			how--;
		give_in(reader, TRACE_EXIT, &lane)->exit =
			(struct trace_exit){ how, (int32_t)fields[5].number };
	}
}

static void read_wait(struct trace_reader *reader, enum record_kind kind,
		      const union record_field *fields)
{
	struct lane lane = lane_of(fields);
	struct trace_wait *wait = &give_in(reader, TRACE_WAIT, &lane)->wait;

	*wait = (struct trace_wait){ WAIT_RUNNABLE, fields[4].number, NULL, NO_THREAD };
	if (kind == RECORD_BLOCKED) {
		wait->kind = WAIT_BLOCKED;
		wait->syscall = text_or_null(fields[5].text);
		wait->waker = thread_of(fields[6].number, fields[7].number, fields[8].text);
	}
}

static struct sdt_error *read_pair(struct trace_reader *reader, const union record_field *fields)
{
	struct trace_pair *pair;

	if (fields[0].number != reader->pair_count)
		return damage(reader, "a pair is out of order");
	TRY(catalog_allocate(&reader->catalog, sizeof(*pair), (void **)&pair));
	*pair = (struct trace_pair){
		.id = reader->pair_count++,
		.name = fields[1].text,
		.begin = fields[2].text,
		.ends = fields[3].text,
		.failing_ends = fields[4].text,
		.identity = fields[5].text,
		.key = fields[6].text,
		.normalize = fields[7].number,
		.done = fields[8].text,
		.undone_name = fields[9].text,
	};
	TRY(catalog_keep(&reader->catalog, &pair->name));
	TRY(catalog_keep(&reader->catalog, &pair->begin));
	TRY(catalog_keep(&reader->catalog, &pair->ends));
	TRY(catalog_keep(&reader->catalog, &pair->failing_ends));
	TRY(catalog_keep(&reader->catalog, &pair->identity));
	TRY(catalog_keep(&reader->catalog, &pair->key));
	TRY(catalog_keep(&reader->catalog, &pair->done));
	TRY(catalog_keep(&reader->catalog, &pair->undone_name));
	give(reader, TRACE_PAIR)->pair = pair;
	return NULL;
}

static struct sdt_error *read_end(struct trace_reader *reader, const union record_field *fields)
{
	struct trace_totals totals = { fields[0].number, fields[1].number, fields[2].number,
				       fields[3].number, fields[4].number, fields[5].number };

	if (memcmp(&totals, &reader->totals, sizeof(totals)) != 0)
		return damage(reader, "the totals at its end do not match its events");
	give(reader, TRACE_END)->end = (struct trace_end){ totals, fields[6].text };
	reader->stage = AFTER_END;
	return NULL;
}

static struct sdt_error *read_fields(struct trace_reader *reader, enum record_kind kind,
				     const union record_field *fields)
{
	switch (kind) {
	case RECORD_HEADER:
		return read_header(reader, fields);
	case RECORD_ARGUMENT:
		return catalog_add_argument(&reader->catalog, fields);
	case RECORD_LABEL:
		return catalog_add_label(&reader->catalog, fields);
	case RECORD_LABELS:
		return catalog_add_labels(&reader->catalog, fields);
	case RECORD_ARGUMENT_DETAILS:
		return catalog_add_details(&reader->catalog, fields);
	case RECORD_SCHEMA:
		return catalog_add_schema(&reader->catalog, fields);
	case RECORD_SITE:
		return catalog_add_site(&reader->catalog, fields, &give(reader, TRACE_SITE)->site);
	case RECORD_STATE:
		return catalog_set_state(&reader->catalog, fields);
	case RECORD_FRAME:
		return catalog_add_frame(&reader->catalog, fields);
	case RECORD_STACK:
		return catalog_add_stack(&reader->catalog, fields);
	case RECORD_WITH_STACK:
		reader->stack = intmap_get(&reader->catalog.stacks, fields[0].number);
		return reader->stack ? NULL : damage(reader, "a hit's stack is not defined");
	case RECORD_CONTEXT:
		reader->lanes[EVTR_NO_CPU] = lane_of(fields);
		return NULL;
	case RECORD_TRUE_TIME:
	case RECORD_LATE:
		reader->has_true_time = true;
		reader->true_time = fields[0].number;
		return NULL;
	case RECORD_LOST:
		read_loss(reader, fields);
		return NULL;
	case RECORD_FORK:
	case RECORD_EXEC:
	case RECORD_RENAME:
	case RECORD_EXIT:
	case RECORD_THREAD_END:
		read_process_event(reader, kind, fields);
		return NULL;
	case RECORD_NOTE:
		give(reader, TRACE_NOTE)->note =
			(struct trace_note){ fields[0].number, fields[1].text };
		return NULL;
	case RECORD_END:
		return read_end(reader, fields);
	case RECORD_RECORDER:
		reader->header.engine = fields[0].text;
		reader->header.has_waits = fields[1].number;
		return catalog_keep(&reader->catalog, &reader->header.engine);
	case RECORD_BLOCKED:
	case RECORD_RUNNABLE:
		read_wait(reader, kind, fields);
		return NULL;
	case RECORD_PAIR:
		return read_pair(reader, fields);
	case RECORD_RESTART:
		give(reader, TRACE_RESTART)->restarted = fields[0].text;
		return NULL;
	case RECORD_OMITTED:
		give(reader, TRACE_OMITTED)->omitted =
			(struct trace_omitted){ fields[0].text, fields[1].number, fields[2].number,
						fields[3].number };
		reader->event.thread = thread_of(fields[4].number, fields[5].number, "");
		return NULL;
	default:
		return NULL;
	}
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
	reader->lanes[record->cpu].thread = thread_of(key >> 32, key, comm->text);
	return NULL;
}

static struct sdt_error *read_other(struct trace_reader *reader, const struct evtr_event *record,
				    enum record_kind kind)
{
	union record_field fields[RECORD_FIELDS_MAX] = { 0 };
	bool is_of_header = kind == RECORD_HEADER || kind == RECORD_RECORDER;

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
	return read_fields(reader, kind, fields);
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
	hit = &give_in(reader, TRACE_HIT, &reader->lanes[record->cpu])->hit;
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
