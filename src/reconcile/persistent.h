/* Probes that outlast sdt, under perf's names: one event for each site, kept in the ledger. */
#pragma once

#include "base/notice.h"
#include "reconcile/ledger.h"
#include "reconcile/request.h"

/* What goes with a request, whose own fields are not used. */
struct persistent_site {
	const char *provider, *name;
	const char *fields; /* the end of its line, with a space before each field */
};

enum persistent_change {
	PERSISTENT_ADDED,
	PERSISTENT_PRESENT, /* it had been added before */
	PERSISTENT_REMOVED,
};

struct persistent_observer {
	void (*changed)(void *context, enum persistent_change change,
			const struct ledger_record *record);
	void *context;
	const struct notifier *notifier;
};

/* All or nothing. The observer hears of each site once all are in place. */
struct sdt_error *persistent_add(struct tracefs *tracefs, const struct site_request *requests,
				 const struct persistent_site *sites, size_t count,
				 const struct persistent_observer *observer);

/* Sets chosen[i] for each of the added probes, ledger->items[i], that is to go. */
typedef struct sdt_error *persistent_choice(void *context, const struct ledger *ledger,
					    bool *chosen);

/* All or nothing. `choose` gets the observer's context. */
struct sdt_error *persistent_remove(struct tracefs *tracefs, persistent_choice *choose,
				    const struct persistent_observer *observer);
/* Removes every added probe that is not in use, and warns of the others. */
struct sdt_error *persistent_clear(struct tracefs *tracefs, bool dry_run,
				   const struct persistent_observer *observer);
