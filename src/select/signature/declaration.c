#include "select/signature/declaration.h"

#include "select/signature/enumeration.h"

static const struct {
	const char *name;
	struct ctype type;
} known_types[] = {
	{ "void", { CTYPE_VOID, 0, NULL } },
	{ "bool", { CTYPE_BOOL, 1, NULL } },
	{ "_Bool", { CTYPE_BOOL, 1, NULL } },
	{ "float", { CTYPE_FLOAT, 4, NULL } },
	{ "string", { CTYPE_TEXT, SIZE_OF_WORD, NULL } },
	{ "int8_t", { CTYPE_SIGNED, 1, NULL } },
	{ "int16_t", { CTYPE_SIGNED, 2, NULL } },
	{ "int32_t", { CTYPE_SIGNED, 4, NULL } },
	{ "int64_t", { CTYPE_SIGNED, 8, NULL } },
	{ "uint8_t", { CTYPE_UNSIGNED, 1, NULL } },
	{ "uint16_t", { CTYPE_UNSIGNED, 2, NULL } },
	{ "uint32_t", { CTYPE_UNSIGNED, 4, NULL } },
	{ "uint64_t", { CTYPE_UNSIGNED, 8, NULL } },
	{ "pid_t", { CTYPE_SIGNED, 4, NULL } },
	{ "ssize_t", { CTYPE_SIGNED, SIZE_OF_WORD, NULL } },
	{ "intptr_t", { CTYPE_SIGNED, SIZE_OF_WORD, NULL } },
	{ "ptrdiff_t", { CTYPE_SIGNED, SIZE_OF_WORD, NULL } },
	{ "size_t", { CTYPE_UNSIGNED, SIZE_OF_WORD, NULL } },
	{ "uintptr_t", { CTYPE_UNSIGNED, SIZE_OF_WORD, NULL } },
};

/* The words that combine into a basic type, counted. */
enum basic {
	SIGNED,
	UNSIGNED,
	CHAR,
	SHORT,
	INT,
	LONG,
	DOUBLE,
	BASIC_COUNT
};

static const char *const basic_words[] = { "signed", "unsigned", "char",   "short",
					   "int",    "long",	 "double", NULL };
static const char *const qualifiers[] = { "const",    "volatile", "restrict", "__restrict",
					  "register", "userland", NULL };
static const char *const tags[] = { "struct", "union", NULL };

static int index_of(const struct token *token, const char *const *words)
{
	for (int i = 0; token->kind == TOKEN_WORD && words[i]; i++)
		if (word_is(token->word, words[i]))
			return i;
	return -1;
}

static struct ctype basic_type(const size_t *counts)
{
	enum ctype_kind kind = counts[UNSIGNED] ? CTYPE_UNSIGNED : CTYPE_SIGNED;

	if (counts[DOUBLE])
		return (struct ctype){ counts[LONG] ? CTYPE_UNKNOWN : CTYPE_FLOAT, 8, NULL };
	if (counts[CHAR])
		return (struct ctype){ counts[SIGNED] || counts[UNSIGNED] ? kind : CTYPE_CHAR, 1,
				       NULL };
	if (counts[LONG])
		return (struct ctype){ kind, counts[LONG] > 1 ? 8 : SIZE_OF_WORD, NULL };
	return (struct ctype){ kind, counts[SHORT] ? 2 : 4, NULL };
}

static struct ctype named_type(const struct dparser *parser, struct word name)
{
	const struct ctype *defined;

	for (size_t i = 0; i < ARRAY_SIZE(known_types); i++)
		if (word_is(name, known_types[i].name))
			return known_types[i].type;
	defined = strmap_get(&parser->typedefs, name.text, name.size);
	return defined ? *defined : (struct ctype){ CTYPE_UNKNOWN, 0, NULL };
}

static struct sdt_error *skip_tagged(struct dparser *parser)
{
	TRY(dparser_advance(parser));
	if (parser->token.kind == TOKEN_WORD)
		TRY(dparser_advance(parser));
	return token_is_mark(&parser->token, '{') ? dparser_skip_group(parser) : NULL;
}

/* A name that the branches of a conditional define in two ways is unknown. */
static struct sdt_error *define_type(struct dparser *parser, struct strmap *names, struct word name,
				     struct ctype defined)
{
	struct ctype *type = strmap_get(names, name.text, name.size);

	if (type) {
		if (type->kind != defined.kind || type->size != defined.size)
			type->kind = CTYPE_UNKNOWN;
		if (type->enumeration && type->enumeration != defined.enumeration)
			type->enumeration->labels.count = 0;
		return NULL;
	}
	TRY_ALLOC(type = arena_copy(&parser->lexer.arena, &defined, sizeof(defined)));
	return strmap_put(names, name.text, name.size, type);
}

struct enumeration *dparser_find_enumeration(const struct dparser *parser, struct word name)
{
	const struct ctype *type = strmap_get(&parser->enums, name.text, name.size);

	return type ? type->enumeration : named_type(parser, name).enumeration;
}

/* The words after the ':' of an enum. */
static struct sdt_error *parse_underlying(struct dparser *parser, struct ctype *type)
{
	const struct token *token = &parser->token;
	size_t counts[BASIC_COUNT] = { 0 };

	do {
		int basic = index_of(token, basic_words);

		if (basic >= 0)
			counts[basic]++;
		*type = basic >= 0 ? basic_type(counts) : named_type(parser, token->word);
		TRY(dparser_advance(parser));
	} while (token->kind == TOKEN_WORD || token_is_mark(token, ':'));
	return NULL;
}

struct sdt_error *enum_parse(struct dparser *parser, struct ctype *type)
{
	const struct token *token = &parser->token;
	struct word tag = { "", 0 };
	const struct ctype *defined;

