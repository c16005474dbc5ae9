/*
 *	sum     = unary { ("+" | "-") NUMBER | "+" CAPITAL_NAME }
 *	unary   = ("*" | "&" | "(" TYPE "*" { "*" } ")") unary | postfix
 *	postfix = (NAME | "(" sum ")") { "->" NAME | "." NAME | "[" ["-"] NUMBER "]" }
 */
#include "select/spec/expression.h"

#define NUMBER_LIMIT (INT64_C(1) << 40)

struct parser {
	struct word rest;
	struct arena *arena;
	struct expression *expression;
	unsigned int depth;
};

static void skip(struct word *text, size_t size)
{
	*text = word_trim((struct word){ text->text + size, text->size - size });
}

static bool starts_with(struct word text, const char *token)
{
	return text.size >= strlen(token) && memcmp(text.text, token, strlen(token)) == 0;
}

static bool take(struct word *text, const char *token)
{
	if (!starts_with(*text, token))
		return false;
	skip(text, strlen(token));
	return true;
}

static struct sdt_error *expected(const struct parser *parser, const char *what)
{
	struct sdt_error *error = parser->rest.size
					  ? error_new(ERROR_USAGE, "expected %s before '%.*s'",
						      what, WORD_ARGS(parser->rest))
					  : error_new(ERROR_USAGE, "expected %s at the end", what);

	return error_hint(error,
			  "write as in path=r->path, x=arg0->items[2].x or n=*(arg0+16):u32");
}

static struct sdt_error *too_long(void)
{
	return error_new(ERROR_USAGE, "an expression has at most %d steps", EXPRESSION_STEPS_MAX);
}

static struct sdt_error *add_step(struct parser *parser, struct step step)
{
	struct expression *expression = parser->expression;

	if (expression->step_count == EXPRESSION_STEPS_MAX)
		return too_long();
	expression->steps[expression->step_count++] = step;
	return NULL;
}

bool expression_take_number(struct word *text, int64_t *number)
{
	char digits[32] = "", *end;
	size_t size = 0;

	while (size < text->size && size < sizeof(digits) - 1 && char_is_name(text->text[size]))
		size++;
	if (!size || !char_is_digit(*text->text))
		return false;
	memcpy(digits, text->text, size);
	*number = strtoll(digits, &end, (digits[1] | 32) == 'x' ? 16 : 10);
	if (*end || *number >= NUMBER_LIMIT)
		return false;
	skip(text, size);
	return true;
}

static struct sdt_error *parse_number(struct parser *parser, enum step_kind kind, bool is_negative)
{
	int64_t number;

	if (!expression_take_number(&parser->rest, &number))
		return expected(parser, "a number below 2^40");
	return add_step(parser, (struct step){ kind, NULL, is_negative ? -number : number });
}

/* It may be qualified, as in "ns::counter". */
static struct sdt_error *parse_name(struct parser *parser, const char **name)
{
	struct word rest = parser->rest;
	size_t size = 0;

	while (size < rest.size) {
		if (size && starts_with((struct word){ rest.text + size, rest.size - size }, "::"))
			size += 2;
		else if (char_is_name(rest.text[size]))
			size++;
		else
			break;
	}
	if (!size || char_is_digit(*rest.text))
		return expected(parser, "a name");
	TRY_ALLOC(*name = arena_copy(parser->arena, rest.text, size));
	skip(&parser->rest, size);
	return NULL;
}

/* Parentheses hold a type if a star ends them. Leaves `cast->number` 0 if they do not. */
static struct sdt_error *parse_cast(struct parser *parser, struct step *cast)
{
	static const char *const keywords[] = { "const ", "struct ", "class ", "union ", "enum " };
	const char *start = parser->rest.text, *end = memchr(start, ')', parser->rest.size);
	struct word type;

	if (!end || *start != '(' || memchr(start + 1, '(', (size_t)(end - start - 1)))
		return NULL;
	type = word_trim((struct word){ start + 1, (size_t)(end - start - 1) });
	for (; type.size && type.text[type.size - 1] == '*'; cast->number++)
		type = word_trim((struct word){ type.text, type.size - 1 });
	if (!cast->number)
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(keywords); i++)
		take(&type, keywords[i]);
	TRY_ALLOC(cast->name = arena_copy(parser->arena, type.text, type.size));
	skip(&parser->rest, (size_t)(end + 1 - start));
	return NULL;
}

static struct sdt_error *parse_sum(struct parser *parser);

static struct sdt_error *parse_postfix(struct parser *parser)
{
	if (take(&parser->rest, "(")) {
		TRY(parse_sum(parser));
		if (!take(&parser->rest, ")"))
			return expected(parser, "')'");
	} else {
		TRY(parse_name(parser, &parser->expression->root));
	}
	for (;;) {
		struct step member = { .kind = STEP_MEMBER };

		if (take(&parser->rest, "->") || take(&parser->rest, ".")) {
			TRY(parse_name(parser, &member.name));
			TRY(add_step(parser, member));
		} else if (take(&parser->rest, "[")) {
			TRY(parse_number(parser, STEP_ELEMENT, take(&parser->rest, "-")));
			if (!take(&parser->rest, "]"))
				return expected(parser, "']'");
		} else {
			return NULL;
		}
	}
}

static struct sdt_error *parse_unary(struct parser *parser)
{
	struct step step = { .kind = STEP_CAST };

	if (++parser->depth > 2 * EXPRESSION_STEPS_MAX)
		return too_long();
	if (take(&parser->rest, "*"))
		step.kind = STEP_TARGET;
	else if (take(&parser->rest, "&"))
		step.kind = STEP_ADDRESS;
	else
		TRY(parse_cast(parser, &step));
	if (step.kind == STEP_CAST && !step.number)
		return parse_postfix(parser);
	TRY(parse_unary(parser));
	return add_step(parser, step);
}

static struct sdt_error *parse_offset(struct parser *parser, bool is_negative)
{
	struct step named = { .kind = STEP_OFFSET };

	if (is_negative || !parser->rest.size || *parser->rest.text < 'A' ||
	    *parser->rest.text > 'Z')
		return parse_number(parser, STEP_OFFSET, is_negative);
	TRY(parse_name(parser, &named.name));
	return add_step(parser, named);
}

static struct sdt_error *parse_sum(struct parser *parser)
{
	TRY(parse_unary(parser));
	for (;;) {
		bool is_negative = take(&parser->rest, "-");

		if (!is_negative && !take(&parser->rest, "+"))
			return NULL;
		TRY(parse_offset(parser, is_negative));
	}
}

struct sdt_error *expression_parse(struct word *text, struct arena *arena,
				   const struct expression **expression)
{
	struct parser parser = { .rest = word_trim(*text), .arena = arena };
	struct word whole = parser.rest;

	TRY_ALLOC(parser.expression = arena_alloc(arena, 1, sizeof(*parser.expression)));
	TRY(parse_sum(&parser));
	whole = word_trim((struct word){ whole.text, (size_t)(parser.rest.text - whole.text) });
	TRY_ALLOC(parser.expression->text = arena_copy(arena, whole.text, whole.size));
	*text = parser.rest;
	*expression = parser.expression;
	return NULL;
}
