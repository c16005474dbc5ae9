#include "select/signature/preset.h"

#include "select/spec/partners.h"

#define PAIRS_OFFERED 8

bool presets_any_chosen(const struct signatures *signatures)
{
	const struct preset *preset;

	for (size_t i = 0; (preset = signatures_preset(signatures, i)); i++)
		if (preset->is_chosen)
			return true;
	return false;
}

bool presets_want_waits(const struct signatures *signatures)
{
	const struct preset *preset;

	for (size_t i = 0; (preset = signatures_preset(signatures, i)); i++)
		if (preset->is_chosen && preset->wants_waits)
			return true;
	return false;
}

bool presets_want_samples(const struct signatures *signatures)
{
	const struct preset *preset;

	for (size_t i = 0; (preset = signatures_preset(signatures, i)); i++)
		if (preset->is_chosen && preset->wants_samples)
			return true;
	return false;
}

struct sdt_error *presets_choose_for(struct signatures *signatures, const struct probe_names *found,
				     bool fallbacks)
{
	struct preset *preset;

	for (size_t i = 0; (preset = signatures_preset(signatures, i)); i++)
		vec_each(probe, &found->list)
			if (!preset->is_chosen && preset->is_fallback == fallbacks &&
			    specs_match_probe(&preset->probes, *probe))
				TRY(signatures_choose_preset(signatures, preset));
	return NULL;
}

static bool find_end(const struct probe_names *found, const char *begin, struct buf *end)
{
	const struct endings *words;

	for (size_t i = 0; (words = partner_endings(i)); i++) {
		size_t stem = probe_stem_before(begin, words->begin);

		end->size = 0;
		buf_put(end, begin, stem);
		buf_puts(end, words->end);
		if (stem && strmap_get(&found->set, end->data, end->size))
			return true;
	}
	return false;
}

static bool has_provider(const struct preset *preset, struct word provider)
{
	vec_each(spec, &preset->probes)
		if (word_equal(provider, (struct word){ spec->key, strcspn(spec->key, ":") }))
			return true;
	return false;
}

static bool is_known(const struct signatures *signatures, const char *probe)
{
	struct word provider = { probe, strcspn(probe, ":") };
	const struct signature *signature;
	const struct preset *preset;

	for (size_t i = 0; (preset = signatures_preset(signatures, i)); i++)
		if (has_provider(preset, provider))
			return true;
	for (size_t i = 0; (signature = signatures_built_in(signatures, i)); i++)
		if (word_is(provider, signature->provider))
			return true;
	return false;
}

bool presets_offer_pairs(const struct probe_names *found, const struct signatures *known,
			 struct buf *out)
{
	AUTO(buf) end = { 0 };
	size_t count = 0;

	vec_each(begin, &found->list)
		if (find_end(found, *begin, &end) && !(known && is_known(known, *begin)) &&
		    ++count <= PAIRS_OFFERED)
			buf_printf(out, "%s-e '%s,%s'", count > 1 ? " or " : "", *begin,
				   buf_text(&end));
	if (count > PAIRS_OFFERED)
		buf_printf(out, " or %zu more", count - PAIRS_OFFERED);
	return count;
}

static bool is_narrowed(const struct preset *preset, const struct specs *given)
{
	vec_each(spec, given) {
		AUTO(buf) any_provider = { 0 };

		vec_each(own, &preset->probes) {
			const struct specs one = { .items = own, .count = 1 };

			/* A bare name is tried with the provider of this spec of the preset. */
			any_provider.size = 0;
			if (!strchr(spec->key, ':'))
				buf_put(&any_provider, own->key, strcspn(own->key, ":") + 1);
			buf_puts(&any_provider, spec->key);
			if (specs_match_probe(given, own->key) ||
			    specs_match_probe(&one, buf_text(&any_provider)))
				return true;
		}
	}
	return false;
}

struct sdt_error *presets_join(const struct signatures *signatures, const struct specs *given,
			       const struct notifier *notifier, struct specs *specs)
{
	const struct preset *preset;

	vec_each(spec, given)
		TRY(vec_push(specs, *spec));
	for (size_t i = 0; (preset = signatures_preset(signatures, i)); i++) {
		if (!preset->is_chosen)
			continue;
		if (is_narrowed(preset, given)) {
			notify(notifier, NOTICE_INFO, "using the preset %s, narrowed by -e",
			       preset->name);
			continue;
		}
		notify(notifier, NOTICE_INFO, "using the preset %s%s%s", preset->name,
		       *preset->description ? ": " : "", preset->description);
		vec_each(spec, &preset->probes) {
			TRY(vec_push(specs, *spec));
			specs->items[specs->count - 1].goes_with_previous =
				spec > preset->probes.items;
		}
	}
	if (specs->count)
		return NULL;
	return error_hint(error_new(ERROR_USAGE, "the preset names no probes"),
			  "give -e, or add '#pragma sdt record SPEC' to it");
}

const struct preset *presets_unused_for(const struct signatures *signatures, const char *provider)
{
	const struct preset *preset, *unused = NULL;

	for (size_t i = 0; (preset = signatures_preset(signatures, i)); i++) {
		if (!has_provider(preset, word_of(provider)))
			continue;
		if (preset->is_chosen)
			return NULL;
		unused = unused ? unused : preset;
	}
	return unused;
}
