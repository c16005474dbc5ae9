/*
 * The part of --filter that one kernel event can test, over all its sites. It only spares the
 * buffer: sdt tests every hit again, so the result is the same with it and without.
 */
#pragma once

#include "engine/tracefs/capture.h"
#include "filter/filter.h"
#include "reconcile/lease/lease.h"

struct kernel_filter {
	struct buf by_site; /* "(site == 1 && (TEST)) || (site == 2) ..." */
	struct buf shared;  /* the test, while all sites have the same */
	size_t site_count;
	bool differs, tests_any;
};

struct sdt_error *kernel_filter_add(struct kernel_filter *filter, const struct bound_filter *bound,
				    const struct capture *capture,
				    const struct site_binding *binding);
/* Sets it in the lease's instance, if the kernel takes it. */
void kernel_filter_apply(struct kernel_filter *filter, struct lease *lease, const char *group,
			 const char *event);
void kernel_filter_release(struct kernel_filter *filter);
