#include "kernel/event_format.h"

#include <event-parse.h>
#include <stdio.h>

struct sdt_error *format_read(const struct tracefs *tracefs, const char *group, const char *event,
			      struct format *format)
{
	AUTO(buf) path = { 0 };
	AUTO(buf) text = { 0 };

	buf_printf(&path, "events/%s/%s/format", group, event);
	TRY(tracefs_read(tracefs, buf_text(&path), &text));
	tep_set_loglevel(TEP_LOG_NONE);
	TRY_ALLOC(format->parser = tep_alloc());
	tep_set_long_size(format->parser, sizeof(long));
	/* Only the fields matter: a print format that the library cannot parse is no error. */
	tep_parse_format(format->parser, &format->event, text.data, text.size, group);
	if (!format->event)
		return error_new(ERROR_FAILED, "cannot parse the format of the event %s/%s", group,
				 event);
	format->id = (uint16_t)format->event->id;
	return NULL;
}

void format_release(struct format *format)
{
	if (format->parser)
		tep_free(format->parser);
	*format = (struct format){ 0 };
}

struct sdt_error *format_find(const struct format *format, const char *name, size_t least,
			      struct format_field *field)
{
	const struct tep_format_field *found = tep_find_any_field(format->event, name);

	if (!found || (size_t)found->size < least)
		return error_new(ERROR_FAILED, "the event %s/%s has no field '%s' of %zu bytes",
				 format->event->system, format->event->name, name, least);
	*field = (struct format_field){ (uint16_t)found->offset, (uint16_t)found->size,
					found->flags & TEP_FIELD_IS_SIGNED };
	return NULL;
}
