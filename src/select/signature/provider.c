/* Of a provider file only types, provider blocks and sdt's pragmas matter. */
#include "select/signature/provider.h"

#include <inttypes.h>

#include "select/signature/pragma.h"

struct provider_file {
	struct pragma_scope scope;
	struct dparser parser;
	struct buf scratch;
	bool declares_something;
	struct strmap lists; /* by the text of a parameter list, a signature that has it */
	size_t directives;   /* the lexer's count, as of which the lists hold */
};

static void provider_file_release(struct provider_file *file)
{
	dparser_release(&file->parser);
	buf_release(&file->scratch);
	strmap_release(&file->lists);
}

static struct sdt_error *keep_scratch(struct provider_file *file, const char **text)
{
	TRY_ALLOC(*text = arena_strdup(file->parser.kept, buf_text(&file->scratch)));
	return buf_check(&file->scratch);
}

/* A name may have dashes, as DTrace shows it, and the colons of a C++ scope. */
static struct sdt_error *parse_name(struct provider_file *file, char before, const char **name)
{
	const struct token *token = &file->parser.token;
	bool after_word = false;

	file->scratch.size = 0;
	TRY(dparser_advance(&file->parser));
	while ((token->kind == TOKEN_WORD && !after_word) || token_is_mark(token, '-') ||
	       token_is_mark(token, ':')) {
		after_word = token->kind == TOKEN_WORD;
		buf_put(&file->scratch, token->word.text, token->word.size);
		if (file->scratch.size > SPEC_SIZE_MAX)
			return error_new(ERROR_LIMIT, "a name is over the limit of %d bytes",
					 SPEC_SIZE_MAX);
		TRY(dparser_advance(&file->parser));
	}
	if (!file->scratch.size)
		return dparser_expected(&file->parser, "a name");
	if (!token_is_mark(token, before))
		return dparser_expected(&file->parser, before == '(' ? "'('" : "'{'");
	return keep_scratch(file, name);
}

static struct sdt_error *parse_parameters(struct dparser *parser, struct declaration *declared,
					  uint8_t *count)
{
	for (*count = 0; !token_is_mark(&parser->token, ')'); (*count)++) {
		if (*count == OPERANDS_MAX)
			return error_new(ERROR_LIMIT, "a probe has at most %d arguments",
					 OPERANDS_MAX);
		if (*count && !token_is_mark(&parser->token, ','))
			return dparser_expected(parser, "',' or ')'");
		if (*count)
			TRY(dparser_advance(parser));
		TRY(declaration_parse(parser, &declared[*count]));
	}
	if (*count == 1 && declared[0].type.kind == CTYPE_VOID)
		*count = 0;
	return NULL;
}

static struct sdt_error *keep_parameters(struct arena *arena, const struct declaration *declared,
					 struct signature *signature)
{
	struct parameter *kept = arena_alloc(arena, signature->parameter_count + 1, sizeof(*kept));

	TRY_ALLOC(signature->parameters = kept);
	for (uint8_t i = 0; i < signature->parameter_count; i++) {
		struct word name = declared[i].name;

		kept[i] = (struct parameter){ .type = declared[i].type, .length_position = -1 };
		if (word_is_identifier(name) && name.size <= ARGUMENT_NAME_MAX)
			TRY_ALLOC(kept[i].name = arena_copy(arena, name.text, name.size));
		for (uint8_t other = 0; other < signature->parameter_count; other++)
			if (other != i && declared[i].bound.size &&
			    word_equal(declared[i].bound, declared[other].name))
				kept[i].length_position = (int8_t)other;
	}
	return NULL;
}

/* From '(' to ')'. Most probes repeat the list of an earlier one, which is then shared. */
static struct sdt_error *parse_list(struct provider_file *file, struct signature *signature)
{
	struct dparser *parser = &file->parser;
	struct word text = dlexer_peek_list(&parser->lexer);
	struct declaration declared[OPERANDS_MAX];
	const struct signature *earlier;

	if (file->directives != parser->lexer.directives)
		strmap_release(&file->lists);
	file->directives = parser->lexer.directives;
	earlier = strmap_get(&file->lists, text.text, text.size);
	if (earlier) {
		signature->parameters = earlier->parameters;
		signature->parameter_count = earlier->parameter_count;
		dlexer_skip(&parser->lexer, text);
		return NULL;
	}
	TRY(dparser_advance(parser));
	TRY(parse_parameters(parser, declared, &signature->parameter_count));
	TRY(keep_parameters(file->parser.kept, declared, signature));
	/* A macro may have closed the list elsewhere. */
	if (!text.size || parser->token.word.text != text.text + text.size - 1)
		return NULL;
	return strmap_put(&file->lists, text.text, text.size, signature);
}

static struct sdt_error *add_signature(struct provider_file *file, struct signature *signature)
{
	struct declarations *declared = scope_declarations(&file->scope);
	struct buf *key = &file->scratch;
	struct signature *earlier;

	key->size = 0;
	probe_key(key, signature->provider, signature->name);
	TRY(buf_check(key));
	earlier = strmap_get(&declared->by_key, key->data, key->size);
	if (!earlier) {
		TRY(vec_push(&declared->probes, signature));
		return strmap_put(&declared->by_key, key->data, key->size, signature);
	}
	for (int count = 2; earlier->next; earlier = earlier->next)
		if (count++ == OVERLOADS_MAX)
			return error_new(ERROR_LIMIT, "'%s' is declared over %d times",
					 signature->name, OVERLOADS_MAX);
	earlier->next = signature;
	return NULL;
}

