#include "select/signature/dparser.h"

struct sdt_error *dparser_advance(struct dparser *parser)
{
	return dlexer_next(&parser->lexer, &parser->token);
}

struct sdt_error *dparser_expected(const struct dparser *parser, const char *what)
{
	struct word found = parser->token.word;

	if (parser->token.kind == TOKEN_END)
		return error_new(ERROR_DAMAGED, "expected %s, but the file ends", what);
	found.size = MIN(found.size, 40);
	return error_new(ERROR_DAMAGED, "expected %s, found '%.*s'", what, WORD_ARGS(found));
}

struct sdt_error *dparser_skip_group(struct dparser *parser)
{
	size_t depth = 0;

	do {
		if (parser->token.kind == TOKEN_END)
			return dparser_expected(parser, "a closing bracket");
		if (parser->token.kind == TOKEN_MARK) {
			depth += strchr("([{", parser->token.word.text[0]) != NULL;
			depth -= strchr(")]}", parser->token.word.text[0]) != NULL;
		}
		TRY(dparser_advance(parser));
	} while (depth);
	return NULL;
}

void dparser_release(struct dparser *parser)
{
	dlexer_release(&parser->lexer);
	strmap_release(&parser->typedefs);
	strmap_release(&parser->enums);
	strings_release(&parser->enum_names);
}
