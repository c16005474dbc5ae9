/*
 * A pattern is matched against the whole of "provider:name", never split at a colon: both halves
 * may hold "::" themselves.
 */
#include "select/spec/spec.h"

#include "base/wildcard.h"

#define PERF_PREFIX "sdt_"
#define TYPE_NAMES "s8..s64, u8..u64, x8..x64, bool, f32, f64, ptr, str, str[ARG] and bytes[ARG]"

int argument_position(struct word name)
{
	int position = 0;

	if (name.size < 4 || name.size > 5 || memcmp(name.text, "arg", 3) != 0 ||
	    (name.size == 5 && name.text[3] == '0'))
		return -1;
	for (size_t i = 3; i < name.size; i++) {
		if (!char_is_digit(name.text[i]))
			return -1;
		position = position * 10 + name.text[i] - '0';
	}
	return position < ARGS_MAX ? position : -1;
}

/* The offset of the first `wanted` that is neither escaped nor in parentheses, or the size. */
static size_t find_outside(struct word text, char wanted)
{
	size_t depth = 0;

	for (size_t i = 0; i < text.size; i++) {
		if (text.text[i] == wanted && !depth)
			return i;
		if (text.text[i] == '\\')
			i++;
		else if (text.text[i] == '(')
			depth++;
		else if (text.text[i] == ')' && depth)
			depth--;
	}
	return text.size;
}

/* Moves what precedes the separator out of `rest`, whose text becomes NULL if there is none. */
static struct word split(struct word *rest, char separator)
{
	struct word head = { rest->text, find_outside(*rest, separator) };

	if (head.size == rest->size)
		*rest = (struct word){ 0 };
	else
		*rest = (struct word){ rest->text + head.size + 1, rest->size - head.size - 1 };
	return word_trim(head);
}

static int find_argument(const struct spec *spec, struct word name)
{
	for (int i = 0; i < spec->argument_count; i++)
		if (spec->arguments[i].name && word_is(name, spec->arguments[i].name))
			return i;
	return -1;
}

static struct sdt_error *check_name(const struct spec *spec, struct word name)
{
	int position = argument_position(name);

	if (!word_is_identifier(name))
		return error_hint(error_new(ERROR_USAGE, "'%.*s' is not a name for an argument",
					    WORD_ARGS(name)),
				  "write NAME or NAME:TYPE, or _ to drop the argument");
	if (name.size > ARGUMENT_NAME_MAX)
		return error_new(ERROR_USAGE, "a name is over the limit of %d bytes",
				 ARGUMENT_NAME_MAX);
	if (find_argument(spec, name) >= 0)
		return error_new(ERROR_USAGE, "two arguments are named '%.*s'", WORD_ARGS(name));
	if (position >= 0 && position != spec->argument_count)
		return error_hint(error_new(ERROR_USAGE, "'%.*s' stands in the place of arg%d",
					    WORD_ARGS(name), spec->argument_count),
				  "arguments go by position; _ drops one");
	return NULL;
}

static struct sdt_error *parse_type(struct word text, struct spec_argument *argument,
				    struct word *length)
{
	struct word name = split(&text, '[');

	if (!value_type_parse(name.text, name.size, &argument->type))
		return error_hint(error_new(ERROR_USAGE, "'%.*s' is not a type", WORD_ARGS(name)),
				  "the types are " TYPE_NAMES);
	argument->has_type = true;
	if (!text.text)
		return NULL;
	if (!value_type_is_buffer(argument->type))
		return error_new(ERROR_USAGE, "only str and bytes take a length");
	*length = split(&text, ']');
	if (!text.text || text.size)
		return error_new(ERROR_USAGE, "'%.*s[' must end with ']'", WORD_ARGS(name));
	return NULL;
}

static struct sdt_error *parse_argument(struct arena *arena, struct spec *spec, struct word text,
					struct word *length)
{
	struct spec_argument argument = { .length_position = -1 };
	struct word name = split(&text, ':');

	if (text.text)
		TRY(parse_type(text, &argument, length));
	else if (value_type_parse(name.text, name.size, &argument.type))
		return error_hint(error_new(ERROR_USAGE, "the type '%.*s' has no name before it",
					    WORD_ARGS(name)),
				  "write NAME:%.*s", WORD_ARGS(name));
	if (!word_is(name, "_")) {
		TRY(check_name(spec, name));
		TRY_ALLOC(argument.name = arena_copy(arena, name.text, name.size));
	}
	spec->arguments[spec->argument_count++] = argument;
	return NULL;
}

static struct sdt_error *resolve_length(struct spec *spec, int buffer, struct word name)
{
	int position = MAX(find_argument(spec, name), argument_position(name));

	if (position < 0 || position == buffer)
		return error_hint(error_new(ERROR_USAGE,
					    "the length '%.*s' is not another argument",
					    WORD_ARGS(name)),
				  "give a name from this spec, or argN for position N");
	spec->arguments[buffer].length_position = (int8_t)position;
	return NULL;
}

/* `text` is what follows the opening parenthesis. */
static struct sdt_error *parse_arguments(struct arena *arena, struct spec *spec, struct word text)
{
	struct word lengths[ARGS_MAX] = { 0 }, list = split(&text, ')');

