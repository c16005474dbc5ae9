/* A site's schema, and the format that makes its hits readable in any evtr tool. */
#include "base/labels.h"
#include "trace/encoder.h"

/* Kept for the fixed formats, and for a nameless one of each mix of up to 12 texts and numbers. */
#define FORMATS_RESERVED (RECORD_HIT + (2 << OPERANDS_MAX))
#define SHORT_NAME_MAX 80

struct schema {
	uint32_t id, uses;
	uint16_t format;
	bool is_nameless;
};

static const char *conversion_of(enum value_type type)
{
	static const char *const conversions[] = {
		[TYPE_S8] = "%d",   [TYPE_S16] = "%d",	[TYPE_S32] = "%d",  [TYPE_S64] = "%ld",
		[TYPE_U8] = "%u",   [TYPE_U16] = "%u",	[TYPE_U32] = "%u",  [TYPE_U64] = "%lu",
		[TYPE_X8] = "%#x",  [TYPE_X16] = "%#x", [TYPE_X32] = "%#x", [TYPE_X64] = "%#lx",
		[TYPE_BOOL] = "%u", [TYPE_F32] = "%f",	[TYPE_F64] = "%lf", [TYPE_PTR] = "%p",
	};

	return type < ARRAY_SIZE(conversions) ? conversions[type] : "%s";
}

/* Other readers hand a format to printf and a terminal, and take '#' for a statement. */
static void put_name(struct buf *out, const char *name, size_t most)
{
	for (size_t i = 0; name[i] && i < most; i++)
		buf_putc(out, name[i] > ' ' && name[i] <= '~' && name[i] != '%' && name[i] != '#'
				      ? name[i]
				      : '_');
}

static void put_format(struct buf *out, const struct trace_site *site, bool in_full)
{
	out->size = 0;
	put_name(out, site->provider, in_full ? EVTR_FORMAT_MAX : SHORT_NAME_MAX);
	buf_putc(out, ':');
	put_name(out, site->name, in_full ? EVTR_FORMAT_MAX : SHORT_NAME_MAX);
	for (uint8_t i = 0; i < site->argument_count; i++) {
		buf_putc(out, ' ');
		if (in_full) {
			put_name(out, site->arguments[i].name, EVTR_FORMAT_MAX);
			buf_putc(out, '=');
		}
		buf_puts(out, conversion_of(site->arguments[i].type));
	}
	buf_puts(out, STACK_POINTER_FIELD);
}

static void put_nameless_format(struct buf *out, const struct trace_site *site)
{
	out->size = 0;
	buf_puts(out, "sdt:hit");
	for (uint8_t i = 0; i < site->argument_count; i++)
		buf_puts(out, value_type_is_buffer(site->arguments[i].type) ? " %s" : " %#lx");
	buf_puts(out, STACK_POINTER_FIELD);
}

static struct sdt_error *define_format(struct encoder *encoder, const struct trace_site *site,
				       struct schema *schema)
{
	struct buf *text = &encoder->scratch;

	schema->is_nameless = evtr_writer_formats_left(encoder->evtr) <= FORMATS_RESERVED;
	if (schema->is_nameless)
		put_nameless_format(text, site);
	else
		put_format(text, site, true);
	if (text->size > EVTR_FORMAT_MAX)
		put_format(text, site, false);
	TRY(buf_check(text));
	return evtr_writer_format(encoder->evtr, buf_text(text), &schema->format);
}

/* A name is part of a checksum and of what users select by, so it is never cut. */
static struct sdt_error *add_name(uint32_t *checksum, const char *name)
{
	if (strlen(name) > RECORD_TEXT_MAX)
		return error_new(ERROR_LIMIT, "the name '%.40s...' is over the limit of %zu bytes",
				 name, RECORD_TEXT_MAX);
	*checksum = schema_checksum_add(*checksum, name);
	return NULL;
}

/* Ids count up from 1. Equal tables share one, as those of errno do. */
static struct sdt_error *find_labels(struct encoder *encoder, const struct labels *labels,
				     uint32_t *id)
{
	struct buf *key = &encoder->scratch;

	key->size = 0;
	buf_putc(key, labels->are_flags);
	for (const struct label *at = labels->items; at < labels->items + labels->count; at++) {
		buf_put(key, &at->value, sizeof(at->value));
		buf_put(key, at->name, strlen(at->name) + 1);
	}
	TRY(buf_check(key));
	*id = (uint32_t)(uintptr_t)strmap_get(&encoder->labels, key->data, key->size);
	if (*id)
		return NULL;
	*id = (uint32_t)encoder->labels.count + 1;
	TRY(strmap_put(&encoder->labels, key->data, key->size, (void *)(uintptr_t)*id));
	for (const struct label *at = labels->items; at < labels->items + labels->count; at++)
		TRY(ENCODE(encoder, RECORD_LABEL, NUMBER(at->value), TEXT(at->name)));
	return ENCODE(encoder, RECORD_LABELS, NUMBER(*id), NUMBER(labels->count),
		      NUMBER(labels->are_flags));
}

