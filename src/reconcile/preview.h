/* What lease_provide() would do, found without changing the kernel. */
#pragma once

#include "base/notice.h"
#include "kernel/tracefs.h"
#include "reconcile/request.h"
#include "select/site_preview.h"

/* Each reason names the entry that is reused, or says why none is. */
struct sdt_error *preview_plan(const struct tracefs *tracefs, const struct site_request *requests,
			       size_t count, bool reuse, preview_handler *show, void *context);
