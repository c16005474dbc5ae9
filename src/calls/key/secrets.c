#include "calls/key/secrets.h"

#include <ctype.h>

#include "calls/key/tokens.h"

#define PORT_DIGITS_MAX 5
#define QUERY_NAME_MARKS "-.:%[]"
/* Without a limit, a long run of secret words would take the square of its length. */
#define NAME_SIZE_MAX 256

/* Replaces pieces of a text in place, from left to right. */
struct redactor {
	const char *start, *end;
	const char *kept; /* where the part begins that is not copied yet */
	char *to;
	bool is_cut, is_sql;
};

static bool is_one_of(char byte, const char *bytes)
{
	return byte && strchr(bytes, byte);
}

/* A NUL follows the text, so any of its bytes may be looked at, and the one at its end. */
static const char *skip_to(const char *at, const char *end, const char *stops)
{
	while (at < end && !char_is_space(*at) && !is_one_of(*at, stops))
		at++;
	return at;
}

static const char *skip_name(const char *at, const char *also)
{
	for (size_t size = 0;
	     size < NAME_SIZE_MAX && (char_is_name(*at) || *at & 0x80 || is_one_of(*at, also));
	     size++)
		at++;
	return at;
}

static const char *skip_blanks(const char *at)
{
	while (char_is_space(*at))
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
	const char *equals = skip_name(at + 1, QUERY_NAME_MARKS);

	if (equals == at + 1 || *equals != '=')
		return (struct word){ 0 };
	return between(equals + 1, skip_to(equals + 1, end, "&#"));
}

/* A statement's port has become a "?" already. */
static bool is_port(const char *at, const char *end)
{
	size_t digits = strspn(at, "0123456789");

	return digits <= PORT_DIGITS_MAX && at + digits == skip_to(at + digits, end, "/?#,;)'\"");
}

/*
 * From the colon of "://user:password@" or "://token@". A password may hold a slash, and a cut may
 * have taken its "@".
 */
static struct word url_password(const struct redactor *text, const char *at)
{
	const char *end = text->end, *host_end, *colon, *sign;

	if (at[1] != '/' || at[2] != '/' || at[3] == '[')
		return (struct word){ 0 };
	at += 3;
	host_end = skip_to(at, end, "/?");
	if (*host_end == '?' && *skip_name(host_end + 1, QUERY_NAME_MARKS) != '=')
		host_end = skip_to(host_end, end, "/");
	sign = memrchr(at, '@', (size_t)(host_end - at));
	colon = memchr(at, ':', (size_t)((sign ? sign : host_end) - at));
	if (sign)
		return between(colon ? colon + 1 : at, sign);
	if (!colon || is_port(colon + 1, end))
		return (struct word){ 0 };
	sign = skip_to(colon, end - colon > NAME_SIZE_MAX ? colon + NAME_SIZE_MAX : end, "@");
	return *sign == '@' || (sign == end && text->is_cut) ? between(colon + 1, sign)
							     : (struct word){ 0 };
}

/* Where the word ends if the text has it here, in any case and with any blanks; else NULL. */
static const char *skip_word(const char *at, const char *word)
{
	for (; *word && *word != ',' && *word != '='; word++) {
		if (*word == ' ' ? !char_is_space(*at)
				 : tolower((uint8_t)*at) != tolower((uint8_t)*word))
			return NULL;
		at = *word == ' ' ? skip_blanks(at) : at + 1;
	}
	return at;
}

static bool is_whole_word(const char *at, const char *word)
{
	at = skip_word(at, word);
	return at && !char_is_name(*at);
}

/* After these, as in "SELECT password FROM", the secret word was only a name. */
static bool is_keyword(const char *at)
{
	static const char *const keywords[] = { "from", "is",  "in", "like", "not",
						"as",	"and", "or", "for",  "to" };

	for (size_t i = 0; i < ARRAY_SIZE(keywords); i++)
		if (is_whole_word(at, keywords[i]))
			return true;
	return false;
}

