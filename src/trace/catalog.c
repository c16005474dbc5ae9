#include "trace/catalog.h"

#include "base/float_bits.h"

/* What an allocation costs beside its bytes: alignment, and a slot in a table. */
#define OVERHEAD 32

struct path {
	struct trace_frame frame;
	const struct path *caller; /* or NULL */
};

static void drop_reason(struct catalog *catalog, struct value *value)
{
	if (value->state != VALUE_UNAVAILABLE)
		return;
	catalog->size -= strlen(value->reason) + OVERHEAD;
	free((char *)value->reason);
	value->state = VALUE_PRESENT;
}

void catalog_forget(struct catalog *catalog)
{
	intmap_release(&catalog->stacks);
	intmap_release(&catalog->paths);
	arena_release(&catalog->passing);
	catalog->size -= catalog->passing_size;
	catalog->passing_size = 0;
	catalog->next_frame_count = 0;
}

void catalog_release(struct catalog *catalog)
{
	catalog_forget(catalog);
	vec_each(site, &catalog->sites)
		for (uint8_t i = 0; i < (*site)->site.argument_count; i++)
			drop_reason(catalog, &(*site)->values[i]);
	vec_free(&catalog->sites);
	vec_free(&catalog->schemas);
	vec_free(&catalog->tables);
	vec_free(&catalog->next_table);
	arena_release(&catalog->arena);
}

static struct sdt_error *charge(struct catalog *catalog, size_t size)
{
	catalog->size += size + OVERHEAD;
	if (catalog->size <= CATALOG_SIZE_MAX)
		return NULL;
	return error_new(ERROR_LIMIT, "the sites and stacks of %s are over the limit of %zu MiB",
			 evtr_input_name(catalog->input), CATALOG_SIZE_MAX >> 20);
}

static struct sdt_error *charge_passing(struct catalog *catalog, size_t size)
{
	catalog->passing_size += size + OVERHEAD;
	return charge(catalog, size);
}

struct sdt_error *catalog_allocate(struct catalog *catalog, size_t size, void **memory)
{
	TRY(charge(catalog, size));
	TRY_ALLOC(*memory = arena_alloc(&catalog->arena, 1, size));
	return NULL;
}

struct sdt_error *catalog_keep(struct catalog *catalog, const char **text)
{
	if (!*text)
		return NULL;
	TRY(charge(catalog, strlen(*text)));
	TRY_ALLOC(*text = arena_strdup(&catalog->arena, *text));
	return NULL;
}

struct sdt_error *catalog_keep_passing(struct catalog *catalog, const char **text)
{
	TRY(charge_passing(catalog, strlen(*text)));
	TRY_ALLOC(*text = arena_strdup(&catalog->passing, *text));
	return NULL;
}

static void add_to_checksum(struct catalog *catalog, const char *first, const char *second)
{
	if (!catalog->next_schema.argument_count)
		catalog->checksum = SCHEMA_CHECKSUM_START;
	catalog->checksum =
		schema_checksum_add(schema_checksum_add(catalog->checksum, first), second);
}

struct sdt_error *catalog_add_label(struct catalog *catalog, const union record_field *fields)
{
	struct label label = { fields[0].number, fields[1].text };

	if (catalog->next_table.count == LABELS_MAX)
		return catalog_damage(catalog, "a table has too many names of values");
	TRY(catalog_keep(catalog, &label.name));
	return vec_push(&catalog->next_table, label);
}

struct sdt_error *catalog_add_labels(struct catalog *catalog, const union record_field *fields)
{
	size_t count = catalog->next_table.count;
	struct labels *labels;
	struct label *items;

