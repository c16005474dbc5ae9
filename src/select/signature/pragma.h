/* The lines that start with "#pragma sdt". docs/signatures.md describes them. */
#pragma once

#include "select/signature/provider.h"

/* Where a file's declarations go. "#pragma sdt preset" changes it. */
struct pragma_scope {
	struct providers *providers;
	struct preset *preset; /* or NULL */
	const char *file;
};

static inline struct declarations *scope_declarations(const struct pragma_scope *scope)
{
	return scope->preset ? &scope->preset->declared : &scope->providers->declared;
}

/* Takes the pragma that the parser is at, without advancing. */
struct sdt_error *pragma_parse(struct pragma_scope *scope, const struct dparser *parser);
