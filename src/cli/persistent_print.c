#include "cli/persistent_print.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/escape.h"

void print_persistent(const char *verb, const struct ledger_record *record)
{
	AUTO(buf) raw = { 0 };
	AUTO(buf) line = { 0 };

	buf_printf(&raw, "%s %s:%s (%s:%s at %s:0x%" PRIx64 ")", verb, record->entry.group,
		   record->entry.event, record->provider, record->name, record->path,
		   record->entry.offset);
	escape_terminal(&line, raw.data, raw.size);
	puts(buf_text(&line));
}

void print_persistent_change(void *context, enum persistent_change change,
			     const struct ledger_record *record)
{
	static const char *const verbs[] = {
		[PERSISTENT_ADDED] = "added",
		[PERSISTENT_PRESENT] = "already added",
		[PERSISTENT_REMOVED] = "removed",
	};

	(void)context;
	print_persistent(verbs[change], record);
}
