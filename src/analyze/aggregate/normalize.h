/* Makes texts alike that differ only in numbers and quoted literals. */
#pragma once

#include "base/buf.h"

/* Appends the text with "?" for each number and each quoted literal. */
void normalize_text(struct buf *out, const char *text, size_t size);
