/* The inside of a lease: lease.c keeps it from start to end, and lease_provide.c adds events. */
#pragma once

#include "reconcile/lease/guardian.h"
#include "reconcile/lease/lease.h"

struct own_event {
	const char *name;
	const char *probe; /* of its first site, for messages */
	size_t site_count;
	enum {
		EVENT_PARTIAL,
		EVENT_READY,
		EVENT_ENABLED,
		EVENT_DISABLED,
		EVENT_FOR_PERF,
	} state;
	uint64_t disabled_since;
};

struct lease {
	struct tracefs *tracefs;
	const struct notifier *notifier;
	struct token token;
	struct guardian guardian;
	int lock;
	VEC(struct own_event) events;
	size_t reused_count;
	bool has_check_instance;
	struct arena arena;
};

static inline struct sdt_error *lease_switch(struct lease *lease, const char *group,
					     const char *event, bool on)
{
	return tracefs_switch(lease->tracefs, lease->token.name, group, event, on);
}
