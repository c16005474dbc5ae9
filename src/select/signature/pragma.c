#include "select/signature/pragma.h"

static struct sdt_error *take_glob(struct line *line, struct word *glob)
{
	struct word word = line_take_word(line);

	*glob = word.size ? word : word_of("*");
	return line_keep(line, *glob, &glob->text);
}

static struct sdt_error *take_unless(struct line *line, struct remark *remark)
{
	struct word provider = token_skip(&line->rest).word;
	struct token colon = token_skip(&line->rest), name = token_skip(&line->rest);

	if (!token_is_mark(&colon, ':') || name.kind != TOKEN_WORD)
		return error_new(ERROR_DAMAGED, "expected PROVIDER:NAME after 'unless'");
	TRY(line_keep(line, provider, &remark->unless_provider));
	return line_keep(line, name.word, &remark->unless_name);
}

/* PROBES [BINARIES] "TEXT"... [unless PROVIDER:NAME] [if SYMBOL] */
static struct sdt_error *parse_remark(struct line *line, enum remark_kind kind)
{
	struct remark remark = { .kind = kind };

	TRY(take_glob(line, &remark.probes));
	if (kind != REMARK_MISSING)
		TRY(line_mention(line, MENTION_PROBE, remark.probes));
	TRY(take_glob(line, &remark.binaries));
	TRY(line_take_text(line, &remark.text));
	if (kind == REMARK_WARNING && line_take_keyword(line, "unless"))
		TRY(take_unless(line, &remark));
	if (kind != REMARK_MISSING)
		TRY(line_take_condition(line, &remark.symbol));
	if (!line_is_at_end(line) || !*remark.text)
		return line_expected(line, "PROVIDER:NAME \"TEXT\"");
	return vec_push(&scope_declarations(line->scope)->remarks, remark);
}

static struct sdt_error *parse_hint(struct line *line)
{
	return parse_remark(line, REMARK_HINT);
}

static struct sdt_error *parse_warning(struct line *line)
{
	return parse_remark(line, REMARK_WARNING);
}

static struct sdt_error *parse_missing(struct line *line)
{
	return parse_remark(line, REMARK_MISSING);
}

static struct sdt_error *parse_code(struct line *line)
{
	return parse_remark(line, REMARK_CODE);
}

static ERROR_RESULT no_such_enum(const struct line *line, struct word name)
{
	struct nearest nearest = { 0 };
	const char *typed;

	TRY(line_keep(line, name, &typed));
	vec_each(defined, &line->parser->enum_names)
		nearest_consider(&nearest, typed, *defined);
	return with_nearest(
		error_new(ERROR_DAMAGED, "no enum '%s' is defined before this line", typed),
		&nearest);
}

/* NAME [flags] [if SYMBOL] */
static struct sdt_error *parse_enum(struct line *line)
{
	struct word name = line_take_word(line);
	struct enumeration *enumeration = dparser_find_enumeration(line->parser, name);

	if (!enumeration)
		return no_such_enum(line, name);
	enumeration->labels.are_flags |= line_take_keyword(line, "flags");
	TRY(line_take_condition(line, &enumeration->symbol));
	return line_is_at_end(line) ? NULL : line_expected(line, "NAME [flags] [if SYMBOL]");
}

/* PROBES(NAME=EXPRESSION,...) [if SYMBOL] */
static struct sdt_error *parse_arguments(struct line *line)
{
	struct declarations *declared = scope_declarations(line->scope);
	const char *close = memrchr(line->rest.text, ')', line->rest.size), *symbol = NULL;
	struct word text = { line->rest.text, close ? (size_t)(close + 1 - line->rest.text) : 0 };
	size_t first = declared->further.count;

	line->rest = (struct word){ text.text + text.size, line->rest.size - text.size };
	TRY(line_take_condition(line, &symbol));
	if (!close || !line_is_at_end(line))
		return line_expected(line, "PROVIDER:NAME(NAME=EXPRESSION,...) [if SYMBOL]");
	TRY(line_parse_specs(line, text, &declared->further));
	for (size_t i = first; i < declared->further.count; i++)
		TRY(vec_push(&declared->further_symbols, symbol));
	return NULL;
}

/* NAME ["TEXT"...] */
static struct sdt_error *parse_preset(struct line *line)
{
	struct providers *providers = line->scope->providers;
	struct preset *preset = arena_alloc(line->arena, 1, sizeof(*preset));

	TRY_ALLOC(preset);
	preset->file = line->scope->file;
	TRY(line_keep(line, line_take_word(line), &preset->name));
	TRY(line_take_text(line, &preset->description));
	if (!line_is_at_end(line) || !*preset->name || strpbrk(preset->name, "/.,"))
		return line_expected(line,
				     "NAME \"WHAT IT RECORDS\", with no '/', '.' or ',' in NAME");
	line->scope->preset = preset;
	return vec_push(&providers->presets, preset);
}

static struct sdt_error *check_in_preset(const struct line *line)
{
	if (line->scope->preset)
		return NULL;
	return error_new(ERROR_DAMAGED, "'%s' needs a #pragma sdt preset NAME before it",
			 line->kind);
}

