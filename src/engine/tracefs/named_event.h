/* An entry of uprobe_events that was found by its name, and is recorded as it is. */
#pragma once

#include "engine/named_entries.h"
#include "engine/tracefs/events.h"

/* Fills in the site's arguments, and the capture and binding of its plan. */
struct sdt_error *named_event_plan(struct armed_site *site, const struct notifier *notifier,
				   struct arena *arena);
