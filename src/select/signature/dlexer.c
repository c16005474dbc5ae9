/*
 * sdt cannot know how a project's build set its conditionals, so it reads every branch but that
 * of "#if 0". A macro that the branches define in two ways is left unexpanded: as a type it is
 * then unknown, and the note decides.
 */
#include "select/signature/dlexer.h"

/* Stands for a line break inside a comment or after a backslash: counted, but only a space. */
#define SOFT_BREAK '\v'

struct macro {
	struct word body;
	bool defined, ambiguous, expanding;
};

/* Gives UTF-8 or ASCII with "\n" line ends. All that matters in such a file is ASCII. */
static void decode(const char *text, size_t size, struct buf *out)
{
	bool little = size >= 2 && memcmp(text, "\xff\xfe", 2) == 0;
	bool big = size >= 2 && memcmp(text, "\xfe\xff", 2) == 0;
	size_t step = little || big ? 2 : 1, at = step == 2 ? 2 : 0;
	char previous = 0;

	if (size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0)
		at = 3;
	if (step == 1 && size && !memchr(text, '\r', size) && !memchr(text, SOFT_BREAK, size)) {
		buf_put(out, text + at, size - at);
		return;
	}
	for (; at + step <= size; at += step) {
		char byte = step == 2 && text[at + little] ? '?' : text[at + big];

		if (byte == '\r')
			buf_putc(out, '\n');
		else if (byte != '\n' || previous != '\r')
			buf_putc(out, byte == SOFT_BREAK ? ' ' : byte);
		previous = byte;
	}
}

/* Where the quoted text at `at` ends: after its closing quote, or with its line. */
static const char *string_end(const char *at, const char *end)
{
	for (at++; at < end && *at != '\n'; at++) {
		if (*at == '"')
			return at + 1;
		if (*at == '\\' && at + 1 < end && at[1] != '\n')
			at++;
	}
	return at;
}

static void join_lines(char *at, const char *end)
{
	while ((at = memchr(at, '\\', (size_t)(end - at)))) {
		char *after = at + 1 + strspn(at + 1, " \t");

		if (*after == '\n') {
			*at = ' ';
			*after = SOFT_BREAK;
		}
		at = after;
	}
}

static struct sdt_error *blank_comments(struct dlexer *lexer, char *at, const char *end)
{
	while ((at += strcspn(at, "\"/")) < end) {
		const char *after;

		if (*at == '"') {
			at += string_end(at, end) - at;
			continue;
		}
		if (at[0] != '/' || (at[1] != '/' && at[1] != '*')) {
			at++;
			continue;
		}
		after = at[1] == '/' ? strchrnul(at, '\n') : strstr(at + 2, "*/");
		if (!after) {
			for (const char *byte = lexer->text.data; byte < at; byte++)
				lexer->line += *byte == '\n' || *byte == SOFT_BREAK;
			return error_new(ERROR_DAMAGED, "this comment never ends");
		}
		for (after += at[1] == '*' ? 2 : 0; at < after; at++)
			*at = *at == '\n' || *at == SOFT_BREAK ? SOFT_BREAK : ' ';
	}
	return NULL;
}

struct sdt_error *dlexer_start(struct dlexer *lexer, const char *text, size_t size)
{
	struct buf *own = &lexer->text;

	lexer->line = 1;
	lexer->at_line_start = true;
	decode(text, size, own);
	buf_putc(own, '\0');
	TRY(buf_check(own));
	if (strlen(own->data) != --own->size)
		return error_new(ERROR_DAMAGED, "this is not a text file");
	lexer->sources[0].rest = (struct word){ own->data, own->size };
	join_lines(own->data, own->data + own->size);
	return blank_comments(lexer, own->data, own->data + own->size);
}

void dlexer_release(struct dlexer *lexer)
{
	buf_release(&lexer->text);
	strmap_release(&lexer->macros);
	arena_release(&lexer->arena);
}

static struct word take(struct word *rest, size_t size)
{
	struct word head = { rest->text, size };

	rest->text += size;
	rest->size -= size;
	return head;
}

void blanks_skip(struct word *rest)
{
	while (rest->size && char_is_blank(rest->text[0]))
		take(rest, 1);
}

struct token token_skip(struct word *rest)
{
	size_t size = 0;

	blanks_skip(rest);
	if (!rest->size)
		return (struct token){ TOKEN_END, *rest, 0 };
	if (rest->text[0] == '"') {
		size = (size_t)(string_end(rest->text, rest->text + rest->size) - rest->text);
		return (struct token){ TOKEN_STRING, take(rest, size), 0 };
	}
	while (size < rest->size && char_is_name(rest->text[size]))
		size++;
	return (struct token){ size ? TOKEN_WORD : TOKEN_MARK, take(rest, MAX(size, 1)), 0 };
}

static struct sdt_error *define(struct dlexer *lexer, struct word line)
{
	struct word name = token_skip(&line).word;
	struct macro *macro = strmap_get(&lexer->macros, name.text, name.size);

	/* Projects define bool as a char only because old DTrace lacks it. */
	if (!word_is_identifier(name) || word_is(name, "bool") || (line.size && *line.text == '('))
		return NULL;
	if (!macro) {
		TRY_ALLOC(macro = arena_alloc(&lexer->arena, 1, sizeof(*macro)));
		TRY(strmap_put(&lexer->macros, name.text, name.size, macro));
	}
	macro->ambiguous |= macro->defined && !word_equal(macro->body, word_trim(line));
	macro->body = word_trim(line);
	macro->defined = true;
	return NULL;
}

