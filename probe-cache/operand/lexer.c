#include "probe-cache/operand/lexer.h"

#include <errno.h>
#include <strings.h>

static const char *after_blanks(const char *at)
{
	while (*at == ' ' || *at == '\t')
		at++;
	return at;
}

static bool is_letter(char byte)
{
	return ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z') || byte == '_' || byte == '.' ||
	       byte & 0x80;
}

bool lex_char(const char **at, char wanted)
{
	const char *next = after_blanks(*at);

	if (*next != wanted)
		return false;
	*at = next + 1;
	return true;
}

bool lex_end(const char **at)
{
	return !*after_blanks(*at);
}

bool lex_word(const char **at, struct word *word)
{
	const char *start = after_blanks(*at), *end = start;

	if (!is_letter(*start))
		return false;
	while (is_letter(*end) || char_is_digit(*end) || *end == '$')
		end++;
	*word = (struct word){ start, (size_t)(end - start) };
	*at = end;
	return true;
}

bool lex_keyword(const char **at, const char *keyword)
{
	const char *next = *at;
	struct word word;

	if (!lex_word(&next, &word) || !word_is_keyword(word, keyword))
		return false;
	*at = next;
	return true;
}

bool lex_number(const char **at, uint64_t *number)
{
	const char *start = after_blanks(*at);
	char *end;

	if (!char_is_digit(*start))
		return false;
	errno = 0;
	*number = strtoull(start, &end, 0);
	/* "1f" and "2b" are labels. */
	if (errno || is_letter(*end) || char_is_digit(*end))
		return false;
	*at = end;
	return true;
}

/* What follows "symbol@" asks the linker for something other than the symbol's address. */
static void apply_modifier(struct word modifier, struct location *location)
{
	static const char *const thread_local[] = { "tpoff",	 "ntpoff",    "dtpoff", "gottpoff",
						    "gotntpoff", "indntpoff", "tlsgd",	"tlsld" };

	if (word_is_keyword(modifier, "gotoff")) {
		location->use = SYMBOL_FROM_GOT;
		return;
	}
	location->reason = "it names a linker's table entry, which has no symbol";
	for (size_t i = 0; i < ARRAY_SIZE(thread_local); i++)
		if (word_is_keyword(modifier, thread_local[i]))
			location->reason = REASON_THREAD_LOCAL;
}

bool lex_term(const char **at, bool negated, struct location *location)
{
	struct word modifier;
	uint64_t number;

	if (lex_number(at, &number)) {
		location->number += negated ? -number : number;
		return true;
	}
	if (negated || location->symbol.size || !lex_word(at, &location->symbol))
		return false;
	if (!lex_char(at, '@'))
		return true;
	if (!lex_word(at, &modifier))
		return false;
	apply_modifier(modifier, location);
	return true;
}

bool lex_signs(const char **at, bool *negated)
{
	const char *start = *at;

	for (*negated = false;;)
		if (lex_char(at, '-'))
			*negated = !*negated;
		else if (!lex_char(at, '+'))
			return *at != start;
}

bool lex_sum(const char **at, struct location *location)
{
	bool negated;

	lex_signs(at, &negated);
	do {
		if (!lex_term(at, negated, location))
			return false;
	} while (lex_signs(at, &negated));
	return true;
}

bool word_is_keyword(struct word word, const char *text)
{
	/* The first test settles most calls. */
	return word.size && (*word.text | 0x20) == *text && strlen(text) == word.size &&
	       strncasecmp(word.text, text, word.size) == 0;
}

int word_number_after(struct word word, const char *prefix)
{
	size_t start = strlen(prefix);
	int number = 0;

	if (word.size <= start || word.size > start + 2 ||
	    !word_is_keyword((struct word){ word.text, start }, prefix))
		return -1;
	for (size_t i = start; i < word.size; i++) {
		if (!char_is_digit(word.text[i]))
			return -1;
		number = number * 10 + word.text[i] - '0';
	}
	return number;
}