	TRY(dparser_advance(parser));
	if (word_is(token->word, "class"))
		TRY(dparser_advance(parser));
	if (token->kind == TOKEN_WORD) {
		tag = token->word;
		TRY(dparser_advance(parser));
	}
	defined = strmap_get(&parser->enums, tag.text, tag.size);
	*type = (struct ctype){ CTYPE_UNKNOWN, 0, NULL };
	if (token_is_mark(token, ':') && token->word.text[1] != ':')
		TRY(parse_underlying(parser, type));
	if (!token_is_mark(token, '{')) {
		*type = defined ? *defined : *type;
		return NULL;
	}
	TRY_ALLOC(type->enumeration = arena_alloc(parser->kept, 1, sizeof(*type->enumeration)));
	TRY(enumeration_parse_body(parser, &type->enumeration->labels));
	if (!tag.size)
		return NULL;
	TRY_ALLOC(tag.text = arena_copy(&parser->lexer.arena, tag.text, tag.size));
	TRY(vec_push(&parser->enum_names, tag.text));
	return define_type(parser, &parser->enums, tag, *type);
}

/* The words before any star or name. */
static struct sdt_error *parse_base(struct dparser *parser, struct ctype *type)
{
	const struct token *token = &parser->token;
	size_t counts[BASIC_COUNT] = { 0 };
	bool found = false;

	*type = (struct ctype){ CTYPE_UNKNOWN, 0, NULL };
	for (;;) {
		int basic = index_of(token, basic_words);

		if (basic >= 0) {
			counts[basic]++;
			*type = basic_type(counts);
			found = true;
		} else if (token_is_mark(token, ':')) {
			found = false; /* a C++ name goes on */
		} else if (index_of(token, qualifiers) >= 0) {
			/* They make no difference to the value. */
		} else if (found || token->kind != TOKEN_WORD || char_is_digit(*token->word.text)) {
			return found ? NULL : dparser_expected(parser, "a type");
		} else if (word_is(token->word, "enum") || index_of(token, tags) >= 0) {
			TRY(word_is(token->word, "enum") ? enum_parse(parser, type)
							 : skip_tagged(parser));
			found = true;
			continue;
		} else {
			*type = named_type(parser, token->word);
			found = true;
		}
		TRY(dparser_advance(parser));
	}
}

static struct ctype pointer_to(struct ctype type)
{
	return (struct ctype){ type.kind == CTYPE_CHAR ? CTYPE_TEXT : CTYPE_POINTER, SIZE_OF_WORD,
			       NULL };
}

static struct sdt_error *parse_stars_and_name(struct dparser *parser,
					      struct declaration *declaration)
{
	const struct token *token = &parser->token;

	for (;;) {
		if (token_is_mark(token, '*'))
			declaration->type = pointer_to(declaration->type);
		else if (token_is_mark(token, '&'))
			declaration->type = (struct ctype){ CTYPE_UNKNOWN, 0, NULL };
		else if (index_of(token, qualifiers) < 0)
			break;
		TRY(dparser_advance(parser));
	}
	if (token->kind != TOKEN_WORD)
		return NULL;
	declaration->name = token->word;
	return dparser_advance(parser);
}

static struct sdt_error *parse_array(struct dparser *parser, struct declaration *declaration)
{
	declaration->type = pointer_to(declaration->type);
	TRY(dparser_advance(parser));
	for (size_t count = 0; !token_is_mark(&parser->token, ']'); count++) {
		if (parser->token.kind == TOKEN_END)
			return dparser_expected(parser, "']'");
		declaration->bound = count ? (struct word){ 0 } : parser->token.word;
		TRY(dparser_advance(parser));
	}
	return dparser_advance(parser);
}

/* "(*name)(parameters)" or "(*name)[size]" */
static struct sdt_error *parse_nested_pointer(struct dparser *parser,
					      struct declaration *declaration)
{
	TRY(dparser_advance(parser));
	if (!token_is_mark(&parser->token, '*'))
		return error_hint(dparser_expected(parser, "'*' after '('"),
				  "if this is a macro with parameters, run the file through cpp");
	TRY(parse_stars_and_name(parser, declaration));
	declaration->type = (struct ctype){ CTYPE_POINTER, SIZE_OF_WORD, NULL };
	if (!token_is_mark(&parser->token, ')'))
		return dparser_expected(parser, "')'");
	TRY(dparser_advance(parser));
	while (token_is_mark(&parser->token, '(') || token_is_mark(&parser->token, '['))
		TRY(dparser_skip_group(parser));
	return NULL;
}

static struct sdt_error *parse_declarator(struct dparser *parser, struct ctype base,
					  struct declaration *declaration)
{
	*declaration = (struct declaration){ .type = base };
	TRY(parse_stars_and_name(parser, declaration));
	if (!declaration->name.size && token_is_mark(&parser->token, '('))
		return parse_nested_pointer(parser, declaration);
	while (token_is_mark(&parser->token, '['))
		TRY(parse_array(parser, declaration));
	return NULL;
}

struct sdt_error *declaration_parse(struct dparser *parser, struct declaration *declaration)
{
	struct ctype base;

	TRY(parse_base(parser, &base));
	return parse_declarator(parser, base, declaration);
}

struct sdt_error *typedef_parse(struct dparser *parser)
{
	struct ctype base;

	TRY(parse_base(parser, &base));
	for (;;) {
		struct declaration declaration;

		TRY(parse_declarator(parser, base, &declaration));
		if (declaration.name.size && !token_is_mark(&parser->token, '('))
			TRY(define_type(parser, &parser->typedefs, declaration.name,
					declaration.type));
		if (!token_is_mark(&parser->token, ','))
			return NULL;
		TRY(dparser_advance(parser));
	}
}
