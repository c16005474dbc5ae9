/* What the kernel already has at the requested sites: the input of the plan. */
#pragma once

#include "reconcile/ledger.h"
#include "reconcile/plan.h"

struct existing_events {
	struct uprobe_table table;
	struct ledger ledger;
	struct candidates candidates; /* the events with an entry at a requested offset */
	struct arena arena;
};

/* Without `reuse`, each candidate is refused. */
struct sdt_error *existing_events_read(const struct tracefs *tracefs,
				       const struct site_request *requests, size_t count,
				       bool reuse, struct existing_events *existing);
void existing_events_release(struct existing_events *existing);

/* Explains why the kernel refused to define a site, and names the entry in the way, if any. */
ERROR_RESULT explain_refused_site(const struct tracefs *tracefs, const struct site_request *request,
				  struct sdt_error *refusal);
