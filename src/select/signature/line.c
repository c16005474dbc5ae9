#include "select/signature/line.h"

struct sdt_error *line_expected(const struct line *line, const char *form)
{
	return error_new(ERROR_DAMAGED, "expected #pragma sdt %s%s%s", line->kind, *form ? " " : "",
			 form);
}

struct sdt_error *line_keep(const struct line *line, struct word word, const char **text)
{
	TRY_ALLOC(*text = arena_copy(line->arena, word.text, word.size));
	return NULL;
}

bool line_is_at_end(struct line *line)
{
	blanks_skip(&line->rest);
	return !line->rest.size;
}

struct word line_take_word(struct line *line)
{
	struct word word = { NULL, 0 };

	blanks_skip(&line->rest);
	word.text = line->rest.text;
	while (word.size < line->rest.size && !char_is_blank(word.text[word.size]) &&
	       word.text[word.size] != '"')
		word.size++;
	line->rest = (struct word){ word.text + word.size, line->rest.size - word.size };
	return word;
}

bool line_take_keyword(struct line *line, const char *keyword)
{
	struct word before = line->rest;

	if (word_is(line_take_word(line), keyword))
		return true;
	line->rest = before;
	return false;
}

struct sdt_error *line_take_text(struct line *line, const char **kept)
{
	AUTO(buf) text = { 0 };

	for (;;) {
		struct word after = line->rest;
		struct token token = token_skip(&after);

		if (token.kind != TOKEN_STRING || token.word.size < 2)
			break;
		buf_put(&text, token.word.text + 1, token.word.size - 2);
		line->rest = after;
	}
	TRY(buf_check(&text));
	return line_keep(line, word_of(buf_text(&text)), kept);
}

struct sdt_error *line_take_condition(struct line *line, const char **symbol)
{
	struct word word;

	if (!line_take_keyword(line, "if"))
		return NULL;
	word = line_take_word(line);
	for (struct word rest = word; rest.text;)
		if (!word_is_identifier(list_take(&rest)))
			return error_new(ERROR_DAMAGED, "expected a symbol's name after 'if'");
	return line_keep(line, word, symbol);
}

struct sdt_error *line_mention(const struct line *line, enum mention_kind kind, struct word name)
{
	struct mention mention = { kind, line->kind, .file = line->scope->file,
				   .line = line->parser->token.line };

	TRY(line_keep(line, name, &mention.name));
	return vec_push(&scope_declarations(line->scope)->mentions, mention);
}

static struct sdt_error *check_offset(const struct line *line, const char *name)
{
	const struct declarations *layers[] = { scope_declarations(line->scope),
						&line->scope->providers->declared };
	struct nearest nearest = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(layers); i++) {
		vec_each(offset, &layers[i]->offsets) {
			if (strcmp(offset->name, name) == 0)
				return NULL;
			nearest_consider(&nearest, name, offset->name);
		}
	}
	return with_nearest(
		error_new(ERROR_DAMAGED, "no offset '%s' is defined before this line", name),
		&nearest);
}

static struct sdt_error *check_spec(const struct line *line, const struct spec *spec)
{
	for (uint8_t i = 0; i < spec->further_count; i++) {
		const struct expression *expression = spec->further[i].expression;

		for (uint8_t at = 0; at < expression->step_count; at++)
			if (expression->steps[at].kind == STEP_OFFSET && expression->steps[at].name)
				TRY(check_offset(line, expression->steps[at].name));
	}
	return line_mention(line, MENTION_PROBE, word_of(spec->probe));
}

struct sdt_error *line_parse_specs(const struct line *line, struct word text, struct specs *specs)
{
	AUTO_FREE char *copy = strndup(text.text, text.size);
	size_t first = specs->count;
	struct sdt_error *error;

	TRY_ALLOC(copy);
	error = specs_parse(specs, copy);
	/* A mistake in a file is not one of the command line. */
	if (error && error->kind == ERROR_USAGE)
		error->kind = ERROR_DAMAGED;
	for (size_t i = first; i < specs->count && !error; i++)
		error = check_spec(line, &specs->items[i]);
	return error;
}

struct word list_take(struct word *list)
{
	const char *comma = memchr(list->text, ',', list->size);
	struct word item = { list->text, comma ? (size_t)(comma - list->text) : list->size };

	*list = comma ? (struct word){ comma + 1, list->size - item.size - 1 } : (struct word){ 0 };
	return item;
}

struct sdt_error *with_nearest(struct sdt_error *error, const struct nearest *nearest)
{
	AUTO(buf) hint = { 0 };

	return nearest_put(nearest, &hint) ? error_hint(error, "%s", buf_text(&hint)) : error;
}
