#include "select/spec/nearest.h"

#include <ctype.h>
#include <stdio.h>

#define PROVIDERS_SHOWN 8

struct sdt_error *probe_names_add(struct probe_names *names, const char *provider, const char *name)
{
	char probe[NEAREST_NAME_SIZE], *copy;
	size_t size = (size_t)snprintf(probe, sizeof(probe), "%s:%s", provider, name);

	if (size >= sizeof(probe) || names->list.count == NEAREST_NAMES_MAX ||
	    strmap_get(&names->set, probe, size))
		return NULL;
	TRY_ALLOC(copy = arena_copy(&names->arena, probe, size));
	TRY(strmap_put(&names->set, probe, size, copy));
	return vec_push(&names->list, copy);
}

void probe_names_release(struct probe_names *names)
{
	strings_release(&names->list);
	strmap_release(&names->set);
	arena_release(&names->arena);
}

/* A name with the differences folded away that a user does not mean: case, and "-", "_", "__". */
struct folded {
	char text[NEAREST_NAME_SIZE];
	size_t size, name_at;
};

static struct folded fold(const char *probe)
{
	struct folded folded = { 0 };

	for (; *probe && folded.size < sizeof(folded.text); probe++) {
		char byte = *probe == '-' ? '_' : (char)tolower((unsigned char)*probe);

		if (byte != '_' || !folded.size || folded.text[folded.size - 1] != '_')
			folded.text[folded.size++] = byte;
		if (byte == ':' && !folded.name_at)
			folded.name_at = folded.size;
	}
	return folded;
}

/*
 * Edits from the pattern to the text, where a star stands for anything at no cost. To swap two
 * letters is one edit.
 */
static size_t edit_distance(struct word pattern, struct word text)
{
	size_t rows[3][NEAREST_NAME_SIZE + 1];

	for (size_t j = 0; j <= text.size; j++)
		rows[0][j] = j;
	for (size_t i = 0; i < pattern.size; i++) {
		const size_t *last = rows[i % 3], *before = rows[(i + 2) % 3];
		size_t cost = pattern.text[i] != '*', *row = rows[(i + 1) % 3];

		row[0] = last[0] + cost;
		for (size_t j = 1; j <= text.size; j++) {
			size_t replaced =
				last[j - 1] + (cost && pattern.text[i] != text.text[j - 1]);

			row[j] = MIN(replaced, MIN(last[j], row[j - 1]) + cost);
			if (i && j > 1 && pattern.text[i] == text.text[j - 2] &&
			    pattern.text[i - 1] == text.text[j - 1])
				row[j] = MIN(row[j], before[j - 2] + 1);
		}
	}
	return rows[pattern.size % 3][text.size];
}

static struct word provider_of(const struct folded *folded)
{
	return (struct word){ folded->text, folded->name_at };
}

static struct word name_of(const struct folded *folded)
{
	return (struct word){ folded->text + folded->name_at, folded->size - folded->name_at };
}

/* Lower is nearer; SIZE_MAX is not near at all. */
static size_t score(const struct folded *typed, const struct folded *probe)
{
	struct word wanted = name_of(typed), name = name_of(probe);
	size_t provider = edit_distance(provider_of(typed), provider_of(probe));
	size_t edits = edit_distance(wanted, name);
	bool provider_is_near = provider <= 1 + typed->name_at / 3;

	if (typed->name_at && !provider_is_near)
		return edits == 0 && !memchr(wanted.text, '*', wanted.size) ? 2 : SIZE_MAX;
	if (edits <= 1 + wanted.size / 3 || memmem(name.text, name.size, wanted.text, wanted.size))
		return (typed->name_at ? provider : 0) + edits;
	return SIZE_MAX;
}

static const char *without_prefix(const struct spec *spec)
{
	const char *pattern = spec->probe + (*spec->probe == '%');

	return strncmp(pattern, "sdt_", 4) == 0 ? pattern + 4 : pattern;
}

void nearest_consider(struct nearest *nearest, const char *typed, const char *name)
{
	struct folded wanted = fold(typed), candidate = fold(name);
	size_t points = score(&wanted, &candidate);

	if (points == SIZE_MAX)
		return;
	if (!nearest->count || points < nearest->score)
		*nearest = (struct nearest){ .score = points };
	for (size_t i = 0; i < nearest->count; i++)
		if (strcmp(nearest->names[i], name) == 0)
			return;
	if (points == nearest->score && nearest->count < SUGGESTIONS_MAX)
		nearest->names[nearest->count++] = name;
}

bool nearest_put(const struct nearest *nearest, struct buf *out)
{
	for (size_t i = 0; i < nearest->count; i++) {
		bool is_last = i + 1 == nearest->count;
		const char *before = is_last ? " or " : ", ";

		buf_printf(out, "%s'%.*s'%s", i ? before : "did you mean ", NEAREST_NAME_SIZE,
			   nearest->names[i], is_last ? "?" : "");
	}
	return nearest->count;
}

struct sdt_error *probe_names_refuse_provider(const struct probe_names *names,
					      const struct spec *spec)
{
	size_t size = strlen(spec->probe);

	vec_each(name, &names->list)
		if (spec->is_bare && strncmp(*name, spec->probe, size) == 0 && (*name)[size] == ':')
			return error_hint(error_new(ERROR_USAGE, "'%s' is a provider, not a probe",
						    spec->probe),
					  "'%s:*' is all of its probes", spec->probe);
	return NULL;
}

bool probe_names_suggest(const struct probe_names *names, const struct spec *spec, struct buf *out)
{
	struct nearest nearest = { 0 };

	vec_each(name, &names->list)
		nearest_consider(&nearest, without_prefix(spec), *name);
	return nearest_put(&nearest, out);
}

bool probe_names_list_providers(const struct probe_names *names, struct buf *out)
{
	struct word shown[PROVIDERS_SHOWN];
	size_t count = 0;

	vec_each(name, &names->list) {
		struct word provider = { *name, strcspn(*name, ":") };
		size_t i = 0;

		while (i < count && !word_equal(shown[i], provider))
			i++;
		if (i == PROVIDERS_SHOWN) {
			buf_puts(out, ", ...");
			break;
		}
		if (i == count) {
			buf_printf(out, "%s%.*s",
				   count ? ", " : "providers there: ", WORD_ARGS(provider));
			shown[count++] = provider;
		}
	}
	return count;
}

bool nearest_any(const struct strings *names, const char *typed)
{
	struct nearest nearest = { 0 };

	vec_each(name, names)
		nearest_consider(&nearest, typed, *name);
	return nearest.count;
}