static struct sdt_error *parse_probe(struct provider_file *file, const char *provider)
{
	struct dparser *parser = &file->parser;
	struct signature *signature = arena_alloc(file->parser.kept, 1, sizeof(*signature));

	TRY_ALLOC(signature);
	*signature = (struct signature){ provider, .file = file->scope.file,
					 .line = parser->token.line };
	TRY(parse_name(file, '(', &signature->name));
	TRY(parse_list(file, signature));
	TRY(dparser_advance(parser));
	/* What DTrace's translators make of the arguments; the note has the ones before. */
	if (token_is_mark(&parser->token, ':')) {
		TRY(dparser_advance(parser));
		if (!token_is_mark(&parser->token, '('))
			return dparser_expected(parser, "'('");
		TRY(dparser_skip_group(parser));
	}
	return add_signature(file, signature);
}

static struct sdt_error *parse_pragma(struct provider_file *file)
{
	TRY(pragma_parse(&file->scope, &file->parser));
	file->declares_something = true;
	return dparser_advance(&file->parser);
}

static struct sdt_error *parse_provider(struct provider_file *file)
{
	const struct token *token = &file->parser.token;
	const char *provider = NULL;

	file->declares_something = true;
	TRY(parse_name(file, '{', &provider));
	TRY(dparser_advance(&file->parser));
	while (!token_is_mark(token, '}')) {
		if (token->kind == TOKEN_PRAGMA)
			TRY(parse_pragma(file));
		else if (word_is(token->word, "probe"))
			TRY(parse_probe(file, provider));
		else if (token_is_mark(token, ';'))
			TRY(dparser_advance(&file->parser));
		else
			return dparser_expected(&file->parser, "'probe' or '}'");
	}
	return dparser_advance(&file->parser);
}

/* What sdt does not know is passed over, and so would be "provdier app { probe ... }". */
static struct sdt_error *check_is_no_provider(const struct dparser *parser)
{
	struct word rest = parser->lexer.sources[parser->lexer.depth].rest;

	if (!token_is_mark(&parser->token, '{') || !word_is(token_skip(&rest).word, "probe") ||
	    token_skip(&rest).kind != TOKEN_WORD)
		return NULL;
	return error_hint(error_new(ERROR_DAMAGED, "these probes are in no provider"),
			  "did you mean 'provider NAME {'?");
}

static struct sdt_error *parse_file(struct provider_file *file, const char *text, size_t size)
{
	struct dparser *parser = &file->parser;
	const struct token *token = &parser->token;

	TRY(dlexer_start(&parser->lexer, text, size));
	TRY(dparser_advance(parser));
	while (token->kind != TOKEN_END) {
		if (token->kind == TOKEN_PRAGMA) {
			TRY(parse_pragma(file));
		} else if (word_is(token->word, "provider")) {
			TRY(parse_provider(file));
		} else if (word_is(token->word, "typedef")) {
			TRY(dparser_advance(parser));
			TRY(typedef_parse(parser));
			strmap_release(&file->lists);
		} else if (word_is(token->word, "enum")) {
			TRY(enum_parse(parser, &(struct ctype){ 0 }));
			strmap_release(&file->lists);
		} else if (token_is_mark(token, '{') || token_is_mark(token, '(')) {
			TRY(check_is_no_provider(parser));
			TRY(dparser_skip_group(parser));
		} else {
			TRY(dparser_advance(parser));
		}
	}
	return NULL;
}

struct sdt_error *providers_parse(struct providers *providers, const char *name, const char *text,
				  size_t size)
{
	AUTO(provider_file) file = { .scope.providers = providers,
				     .parser.kept = &providers->arena };
	struct sdt_error *error;

	TRY_ALLOC(file.scope.file = arena_strdup(&providers->arena, name));
	error = parse_file(&file, text, size);
	if (error)
		return error_context(error, "%s:%" PRIu32, name, file.parser.lexer.line);
	if (!file.declares_something)
		return error_hint(error_new(ERROR_DAMAGED, "'%s' declares no provider", name),
				  "signatures read: provider app { probe get(char *key); };");
	return NULL;
}

static void declarations_release(struct declarations *declared)
{
	vec_free(&declared->probes);
	strmap_release(&declared->by_key);
	vec_free(&declared->remarks);
	vec_free(&declared->pairs);
	vec_free(&declared->mentions);
	vec_free(&declared->versions);
	vec_free(&declared->offsets);
	vec_free(&declared->entries);
	vec_each(rule, &declared->rules)
		specs_release(&(*rule)->probes);
	vec_free(&declared->rules);
	specs_release(&declared->further);
	strings_release(&declared->further_symbols);
}

void providers_release(struct providers *providers)
{
	vec_each(preset, &providers->presets) {
		specs_release(&(*preset)->probes);
		declarations_release(&(*preset)->declared);
	}
	vec_free(&providers->presets);
	strings_release(&providers->secrets);
	launchers_release(&providers->launchers);
	declarations_release(&providers->declared);
	arena_release(&providers->arena);
}