	if (fields[0].number != catalog->tables.count + 1 || fields[1].number != count)
		return catalog_damage(catalog, "a table of names is out of order, or lacks some");
	TRY(catalog_allocate(catalog, sizeof(*labels), (void **)&labels));
	TRY(catalog_allocate(catalog, (count + 1) * sizeof(*items), (void **)&items));
	for (size_t i = 0; i < count; i++)
		items[i] = catalog->next_table.items[i];
	*labels = (struct labels){ items, (uint32_t)count, fields[2].number };
	catalog->next_table.count = 0;
	return vec_push(&catalog->tables, labels);
}

struct sdt_error *catalog_add_details(struct catalog *catalog, const union record_field *fields)
{
	uint64_t id = fields[0].number;

	if (id > catalog->tables.count)
		return catalog_damage(catalog, "an argument's table of names is not defined");
	catalog->next_labels = id ? catalog->tables.items[id - 1] : NULL;
	catalog->next_is_further = fields[1].number;
	return NULL;
}

struct sdt_error *catalog_add_argument(struct catalog *catalog, const union record_field *fields)
{
	struct trace_site *schema = &catalog->next_schema;
	struct argument argument = { .name = fields[0].text };
	const char *type = fields[1].text;
	uint64_t size = fields[2].number, position = fields[3].number;

	if (schema->argument_count >= (catalog->next_is_further ? ARGS_MAX : OPERANDS_MAX) ||
	    position >= OPERANDS_MAX)
		return catalog_damage(catalog, "a schema has too many arguments");
	/* A type of a later version reads as its bits. */
	if (!value_type_parse(type, strlen(type), &argument.type))
		argument.type = size ? TYPE_X64 : TYPE_BYTES;
	argument.type = value_type_of_values(argument.type);
	if (value_type_is_integer(argument.type))
		argument.labels = catalog->next_labels;
	if (catalog->next_is_further)
		position = NO_POSITION;
	catalog->next_labels = NULL;
	catalog->next_is_further = false;
	add_to_checksum(catalog, argument.name, type);
	TRY(catalog_keep(catalog, &argument.name));
	schema->positions[schema->argument_count] = (uint8_t)position;
	schema->arguments[schema->argument_count++] = argument;
	return NULL;
}

struct sdt_error *catalog_add_schema(struct catalog *catalog, const union record_field *fields)
{
	struct trace_site *next = &catalog->next_schema, *schema;

	next->provider = fields[1].text;
	next->name = fields[2].text;
	add_to_checksum(catalog, next->provider, next->name);
	if (fields[0].number != catalog->schemas.count)
		return catalog_damage(catalog, "a schema is out of order");
	if (fields[3].number != next->argument_count || fields[4].number != catalog->checksum)
		return catalog_damage(catalog, "a schema does not match its checksum");
	TRY(catalog_keep(catalog, &next->provider));
	TRY(catalog_keep(catalog, &next->name));
	TRY(charge(catalog, sizeof(*schema) + strlen(next->provider) + strlen(next->name)));
	TRY_ALLOC(next->probe = arena_printf(&catalog->arena, "%s:%s", next->provider, next->name));
	TRY_ALLOC(schema = arena_copy(&catalog->arena, next, sizeof(*next)));
	*next = (struct trace_site){ 0 };
	return vec_push(&catalog->schemas, schema);
}

/* Consumers keep escaped copies of a site's names, so each site pays for those. */
static size_t size_of_names(const struct trace_site *site)
{
	size_t size = strlen(site->probe);

	for (uint8_t i = 0; i < site->argument_count; i++)
		size += strlen(site->arguments[i].name);
	return size * strlen("\\xNN");
}

