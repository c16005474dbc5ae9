/*
 * uprobe_events shows a path, but the kernel probes the inode that the path led to at the time.
 * Only a breakpoint that comes and goes with an event proves which file that is.
 */
#pragma once

#include "reconcile/plan.h"

/* Each gives a clause on why the candidate cannot be reused, or NULL. */

/*
 * Whether the check could tell anything: not while the site has a breakpoint. It changes nothing.
 */
const char *inode_check_obstacle(const struct site_request *requests, size_t count,
				 const struct plan *plan, const struct candidate *candidate);

/* Enables the candidate in `instance` for a moment, and watches the sites that the plan gave it. */
struct sdt_error *inode_check_run(struct tracefs *tracefs, const char *instance,
				  const struct site_request *requests, size_t count,
				  const struct plan *plan, const struct candidate *candidate,
				  const char **refusal);

/*
 * Fails if the kernel passed over a site that is enabled. It examines an instruction only when the
 * file is mapped, and tells nobody of a refusal at that time.
 */
struct sdt_error *inode_check_armed(const struct site_request *request);

/* The clause for an event that could not be enabled. Frees the error. */
const char *inode_check_explain(struct sdt_error *error);
