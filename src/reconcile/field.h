/* Whether a field that someone else wrote fetches what sdt needs. */
#pragma once

#include "reconcile/request.h"
#include "reconcile/uprobe_table.h"

/* The same location, however it is spelled, and at least as many bytes of it. */
bool field_serves(const struct uprobe_field *field, const struct field_request *request);