struct sdt_error *catalog_add_site(struct catalog *catalog, const union record_field *fields,
				   const struct trace_site **site)
{
	struct catalog_site *entry;
	struct trace_site made;
	size_t size;

	if (fields[0].number != catalog->sites.count || fields[1].number >= catalog->schemas.count)
		return catalog_damage(catalog, "a site is out of order, or has no schema");
	made = *catalog->schemas.items[fields[1].number];
	made.id = (uint32_t)fields[0].number;
	made.binary = fields[3].text;
	made.address = fields[4].number;
	made.function = text_or_null(fields[5].text);
	made.file = text_or_null(fields[6].text);
	made.line = (uint32_t)fields[7].number;
	made.late = fields[8].number;
	made.is_state = catalog->is_state_site;
	catalog->is_state_site = false;
	TRY(catalog_keep(catalog, &made.binary));
	TRY(catalog_keep(catalog, &made.function));
	TRY(catalog_keep(catalog, &made.file));
	size = sizeof(*entry) + made.argument_count * sizeof(*entry->values);
	TRY(charge(catalog, size + size_of_names(&made)));
	TRY_ALLOC(entry = arena_alloc(&catalog->arena, 1, size));
	entry->site = made;
	for (uint8_t i = 0; i < made.argument_count; i++)
		entry->sizes[i] = value_type_size(made.arguments[i].type);
	*site = &entry->site;
	return vec_push(&catalog->sites, entry);
}

struct sdt_error *catalog_set_state(struct catalog *catalog, const union record_field *fields)
{
	uint64_t id = fields[0].number, index = fields[1].number;
	const char *reason = fields[4].text;
	struct value *value;

	if (id >= catalog->sites.count || index >= catalog->sites.items[id]->site.argument_count)
		return catalog_damage(catalog, "a state is of an argument that does not exist");
	value = &catalog->sites.items[id]->values[index];
	drop_reason(catalog, value);
	*value = (struct value){ .state = fields[2].number ? VALUE_NULL : VALUE_PRESENT,
				 .truncated = fields[3].number };
	if (!*reason)
		return NULL;
	TRY(charge(catalog, strlen(reason)));
	TRY_ALLOC(value->reason = strdup(reason));
	value->state = VALUE_UNAVAILABLE;
	return NULL;
}

struct sdt_error *catalog_add_frame(struct catalog *catalog, const union record_field *fields)
{
	if (catalog->next_frame_count == STACK_FRAMES_MAX)
		return catalog_damage(catalog, "a stack has too many frames");
	catalog->next_frames[catalog->next_frame_count++] = (struct trace_frame){
		.address = fields[0].number,
		.function = text_or_null(fields[1].text),
		.function_offset = fields[2].number,
		.binary = text_or_null(fields[3].text),
	};
	return NULL;
}

struct sdt_error *catalog_add_stack(struct catalog *catalog, const union record_field *fields)
{
	size_t size = catalog->next_frame_count * sizeof(*catalog->next_frames);
	struct trace_stack *stack;

	if (fields[1].number != catalog->next_frame_count)
		return catalog_damage(catalog, "a stack does not have its frames");
	TRY(charge_passing(catalog, sizeof(*stack) + size + 2 * OVERHEAD));
	TRY_ALLOC(stack = arena_alloc(&catalog->passing, 1, sizeof(*stack)));
	TRY_ALLOC(stack->frames = arena_copy(&catalog->passing, catalog->next_frames, size));
	stack->count = catalog->next_frame_count;
	stack->cut = text_or_null(fields[2].text);
	catalog->next_frame_count = 0;
	return intmap_put(&catalog->stacks, fields[0].number, stack);
}

struct sdt_error *catalog_add_line(struct catalog *catalog, const union record_field *fields)
{
	if (!catalog->next_frame_count)
		return catalog_damage(catalog, "a line has no frame");
	catalog->next_frames[catalog->next_frame_count - 1].line = (uint32_t)fields[0].number;
	return NULL;
}

static struct sdt_error *find_path(struct catalog *catalog, uint64_t id, const struct path **path)
{
	*path = id ? intmap_get(&catalog->paths, id) : NULL;
	return id && !*path ? catalog_damage(catalog, "a sample's stack is not defined") : NULL;
}

struct sdt_error *catalog_add_path(struct catalog *catalog, const union record_field *fields)
{
	struct path *path;

