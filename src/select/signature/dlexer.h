/* The tokens of a DTrace provider file, after as much of the C preprocessor as such files need. */
#pragma once

#include "base/buf.h"
#include "base/map.h"
#include "base/word.h"

#define MACRO_DEPTH_MAX 32
#define EXPANDED_BYTES_MAX (16 << 20)

struct token {
	enum dtoken_kind {
		TOKEN_END,
		TOKEN_WORD, /* an identifier or a number */
		TOKEN_STRING,
		TOKEN_MARK,   /* any other single byte */
		TOKEN_PRAGMA, /* what follows "#pragma sdt" on its line */
	} kind;
	struct word word;
	uint32_t line;
};

struct dlexer {
	struct buf text; /* without comments, and with the lines that a backslash joins joined */
	struct dlexer_source {
		struct word rest;
		struct macro *macro;
	} sources[MACRO_DEPTH_MAX + 1]; /* the file, then the macros being expanded */
	uint32_t depth, line;
	uint32_t skipped_depth; /* of conditionals, from an open "#if 0" on */
	bool at_line_start;
	size_t expanded;
	struct strmap macros;
	size_t directives; /* so far: each may change what a text means */
	struct arena arena;
};

/* The lexer starts as all zeros. After a failure, `line` says where. */
struct sdt_error *dlexer_start(struct dlexer *lexer, const char *text, size_t size);
struct sdt_error *dlexer_next(struct dlexer *lexer, struct token *token);
/* The text up to and with the next ')', if it is on this line and has no '('; else empty. */
struct word dlexer_peek_list(const struct dlexer *lexer);
/* Moves past what was just peeked. */
void dlexer_skip(struct dlexer *lexer, struct word list);
void dlexer_release(struct dlexer *lexer);

/* A no-break space comes with text that was pasted from a web page. */
static inline bool char_is_blank(char byte)
{
	return char_is_space(byte) || byte == '\xc2' || byte == '\xa0';
}

void blanks_skip(struct word *rest);
/* Moves the first token out of one line of text. */
struct token token_skip(struct word *rest);

static inline bool token_is_mark(const struct token *token, char mark)
{
	return token->kind == TOKEN_MARK && token->word.text[0] == mark;
}
