#include "calls/key/tokens.h"

#include <strings.h>

#include "base/macros.h"

static bool is_word(char byte)
{
	return char_is_name(byte) || byte == '$' || (byte & 0x80);
}

/* The byte so far ahead, or NUL. */
static char peek(const struct scan *scan, size_t ahead)
{
	return ahead < (size_t)(scan->end - scan->at) ? scan->at[ahead] : '\0';
}

static inline void skip_word(struct scan *scan)
{
	const char *at = scan->at;

	while (at < scan->end && is_word(*at))
		at++;
	scan->at = at;
}

/* An underscore may stand between two of them, as in 1_000. */
static void skip_digits(struct scan *scan, bool (*is_digit)(char byte))
{
	while (is_digit(peek(scan, 0)) || (peek(scan, 0) == '_' && is_digit(peek(scan, 1))))
		scan->at++;
}

static void skip_number(struct scan *scan)
{
	if (peek(scan, 0) == '0' && strchr("xob", peek(scan, 1) | 0x20) &&
	    char_is_hex_digit(peek(scan, 2))) {
		scan->at += 2;
		skip_digits(scan, char_is_hex_digit);
		return;
	}
	skip_digits(scan, char_is_digit);
	if (peek(scan, 0) == '.' && char_is_digit(peek(scan, 1))) {
		scan->at++;
		skip_digits(scan, char_is_digit);
	}
	if ((peek(scan, 0) | 0x20) == 'e') {
		size_t digits = peek(scan, 1) == '-' || peek(scan, 1) == '+' ? 2 : 1;

		if (char_is_digit(peek(scan, digits))) {
			scan->at += digits;
			skip_digits(scan, char_is_digit);
		}
	}
}

/*
 * A doubled quote stays inside. So does one between a backslash and a letter, as in MySQL's
 * 'it\'s', while 'C:\' ends unless the rest then reads badly. A text that was cut may end inside.
 */
static void skip_literal(struct scan *scan, bool backslash_escapes)
{
	char quote = *scan->at++;

	while (scan->at < scan->end) {
		char byte = *scan->at++;

		if (byte == quote && peek(scan, 0) != quote)
			return;
		if (byte == '\\')
			scan->at += scan->at < scan->end &&
				    (backslash_escapes ||
				     (*scan->at == quote && is_word(peek(scan, 1))));
		else
			scan->at += byte == quote;
	}
	scan->has_open_literal = true;
}

/* The byte before, or a space. */
static char behind(const struct scan *scan)
{
	return scan->at > scan->start ? scan->at[-1] : ' ';
}

/* A minus or a point is the number's own, unless it follows something that it could belong to. */
static bool at_number(const struct scan *scan)
{
	if (*scan->at != '-' && *scan->at != '.')
		return char_is_digit(*scan->at);
	return char_is_digit(peek(scan, 1)) && !is_word(behind(scan)) && behind(scan) != ')';
}

/*
 * Right after a word, as in "can't", it is a quote only if another may follow, outside SQL on the
 * same line, or if the word is a prefix of SQL's, as in N'text'.
 */
static bool at_quote(const struct scan *scan)
{
	const char *at = scan->at + 1;

	if (!is_word(behind(scan)))
		return true;
	if (strchr("bnx", behind(scan) | 0x20) &&
	    (scan->at - scan->start < 2 || !is_word(scan->at[-2])))
		return true;
	while (at < scan->end && *at != '\'' && (*at != '\n' || scan->is_sql))
		at++;
	return at < scan->end ? *at == '\'' : scan->is_cut;
}

/* PostgreSQL's $tag$text$tag$. */
static bool skip_dollar_quoted(struct scan *scan)
{
	size_t tag = 1;
	const char *close;

	while (peek(scan, tag) != '$' && is_word(peek(scan, tag)))
		tag++;
	if (peek(scan, tag++) != '$' || char_is_digit(peek(scan, 1)))
		return false;
	close = memmem(scan->at + tag, (size_t)(scan->end - scan->at) - tag, scan->at, tag);
	scan->at = close ? close + tag : scan->end;
	return true;
}

/* Steps back over blanks and one more byte, and gives that; or NUL. */
static char take_last(const struct scan *scan, const char **at)
{
	while (*at > scan->start && (*at)[-1] == ' ')
		--*at;
	return *at > scan->start ? *--*at : '\0';
}

/*
 * Double quotes hold SQL's names, and elsewhere values: those follow "=" or ":", with no dot. One
 * word that is compared with a quoted name, or follows "::", is a name too.
 */
static bool skip_double_quoted(struct scan *scan)
{
	const char *before = scan->at;
	struct scan name = *scan;
	char sign = take_last(scan, &before);

	skip_literal(scan, true);
	if ((sign != '=' && sign != ':') || peek(scan, 0) == '.')
		return false;
	name.at++;
	skip_word(&name);
	return !scan->is_sql || name.at + 1 != scan->at ||
	       take_last(scan, &before) != (sign == '=' ? '"' : ':');
}

