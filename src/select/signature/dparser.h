/* A provider file being parsed: its current token, and the types that it has defined. */
#pragma once

#include "base/vec.h"
#include "select/signature/dlexer.h"

struct dparser {
	struct dlexer lexer;
	struct token token;
	struct strmap typedefs, enums; /* of struct ctype */
	struct strings enum_names;     /* to suggest */
	struct arena *kept;	       /* for what outlives the parser */
};

struct sdt_error *dparser_advance(struct dparser *parser);
/* Passes the bracket that the parser is at, and all up to the one that closes it. */
struct sdt_error *dparser_skip_group(struct dparser *parser);
ERROR_RESULT dparser_expected(const struct dparser *parser, const char *what);
void dparser_release(struct dparser *parser);
