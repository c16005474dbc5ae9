#include "base/wildcard.h"

#include "base/word.h"

static unsigned char take_plain(const char **at, const char *end)
{
	if (**at == '\\' && *at + 1 < end)
		(*at)++;
	return (unsigned char)*(*at)++;
}

/* `at` is after the '['. Returns what follows the ']', or NULL if there is none. */
static const char *match_set(const char *at, const char *end, unsigned char byte, bool *matched)
{
	bool negated = at < end && (*at == '!' || *at == '^'), found = false;
	const char *first = at += negated;

	while (at < end && (*at != ']' || at == first)) {
		unsigned char low = take_plain(&at, end), high = low;

		if (end - at >= 2 && at[0] == '-' && at[1] != ']') {
			at++;
			high = take_plain(&at, end);
		}
		found |= low <= byte && byte <= high;
	}
	*matched = found != negated;
	return at < end ? at + 1 : NULL;
}

/* Tests a byte against the pattern's first item, and returns the rest of the pattern. */
static inline const char *take_item(const char *at, const char *end, unsigned char byte,
				    bool *matched)
{
	const char *rest;

	*matched = true;
	if (*at == '?')
		return at + 1;
	if (*at == '[' && (rest = match_set(at + 1, end, byte, matched)))
		return rest;
	*matched = take_plain(&at, end) == byte;
	return at;
}

/* Returns the rest of the pattern if its first item matches the byte. */
static const char *match_one(const char *at, const char *end, unsigned char byte)
{
	bool matched;
	const char *rest = take_item(at, end, byte, &matched);

	return matched ? rest : NULL;
}

const char *wildcard_item(const char *pattern, const char *end, bool matches[static 256])
{
	const char *rest = end;

	for (unsigned int byte = 0; byte < 256; byte++)
		rest = take_item(pattern, end, (unsigned char)byte, &matches[byte]);
	return rest;
}

bool wildcard_match(const char *pattern, size_t pattern_size, const char *text, size_t text_size)
{
	const char *end = pattern + pattern_size, *after_star = NULL, *rest;
	size_t at = 0, star_at = 0;

	/* Most patterns start with a name, and most texts fail there. */
	for (; pattern < end && (char_is_name(*pattern) || *pattern == ':'); pattern++, at++)
		if (at == text_size || *pattern != text[at])
			return false;
	/* Only the last star ever needs to take more. */
	while (at < text_size) {
		if (pattern < end && *pattern == '*') {
			after_star = ++pattern;
			star_at = at;
			if (pattern == end)
				return true;
		} else if (pattern < end && (rest = match_one(pattern, end, text[at]))) {
			pattern = rest;
			at++;
		} else if (after_star) {
			pattern = after_star;
			at = ++star_at;
		} else {
			return false;
		}
	}
	while (pattern < end && *pattern == '*')
		pattern++;
	return pattern == end;
}

struct wildcard_outlook wildcard_match_start(const char *pattern, size_t pattern_size,
					     const char *text, size_t text_size)
{
	const char *end = pattern + pattern_size, *at = pattern;
	bool ends_in_star = false, matched;

	for (size_t i = 0; i < text_size && at < end && *at != '*'; i++)
		if (!(at = match_one(at, end, text[i])))
			return (struct wildcard_outlook){ false, false };
	if (at == end)
		return (struct wildcard_outlook){ false, false };
	for (; at < end; at = ends_in_star ? at + 1 : take_item(at, end, 0, &matched))
		ends_in_star = *at == '*';
	return (struct wildcard_outlook){
		true, ends_in_star && wildcard_match(pattern, pattern_size, text, text_size)
	};
}
