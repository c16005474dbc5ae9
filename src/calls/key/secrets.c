#include "calls/key/secrets.h"

#include <ctype.h>

#include "calls/key/tokens.h"

static bool is_one_of(char byte, const char *bytes)
{
	return byte && strchr(bytes, byte);
}

static const char *skip_to(const char *at, const char *end, const char *stops)
{
	while (at < end && !char_is_space(*at) && !is_one_of(*at, stops))
		at++;
	return at;
}

static struct word between(const char *from, const char *to)
{
	return (struct word){ from, (size_t)(to - from) };
}

/* From the "?" or "&" of "name=value". */
static struct word query_value(const char *at, const char *end)
{
	const char *name = ++at;

	while (at < end && (char_is_name(*at) || is_one_of(*at, "-.%[]")))
		at++;
	if (at == name || at == end || *at++ != '=')
		return (struct word){ 0 };
	return between(at, skip_to(at, end, "&#"));
}

/* From the colon of "://user:password@". */
static struct word url_password(const char *at, const char *end)
{
	const char *host_end, *colon, *sign;

	if (end - at < 3 || at[1] != '/' || at[2] != '/')
		return (struct word){ 0 };
	at += 3;
	host_end = skip_to(at, end, "/");
	sign = memrchr(at, '@', (size_t)(host_end - at));
	colon = sign ? memchr(at, ':', (size_t)(sign - at)) : NULL;
	return colon ? between(colon + 1, sign) : (struct word){ 0 };
}

/* Where the word ends if the text has it here, in any case and with any blanks; else NULL. */
static const char *skip_word(const char *at, const char *end, const char *word)
{
	for (; *word && *word != ','; word++) {
		if (at == end || (*word == ' ' ? !char_is_space(*at)
					       : tolower((uint8_t)*at) != tolower((uint8_t)*word)))
			return NULL;
		for (at++; *word == ' ' && at < end && char_is_space(*at);)
			at++;
	}
	return at < end && char_is_name(*at) ? NULL : at;
}

/* What follows a word, such as: 'x', "x", $$x$$, = x, or ": "x" after a name in JSON. */
static struct word value_after(const char *at, const char *end)
{
	const char *from;

	if (end - at > 1 && is_one_of(*at, "\"'") && is_one_of(at[1], ":="))
		at++;
	while (at < end && (char_is_space(*at) || is_one_of(*at, ":=(")))
		at++;
	/* In "SELECT password FROM" the word is a column's name. */
	if (at == end || is_one_of(*at, ",;)") || skip_word(at, end, "from"))
		return (struct word){ 0 };
	for (from = at; at < end && !char_is_space(*at) && !is_one_of(*at, ",;)}");) {
		const char *close = *at == '`' ? memchr(at + 1, '`', (size_t)(end - at - 1)) : NULL;
		struct scan scan = { at, at, end, at, .is_cut = true };

		scan_token(&scan);
		at = close ? close + 1 : scan.at;
		/* Nothing of the value follows its closing quote. */
		if (at - scan.start > 1 && is_one_of(at[-1], "\"'`"))
			break;
	}
	return between(from, at);
}

/* In "IDENTIFIED WITH plugin BY x", the value goes on. */
static struct word secret_after(const char *at, const char *end)
{
	struct word value = value_after(at, end), more = { 0 };

	at = value.size ? skip_word(value.text + value.size, end, " by") : NULL;
	if (at)
		more = value_after(at, end);
	return more.size ? between(value.text, more.text + more.size) : value;
}

/* The secret that the text at `at` announces, or an empty word. */
static struct word secret_from(const char *at, const char *end, const char *words)
{
	if (*at == '?' || *at == '&')
		return query_value(at, end);
	if (*at == ':')
		return url_password(at, end);
	for (const char *word = words; word && *word; word += *word == ',') {
		const char *after = *word == ',' ? NULL : skip_word(at, end, word);

		if (after)
			return secret_after(after, end);
		word = strchrnul(word, ',');
	}
	return (struct word){ 0 };
}

/* For speed: a bit for the low bits of each word's second byte, by those of its first. */
static void note_starts(const char *words, uint32_t starts[32])
{
	for (const char *word = words; *word; word += *word == ',') {
		starts[*word & 31] |=
			word[1] > ' ' && word[1] != ',' ? 1U << (word[1] & 31) : UINT32_MAX;
		word = strchrnul(word, ',');
	}
}

/* The next place where a secret may be announced. A NUL follows the text. */
static const char *skip_plain(const char *at, const uint32_t *starts)
{
	if (!starts)
		return at + strcspn(at, "?&:");
	while (*at && *at != '?' && *at != '&' && *at != ':' &&
	       !(starts[*at & 31] >> (at[1] & 31) & 1))
		at++;
	return at;
}

void secrets_remove(struct buf *text, size_t start, const char *words)
{
	char *to = text->size > start ? text->data + start : NULL;
	const char *kept = to, *end;
	uint32_t starts[32] = { 0 };

	if (!to)
		return;
	if (words)
		note_starts(words, starts);
	end = buf_text(text) + text->size;
	for (const char *at = kept; (at = skip_plain(at, words ? starts : NULL)) < end; at++) {
		struct word secret = secret_from(at, end, words);

		if (!secret.size)
			continue;
		memmove(to, kept, (size_t)(secret.text - kept));
		to += secret.text - kept;
		*to++ = '?';
		kept = secret.text + secret.size;
		at = kept - 1;
	}
	memmove(to, kept, (size_t)(end - kept));
	text->size = (size_t)(to + (end - kept) - text->data);
}
