/* #pragma sdt pair PROVIDER:NAME begin=PROBES end=PROBES ... */
#include "select/signature/pragma.h"

/* Items that have no colon get the provider of the pair's name. */
static struct sdt_error *add_probes(const struct line *line, const struct trace_pair *pair,
				    struct word list, const char **probes)
{
	AUTO(buf) full = { 0 };
	AUTO(specs) checked = { 0 };

	buf_puts(&full, *probes);
	while (list.text) {
		struct word probe = list_take(&list);

		buf_fill(&full, ',', full.size > 0);
		if (!memchr(probe.text, ':', probe.size))
			buf_put(&full, pair->name, strcspn(pair->name, ":") + 1);
		buf_put(&full, probe.text, probe.size);
	}
	TRY(buf_check(&full));
	TRY(line_parse_specs(line, word_of(buf_text(&full)), &checked));
	return line_keep(line, word_of(buf_text(&full)), probes);
}

static struct sdt_error *set_names(const struct line *line, struct word list, int most,
				   const char **names)
{
	int count = 0;

	for (struct word rest = list; rest.text;) {
		struct word name = list_take(&rest);

		if (!word_is_identifier(name) || ++count > most)
			return error_new(ERROR_DAMAGED,
					 most == 1 ? "'%.*s' is not the name of %d argument"
						   : "'%.*s' is not a list of at most %d "
						     "arguments' names",
					 WORD_ARGS(list), most);
		TRY(line_mention(line, MENTION_ARGUMENT, name));
	}
	return line_keep(line, list, names);
}

static struct sdt_error *set_item(struct line *line, struct trace_pair *pair,
				  const struct pair_item *item, struct word value)
{
	const char **text = pair_item_in(pair, item);

	if (item->kind == ITEM_TEXT && !value.size)
		return line_take_text(line, text);
	if (item->kind == ITEM_NAME || item->kind == ITEM_TEXT)
		return line_keep(line, value, text);
	if (item->kind != ITEM_PROBES)
		return set_names(line, value, item->kind == ITEM_ARGUMENT ? 1 : PAIR_NAMES_MAX,
				 text);
	if (text == &pair->failing_ends)
		TRY(add_probes(line, pair, value, &pair->ends));
	return add_probes(line, pair, value, text);
}

static struct sdt_error *parse_item(struct line *line, struct trace_pair *pair, struct word word)
{
	const char *equals = memchr(word.text, '=', word.size), *name;
	size_t size = equals ? (size_t)(equals - word.text) : word.size;
	struct nearest nearest = { 0 };
	const struct pair_item *item;
	struct sdt_error *error;

	if (word_is(word, "normalize") || word_is(word, "recursive")) {
		*(word_is(word, "normalize") ? &pair->normalize : &pair->recursive) = true;
		return NULL;
	}
	TRY(line_keep(line, (struct word){ word.text, size }, &name));
	nearest_consider(&nearest, name, "normalize");
	nearest_consider(&nearest, name, "recursive");
	for (size_t i = 0; (item = pair_item_at(i)); i++) {
		if (equals && strcmp(name, item->name) == 0)
			return set_item(line, pair, item,
					(struct word){ equals + 1, word.size - size - 1 });
		nearest_consider(&nearest, name, item->name);
	}
	error = error_hint(error_new(ERROR_DAMAGED, "a pair has no '%.*s'", WORD_ARGS(word)),
			   "it has items such as begin=, end=, fail= and key=, with no spaces "
			   "around '=' or ','");
	return nearest.score ? with_nearest(error, &nearest) : error;
}

struct sdt_error *pragma_parse_pair(struct line *line)
{
	struct trace_pair pair = pair_empty();
	struct word word = line_take_word(line);
	bool has_name = memchr(word.text, ':', word.size) && !memchr(word.text, '=', word.size);

	TRY(line_keep(line, word, &pair.name));
	while (has_name && (word = line_take_word(line)).size)
		TRY(parse_item(line, &pair, word));
	if (!line_is_at_end(line) || !*pair.begin || !(*pair.ends || *pair.done || *pair.until))
		return line_expected(line, "PROVIDER:NAME begin=PROBE end=PROBE");
	return vec_push(&scope_declarations(line->scope)->pairs, pair);
}
