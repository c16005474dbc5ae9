/* What lease_provide() would do, found without changing the kernel. */
#pragma once

#include "base/notice.h"
#include "kernel/tracefs.h"
#include "reconcile/request.h"

/* `reason` is a clause that names the entry that is reused, or says why none is. */
typedef void preview_site(void *context, const struct site_request *request, bool reused,
			  const char *reason);

struct sdt_error *preview_plan(const struct tracefs *tracefs, const struct site_request *requests,
			       size_t count, bool reuse, preview_site *show, void *context);