/* [in FUNCTION] SPECS */
static struct sdt_error *parse_record(struct line *line)
{
	const char *function = NULL;
	struct specs *probes;
	size_t first;

	TRY(check_in_preset(line));
	probes = &line->scope->preset->probes;
	first = probes->count;
	if (line_take_keyword(line, "in")) {
		struct word name = line_take_word(line);

		if (!word_is_identifier(name) || line_is_at_end(line))
			return line_expected(line, "in FUNCTION SPEC, ...");
		TRY(line_keep(line, name, &function));
	}
	TRY(line_parse_specs(line, line->rest, probes));
	for (size_t i = first; i < probes->count; i++)
		probes->items[i].function = function;
	return NULL;
}

static struct sdt_error *parse_waits(struct line *line)
{
	TRY(check_in_preset(line));
	line->scope->preset->wants_waits = true;
	return line_is_at_end(line) ? NULL : line_expected(line, "");
}

static struct sdt_error *parse_samples(struct line *line)
{
	TRY(check_in_preset(line));
	line->scope->preset->wants_samples = true;
	return line_is_at_end(line) ? NULL : line_expected(line, "");
}

static struct sdt_error *parse_fallback(struct line *line)
{
	TRY(check_in_preset(line));
	line->scope->preset->is_fallback = true;
	return line_is_at_end(line) ? NULL : line_expected(line, "");
}

/* "WORDS"... */
static struct sdt_error *parse_secret(struct line *line)
{
	do {
		struct token token = token_skip(&line->rest);
		const char *words;

		if (token.kind != TOKEN_STRING || token.word.size < 3 ||
		    memchr(token.word.text, ',', token.word.size))
			return line_expected(line, "\"WORDS\" ..., with no comma");
		TRY(line_keep(line, (struct word){ token.word.text + 1, token.word.size - 2 },
			      &words));
		TRY(vec_push(&line->scope->providers->secrets, words));
	} while (!line_is_at_end(line));
	return NULL;
}

static struct sdt_error *add_launcher(struct line *line, struct word program, const char *file)
{
	struct launcher launcher = { .file = file };

	TRY(line_keep(line, program, &launcher.program));
	return vec_push(&line->scope->providers->launchers, launcher);
}

/* PROGRAM "FILE" */
static struct sdt_error *parse_runs(struct line *line)
{
	struct word program = line_take_word(line);
	const char *file;

	TRY(line_take_text(line, &file));
	if (!program.size || !*file || !line_is_at_end(line))
		return line_expected(line, "PROGRAM \"FILE\"");
	return add_launcher(line, program, file);
}

/* PROGRAM... */
static struct sdt_error *parse_shell(struct line *line)
{
	do {
		struct word program = line_take_word(line);

		if (!program.size)
			return line_expected(line, "PROGRAM ...");
		TRY(add_launcher(line, program, NULL));
	} while (!line_is_at_end(line));
	return NULL;
}

static const struct pragma_kind {
	const char *name;
	struct sdt_error *(*parse)(struct line *line);
} kinds[] = {
	{ "hint", parse_hint },
	{ "warning", parse_warning },
	{ "missing", parse_missing },
	{ "code", parse_code },
	{ "enum", parse_enum },
	{ "arguments", parse_arguments },
	{ "pair", pragma_parse_pair },
	{ "preset", parse_preset },
	{ "record", parse_record },
	{ "waits", parse_waits },
	{ "samples", parse_samples },
	{ "fallback", parse_fallback },
	{ "secret", parse_secret },
	{ "runs", parse_runs },
	{ "shell", parse_shell },
	{ "version", pragma_parse_version },
	{ "offsets", pragma_parse_offsets },
	{ "entry", pragma_parse_entry },
	{ "derive", pragma_parse_derive },
	{ "skip", pragma_parse_skip },
	{ "state", pragma_parse_state },

};

static ERROR_RESULT no_such_kind(const struct line *line, struct word kind)
{
	struct nearest nearest = { 0 };
	AUTO(buf) all = { 0 };
	const char *typed;

	TRY(line_keep(line, kind, &typed));
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		if (kind.size)
			nearest_consider(&nearest, typed, kinds[i].name);
		buf_printf(&all, "%s%s", i ? ", " : "", kinds[i].name);
	}
	return with_nearest(error_hint(error_new(ERROR_DAMAGED, "sdt has no pragma '%.40s'", typed),
				       "it has %s", buf_text(&all)),
			    &nearest);
}

struct sdt_error *pragma_parse(struct pragma_scope *scope, const struct dparser *parser)
{
	struct line line = { .rest = parser->token.word,
			     .arena = &scope->providers->arena,
			     .scope = scope,
			     .parser = parser };
	struct word kind = token_skip(&line.rest).word;

	if (++scope->providers->pragma_count > PRAGMAS_MAX || line.rest.size > SPEC_SIZE_MAX)
		return error_new(ERROR_LIMIT, "pragmas are over the limit of %d, of %d bytes each",
				 PRAGMAS_MAX, SPEC_SIZE_MAX);
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		line.kind = kinds[i].name;
		if (word_is(kind, line.kind))
			return kinds[i].parse(&line);
	}
	return no_such_kind(&line, kind);
}
