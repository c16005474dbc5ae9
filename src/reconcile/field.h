/* Whether a field that someone else wrote fetches what sdt needs. */
#pragma once

#include "kernel/uprobe_table.h"
#include "reconcile/request.h"

/* The same location, however it is spelled, and at least as many bytes of it. */
bool field_serves(const struct uprobe_field *field, const struct field_request *request);
