/* An entry of uprobe_events that was found by its name, and is recorded as it is. */
#pragma once

#include "engine/tracefs/probes.h"

/* How many of the entry's fields a trace can take. */
size_t named_event_field_count(const struct uprobe_entry *entry);

/* Fills in the site's description, capture and binding, all in `arena`. */
struct sdt_error *named_event_describe(const struct uprobe_entry *entry, const char *provider,
				       const char *name, const struct notifier *notifier,
				       struct arena *arena, struct armed_site *site);
