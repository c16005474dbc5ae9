/* What signatures say of one build of a program: its version, offsets and sites at functions. */
#pragma once

#include "select/signature/signature.h"

/* Finds the binary's version, and adds the sites at the entries of its functions. Call it once. */
struct sdt_error *signatures_prepare(const struct signatures *signatures, struct binary *binary);

/* False if no "offsets" line gives the name for this binary. */
bool signatures_offset(const struct signatures *signatures, const struct binary *binary,
		       const char *name, int64_t *offset);