static void skip_directive(struct dlexer *lexer, struct word name)
{
	if (word_is(name, "if") || word_is(name, "ifdef") || word_is(name, "ifndef"))
		lexer->skipped_depth++;
	else if (word_is(name, "endif"))
		lexer->skipped_depth--;
	else if (lexer->skipped_depth == 1 && (word_is(name, "else") || word_is(name, "elif")))
		lexer->skipped_depth = 0;
}

/* Whether it is as long as the right word and has only its letters, in any order and case. */
static bool is_jumbled(struct word word, const char *right)
{
	for (size_t i = 0; i < word.size; i++)
		if (!strchr(right, word.text[i] | 32))
			return false;
	return word.size == strlen(right);
}

/* Takes the line after a '#'. Gives a token only for sdt's own pragma. */
static struct sdt_error *directive(struct dlexer *lexer, struct token *token)
{
	struct word *rest = &lexer->sources[0].rest;
	struct word line = take(rest, strcspn(rest->text, "\n")), name;
	uint32_t first_line = lexer->line;

	for (size_t i = 0; i < line.size; i++)
		lexer->line += line.text[i] == SOFT_BREAK;
	name = token_skip(&line).word;
	lexer->directives++;
	if (lexer->skipped_depth) {
		skip_directive(lexer, name);
	} else if (word_is(name, "if")) {
		lexer->skipped_depth = word_is(word_trim(line), "0");
	} else if (word_is(name, "define")) {
		return define(lexer, line);
	} else if (word_is(name, "undef")) {
		struct word undefined = token_skip(&line).word;
		struct macro *macro = strmap_get(&lexer->macros, undefined.text, undefined.size);

		if (macro)
			*macro = (struct macro){ 0 };
	} else if (is_jumbled(name, "pragma")) {
		struct word owner = token_skip(&line).word;

		if (word_is(name, "pragma") && word_is(owner, "sdt"))
			*token = (struct token){ TOKEN_PRAGMA, word_trim(line), first_line };
		else if (word_is(owner, "pair") || word_is(owner, "preset") ||
			 word_is(owner, "record") || word_is(owner, "secret"))
			return error_hint(error_new(ERROR_DAMAGED, "'#pragma %.*s' means nothing",
						    WORD_ARGS(owner)),
					  "did you mean '#pragma sdt %.*s'?", WORD_ARGS(owner));
		else if (is_jumbled(owner, "sdt"))
			return error_hint(error_new(ERROR_DAMAGED, "'#%.*s %.*s' means nothing",
						    WORD_ARGS(name), WORD_ARGS(owner)),
					  "did you mean '#pragma sdt'?");
	}
	return NULL;
}

static struct sdt_error *next_in_file(struct dlexer *lexer, struct token *token)
{
	struct word *rest = &lexer->sources[0].rest;

	for (;;) {
		bool first;

		for (; rest->size && char_is_blank(*rest->text); take(rest, 1)) {
			lexer->line += *rest->text == '\n' || *rest->text == SOFT_BREAK;
			lexer->at_line_start |= *rest->text == '\n';
		}
		first = lexer->at_line_start;
		lexer->at_line_start = false;
		*token = token_skip(rest);
		if (first && token_is_mark(token, '#')) {
			TRY(directive(lexer, token));
			if (token->kind == TOKEN_PRAGMA)
				return NULL;
		} else if (!lexer->skipped_depth || token->kind == TOKEN_END) {
			return NULL;
		}
	}
}

struct word dlexer_peek_list(const struct dlexer *lexer)
{
	const char *text = lexer->sources[0].rest.text;
	size_t size = lexer->depth ? 0 : strcspn(text, "()\"\n\v");

	return (struct word){ text, !lexer->depth && text[size] == ')' ? size + 1 : 0 };
}

void dlexer_skip(struct dlexer *lexer, struct word list)
{
	take(&lexer->sources[0].rest, list.size);
}

static struct sdt_error *expand(struct dlexer *lexer, struct macro *macro)
{
	lexer->expanded += macro->body.size + 1;
	if (lexer->depth == MACRO_DEPTH_MAX)
		return error_new(ERROR_LIMIT, "macros nest over the limit of %d", MACRO_DEPTH_MAX);
	if (lexer->expanded > EXPANDED_BYTES_MAX)
		return error_new(ERROR_LIMIT, "macros expand over the limit of %d bytes",
				 EXPANDED_BYTES_MAX);
	macro->expanding = true;
	lexer->sources[++lexer->depth] = (struct dlexer_source){ macro->body, macro };
	return NULL;
}

struct sdt_error *dlexer_next(struct dlexer *lexer, struct token *token)
{
	for (;;) {
		struct dlexer_source *source = &lexer->sources[lexer->depth];
		struct macro *macro = NULL;

		if (lexer->depth)
			*token = token_skip(&source->rest);
		else
			TRY(next_in_file(lexer, token));
		if (token->kind != TOKEN_PRAGMA)
			token->line = lexer->line;
		if (token->kind == TOKEN_END && lexer->depth) {
			source->macro->expanding = false;
			lexer->depth--;
			continue;
		}
		if (token->kind == TOKEN_WORD && lexer->macros.count)
			macro = strmap_get(&lexer->macros, token->word.text, token->word.size);
		if (!macro || !macro->defined || macro->ambiguous || macro->expanding)
			return NULL;
		TRY(expand(lexer, macro));
	}
}
