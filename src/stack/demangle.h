/* C++ and Rust names as people write them. */
#pragma once

#include <stdbool.h>

#include "base/arena.h"

#define DEMANGLED_MAX 4096

/*
 * With `is_type` it takes what std::type_info::name() gives, and else a symbol. Gives the name
 * itself if that is not mangled, or is past the limits.
 */
const char *demangle(const char *name, bool is_type, struct arena *arena);
