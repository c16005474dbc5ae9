/* The tokens that assemblers share. Each function skips blanks, and moves on only if it matches. */
#pragma once

#include "probe-cache/operand/location.h"

bool lex_char(const char **at, char wanted);
bool lex_end(const char **at);
/* A symbol or the name of a register. */
bool lex_word(const char **at, struct word *word);
/* This very word, in either case. */
bool lex_keyword(const char **at, const char *keyword);
/* Decimal, octal or hex, without a sign, below 2^64. */
bool lex_number(const char **at, uint64_t *number);

/* Adds one number or symbol to the location. A symbol can be added once, and never negated. */
bool lex_term(const char **at, bool negated, struct location *location);
/* Signs before a term: whether there was one, and whether they negate. */
bool lex_signs(const char **at, bool *negated);
/* Adds terms joined by + and -. After a failure, `at` and the location are of no use. */
bool lex_sum(const char **at, struct location *location);

/* The word may be in either case; the text starts with a lower-case letter. */
bool word_is_keyword(struct word word, const char *text);
/* The N of a word such as "xmm12" or "x3", after the prefix; -1 for any other word. */
int word_number_after(struct word word, const char *prefix);
