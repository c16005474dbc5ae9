#include "reconcile/pack.h"

#include <stdio.h>

#include "base/map.h"
#include "kernel/uprobe_table.h"

#define SIZE_CLASSES 4 /* scalars of 8, 4, 2 and 1 bytes */
#define SITE_TEXT " " SITE_FIELD "=\\65535:u16"
#define PADDING "\\0"
/* A field's text without its expression, at the longest. */
#define SCALAR_TEXT (sizeof(" q127=:x64") - 1)
#define ARRAY_TEXT (sizeof(" a127=:x64[64]") - 1)

/* What an event must have room for. */
struct shape {
	size_t scalars[SIZE_CLASSES];
	size_t arrays, array_bytes;
	size_t text; /* by how much a site's expressions are longer than padding */
};

struct packed_event {
	struct shape shape;
	size_t index, site_count;
};

static size_t class_of(uint8_t size)
{
	return SIZE_CLASSES - 1 - (size_t)__builtin_ctz(size);
}

static size_t size_of(size_t class)
{
	return 8U >> class;
}

static struct sdt_error *check_field(const struct site_request *request,
				     const struct field_request *field)
{
	size_t type = field->count ? strlen(":x64[64]") : strlen(":x64");

	if (__builtin_popcount(field->size) == 1 && field->size <= 8 &&
	    field->count <= REQUEST_ARRAY_MAX &&
	    strlen(field->expression) + type <= UPROBE_FETCH_MAX)
		return NULL;
	return error_new(ERROR_LIMIT, "the kernel cannot fetch '%s' for %s", field->expression,
			 request->probe);
}

/* `key` gets what the sites of one event must share: the binary, and the list of arrays. */
static struct sdt_error *measure(const struct site_request *request, struct shape *shape,
				 struct buf *key)
{
	*shape = (struct shape){ 0 };
	key->size = 0;
	buf_put(key, &request->fd, sizeof(request->fd));
	for (size_t i = 0; i < request->field_count; i++) {
		const struct field_request *field = &request->fields[i];

		TRY(check_field(request, field));
		shape->text += MAX(strlen(field->expression), strlen(PADDING)) - strlen(PADDING);
		if (!field->count) {
			shape->scalars[class_of(field->size)]++;
			continue;
		}
		shape->arrays++;
		shape->array_bytes += (size_t)field->size * field->count;
		buf_putc(key, (char)field->size);
		buf_putc(key, (char)field->count);
	}
	return buf_check(key);
}

static bool fits(const struct shape *shape)
{
	size_t scalars = 0, bytes = sizeof(uint16_t) + shape->array_bytes, text;

	for (size_t class = 0; class < SIZE_CLASSES; class ++) {
		scalars += shape->scalars[class];
		bytes += shape->scalars[class] * size_of(class);
	}
	text = PACK_START_MAX + strlen(SITE_TEXT) + shape->text + scalars * SCALAR_TEXT +
	       shape->arrays * ARRAY_TEXT + (scalars + shape->arrays) * strlen(PADDING);
	return 1 + scalars + shape->arrays <= UPROBE_FIELDS_MAX && bytes <= UPROBE_BYTES_MAX &&
	       text <= UPROBE_LINE_MAX;
}

static bool widen(struct packed_event *event, struct shape shape)
{
	for (size_t class = 0; class < SIZE_CLASSES; class ++)
		shape.scalars[class] = MAX(shape.scalars[class], event->shape.scalars[class]);
	shape.text = MAX(shape.text, event->shape.text);
	if (event->site_count > UINT16_MAX || !fits(&shape))
		return false;
	event->shape = shape;
	return true;
}

/* The site's scalars of one size, or its arrays for a size of 0; then padding up to `slots`. */
static struct sdt_error *put_fields(struct packed_site *site, char letter, size_t size,
				    size_t slots, struct arena *arena, struct buf *out)
{
	size_t slot = 0;

	for (size_t i = 0; i < site->request->field_count; i++) {
		const struct field_request *field = &site->request->fields[i];

		if (size != (field->count ? 0 : field->size))
			continue;
		site->field_names[i] = arena_printf(arena, "%c%zu", letter, slot++);
		TRY_ALLOC(site->field_names[i]);
		buf_printf(out, " %s=%s:x%d", site->field_names[i], field->expression,
			   field->size * 8);
		if (field->count)
			buf_printf(out, "[%d]", field->count);
	}
	for (; slot < slots; slot++)
		buf_printf(out, " %c%zu=" PADDING ":x%zu", letter, slot, size * 8);
	return NULL;
}

static struct sdt_error *lay_out(struct packed_site *site, const struct packed_event *event,
				 struct arena *arena)
{
	const struct shape *shape = &event->shape;
	AUTO(buf) text = { 0 };

	site->field_names = arena_alloc(arena, site->request->field_count + 1, sizeof(char *));
	TRY_ALLOC(site->field_names);
	TRY(put_fields(site, 'a', 0, 0, arena, &text));
	for (size_t class = 0; class < SIZE_CLASSES; class ++)
		TRY(put_fields(site, "qdwb"[class], size_of(class), shape -> scalars[class], arena,
			       &text));
	site->is_numbered = event->site_count > 1;
	if (site->is_numbered)
		buf_printf(&text, " " SITE_FIELD "=\\%d:u16", site->number);
	TRY(buf_check(&text));
	site->fields = arena_strdup(arena, buf_text(&text));
	TRY_ALLOC(site->fields);
	return NULL;
}

struct sdt_error *pack_sites(struct packed_site *sites, size_t count, struct arena *arena,
			     size_t *event_count)
{
	AUTO_FREE struct packed_event *events = calloc(count + 1, sizeof(*events));
	AUTO(strmap) latest = { 0 }; /* for each key, the event being filled */
	AUTO(buf) key = { 0 };

	TRY_ALLOC(events);
	*event_count = 0;
	for (struct packed_site *site = sites; site < sites + count; site++) {
		struct packed_event *event;
		struct shape shape;

		TRY(measure(site->request, &shape, &key));
		if (!fits(&shape))
			return error_hint(error_new(ERROR_LIMIT,
						    "the arguments of %s do not fit a kernel event",
						    site->request->probe),
					  "drop some with '_', or lower --max-string");
		event = strmap_get(&latest, key.data, key.size);
		if (!event || !widen(event, shape)) {
			event = &events[*event_count];
			*event = (struct packed_event){ shape, (*event_count)++, 0 };
			TRY(strmap_put(&latest, key.data, key.size, event));
		}
		site->event = event->index;
		site->number = (uint16_t)event->site_count++;
	}
	for (struct packed_site *site = sites; site < sites + count; site++)
		TRY(lay_out(site, &events[site->event], arena));
	return NULL;
}
