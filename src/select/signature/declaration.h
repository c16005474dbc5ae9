/* C declarations in a provider file, reduced to what decides how a value is shown. */
#pragma once

#include "base/labels.h"
#include "select/signature/dparser.h"

/* The size of a long or a pointer, which depends on the binary. */
#define SIZE_OF_WORD 0

struct enumeration {
	struct labels labels; /* none if its values are not certain */
	const char *symbol;   /* that a binary must have for the names to hold, or NULL */
};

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
	struct enumeration *enumeration; /* or NULL */
};

struct declaration {
	struct ctype type;
	struct word name;  /* empty if there is none */
	struct word bound; /* the one word between an array's brackets, or empty */
};

/* By its tag or by the name of its typedef. NULL if there is none. */
struct enumeration *dparser_find_enumeration(const struct dparser *parser, struct word name);

/* "enum [TAG] [: TYPE] [{ ... }]", up to the token after it. */
struct sdt_error *enum_parse(struct dparser *parser, struct ctype *type);
/* One parameter, up to the token after it. */
struct sdt_error *declaration_parse(struct dparser *parser, struct declaration *declaration);
/* What follows the word "typedef", up to the token after the last name. */
struct sdt_error *typedef_parse(struct dparser *parser);
