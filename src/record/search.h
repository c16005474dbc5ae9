/* Where a recording looks for the probes that it was asked for, in which order. */
#pragma once

#include "engine/tracefs/probes.h"
#include "record/options.h"
#include "select/search/selection.h"

struct search {
	const struct recording_options *options;
	const struct ids *roots;
	const char *program; /* the command's, or NULL */
	const struct signatures *signatures;
	const struct tracefs *tracefs;
	const struct notifier *notifier;
	struct selection *selection;
	struct probes *probes; /* receives the events that are found by name */
};

/*
 * Fills the selection. Sets *follow if the probes may turn up in code that is loaded later;
 * otherwise a spec that matches nothing is an error.
 */
struct sdt_error *search_run(const struct search *search, bool *follow);

/* The first spec that matches nothing so far, or NULL. */
const struct spec *search_unmatched(const struct specs *specs, const struct selection *selection);
