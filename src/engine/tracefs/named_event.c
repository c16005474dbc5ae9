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
		.reading = { READ_RUN, access_of_operand(operand), .unit = 1,
			     .count = operand->size },
		.at = { .access = access_of_operand(operand),
			.start = { .operand = operand,
				   .field = (int8_t)index,
				   .width = shape.size } },
		.buffer = { index, 1, (uint16_t)operand->size },
		.limit = (uint16_t)operand->size,
	};
}

static struct sdt_error *take_fields(const struct uprobe_entry *entry, struct arena *arena,
				     struct armed_site *site)
{
	struct field_request *fields = arena_alloc(arena, OPERANDS_MAX, sizeof(*fields));
	struct operand *operands = arena_alloc(arena, OPERANDS_MAX, sizeof(*operands));
	const char **names = arena_alloc(arena, OPERANDS_MAX, sizeof(*names));
	struct site_plan *plan = plan_of(site);
	uint32_t bytes = 0;
	uint8_t count = 0;

	TRY_ALLOC(fields && operands && names);
	for (size_t i = 0; i < entry->field_count && count < OPERANDS_MAX; i++) {
		struct shape shape = shape_of(entry->fields[i].type);

		if (uprobe_field_is_text_buffer(&entry->fields[i]))
			continue;
		capture_field(shape, count, &operands[count], &plan->capture.arguments[count]);
		bytes += operands[count].size;
		if (bytes > REQUEST_BYTES_MAX)
			break;
		fields[count] = (struct field_request){ .size = shape.size, .count = shape.count };
		names[count] = entry->fields[i].name;
		site->trace.arguments[count] = (struct argument){ names[count], shape.type, NULL };
		site->trace.positions[count] = count;
		count++;
	}
	site->trace.argument_count = plan->capture.argument_count = count;
	plan->capture.request = (struct site_request){ .fields = fields, .field_count = count };
	plan->binding.field_names = names;
	return NULL;
}

struct sdt_error *named_event_plan(struct armed_site *site, const struct notifier *notifier,
				   struct arena *arena)
{
	const struct uprobe_entry *entry = &site->named->entry;

	plan_of(site)->binding = (struct site_binding){ .group = entry->group,
							.event = entry->event,
							.reused = true };
	TRY(take_fields(entry, arena, site));
	if (site->trace.argument_count < entry->field_count)
		notify(notifier, NOTICE_WARNING, "only %u of the %zu fields of %s/%s are kept",
		       site->trace.argument_count, entry->field_count, entry->group, entry->event);
	return NULL;
}
