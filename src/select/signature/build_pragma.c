/* The pragmas that tell builds of a program apart, and reach where it has no probe. */
#include "select/signature/pragma.h"

struct sdt_error *pragma_parse_version(struct line *line)
{
	struct word name = line_take_word(line);
	struct version version = { 0 };

	TRY(line_keep(line, name, &version.name));
	TRY(line_take_text(line, &version.text));
	TRY(line_take_condition(line, &version.symbol));
	if (!word_is_identifier(name) || !*version.text || !line_is_at_end(line))
		return line_expected(line, "NAME \"TEXT IN THE BINARY\" [if SYMBOL]");
	return vec_push(&scope_declarations(line->scope)->versions, version);
}

struct sdt_error *pragma_parse_offsets(struct line *line)
{
	static const char form[] = "CAPITAL_NAME=NUMBER ... if VERSION";
	struct declarations *declared = scope_declarations(line->scope);
	size_t first = declared->offsets.count;
	const char *symbol = NULL;

	while (!symbol) {
		struct word number = line_take_word(line), name = token_skip(&number).word;
		struct token equals = token_skip(&number);
		bool is_negative = number.size && *number.text == '-';
		struct named_offset offset = { 0 };

		number = (struct word){ number.text + is_negative, number.size - is_negative };
		if (!word_is_identifier(name) || *name.text < 'A' || *name.text > 'Z' ||
		    !token_is_mark(&equals, '=') ||
		    !expression_take_number(&number, &offset.value) || number.size)
			return line_expected(line, form);
		offset.value = is_negative ? -offset.value : offset.value;
		TRY(line_keep(line, name, &offset.name));
		TRY(vec_push(&declared->offsets, offset));
		TRY(line_take_condition(line, &symbol));
	}
	for (size_t i = first; i < declared->offsets.count; i++)
		declared->offsets.items[i].symbol = symbol;
	return line_is_at_end(line) ? NULL : line_expected(line, form);
}

static struct sdt_error *find_declaration(const struct line *line, const char *probe,
					  const struct signature **found)
{
	const struct declarations *layers[] = { scope_declarations(line->scope),
						&line->scope->providers->declared };
	struct nearest nearest = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(layers); i++) {
		*found = strmap_get(&layers[i]->by_key, probe, strlen(probe));
		if (*found)
			return NULL;
		vec_each(signature, &layers[i]->probes) {
			const char *name = arena_printf(line->arena, "%s:%s",
							(*signature)->provider, (*signature)->name);

			TRY_ALLOC(name);
			nearest_consider(&nearest, probe, name);
		}
	}
	return with_nearest(
		error_new(ERROR_DAMAGED, "no probe '%s' is declared before this line", probe),
		&nearest);
}

/* Others are passed in other registers, or have a size that the file does not tell. */
static struct sdt_error *check_parameters(const struct signature *signature)
{
	bool fits = signature->parameter_count <= ENTRY_ARGUMENTS_MAX;

	for (uint8_t i = 0; i < signature->parameter_count; i++)
		fits &= signature->parameters[i].type.kind != CTYPE_UNKNOWN &&
			signature->parameters[i].type.kind != CTYPE_FLOAT;
	if (fits)
		return NULL;
	return error_hint(error_new(ERROR_DAMAGED,
				    "'%s' must have at most %d parameters, each an integer or a "
				    "pointer",
				    signature->name, ENTRY_ARGUMENTS_MAX),
			  "declare only the function's first parameters");
}

struct sdt_error *pragma_parse_entry(struct line *line)
{
	struct entry entry;
	const char *probe;

	TRY(line_keep(line, line_take_word(line), &probe));
	TRY(find_declaration(line, probe, &entry.signature));
	TRY(check_parameters(entry.signature));
	do {
		struct word function = line_take_word(line);

		if (!word_is_identifier(function))
			return line_expected(line, "PROVIDER:NAME FUNCTION ...");
		TRY(line_keep(line, function, &entry.function));
		TRY(vec_push(&scope_declarations(line->scope)->entries, entry));
	} while (!line_is_at_end(line));
	return NULL;
}
