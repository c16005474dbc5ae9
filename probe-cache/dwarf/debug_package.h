/* Which package would bring a binary's debug data. */
#pragma once

#include "base/buf.h"
#include "probe-cache/binary.h"

/* Appends the name, such as "libruby3.1-dbgsym", if dpkg installed the binary or its original. */
bool debug_package_put(const struct binary *binary, struct buf *out);
