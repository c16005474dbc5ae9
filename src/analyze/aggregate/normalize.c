#include "analyze/aggregate/normalize.h"

#include "base/word.h"

struct scan {
	const char *start, *at, *end;
};

static bool is_word(char byte)
{
	return char_is_name(byte) || byte == '$' || (byte & 0x80);
}

/* The byte so far ahead, or NUL. */
static char peek(const struct scan *scan, size_t ahead)
{
	return ahead < (size_t)(scan->end - scan->at) ? scan->at[ahead] : '\0';
}

static void skip_while(struct scan *scan, bool (*belongs)(char byte))
{
	while (scan->at < scan->end && belongs(*scan->at))
		scan->at++;
}

static void skip_number(struct scan *scan)
{
	if (peek(scan, 0) == '0' && (peek(scan, 1) | 0x20) == 'x' &&
	    char_is_hex_digit(peek(scan, 2))) {
		scan->at += 2;
		skip_while(scan, char_is_hex_digit);
		return;
	}
	skip_while(scan, char_is_digit);
	if (peek(scan, 0) == '.' && char_is_digit(peek(scan, 1))) {
		scan->at++;
		skip_while(scan, char_is_digit);
	}
	if ((peek(scan, 0) | 0x20) == 'e') {
		size_t digits = peek(scan, 1) == '-' || peek(scan, 1) == '+' ? 2 : 1;

		if (char_is_digit(peek(scan, digits))) {
			scan->at += digits;
			skip_while(scan, char_is_digit);
		}
	}
}

/* A doubled quote stays inside. A text that was cut may end inside. */
static void skip_literal(struct scan *scan, bool backslash_escapes)
{
	char quote = *scan->at++;

	while (scan->at < scan->end) {
		char byte = *scan->at++;

		if (byte == quote && peek(scan, 0) != quote)
			return;
		if ((byte == quote || (byte == '\\' && backslash_escapes)) && scan->at < scan->end)
			scan->at++;
	}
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

/* Right after a word, as in "can't", it is a quote only if another follows on the same line. */
static bool at_quote(const struct scan *scan)
{
	const char *at = scan->at + 1;

	if (!is_word(behind(scan)))
		return true;
	while (at < scan->end && *at != '\'' && *at != '\n')
		at++;
	return at < scan->end && *at == '\'';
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

/* Double quotes hold SQL's names, and elsewhere values: those follow "=" or ":", with no dot. */
static bool skip_double_quoted(struct scan *scan)
{
	const char *before = scan->at;

	while (before > scan->start && before[-1] == ' ')
		before--;
	skip_literal(scan, true);
	return before > scan->start && (before[-1] == '=' || before[-1] == ':') &&
	       peek(scan, 0) != '.';
}

/* Moves over a word, a literal or a single byte, and says whether it was a constant. */
static bool skip_token(struct scan *scan)
{
	char first = *scan->at;

	if (at_number(scan)) {
		scan->at += first == '-';
		skip_number(scan);
		return true;
	}
	if (first == '\'' ? at_quote(scan) : (first | 0x20) == 'e' && peek(scan, 1) == '\'') {
		scan->at += first != '\'';
		skip_literal(scan, first != '\'');
		return true;
	}
	if (first == '"')
		return skip_double_quoted(scan);
	if (first == '$' && skip_dollar_quoted(scan))
		return true;
	scan->at++;
	if (is_word(first))
		skip_while(scan, is_word);
	return false;
}

void normalize_text(struct buf *out, const char *text, size_t size)
{
	struct scan scan = { text, text, size ? text + size : text };
	const char *copied = text;

	while (scan.at < scan.end) {
		const char *token = scan.at;

		if (skip_token(&scan)) {
			buf_put(out, copied, (size_t)(token - copied));
			buf_putc(out, '?');
			copied = scan.at;
		}
	}
	buf_put(out, copied, (size_t)(scan.end - copied));
}
