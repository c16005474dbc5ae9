/* What tells one build of a program from another, and where its functions are. */
#pragma once

#include "base/word.h"
#include "probe-cache/binary.h"

/* Whether the binary defines this dynamic symbol. False if it cannot be read. */
bool binary_exports(const struct binary *binary, struct word name);
/* The same for one that it takes from a library. */
bool file_imports(const char *path, const char *name);
/* The address of any symbol that it exports, or 0. */
uint64_t file_export_address(int fd, const char *path, const char *name);
/* The address of an exported function, or 0. */
uint64_t binary_find_function(const struct binary *binary, struct word name);
/* The contents of .rodata; empty if they cannot be read. */
struct word binary_constants(const struct binary *binary, struct arena *arena);
