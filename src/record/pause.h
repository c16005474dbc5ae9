/* With --pause, --max-rate takes the breakpoints out for a while and then puts them back. */
#pragma once

#include "record/merge.h"

struct pause {
	struct engine *engine;
	struct sites *sites;
	struct merge *merge;
	const struct notifier *notifier;
	uint64_t length_ns; /* 0 if the recording never pauses */
	uint64_t max_rate;

	uint64_t until_ns;     /* the end of the present pause, or 0 */
	size_t disarmed_sites; /* the first so many; others may arrive during the pause */
	uint64_t count;
};

/* Begins a pause if the hits come too fast, and ends one that is over. */
struct sdt_error *pause_update(struct pause *pause);
/* Says how often the recording paused, if more than once. */
void pause_report(const struct pause *pause);