/* A statement's parameter, or what is masked already. */
static bool is_placeholder(const char *at)
{
	size_t digits = *at == '$' ? strspn(at + 1, "0123456789") : 0;
	char next = *at ? at[1 + digits] : '\0';

	return (*at == '?' || digits) &&
	       (!next || char_is_space(next) || is_one_of(next, ",;:)]}&"));
}

/* Such as 'x y', "x", $$x$$ or x: up to a closing quote, or else up to a blank. */
static struct word value_at(const char *from, const char *end)
{
	const char *at = from;

	if (is_placeholder(from))
		return between(from, from);
	while (at < end && !char_is_space(*at)) {
		const char *close = *at == '`' ? memchr(at + 1, '`', (size_t)(end - at - 1)) : NULL;
		struct scan scan = { at, at, end, at, .is_cut = true };

		scan_token(&scan);
		at = close ? close + 1 : scan.at;
		if (at - scan.start > 1 && is_one_of(at[-1], "\"'`") && !char_is_name(*at))
			break;
	}
	while (at > from && is_one_of(at[-1], ",;)}"))
		at--;
	return between(from, at);
}

/* As in t.column, "t"."column" or crypt(x). */
static bool names_something(const char *at)
{
	const char *after = skip_name(at + (*at == '"'), "");

	return *at == '"' ? strncmp(after, "\".", 2) == 0 : after > at && is_one_of(*after, ".(");
}

/* After the word in password_1=x, "password" : x, [password] => x or <password>x. */
static struct word assigned_value(const struct redactor *text, const char *at)
{
	const char *sign, *value;

	at = skip_name(at, "");
	sign = skip_blanks(at + strspn(at, "\\\"'`]"));
	if (!is_one_of(*sign, sign == at ? ":=>" : ":=") || strncmp(sign, "::", 2) == 0)
		return (struct word){ 0 };
	value = skip_blanks(sign + strspn(sign, ":=>"));
	/* SQL may compare it with a column, or call a function. */
	if (text->is_sql && char_is_space(sign[-1]) && names_something(value))
		return between(value, value);
	return value_at(value, text->end);
}

/* After the word in PASSWORD x or PASSWORD(x). In IDENTIFIED WITH plugin BY x, it goes on. */
static struct word following_value(const struct redactor *text, const char *at)
{
	const char *from = skip_blanks(at), *end = text->end, *by;
	struct word value, more = { 0 };

	from = skip_blanks(from + (*from == '('));
	if ((from == at && (*at != '"' || !char_is_name(at[1]))) ||
	    (text->is_sql && (is_one_of(*from, ",;)<>!~|") || is_keyword(from))))
		return (struct word){ 0 };
	value = value_at(from, end);
	by = value.size ? skip_word(value.text + value.size, " by ") : NULL;
	if (by)
		more = value_at(by, end);
	return more.size ? between(value.text, more.text + more.size) : value;
}

/* The next of the words that the text has here, and not as in "tokenizer"; or NULL. */
static const char *word_at(const char *at, const char *words)
{
	for (const char *word = words; *word; word = strchrnul(word, ',')) {
		const char *after;

		word += *word == ',';
		after = *word ? skip_word(at, word) : NULL;
		if (after && !islower((uint8_t)*after))
			return word;
	}
	return NULL;
}

static struct word value_of_word(const struct redactor *text, const char *at, const char *words)
{
	const bool is_setting = !text->is_sql && at > text->start && is_one_of(at[-1], "-_");

	for (const char *word = words; (word = word_at(at, word)); word = strchrnul(word, ',')) {
		const char *after = skip_word(at, word);
		struct word value = assigned_value(text, after);

		if (!value.text && (is_setting || word[strcspn(word, ",=")] != '='))
			value = following_value(text, after);
		if (value.size)
			return value;
	}
	return (struct word){ 0 };
}

