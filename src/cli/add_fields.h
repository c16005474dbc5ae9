/* The fields of a persistent probe. */
#pragma once

#include "base/buf.h"
#include "engine/tracefs/capture.h"

/*
 * Appends perf's arg1, arg2, ... with their real types, then whatever else a recorder of the same
 * spec would fetch, so that it can reuse the event. Warns of each argument that gets no field.
 */
struct sdt_error *add_fields_print(const struct wanted_site *wanted, const struct capture *capture,
				   const struct notifier *notifier, struct buf *out);
