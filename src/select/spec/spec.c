/*
 * A pattern is matched against the whole of "provider:name", never split at a colon: both halves
 * may hold "::" themselves.
 */
#include "select/spec/spec.h"

#include "base/wildcard.h"
#include "select/spec/arguments.h"

#define PERF_PREFIX "sdt_"

static struct sdt_error *check_pattern(struct word pattern)
{
	const char *colon = memchr(pattern.text, ':', pattern.size);

	if (spec_find_outside(pattern, ')') < pattern.size)
		return error_new(ERROR_USAGE, "'(' is missing");
	if (!colon && pattern.size)
		return NULL;
	if (!colon || colon == pattern.text || colon == pattern.text + pattern.size - 1)
		return error_hint(error_new(ERROR_USAGE, "it is not PROVIDER:NAME"),
				  "* stands for any provider or name");
	return NULL;
}

static struct sdt_error *make_key(struct arena *arena, struct spec *spec)
{
	AUTO(buf) key = { 0 };
	bool in_set = false;

	for (const char *at = spec->probe; *at; at++) {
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

/* A path is compared with a binary's own, which is absolute and has no links in it. */
static struct sdt_error *parse_binary(struct arena *arena, struct word text, struct spec *spec)
{
	AUTO_FREE char *real = NULL;

	if (!text.size)
		return error_hint(error_new(ERROR_USAGE, "no binary follows the '@'"),
				  "write PROVIDER:NAME@BINARY, with the file's name or path");
	TRY_ALLOC(spec->binary = arena_copy(arena, text.text, text.size));
	if (strchr(spec->binary, '/') && (real = realpath(spec->binary, NULL)))
		TRY_ALLOC(spec->binary = arena_strdup(arena, real));
	return NULL;
}

static struct sdt_error *parse_spec(struct arena *arena, struct word text, struct spec *spec)
{
	struct word rest = text, pattern = spec_split(&rest, '(');
	struct word binary = pattern, probe = spec_split(&binary, '@');

	TRY(check_pattern(probe));
	TRY_ALLOC(spec->text = arena_copy(arena, text.text, text.size));
	TRY_ALLOC(spec->pattern = arena_copy(arena, pattern.text, pattern.size));
	TRY_ALLOC(spec->probe = arena_copy(arena, probe.text, probe.size));
	if (binary.text)
		TRY(parse_binary(arena, word_trim(binary), spec));
	spec->is_bare = !strpbrk(spec->probe, ":*");
	spec->perf_spelling = strncmp(spec->pattern, PERF_PREFIX, strlen(PERF_PREFIX)) == 0;
	TRY(make_key(arena, spec));
	return rest.text ? spec_parse_arguments(arena, spec, rest) : NULL;
}

struct sdt_error *specs_parse(struct specs *specs, const char *text)
{
	for (struct word rest = word_of(text); rest.text;) {
		struct word item = spec_split(&rest, ',');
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
static bool key_matches(const char *pattern, struct word key)
{
	return word_is(key, pattern) ||
	       wildcard_match(pattern, strlen(pattern), key.text, key.size);
}

/* Perf's prefixes are optional, because a provider's own name may start with one. */
static bool spec_matches_key(const struct spec *spec, struct word key, size_t name_at)
{
	const char *pattern = spec->key;

	if (spec->is_bare)
		return key_matches(pattern,
				   (struct word){ key.text + name_at, key.size - name_at });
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
	size_t name_at;

	probe_key(&key, provider, "");
	name_at = key.size;
	put_key_part(&key, name);
	for (size_t i = 0; i < count && !key.failed; i++)
		if (spec_matches_key(&specs[i], (struct word){ key.data, key.size }, name_at))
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

bool specs_match_probe(const struct specs *specs, const char *probe)
{
	const char *colon = strchr(probe, ':');
	AUTO_FREE char *provider = colon ? strndup(probe, (size_t)(colon - probe)) : NULL;

	return provider && specs_match(specs, provider, colon + 1);
}

/* "libfoo.so" also names "libfoo.so.1.2", the file that a link of that name leads to. */
bool spec_allows_binary(const struct spec *spec, const char *path)
{
	const char *name;
	size_t size;

	if (!spec->binary)
		return true;
	name = strchr(spec->binary, '/') ? path : basename(path);
	size = strlen(spec->binary);
	return key_matches(spec->binary, word_of(name)) ||
	       (strncmp(name, spec->binary, size) == 0 && name[size] == '.' &&
		char_is_digit(name[size + 1]));
}

bool spec_matches_in(const struct spec *spec, const char *path, const char *provider,
		     const char *name)
{
	return spec_matches(spec, provider, name) && spec_allows_binary(spec, path);
}

struct sdt_error *spec_check_provider(const struct spec *spec, const char *provider,
				      struct strmap *providers)
{
	const size_t size = strlen(spec->pattern);
	char *first = spec->is_bare ? strmap_get(providers, spec->pattern, size) : NULL;

	if (!spec->is_bare || (first && strcmp(first, provider) == 0))
		return NULL;
	if (!first) {
		TRY_ALLOC(first = arena_strdup(&providers->keys, provider));
		return strmap_put(providers, spec->pattern, size, first);
	}
	return error_hint(
		error_new(ERROR_USAGE, "several providers have a probe '%s'", spec->probe),
		"write '%s:%s' or '%s:%s', or '*:%s' for all", first, spec->probe, provider,
		spec->probe, spec->probe);
}