/* For speed: a bit for the low bits of each word's second byte, by those of its first. */
static void note_starts(const char *words, uint32_t starts[32])
{
	for (const char *word = words; *word; word += *word == ',') {
		starts[*word & 31] |= char_is_name(word[1]) ? 1U << (word[1] & 31) : UINT32_MAX;
		word = strchrnul(word, ',');
	}
}

static const char *find_word(const char *at, const char *end, const char *words)
{
	uint32_t starts[32] = { 0 };

	note_starts(words, starts);
	for (; at < end; at++)
		if (starts[*at & 31] >> (at[1] & 31) & 1 && word_at(at, words))
			return at;
	return NULL;
}

/* `scan` is of a part of the text. */
static struct redactor redactor_start(struct buf *text, const struct scan *scan)
{
	return (struct redactor){ .start = scan->start,
				  .end = scan->end,
				  .kept = scan->start,
				  .to = text->data + (scan->start - text->data),
				  .is_cut = scan->is_cut,
				  .is_sql = scan->is_sql };
}

static void redact(struct redactor *redactor, struct word secret)
{
	size_t size = (size_t)(secret.text - redactor->kept);

	memmove(redactor->to, redactor->kept, size);
	redactor->to[size] = '?';
	redactor->to += size + 1;
	redactor->kept = secret.text + secret.size;
}

static void redactor_finish(const struct redactor *redactor, struct buf *text)
{
	size_t size = (size_t)(redactor->end - redactor->kept);

	memmove(redactor->to, redactor->kept, size);
	text->size = (size_t)(redactor->to + size - text->data);
}

/* Outside SQL, double quotes hold a value unless they name a member, as in JSON. */
static void remove_quoted(struct buf *text, size_t start, const char *after)
{
	struct scan scan = scan_start(buf_text(text) + start, text->size - start, true);
	struct redactor redactor = redactor_start(text, &scan);

	while (scan.at < scan.end) {
		const char *from = scan.at;
		enum token_kind kind = scan_token(&scan);

		if (from > after &&
		    (kind == TOKEN_CONSTANT ? !char_is_digit(*from) && !is_one_of(*from, "-.")
					    : *from == '"' && !scan.is_sql &&
						      !is_one_of(*skip_blanks(scan.at), ":=.")))
			redact(&redactor, between(from, scan.at));
	}
	redactor_finish(&redactor, text);
}

/* In SQL, an "&" is an operator until a URL's query has begun. */
static void remove_values(struct buf *text, size_t start, const char *words, bool is_cut)
{
	const struct scan scan = scan_start(buf_text(text) + start, text->size - start, is_cut);
	struct redactor redactor = redactor_start(text, &scan);
	bool has_query = !redactor.is_sql;

	for (const char *at = redactor.start; at < redactor.end; at++) {
		struct word secret = { 0 };

		has_query |= *at == '?' && at > redactor.start &&
			     (char_is_name(at[-1]) || at[-1] == '/');
		if (*at == '?' || (*at == '&' && has_query))
			secret = query_value(at, redactor.end);
		else if (*at == ':')
			secret = url_password(&redactor, at);
		else if (words)
			secret = value_of_word(&redactor, at, words);
		if (!secret.size)
			continue;
		redact(&redactor, secret);
		at = redactor.kept - 1;
	}
	redactor_finish(&redactor, text);
}

static bool may_have_url(const char *text, size_t size)
{
	for (const char *at = text; (at += strcspn(at, "?&:")) < text + size; at++)
		if (*at == ':' ? at[1] == '/' : skip_name(at + 1, QUERY_NAME_MARKS) > at + 1)
			return true;
	return false;
}

void secrets_remove(struct buf *text, size_t start, const char *words, bool is_cut)
{
	const char *from = buf_text(text) + start, *word;

	if (text->size <= start || text->failed)
		return;
	word = words ? find_word(from, text->data + text->size, words) : NULL;
	if (word)
		remove_quoted(text, start, word);
	if (word || may_have_url(from, text->size - start))
		remove_values(text, start, word ? words : NULL, is_cut);
}
