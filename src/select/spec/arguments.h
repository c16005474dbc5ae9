/* The part of a spec in parentheses. Only spec.c uses this. */
#pragma once

#include "select/spec/spec.h"

/* The offset of the first `wanted` that is neither escaped nor in parentheses, or the size. */
size_t spec_find_outside(struct word text, char wanted);
/* Moves what precedes the separator out of `rest`, whose text becomes NULL if there is none. */
struct word spec_split(struct word *rest, char separator);

/* `text` is what follows the opening parenthesis. */
struct sdt_error *spec_parse_arguments(struct arena *arena, struct spec *spec, struct word text);
