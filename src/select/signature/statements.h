/*
 * Which arguments are statements: those that a pair of their provider normalizes. That holds
 * whether or not the pair is used, so a statement is masked also in a recording without the preset.
 */
#pragma once

#include "select/signature/provider.h"

/* Appends items as in a trace's header: by name, and by position for a spec that renames them. */
struct sdt_error *statements_list(const struct providers *providers, struct buf *out);
