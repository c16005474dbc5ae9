/* Splits a text, most often SQL, as far as --normalize needs. */
#pragma once

#include "base/word.h"

enum token_kind {
	TOKEN_GAP,	/* a blank or a comment */
	TOKEN_CONSTANT, /* a number or a quoted literal */
	TOKEN_OTHER,	/* a word, a quoted name or a single byte */
};

struct scan {
	const char *start, *at, *end, *last_line;
	bool is_cut;	       /* the text went on after its end */
	bool has_open_comment; /* so that no later one can be closed either */
	bool has_open_literal; /* at the end */
	bool is_sql; /* by its first word; a quote or a comment is then never part of prose or a
			path */
	bool backslash_escapes; /* in every literal, as in MySQL */
};

struct scan scan_start(const char *text, size_t size, bool is_cut);
/* Moves over one token. The text must not be at its end. */
enum token_kind scan_token(struct scan *scan);
