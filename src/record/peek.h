/* Reads arguments from the variables of a running process, without a hit and without stopping it.
 */
#pragma once

#include "select/wanted.h"

struct peek {
	int memory;	 /* /proc/PID/mem, or -1 if the process does not run the binary */
	uint64_t anchor; /* where the start of the file would lie, going by the site */
	uint32_t max_string;
};

struct sdt_error *peek_open(struct peek *peek, int32_t pid, const struct mappings *mappings,
			    const struct wanted_site *site);
void peek_release(struct peek *peek);

/* One value for each of the site's arguments. They lie in the arena. */
struct sdt_error *peek_values(const struct peek *peek, const struct wanted_site *site,
			      struct arena *arena, struct value *values);
