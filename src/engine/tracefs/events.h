/* The kernel events of a recording: armed under its lease, and found again from their records. */
#pragma once

#include "engine/engine.h"
#include "engine/tracefs/decode.h"
#include "reconcile/lease/lease.h"

/* What this engine keeps in a site's `plan`. */
struct site_plan {
	struct capture capture;
	struct decoder decoder;
	struct site_binding binding;
};

static inline struct site_plan *plan_of(const struct armed_site *site)
{
	return site->plan;
}

/* All zeros but for the first two is an empty set. */
struct armed_events {
	const struct engine_options *options;
	const struct tracefs *tracefs;
	VEC(struct armed_event *) list, by_id;
	struct strmap by_name;
	struct arena arena;
};

void armed_events_release(struct armed_events *events);

/* Gives each site an event, and enables them. */
struct sdt_error *armed_events_add(struct armed_events *events, struct lease *lease,
				   struct armed_site *const *sites, size_t count, bool reuse);

struct record_header {
	struct armed_site *site; /* NULL if the record is none of this recording's */
	int32_t global_id;
	uint64_t address; /* of the site, in the process */
};

struct record_header armed_events_identify(const struct armed_events *events, const uint8_t *record,
					   uint32_t size);

/* Whether all the sites of that site's event are in files that were overwritten. */
bool armed_events_is_outdated(const struct armed_events *events, const struct armed_site *site);
