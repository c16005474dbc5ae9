/* C declarations in a provider file, reduced to what decides how a value is shown. */
#pragma once

#include "select/signature/dlexer.h"

/* The size of a long or a pointer, which depends on the binary. */
#define SIZE_OF_WORD 0

struct ctype {
	enum ctype_kind {
		CTYPE_UNKNOWN, /* a struct, an enum, or a name that the file does not define */
		CTYPE_VOID,
		CTYPE_CHAR,
		CTYPE_SIGNED,
		CTYPE_UNSIGNED,
		CTYPE_BOOL,
		CTYPE_FLOAT,
		CTYPE_POINTER,
		CTYPE_TEXT,
	} kind;
	uint8_t size;
};

struct declaration {
	struct ctype type;
	struct word name;  /* empty if there is none */
	struct word bound; /* the one word between an array's brackets, or empty */
};

/* A file being parsed. */
struct dparser {
	struct dlexer lexer;
	struct token token;
	struct strmap typedefs;
};

struct sdt_error *dparser_advance(struct dparser *parser);
/* Passes the bracket that the parser is at, and all up to the one that closes it. */
struct sdt_error *dparser_skip_group(struct dparser *parser);
ERROR_RESULT dparser_expected(const struct dparser *parser, const char *what);
void dparser_release(struct dparser *parser);

/* One parameter, up to the token after it. */
struct sdt_error *declaration_parse(struct dparser *parser, struct declaration *declaration);
/* What follows the word "typedef", up to the token after the last name. */
struct sdt_error *typedef_parse(struct dparser *parser);
