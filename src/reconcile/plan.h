/* Which existing events to reuse, and which sites to create. Pure: it touches no kernel. */
#pragma once

#include "kernel/tracefs.h"
#include "reconcile/request.h"

/*
 * The kernel takes tens of milliseconds to disable each event, one after the other. More than
 * this many would keep the guardian from releasing a lease within a second.
 */
#define REUSED_EVENTS_MAX 8

/* An existing event, with what is known of it beyond the listing. */
struct candidate {
	const struct uprobe_event *event;
	const struct file_id *files; /* for each entry, where its path leads; zeros if unknown */
	const char *refusal;	     /* why it must not be reused, or NULL */
	bool held;		     /* checked and enabled already, so it goes before the others */
};

struct candidates {
	struct candidate *items;
	size_t count, capacity;
};

struct plan_step {
	struct candidate *reused; /* NULL: create the site */
	const char **field_names; /* of the reused event, for each requested field */
	/* For a site that is created: an event at it that is not reused, and a clause on why. */
	const struct candidate *passed_over;
	const char *reason;
	/* An event at the site with another semaphore, beside which the kernel allows no other. */
	const struct candidate *blocker;
};

struct plan {
	struct plan_step *steps; /* one for each request */
	struct arena arena;
};

/* Reuses at most `allowance` events. Replaces the contents of the plan. */
struct sdt_error *plan_make(const struct site_request *requests, size_t count,
			    const struct candidates *candidates, size_t allowance,
			    struct plan *plan);
void plan_release(struct plan *plan);
