#include "select/spec/nearest.h"

#include <ctype.h>
#include <stdio.h>

#define SUGGESTIONS_MAX 3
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

size_t edit_distance(struct word pattern, struct word text)
{
	size_t row[NEAREST_NAME_SIZE + 1];

	for (size_t j = 0; j <= text.size; j++)
		row[j] = j;
	for (size_t i = 0; i < pattern.size; i++) {
		size_t cost = pattern.text[i] != '*', diagonal = row[0];

		row[0] += cost;
		for (size_t j = 1; j <= text.size; j++) {
			size_t replaced = diagonal + (cost && pattern.text[i] != text.text[j - 1]);

			diagonal = row[j];
			row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + cost);
		}
	}
	return row[text.size];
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

	if (!provider_is_near)
		return edits == 0 && !memchr(wanted.text, '*', wanted.size) ? 2 : SIZE_MAX;
	if (edits <= 1 + wanted.size / 3 || memmem(name.text, name.size, wanted.text, wanted.size))
		return provider + edits;
	return SIZE_MAX;
}

static const char *without_prefix(const struct spec *spec)
{
	const char *pattern = spec->pattern + (*spec->pattern == '%');

	return strncmp(pattern, "sdt_", 4) == 0 ? pattern + 4 : pattern;
}

bool probe_names_suggest(const struct probe_names *names, const struct spec *spec, struct buf *out)
{
	struct folded typed = fold(without_prefix(spec));
	const char *best[SUGGESTIONS_MAX];
	size_t best_score = SIZE_MAX, count = 0;

	vec_each(name, &names->list) {
		struct folded probe = fold(*name);
		size_t points = score(&typed, &probe);

		if (points < best_score) {
			best_score = points;
			count = 0;
		}
		if (points == best_score && points != SIZE_MAX && count < SUGGESTIONS_MAX)
			best[count++] = *name;
	}
	for (size_t i = 0; i < count; i++)
		buf_printf(out, "%s'%s'%s",
			   i == 0	   ? "did you mean "
			   : i + 1 < count ? ", "
					   : " or ",
			   best[i], i + 1 < count ? "" : "?");
	return count;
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
