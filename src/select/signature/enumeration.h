/* The body of a C enum in a provider file, as names of values. */
#pragma once

#include "base/labels.h"
#include "select/signature/dparser.h"

/*
 * Parses from '{' to the token after '}'. An enum whose values cannot be worked out for certain
 * is no error: it gets no names. That is one with an unknown word or operator in a value, or with
 * a preprocessor line in its body.
 */
struct sdt_error *enumeration_parse_body(struct dparser *parser, struct labels *labels);
