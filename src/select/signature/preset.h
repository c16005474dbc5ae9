/* From presets and -e to the specs of a recording. */
#pragma once

#include "select/signature/signature.h"
#include "select/spec/nearest.h"

bool presets_any_chosen(const struct signatures *signatures);
/* Whether a chosen preset asks for waits, or for samples. */
bool presets_want_waits(const struct signatures *signatures);
bool presets_want_samples(const struct signatures *signatures);

/* Chooses each preset that records one of these probes: among the fallbacks, or the others. */
struct sdt_error *presets_choose_for(struct signatures *signatures, const struct probe_names *found,
				     bool fallbacks);
/* Appends the pairs that their names suggest, each as an -e. False if there is none.
 * Leaves out the providers that `known` has built in or in a preset, unless that is NULL. */
bool presets_offer_pairs(const struct probe_names *found, const struct signatures *known,
			 struct buf *out);

/*
 * Appends the user's specs to `specs`, and the probes of each chosen preset that they do not
 * narrow. They narrow a preset if one of them names a probe that it records. The new items point
 * into the inputs.
 */
struct sdt_error *presets_join(const struct signatures *signatures, const struct specs *given,
			       const struct notifier *notifier, struct specs *specs);

/* The preset that is not chosen, and records probes of this provider; or NULL. */
const struct preset *presets_unused_for(const struct signatures *signatures, const char *provider);
