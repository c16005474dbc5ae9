#pragma once

#include "probe-cache/binary.h"

/* Whether the binary defines this dynamic symbol. False if it cannot be read. */
bool binary_exports(const struct binary *binary, const char *name);
