#pragma once

#include "probe-cache/binary.h"

/* Whether the binary defines this dynamic symbol. False if it cannot be read. */
bool binary_exports(const struct binary *binary, const char *name);
/* The same for one that it takes from a library. */
bool file_imports(const char *path, const char *name);
