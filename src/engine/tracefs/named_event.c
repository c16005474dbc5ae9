#include "engine/tracefs/named_event.h"

#include <ctype.h>

struct shape {
	enum value_type type;
	uint8_t size, count;
};

/* From a type of tracefs: "s32", "x64[32]", "b4@0/32", "char", "symbol" or none. */
static struct shape shape_of(const char *type)
{
	const char *bracket = strchr(type, '['), *container = strchr(type, '/');
	size_t length = bracket ? (size_t)(bracket - type) : strlen(type);
	struct shape shape = { TYPE_X64, 8, 0 };
	unsigned long bits = container ? strtoul(container + 1, NULL, 10) : 0;

	if (bits == 8 || bits == 16 || bits == 32 || bits == 64)
		shape.type = value_type_integer((uint8_t)(bits / 8), false);
	else if (strncmp(type, "char", 4) == 0)
		shape.type = TYPE_U8;
	else if (length > 1 && isdigit((unsigned char)type[1]))
		value_type_parse(type, length, &shape.type);
	shape.size = value_type_size(shape.type);
	if (bracket) {
		shape.count =
			(uint8_t)MIN(strtoul(bracket + 1, NULL, 10), (size_t)REQUEST_ARRAY_MAX);
		shape.type = TYPE_BYTES;
	}
	return shape;
}

static void capture_field(struct shape shape, uint8_t index, struct operand *operand,
			  struct captured_argument *argument)
{
	*operand = (struct operand){ .size = shape.size * (uint32_t)MAX(shape.count, 1),
				     .is_signed = value_type_is_signed(shape.type) };
	*argument = (struct captured_argument){
		.form = shape.count ? FORM_INLINE : FORM_NUMBER,
		.type = shape.type,
		.number = { .operand = operand, .field = (int8_t)index, .width = shape.size },
		.buffer = { index, 1, (uint16_t)operand->size },
		.limit = (uint16_t)operand->size,
	};
}

/* `sdt add` fetches a text as an array, which also holds whatever memory follows the text. */
static bool is_kept(const struct uprobe_field *field)
{
	return !strchr(field->type, '[') || !strstr(field->name, "_bytes");
}

size_t named_event_field_count(const struct uprobe_entry *entry)
{
	size_t count = 0;

	for (size_t i = 0; i < entry->field_count; i++)
		count += is_kept(&entry->fields[i]);
	return MIN(count, (size_t)ARGS_MAX);
}

static struct sdt_error *take_fields(const struct uprobe_entry *entry, struct arena *arena,
				     struct armed_site *site)
{
	struct field_request *fields = arena_alloc(arena, ARGS_MAX, sizeof(*fields));
	struct operand *operands = arena_alloc(arena, ARGS_MAX, sizeof(*operands));
	const char **names = arena_alloc(arena, ARGS_MAX, sizeof(*names));
	uint32_t bytes = 0;
	uint8_t count = 0;

	TRY_ALLOC(fields && operands && names);
	for (size_t i = 0; i < entry->field_count && count < ARGS_MAX; i++) {
		struct shape shape = shape_of(entry->fields[i].type);

		if (!is_kept(&entry->fields[i]))
			continue;
		capture_field(shape, count, &operands[count], &site->capture.arguments[count]);
		bytes += operands[count].size;
		if (bytes > REQUEST_BYTES_MAX)
			break;
		fields[count] = (struct field_request){ .size = shape.size, .count = shape.count };
		TRY_ALLOC(names[count] = arena_strdup(arena, entry->fields[i].name));
		site->trace.arguments[count] = (struct argument){ names[count], shape.type };
		site->trace.positions[count] = count;
		count++;
	}
	site->trace.argument_count = site->capture.argument_count = count;
	site->capture.request = (struct site_request){ .fields = fields, .field_count = count };
	site->binding.field_names = names;
	return NULL;
}

struct sdt_error *named_event_describe(const struct uprobe_entry *entry, const char *provider,
				       const char *name, const struct notifier *notifier,
				       struct arena *arena, struct armed_site *site)
{
	struct trace_site *trace = &site->trace;

	TRY_ALLOC(trace->provider = arena_strdup(arena, provider));
	TRY_ALLOC(trace->name = arena_strdup(arena, name));
	TRY_ALLOC(trace->probe = arena_printf(arena, "%s:%s", provider, name));
	TRY_ALLOC(trace->binary = arena_strdup(arena, entry->path));
	trace->address = entry->offset;
	TRY_ALLOC(site->binding.group = arena_strdup(arena, entry->group));
	TRY_ALLOC(site->binding.event = arena_strdup(arena, entry->event));
	site->binding.reused = true;
	TRY(take_fields(entry, arena, site));
	if (trace->argument_count < entry->field_count)
		notify(notifier, NOTICE_WARNING, "only %u of the %zu fields of %s/%s are kept",
		       trace->argument_count, entry->field_count, entry->group, entry->event);
	return NULL;
}
