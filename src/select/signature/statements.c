#include "select/signature/statements.h"

#include <stdio.h>

#include "select/signature/line.h"

static const struct declarations *declarations_at(const struct providers *providers, size_t index)
{
	if (index < providers->presets.count)
		return &providers->presets.items[index]->declared;
	return index == providers->presets.count ? &providers->declared : NULL;
}

static bool list_has(const char *list, struct word item)
{
	for (struct word rest = word_of(list); rest.size;)
		if (word_equal(list_take(&rest), item))
			return true;
	return false;
}

static void put_once(struct buf *out, struct word owner, const char *name, struct word argument)
{
	AUTO(buf) item = { 0 };

	buf_printf(&item, "%.*s%s%s=%.*s", WORD_ARGS(owner), *name ? ":" : "", name,
		   WORD_ARGS(argument));
	if (!list_has(buf_text(out), word_of(buf_text(&item))))
		buf_printf(out, "%s%s", out->size ? "," : "", buf_text(&item));
	out->failed |= item.failed;
}

static void put_positions(struct buf *out, const struct signature *probe, struct word name)
{
	for (const struct signature *each = probe; each; each = each->next)
		for (uint8_t i = 0; i < each->parameter_count; i++) {
			char position[8];

			if (!each->parameters[i].name || !word_is(name, each->parameters[i].name))
				continue;
			snprintf(position, sizeof(position), "arg%u", i);
			put_once(out, word_of(each->provider), each->name, word_of(position));
		}
}

static void put_statement(struct buf *out, const struct providers *providers, struct word provider,
			  struct word name)
{
	const struct declarations *declared;

	put_once(out, provider, "", name);
	for (size_t i = 0; (declared = declarations_at(providers, i)); i++)
		vec_each(probe, &declared->probes)
			if (word_is(provider, (*probe)->provider))
				put_positions(out, *probe, name);
}

struct sdt_error *statements_list(const struct providers *providers, struct buf *out)
{
	const struct declarations *declared;

	for (size_t i = 0; (declared = declarations_at(providers, i)); i++)
		vec_each(pair, &declared->pairs) {
			const struct word provider = { pair->begin, strcspn(pair->begin, ":") };

			for (struct word key = word_of(pair->key); pair->normalize && key.size;) {
				struct word name = list_take(&key);

				if (!list_has(pair->context, name))
					put_statement(out, providers, provider, name);
			}
		}
	return buf_check(out);
}
