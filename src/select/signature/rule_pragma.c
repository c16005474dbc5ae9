/* The pragmas that make rules, and their templates. */
#include "select/signature/pragma.h"
#include "select/spec/arguments.h"

static const char *const format_names[] = {
	[PIECE_SIXBIT] = "sixbit", [PIECE_SIZE] = "size",	    [PIECE_PID] = "pid",
	[PIECE_ONCE] = "once",	   [PIECE_STATEMENT] = "statement",
};

/* A format for a probe's own argument does not suit one that is remembered, nor the reverse. */
static struct sdt_error *parse_format(const struct line *line, struct word format,
				      struct piece *piece)
{
	const bool is_remembered = piece_is_remembered(piece);
	struct nearest nearest = { 0 };
	const char *typed;

	TRY(line_keep(line, format, &typed));
	for (enum piece_kind kind = 0; kind < ARRAY_SIZE(format_names); kind++) {
		if (!format_names[kind] || is_remembered != (kind >= PIECE_LATEST))
			continue;
		piece->kind = kind;
		if (word_is(format, format_names[kind]))
			return NULL;
		nearest_consider(&nearest, typed, format_names[kind]);
	}
	piece->kind = PIECE_ENUM;
	piece->enumeration = dparser_find_enumeration(line->parser, format);
	if (piece->enumeration && !is_remembered)
		return NULL;
	vec_each(name, &line->parser->enum_names)
		nearest_consider(&nearest, typed, *name);
	return with_nearest(
		error_new(ERROR_DAMAGED, "'%s' is no format for '%s'", typed, piece->text),
		&nearest);
}

/* [PROBE.]NAME[*FACTOR][:FORMAT] */
static struct sdt_error *parse_reference(const struct line *line, struct word text,
					 struct piece *piece)
{
	struct word format = text, factor = spec_split(&format, ':');
	struct word name = spec_split(&factor, '*'), after = name, probe = spec_split(&after, '.');
	int64_t number = 1;

	name = after.text ? after : name;
	if (!word_is_identifier(name) || !word_is_identifier(probe) ||
	    (factor.text && (!expression_take_number(&factor, &number) || factor.size ||
			     !word_is(format, "size"))))
		return error_hint(
			error_new(ERROR_DAMAGED, "cannot make sense of '{%.*s}'", WORD_ARGS(text)),
			"write {NAME}, {NAME:FORMAT}, {NAME*1024:size} or {PROBE.NAME}");
	*piece = (struct piece){ after.text ? PIECE_LATEST : PIECE_PLAIN,
				 .factor = (uint64_t)number };
	TRY(line_keep(line, name, &piece->text));
	TRY(line_mention(line, MENTION_ARGUMENT, name));
	if (after.text) {
		TRY(line_keep(line, probe, &piece->probe));
		TRY(line_mention(line, MENTION_PROBE, probe));
	}
	return format.text ? parse_format(line, format, piece) : NULL;
}

static struct sdt_error *parse_template(const struct line *line, const char *text,
					struct rule *rule)
{
	struct piece pieces[TEMPLATE_PIECES_MAX] = { 0 };

	while (*text) {
		size_t size = strcspn(text, *text == '{' ? "}" : "{");
		struct piece *piece = &pieces[rule->piece_count];

		if (rule->piece_count++ == TEMPLATE_PIECES_MAX)
			return error_new(ERROR_LIMIT, "a template has at most %d parts",
					 TEMPLATE_PIECES_MAX);
		if (*text != '{')
			TRY(line_keep(line, (struct word){ text, size }, &piece->text));
		else if (text[size++])
			TRY(parse_reference(line, (struct word){ text + 1, size - 2 }, piece));
		else
			return error_new(ERROR_DAMAGED, "a '}' is missing in the template");
		text += size;
	}
	TRY_ALLOC(rule->pieces =
			  arena_copy(line->arena, pieces, rule->piece_count * sizeof(*pieces)));
	return NULL;
}

/* Takes the probes, up to the first blank that no parentheses hold. */
static struct sdt_error *start_rule(struct line *line, enum rule_kind kind, struct rule **rule)
{
	struct word probes;

	TRY_ALLOC(*rule = arena_alloc(line->arena, 1, sizeof(**rule)));
	**rule = (struct rule){ kind, .file = line->scope->file, .line = line->parser->token.line };
	TRY(vec_push(&scope_declarations(line->scope)->rules, *rule));
	blanks_skip(&line->rest);
	probes = (struct word){ line->rest.text, MIN(spec_find_outside(line->rest, ' '),
						     spec_find_outside(line->rest, '\t')) };
	line->rest = (struct word){ probes.text + probes.size, line->rest.size - probes.size };
	return line_parse_specs(line, probes, &(*rule)->probes);
}

/* [if SYMBOL] [when FILTER] */
static struct sdt_error *finish_rule(struct line *line, struct rule *rule, const char *form)
{
	TRY(line_take_condition(line, &rule->symbol));
	if (line_take_keyword(line, "when") && !line_is_at_end(line))
		return line_keep(line, line->rest, &rule->when);
	return line_is_at_end(line) ? NULL : line_expected(line, form);
}

struct sdt_error *pragma_parse_derive(struct line *line)
{
	static const char form[] = "PROBES NAME \"TEMPLATE\" [when FILTER]";
	struct rule *rule;
	const char *text;
	struct word name;

	TRY(start_rule(line, RULE_DERIVE, &rule));
	name = line_take_word(line);
	TRY(line_take_text(line, &text));
	if (!word_is_identifier(name) || name.size > ARGUMENT_NAME_MAX || !*text)
		return line_expected(line, form);
	TRY(line_keep(line, name, &rule->name));
	TRY(parse_template(line, text, rule));
	return finish_rule(line, rule, form);
}

struct sdt_error *pragma_parse_skip(struct line *line)
{
	struct rule *rule;

	TRY(start_rule(line, RULE_SKIP, &rule));
	return finish_rule(line, rule, "PROBES [when FILTER]");
}

struct sdt_error *pragma_parse_state(struct line *line)
{
	static const char form[] = "PROVIDER:NAME(NAME=EXPRESSION,...) [when FILTER]";
	const struct spec *spec;
	struct rule *rule;

	TRY(start_rule(line, RULE_STATE, &rule));
	spec = rule->probes.items;
	if (rule->probes.count != 1 || spec->is_glob || spec->is_bare || spec->argument_count)
		return line_expected(line, form);
	return finish_rule(line, rule, form);
}
