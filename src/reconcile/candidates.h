/* What the kernel already has at the requested sites: the input of the plan. */
#pragma once

#include "reconcile/ledger.h"
#include "reconcile/plan.h"

struct survey {
	struct uprobe_table table;
	struct ledger ledger;
	struct candidates candidates; /* the events with an entry at a requested offset */
	struct arena arena;
};

/* Without `reuse`, each candidate is refused. */
struct sdt_error *survey_take(const struct tracefs *tracefs, const struct site_request *requests,
			      size_t count, bool reuse, struct survey *survey);
void survey_release(struct survey *survey);

/* Explains why the kernel refused to define a site, and names the entry in the way, if any. */
ERROR_RESULT survey_explain(const struct tracefs *tracefs, const struct site_request *request,
			    struct sdt_error *refusal);
