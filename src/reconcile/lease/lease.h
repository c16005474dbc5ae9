/*
 * A recording's hold on the kernel: a tracefs instance, locked while the recorder lives, the
 * events made under the same token, and a guardian process that releases both if it is killed.
 */
#pragma once

#include "base/notice.h"
#include "kernel/tracefs.h"
#include "reconcile/request.h"

struct lease;

/* Forks the guardian, then makes and locks the instance. */
struct sdt_error *lease_acquire(struct tracefs *tracefs, const struct notifier *notifier,
				struct lease **lease);

/*
 * Disables all, removes the instance, deletes the lease's own events and frees the lease. Close
 * every descriptor from lease_open() first.
 */
struct sdt_error *lease_release(struct lease *lease);

/* Files of the instance, by relative path. A write appends, and never truncates. */
struct sdt_error *lease_write(struct lease *lease, const char *path, const char *text);
struct sdt_error *lease_read(const struct lease *lease, const char *path, struct buf *out);
/* For reading, without blocking. */
struct sdt_error *lease_open(const struct lease *lease, const char *path, int *fd);

/*
 * Finds or makes an event for each site, and fills in one binding for each, which lives as long
 * as the lease. It may be called again for more sites. Own events are left disabled; reused ones
 * come back enabled, which is what keeps their owner from replacing them.
 */
struct sdt_error *lease_provide(struct lease *lease, const struct site_request *requests,
				size_t count, bool reuse, struct site_binding *bindings);
/* Enables another's event as it is, unless it fetches a string or perf holds it. */
struct sdt_error *lease_enable_named(struct lease *lease, const char *group, const char *event);

/* Enables the own events made since the last call. */
struct sdt_error *lease_enable(struct lease *lease);
/*
 * Disables the own events. Others' stay enabled until lease_release(): once disabled they could
 * be deleted, and the kernel then empties the buffers of every instance that had enabled them.
 */
struct sdt_error *lease_disable(struct lease *lease);
/* One of them. An own event has sites of one binary only. */
struct sdt_error *lease_disable_event(struct lease *lease, const char *name);
/* Another's event, when it does more harm enabled than the risk above. */
struct sdt_error *lease_disable_reused(struct lease *lease, const char *group, const char *event);
/* Enables an own event again. */
struct sdt_error *lease_enable_event(struct lease *lease, const char *name);
