/* Removes what dead recorders left. */
#pragma once

#include "base/notice.h"
#include "reconcile/lease/teardown.h"

/* Hears of each orphan of which something was, or would be, removed. */
typedef void orphan_observer(void *context, const struct token *token, const struct teardown *done);

/* What another tracer has enabled stays, with a warning. One failure does not stop the rest. */
struct sdt_error *orphans_remove(struct tracefs *tracefs, bool dry_run,
				 const struct notifier *notifier, orphan_observer *observe,
				 void *context);
