/* The words of one "#pragma sdt" line, for the parsers of each kind of pragma. */
#pragma once

#include "select/signature/provider.h"
#include "select/spec/nearest.h"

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

struct line {
	const char *kind;
	struct word rest; /* what is still to be taken */
	struct arena *arena;
	struct pragma_scope *scope;
	const struct dparser *parser;
};

/* `form` is what should have followed the pragma's kind. */
ERROR_RESULT line_expected(const struct line *line, const char *form);
/* Copies a word to where it outlives the parser. */
struct sdt_error *line_keep(const struct line *line, struct word word, const char **text);
bool line_is_at_end(struct line *line);

/* Up to a space or a quote. */
struct word line_take_word(struct line *line);
bool line_take_keyword(struct line *line, const char *keyword);
/* "TEXT"..., joined as in C. */
struct sdt_error *line_take_text(struct line *line, const char **kept);
/* [if SYMBOL,...] */
struct sdt_error *line_take_condition(struct line *line, const char **symbol);

/* Appends the specs of a list, and notes the probes that they name for the check of spelling. */
struct sdt_error *line_parse_specs(const struct line *line, struct word text, struct specs *specs);
/* Notes a name for that check. */
struct sdt_error *line_mention(const struct line *line, enum mention_kind kind, struct word name);

/* Takes the next item off a list with commas. After the last, `list->text` is NULL. */
struct word list_take(struct word *list);
/* Gives the error the nearest names as its hint, if any is near. */
ERROR_RESULT with_nearest(struct sdt_error *error, const struct nearest *nearest);