static struct sdt_error *define_schema(struct encoder *encoder, const struct trace_site *site,
				       const uint32_t *label_ids, struct schema *schema)
{
	uint32_t checksum = SCHEMA_CHECKSUM_START;

	for (uint8_t i = 0; i < site->argument_count; i++) {
		const struct argument *argument = &site->arguments[i];
		const char *type = value_type_name(argument->type);
		/* The first release takes only an operand's position, so it is given the last. */
		uint8_t position = MIN(site->positions[i], OPERANDS_MAX - 1);
		bool is_further = site->positions[i] == NO_POSITION;

		TRY(add_name(&checksum, argument->name));
		TRY(add_name(&checksum, type));
		if (label_ids[i] || is_further)
			TRY(ENCODE(encoder, RECORD_ARGUMENT_DETAILS, NUMBER(label_ids[i]),
				   NUMBER(is_further)));
		TRY(ENCODE(encoder, RECORD_ARGUMENT, TEXT(argument->name), TEXT(type),
			   NUMBER(value_type_size(argument->type)), NUMBER(position)));
	}
	TRY(add_name(&checksum, site->provider));
	TRY(add_name(&checksum, site->name));
	TRY(ENCODE(encoder, RECORD_SCHEMA, NUMBER(schema->id), TEXT(site->provider),
		   TEXT(site->name), NUMBER(site->argument_count), NUMBER(checksum)));
	return define_format(encoder, site, schema);
}

static struct sdt_error *find_schema(struct encoder *encoder, const struct trace_site *site,
				     struct schema **schema)
{
	struct buf *key = &encoder->scratch;
	uint32_t label_ids[ARGS_MAX] = { 0 };

	for (uint8_t i = 0; i < site->argument_count; i++)
		if (site->arguments[i].labels)
			TRY(find_labels(encoder, site->arguments[i].labels, &label_ids[i]));
	key->size = 0;
	buf_put(key, site->provider, strlen(site->provider) + 1);
	buf_put(key, site->name, strlen(site->name) + 1);
	for (uint8_t i = 0; i < site->argument_count; i++) {
		buf_put(key, site->arguments[i].name, strlen(site->arguments[i].name) + 1);
		buf_putc(key, (char)site->arguments[i].type);
		buf_putc(key, (char)site->positions[i]);
		buf_put(key, &label_ids[i], sizeof(label_ids[i]));
	}
	TRY(buf_check(key));
	*schema = strmap_get(&encoder->schemas, key->data, key->size);
	if (*schema)
		return NULL;
	TRY_ALLOC(*schema = arena_alloc(&encoder->arena, 1, sizeof(**schema)));
	(*schema)->id = (uint32_t)encoder->schemas.count;
	TRY(strmap_put(&encoder->schemas, key->data, key->size, *schema));
	return define_schema(encoder, site, label_ids, *schema);
}

static struct sdt_error *locate(struct encoder *encoder, const struct trace_site *site,
				struct evtr_head *head)
{
	if (site->file)
		TRY(evtr_writer_place(encoder->evtr, EVTR_SPACE_PATH, site->file, &head->file));
	if (site->function)
		TRY(evtr_writer_place(encoder->evtr, EVTR_SPACE_FUNCTION, site->function,
				      &head->function));
	head->line = site->line <= UINT16_MAX ? (uint16_t)site->line : 0;
	return NULL;
}

struct sdt_error *encode_site(struct encoder *encoder, const struct trace_site *site)
{
	struct encoded_site encoded = { .head.tag = site->id };
	struct schema *schema;

	if (site->id != encoder->sites.count)
		return error_new(ERROR_FAILED, "site %u of '%s' is out of order", site->id,
				 site->probe);
	TRY(find_schema(encoder, site, &schema));
	TRY(locate(encoder, site, &encoded.head));
	encoded.head.format = schema->format;
	for (uint8_t i = 0; i < site->argument_count; i++) {
		uint8_t size = value_type_size(site->arguments[i].type);

		encoded.sizes[i] = schema->is_nameless || !size || size == 8 ? 8 : 4;
	}
	TRY(vec_push(&encoder->sites, encoded));
	schema->uses++;
	if (site->is_state)
		TRY(ENCODE(encoder, RECORD_STATE_SITE, NUMBER(site->id)));
	return ENCODE(encoder, RECORD_SITE, NUMBER(site->id), NUMBER(schema->id),
		      NUMBER(schema->uses), TEXT(site->binary), NUMBER(site->address),
		      TEXT(site->function), TEXT(site->file), NUMBER(site->line),
		      NUMBER(site->late));
}
