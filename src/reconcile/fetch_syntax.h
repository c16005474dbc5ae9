/* A fetch in the syntax of uprobe_events. */
#pragma once

#include <stddef.h>

#include "probe-cache/operand/fetch.h"

/* The bytes that a scalar fetch must read so that, once shifted, it holds `size` bytes. */
uint8_t fetch_width(const struct fetch *fetch, uint8_t size);

/*
 * Prints a register, or the memory `skip` bytes past anchor + offset; an index is the caller's
 * to add. A constant is printed as an immediate. False if the text does not fit.
 */
bool fetch_expression(const struct fetch *fetch, int64_t skip, char *out, size_t size);

/* Prints the memory `skip` bytes past the address that the fetch gives. */
bool fetch_target_expression(const struct fetch *fetch, int64_t skip, char *out, size_t size);
