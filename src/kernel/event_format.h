/* A kernel event's format file, read with libtraceevent. */
#pragma once

#include "kernel/tracefs.h"

struct format {
	struct tep_handle *parser;
	struct tep_event *event;
	uint16_t id;
};

struct format_field {
	uint16_t offset, size;
	bool is_signed;
};

struct sdt_error *format_read(const struct tracefs *tracefs, const char *group, const char *event,
			      struct format *format);
void format_release(struct format *format);

/* Fails unless the event has the field, with at least that many bytes. */
struct sdt_error *format_find(const struct format *format, const char *name, size_t least,
			      struct format_field *field);