	if (!text.text)
		return error_new(ERROR_USAGE, "')' is missing");
	if (text.size)
		return error_hint(error_new(ERROR_USAGE, "'%.*s' follows the ')'", WORD_ARGS(text)),
				  "separate specs with commas");
	spec->has_arguments = list.size;
	while (spec->has_arguments && list.text) {
		if (spec->argument_count == ARGS_MAX)
			return error_new(ERROR_USAGE, "a probe has at most %d arguments", ARGS_MAX);
		TRY(parse_argument(arena, spec, split(&list, ','), &lengths[spec->argument_count]));
	}
	for (int i = 0; i < spec->argument_count; i++)
		if (lengths[i].text)
			TRY(resolve_length(spec, i, lengths[i]));
	return NULL;
}

static struct sdt_error *check_pattern(struct word pattern)
{
	const char *colon = memchr(pattern.text, ':', pattern.size);

	if (find_outside(pattern, ')') < pattern.size)
		return error_new(ERROR_USAGE, "'(' is missing");
	if (!colon && memchr(pattern.text, '*', pattern.size))
		return NULL;
	if (!colon && pattern.size)
		return error_hint(error_new(ERROR_USAGE, "it is not PROVIDER:NAME"),
				  "'%.*s:*' is all of a provider's probes, and '*:%.*s' a probe of "
				  "any provider",
				  WORD_ARGS(pattern), WORD_ARGS(pattern));
	if (!colon || colon == pattern.text || colon == pattern.text + pattern.size - 1)
		return error_hint(error_new(ERROR_USAGE, "it is not PROVIDER:NAME"),
				  "* stands for any provider or name");
	return NULL;
}

static struct sdt_error *make_key(struct arena *arena, struct spec *spec)
{
	AUTO(buf) key = { 0 };
	bool in_set = false;

	for (const char *at = spec->pattern; *at; at++) {
		if (*at == '\\' && at[1] && at[1] != '-')
			buf_putc(&key, *at++);
		else if (*at == '[' || *at == ']')
			in_set = *at == '[' && strchr(at, ']');
		else if (*at == '*' || *at == '?')
			spec->is_glob = true;
		spec->is_glob |= in_set;
		if (*at == '-' && !in_set)
			buf_puts(&key, "__");
		else
			buf_putc(&key, *at);
	}
	TRY_ALLOC(spec->key = arena_strdup(arena, buf_text(&key)));
	return buf_check(&key);
}

static struct sdt_error *parse_spec(struct arena *arena, struct word text, struct spec *spec)
{
	struct word rest = text, pattern = split(&rest, '(');

	TRY(check_pattern(pattern));
	TRY_ALLOC(spec->text = arena_copy(arena, text.text, text.size));
	TRY_ALLOC(spec->pattern = arena_copy(arena, pattern.text, pattern.size));
	spec->perf_spelling = strncmp(spec->pattern, PERF_PREFIX, strlen(PERF_PREFIX)) == 0;
	TRY(make_key(arena, spec));
	return rest.text ? parse_arguments(arena, spec, rest) : NULL;
}

struct sdt_error *specs_parse(struct specs *specs, const char *text)
{
	for (struct word rest = word_of(text); rest.text;) {
		struct word item = split(&rest, ',');
		struct spec spec = { 0 };
		struct sdt_error *error;

		if (!item.size)
			return error_hint(error_new(ERROR_USAGE, "an empty spec in '%.200s'", text),
					  "a spec is PROVIDER:NAME, such as python:gc__start");
		if (item.size > SPEC_SIZE_MAX)
			return error_new(ERROR_USAGE, "a spec is over the limit of %d bytes",
					 SPEC_SIZE_MAX);
		error = parse_spec(&specs->arena, item, &spec);
		if (error)
			return error_context(error, "bad spec '%.*s'", WORD_ARGS(item));
		TRY(vec_push(specs, spec));
	}
	return NULL;
}

void specs_release(struct specs *specs)
{
	vec_free(specs);
	arena_release(&specs->arena);
}

static void put_key_part(struct buf *out, const char *text)
{
	for (const char *dash; (dash = strchr(text, '-')); text = dash + 1) {
		buf_put(out, text, (size_t)(dash - text));
		buf_puts(out, "__");
	}
	buf_puts(out, text);
}

void probe_key(struct buf *out, const char *provider, const char *name)
{
	put_key_part(out, provider);
	buf_putc(out, ':');
	put_key_part(out, name);
}

/* A name such as "operator[]" matches as it is written, too. */
static bool key_matches(const char *pattern, const struct buf *key)
{
	return word_is((struct word){ key->data, key->size }, pattern) ||
	       wildcard_match(pattern, strlen(pattern), key->data, key->size);
}

/* Perf's prefixes are optional, because a provider's own name may start with one. */
static bool spec_matches_key(const struct spec *spec, const struct buf *key)
{
	const char *pattern = spec->key;

	if (key_matches(pattern, key))
		return true;
	if (*pattern == '%' && key_matches(++pattern, key))
		return true;
	return strncmp(pattern, PERF_PREFIX, strlen(PERF_PREFIX)) == 0 &&
	       key_matches(pattern + strlen(PERF_PREFIX), key);
}

static bool any_matches(const struct spec *specs, size_t count, const char *provider,
			const char *name)
{
	AUTO(buf) key = { 0 };

	probe_key(&key, provider, name);
	for (size_t i = 0; i < count && !key.failed; i++)
		if (spec_matches_key(&specs[i], &key))
			return true;
	return false;
}

bool spec_matches(const struct spec *spec, const char *provider, const char *name)
{
	return any_matches(spec, 1, provider, name);
}

bool specs_match(const struct specs *specs, const char *provider, const char *name)
{
	return any_matches(specs->items, specs->count, provider, name);
}
