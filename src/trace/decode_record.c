/* What each kind of record means. Hits and the definitions that they use are in catalog.c. */
#include "trace/decoder.h"

/* The four fields that the context and every process event start with. */
static struct cpu_context context_of(const union record_field *fields)
{
	return (struct cpu_context){ MAX((int32_t)fields[0].number, -1),
				     thread_of(fields[1].number, fields[2].number,
					       fields[3].text) };
}

static struct sdt_error *read_header(struct trace_reader *reader, const union record_field *fields)
{
	struct trace_header *header = &reader->header;

	*header = (struct trace_header){
		.version = header->version,
		.engine = header->engine,
		.secret_words = header->secret_words,
		.statements = header->statements,
		.rotates = header->rotates,
		.match = header->match,
		.has_waits = header->has_waits,
		.sample_hz = header->sample_hz,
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
	struct trace_event *event = give(reader, TRACE_LOST);
	enum loss_kind kind = LOSS_PROCESS_EVENTS;

	for (enum loss_kind each = LOSS_HITS; each <= LOSS_SAMPLES; each++)
		if (strcmp(fields[1].text, loss_kind_name(each)) == 0)
			kind = each;
	event->cpu = MAX((int32_t)fields[0].number, -1);
	event->loss =
		(struct trace_loss){ kind, fields[2].number, fields[3].number, fields[4].text };
}

static void read_process_event(struct trace_reader *reader, enum record_kind kind,
			       const union record_field *fields)
{
	struct cpu_context context = context_of(fields);
	enum exit_kind how = EXIT_SIGNAL;

	if (kind == RECORD_FORK) {
		give_in(reader, TRACE_FORK, &context)->child_pid = (int32_t)fields[4].number;
	} else if (kind == RECORD_EXEC) {
		give_in(reader, TRACE_EXEC, &context)->exec_path = text_or_null(fields[4].text);
	} else if (kind == RECORD_RENAME) {
		give_in(reader, TRACE_RENAME, &context)->old_comm = fields[4].text;
	} else if (kind == RECORD_THREAD_END) {
		give_in(reader, TRACE_THREAD_END, &context);
	} else {
		while (how != EXIT_UNKNOWN && strcmp(fields[4].text, exit_kind_name(how)) != 0)
			how--;
		give_in(reader, TRACE_EXIT, &context)->exit =
			(struct trace_exit){ how, (int32_t)fields[5].number };
	}
}

static void read_wait(struct trace_reader *reader, enum record_kind kind,
		      const union record_field *fields)
{
	struct cpu_context context = context_of(fields);
	struct trace_wait *wait = &give_in(reader, TRACE_WAIT, &context)->wait;

	*wait = (struct trace_wait){ kind == RECORD_LEFT_OUT ? WAIT_UNKNOWN : WAIT_RUNNABLE,
				     fields[4].number, .waker = NO_THREAD };
	if (kind != RECORD_BLOCKED && kind != RECORD_ASLEEP)
		return;
	wait->kind = WAIT_BLOCKED;
	wait->syscall = text_or_null(fields[5].text);
	if (kind == RECORD_BLOCKED) {
		wait->waker = thread_of(fields[6].number, fields[7].number, fields[8].text);
		return;
	}
	wait->source = WAKE_DISK;
	while (wait->source && strcmp(fields[6].text, wake_source_name(wait->source)) != 0)
		wait->source--;
	wait->goes_on = fields[7].number;
}

static struct sdt_error *read_sample(struct trace_reader *reader, const union record_field *fields)
{
	struct cpu_context context = context_of(fields);
	struct trace_sample *sample = &give_in(reader, TRACE_SAMPLE, &context)->sample;

	*sample = (struct trace_sample){ NULL, fields[4].number, fields[5].number };
	return catalog_follow_path(&reader->catalog, fields[6].number, fields[7].text,
				   &sample->stack);
}

static struct sdt_error *read_pair_detail(struct trace_reader *reader,
					  const union record_field *fields)
{
	const struct pair_item *item;

	reader->pair_details.recursive |= strcmp(fields[0].text, "recursive") == 0;
	for (size_t i = 0; (item = pair_item_at(i)); i++) {
		const char **value = pair_item_in(&reader->pair_details, item);

		if (item->is_detail && strcmp(item->name, fields[0].text) == 0) {
			*value = fields[1].text;
			return catalog_keep(&reader->catalog, value);
		}
	}
	return NULL;
}

static struct sdt_error *read_pair(struct trace_reader *reader, const union record_field *fields)
{
	const struct pair_item *item;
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
		.recursive = reader->pair_details.recursive,
	};
	TRY(catalog_keep(&reader->catalog, &pair->name));
	for (size_t i = 0; (item = pair_item_at(i)); i++) {
		if (item->is_detail)
			*pair_item_in(pair, item) = pair_item_of(&reader->pair_details, item) ?: "";
		else
			TRY(catalog_keep(&reader->catalog, pair_item_in(pair, item)));
	}
	reader->pair_details = (struct trace_pair){ 0 };
	give(reader, TRACE_PAIR)->pair = pair;
	return NULL;
}

static struct sdt_error *read_end(struct trace_reader *reader, const union record_field *fields)
{
	/* The record does not count samples, which a reader is free to skip. */
	const uint64_t stored[] = { fields[0].number, fields[1].number, fields[2].number,
				    fields[3].number, fields[4].number, fields[5].number };

	if (memcmp(stored, &reader->totals, sizeof(stored)) != 0)
		return damage(reader, "the totals at its end do not match its events");
	give(reader, TRACE_END)->end = (struct trace_end){ reader->totals, fields[6].text };
	reader->stage = AFTER_END;
	return NULL;
}

struct sdt_error *decode_record(struct trace_reader *reader, enum record_kind kind,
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
	case RECORD_LINE:
		return catalog_add_line(&reader->catalog, fields);
	case RECORD_PATH:
		return catalog_add_path(&reader->catalog, fields);
	case RECORD_SAMPLE:
		return read_sample(reader, fields);
	case RECORD_SAMPLER:
		reader->header.sample_hz = (uint32_t)fields[0].number;
		return NULL;
	case RECORD_WITH_STACK:
		reader->stack = intmap_get(&reader->catalog.stacks, fields[0].number);
		return reader->stack ? NULL : damage(reader, "a hit's stack is not defined");
	case RECORD_CONTEXT:
		reader->contexts[EVTR_NO_CPU] = context_of(fields);
		return NULL;
	case RECORD_TRUE_TIME:
	case RECORD_LATE:
		reader->has_true_time = true;
		reader->true_time = fields[0].number;
		return NULL;
	case RECORD_LOST:
	case RECORD_LOST_SAMPLES:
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
	case RECORD_ASLEEP:
	case RECORD_LEFT_OUT:
		read_wait(reader, kind, fields);
		return NULL;
	case RECORD_MATCH:
		reader->header.match = fields[0].text;
		return catalog_keep(&reader->catalog, &reader->header.match);
	case RECORD_SECRET_WORDS:
		reader->header.secret_words = fields[0].text;
		return catalog_keep(&reader->catalog, &reader->header.secret_words);
	case RECORD_STATEMENTS:
		reader->header.statements = fields[0].text;
		return catalog_keep(&reader->catalog, &reader->header.statements);
	case RECORD_ROTATES:
		reader->header.rotates = fields[0].number;
		return NULL;
	case RECORD_STATE_SITE:
		reader->catalog.is_state_site = true;
		return NULL;
	case RECORD_PAIR_DETAIL:
		return read_pair_detail(reader, fields);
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