static bool starts_sql_token(const struct scan *scan)
{
	return scan->is_sql && (char_is_space(behind(scan)) || behind(scan) == ';');
}

/*
 * Comments nest, as in PostgreSQL. A star between two slashes is more likely part of a path, and so
 * is a comment that is never closed.
 */
static bool skip_block_comment(struct scan *scan)
{
	const char *closed = NULL;
	size_t depth = 1;

	if (peek(scan, 1) != '*' || (peek(scan, 2) == '/' && !starts_sql_token(scan)))
		return false;
	for (const char *at = scan->at + 2; depth && scan->end - at >= 2; at++) {
		if (at[0] == '/' && at[1] == '*') {
			depth++;
			at++;
		} else if (at[0] == '*' && at[1] == '/') {
			depth--;
			closed = ++at + 1;
		}
	}
	if (depth && scan->is_cut)
		closed = scan->end;
	scan->has_open_comment = !closed;
	scan->at = closed ? closed : scan->at;
	return closed;
}

/* Outside SQL, the last line's dashes need a blank after them: "ls --all" keeps its flag. */
static bool skip_line_comment(struct scan *scan)
{
	if (peek(scan, 1) != '-' ||
	    (scan->at >= scan->last_line && peek(scan, 2) > ' ' && !starts_sql_token(scan)))
		return false;
	while (scan->at < scan->end && *scan->at != '\n' && *scan->at != '\r')
		scan->at++;
	return true;
}

enum token_kind scan_token(struct scan *scan)
{
	char first = *scan->at;

	/* Most tokens are words. */
	if ((first | 0x20) >= 'a' && (first | 0x20) <= 'z' && peek(scan, 1) != '\'') {
		skip_word(scan);
		return TOKEN_OTHER;
	}
	if (char_is_space(first)) {
		scan->at++;
		return TOKEN_GAP;
	}
	if ((first == '/' && !scan->has_open_comment && skip_block_comment(scan)) ||
	    (first == '-' && skip_line_comment(scan)))
		return TOKEN_GAP;
	if (at_number(scan)) {
		scan->at += first == '-';
		skip_number(scan);
		return TOKEN_CONSTANT;
	}
	if (first == '\'' ? at_quote(scan) : (first | 0x20) == 'e' && peek(scan, 1) == '\'') {
		scan->at += first != '\'';
		skip_literal(scan, first != '\'' || scan->backslash_escapes);
		return TOKEN_CONSTANT;
	}
	if (first == '"')
		return skip_double_quoted(scan) ? TOKEN_CONSTANT : TOKEN_OTHER;
	if (first == '$' && skip_dollar_quoted(scan))
		return TOKEN_CONSTANT;
	scan->at++;
	if (is_word(first))
		skip_word(scan);
	return TOKEN_OTHER;
}

static bool starts_with_sql_verb(struct scan scan)
{
	static const char *const verbs[] = { "select", "insert", "update", "delete",  "with",
					     "create", "alter",	 "merge",  "explain", "begin" };
	const char *from = scan.at;

	while (scan.at < scan.end && (scan_token(&scan) == TOKEN_GAP || *from == '('))
		from = scan.at;
	if (peek(&scan, 1) == '/' && peek(&scan, 2) != '*') /* DELETE /path */
		return false;
	for (size_t i = 0, size = (size_t)(scan.at - from); size && i < ARRAY_SIZE(verbs); i++)
		if ((*from | 0x20) == *verbs[i] && strlen(verbs[i]) == size &&
		    strncasecmp(from, verbs[i], size) == 0)
			return true;
	return false;
}

/* Whether it has a backslash outside a literal, a word right after one, or one that never ends. */
static bool reads_badly(struct scan scan, bool backslash_escapes)
{
	for (scan.backslash_escapes = backslash_escapes; scan.at < scan.end;) {
		char first = *scan.at;

		if (first == '\\' || (scan_token(&scan) == TOKEN_CONSTANT && first == '\'' &&
				      is_word(peek(&scan, 0))))
			return true;
	}
	return scan.has_open_literal && !scan.is_cut;
}

struct scan scan_start(const char *text, size_t size, bool is_cut)
{
	const char *last_line = size ? memrchr(text, '\n', size) : NULL;
	struct scan scan = { .start = text,
			     .at = text,
			     .end = size ? text + size : text,
			     .last_line = last_line ? last_line : text,
			     .is_cut = is_cut };

	scan.is_sql = starts_with_sql_verb(scan);
	scan.backslash_escapes = size && memchr(text, '\\', size) && reads_badly(scan, false) &&
				 !reads_badly(scan, true);
	return scan;
}
