#include "select/signature/enumeration.h"

#include <errno.h>

#include "base/vec.h"

#define NESTING_MAX 32
#define LABEL_NAME_MAX 255

struct body {
	struct dparser *parser;
	VEC(struct label) labels;
	size_t depth; /* of the open brackets, with the body's own */
	bool is_certain;
};

static void body_release(struct body *body)
{
	vec_free(&body->labels);
}

static struct sdt_error *advance(struct body *body)
{
	const struct token *token = &body->parser->token;

	if (token->kind == TOKEN_END)
		return dparser_expected(body->parser, "a closing bracket");
	if (token->kind == TOKEN_MARK) {
		body->depth += strchr("([{", token->word.text[0]) != NULL;
		body->depth -= strchr(")]}", token->word.text[0]) != NULL;
	}
	return dparser_advance(body->parser);
}

static bool is_at(const struct body *body, char mark)
{
	return body->is_certain && token_is_mark(&body->parser->token, mark);
}

/* A number with any suffix of C, or an earlier name. A word's text is followed by a non-digit. */
static bool value_of_word(const struct body *body, struct word word, uint64_t *value)
{
	char *end;

	if (char_is_digit(word.text[0])) {
		errno = 0;
		*value = strtoull(word.text, &end, 0);
		return !errno && end + strspn(end, "uUlL") == word.text + word.size;
	}
	vec_each(label, &body->labels) {
		*value = label->value;
		if (word_is(word, label->name))
			return true;
	}
	return false;
}

static struct sdt_error *parse_value(struct body *body, uint64_t *value);

static struct sdt_error *parse_operand(struct body *body, uint64_t *value)
{
	const struct token *token = &body->parser->token;
	bool is_negative = is_at(body, '-');

	if (is_negative)
		TRY(advance(body));
	if (is_at(body, '(') && body->depth < NESTING_MAX) {
		TRY(advance(body));
		TRY(parse_value(body, value));
		body->is_certain = is_at(body, ')');
	} else if (token->kind != TOKEN_WORD || !value_of_word(body, token->word, value)) {
		body->is_certain = false;
	}
	*value = is_negative ? -*value : *value;
	return body->is_certain ? advance(body) : NULL;
}

static struct sdt_error *parse_sum(struct body *body, uint64_t *value)
{
	TRY(parse_operand(body, value));
	while (is_at(body, '+') || is_at(body, '-')) {
		uint64_t right = 0;

		if (is_at(body, '+'))
			TRY(advance(body));
		TRY(parse_operand(body, &right));
		*value += right;
	}
	return NULL;
}

static struct sdt_error *parse_shift(struct body *body, uint64_t *value)
{
	uint64_t count = 0;

	TRY(parse_sum(body, value));
	if (!is_at(body, '<'))
		return NULL;
	TRY(advance(body));
	body->is_certain = is_at(body, '<');
	if (!body->is_certain)
		return NULL;
	TRY(advance(body));
	TRY(parse_sum(body, &count));
	body->is_certain &= count < 64;
	*value <<= count & 63;
	return NULL;
}

static struct sdt_error *parse_value(struct body *body, uint64_t *value)
{
	TRY(parse_shift(body, value));
	while (is_at(body, '|')) {
		uint64_t right = 0;

		TRY(advance(body));
		TRY(parse_shift(body, &right));
		*value |= right;
	}
	return NULL;
}

static struct sdt_error *parse_enumerator(struct body *body, uint64_t *value)
{
	struct word word = body->parser->token.word;
	const char *name;

	body->is_certain = word_is_identifier(word) && word.size <= LABEL_NAME_MAX &&
			   body->labels.count < LABELS_MAX;
	if (!body->is_certain)
		return NULL;
	TRY_ALLOC(name = arena_copy(body->parser->kept, word.text, word.size));
	TRY(advance(body));
	if (is_at(body, '=')) {
		TRY(advance(body));
		TRY(parse_value(body, value));
	}
	TRY(vec_push(&body->labels, (struct label){ *value, name }));
	body->is_certain = is_at(body, ',') || is_at(body, '}');
	return is_at(body, ',') ? advance(body) : NULL;
}

struct sdt_error *enumeration_parse_body(struct dparser *parser, struct labels *labels)
{
	AUTO(body) body = { .parser = parser, .is_certain = true };
	size_t directives = parser->lexer.directives;

	TRY(advance(&body));
	for (uint64_t value = 0; body.is_certain && !is_at(&body, '}'); value++)
		TRY(parse_enumerator(&body, &value));
	body.is_certain &= directives == parser->lexer.directives;
	while (body.depth)
		TRY(advance(&body));
	if (!body.is_certain || !body.labels.count)
		return NULL;
	TRY_ALLOC(labels->items = arena_copy(parser->kept, body.labels.items,
					     body.labels.count * sizeof(struct label)));
	labels->count = (uint32_t)body.labels.count;
	return NULL;
}