	TRY(charge_passing(catalog, sizeof(*path) + OVERHEAD));
	TRY_ALLOC(path = arena_alloc(&catalog->passing, 1, sizeof(*path)));
	path->frame = (struct trace_frame){ fields[2].number, text_or_null(fields[3].text),
					    text_or_null(fields[5].text), fields[4].number,
					    (uint32_t)fields[6].number };
	TRY(find_path(catalog, fields[1].number, &path->caller));
	return intmap_put(&catalog->paths, fields[0].number, path);
}

struct sdt_error *catalog_follow_path(struct catalog *catalog, uint64_t id, const char *cut,
				      const struct trace_stack **stack)
{
	const struct path *path;

	if (catalog->next_frame_count)
		return catalog_damage(catalog, "a stack does not have its frames");
	TRY(find_path(catalog, id, &path));
	catalog->sampled = (struct trace_stack){ catalog->next_frames, 0, text_or_null(cut) };
	for (; path; path = path->caller) {
		if (catalog->sampled.count == STACK_FRAMES_MAX)
			return catalog_damage(catalog, "a stack has too many frames");
		catalog->next_frames[catalog->sampled.count++] = path->frame;
	}
	*stack = &catalog->sampled;
	return NULL;
}

static bool format_fits(const struct evtr_format *format, const struct trace_site *site)
{
	if (format->field_count < site->argument_count)
		return false;
	for (uint8_t i = 0; i < site->argument_count; i++)
		if ((format->fields[i].conversion == 's') !=
		    value_type_is_buffer(site->arguments[i].type))
			return false;
	return true;
}

struct sdt_error *catalog_decode_hit(struct catalog *catalog, const struct evtr_event *record,
				     bool has_pieces, struct trace_hit *hit)
{
	struct catalog_site *entry;

	if (unlikely(record->tag >= catalog->sites.count))
		return catalog_damage(catalog, "a hit's site is not defined");
	entry = catalog->sites.items[record->tag];
	if (unlikely(entry->format != record->format) && !format_fits(record->format, &entry->site))
		return catalog_damage(catalog, "a hit does not match its schema");
	entry->format = record->format;
	for (uint8_t i = 0; i < entry->site.argument_count; i++) {
		enum value_type type = entry->site.arguments[i].type;
		union evtr_value stored = record->values[i];
		struct value *value = &entry->values[i];

		if (unlikely(value->state != VALUE_PRESENT))
			continue;
		if (type <= TYPE_X64 || type == TYPE_PTR) {
			value->u = bits_extend(stored.bits, entry->sizes[i],
					       value_type_is_signed(type));
		} else if (value_type_is_buffer(type)) {
			if (unlikely(stored.string->size > SHORT_TEXT_MAX) && !has_pieces)
				return catalog_damage(catalog, "a hit's text is too long");
			value->bytes = stored.string->text;
			value->size = stored.string->size;
		} else if (value_type_is_float(type)) {
			value->f = bits_to_float(stored.bits, entry->sizes[i]);
		} else {
			value->u = stored.bits != 0;
		}
	}
	hit->site = &entry->site;
	hit->values = entry->values;
	hit->stack_pointer = record->format->field_count > entry->site.argument_count
				     ? (uint32_t)record->values[entry->site.argument_count].bits
				     : 0;
	return NULL;
}

struct sdt_error *catalog_join_value(struct catalog *catalog, const struct trace_site *site,
				     uint8_t index, struct buf *pieces)
{
	struct value *value;

	if (index >= site->argument_count || !value_type_is_buffer(site->arguments[index].type))
		return NULL;
	value = &catalog->sites.items[site->id]->values[index];
	if (value->state != VALUE_PRESENT)
		return NULL;
	if (pieces->size + value->size > TEXT_MAX)
		return catalog_damage(catalog, "a hit's text is too long");
	buf_put(pieces, value->bytes, value->size);
	value->bytes = buf_text(pieces);
	value->size = (uint32_t)pieces->size;
	return buf_check(pieces);
}
