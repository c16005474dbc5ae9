#include "select/signature/signature.h"

#include <errno.h>
#include <fcntl.h>

#include "base/embed.h"
#include "base/wildcard.h"
#include "select/signature/statements.h"

EMBED(signatures_common, "src/select/signature/builtin/common.d");
EMBED(signatures_hotspot, "src/select/signature/builtin/hotspot.d");
EMBED(signatures_hotspot_jni, "src/select/signature/builtin/hotspot_jni.d");
EMBED(signatures_libstdcxx, "src/select/signature/builtin/libstdcxx.d");
EMBED(signatures_libvirt, "src/select/signature/builtin/libvirt.d");
EMBED(signatures_php, "src/select/signature/builtin/php.d");
EMBED(signatures_postgresql, "src/select/signature/builtin/postgresql.d");
EMBED(signatures_postgresql_errors, "src/select/signature/builtin/postgresql_errors.d");
EMBED(signatures_python, "src/select/signature/builtin/python.d");
EMBED(signatures_ruby, "src/select/signature/builtin/ruby.d");

static const char *const built_in_files[] = {
	signatures_common,     signatures_hotspot,	     signatures_hotspot_jni,
	signatures_libstdcxx,  signatures_libvirt,	     signatures_php,
	signatures_postgresql, signatures_postgresql_errors, signatures_python,
	signatures_ruby,
};

struct signatures {
	struct providers given, built_in;
	struct strings files;

	/* Worked out from those two by arrange(). */
	VEC(const struct declarations *) layers;
	size_t given_layers;
	VEC(struct preset *) presets;
	VEC(const struct trace_pair *) pairs;
	struct launchers launchers;
	struct buf secret_words, statements;
};

static struct preset *find_preset(const struct signatures *signatures, const char *name)
{
	vec_each(preset, &signatures->presets)
		if (strcmp((*preset)->name, name) == 0)
			return *preset;
	return NULL;
}

static struct sdt_error *add_layer(struct signatures *signatures,
				   const struct declarations *declared)
{
	vec_each(pair, &declared->pairs) {
		bool is_hidden = false;

		vec_each(earlier, &signatures->pairs)
			is_hidden |= strcmp((*earlier)->name, pair->name) == 0;
		if (!is_hidden)
			TRY(vec_push(&signatures->pairs, pair));
	}
	return vec_push(&signatures->layers, declared);
}

static struct sdt_error *add_layers(struct signatures *signatures,
				    const struct providers *providers)
{
	vec_each(preset, &providers->presets) {
		if (find_preset(signatures, (*preset)->name))
			continue;
		TRY(vec_push(&signatures->presets, *preset));
		if ((*preset)->is_chosen)
			TRY(add_layer(signatures, &(*preset)->declared));
	}
	vec_each(launcher, &providers->launchers)
		TRY(vec_push(&signatures->launchers, *launcher));
	vec_each(words, &providers->secrets)
		buf_printf(&signatures->secret_words, "%s%s",
			   signatures->secret_words.size ? "," : "", *words);
	TRY(buf_check(&signatures->secret_words));
	TRY(statements_list(providers, &signatures->statements));
	return add_layer(signatures, &providers->declared);
}

static struct sdt_error *arrange(struct signatures *signatures)
{
	signatures->layers.count = signatures->presets.count = signatures->pairs.count = 0;
	signatures->launchers.count = signatures->secret_words.size = signatures->statements.size =
		0;
	TRY(add_layers(signatures, &signatures->given));
	signatures->given_layers = signatures->layers.count;
	return add_layers(signatures, &signatures->built_in);
}

static struct sdt_error *load_file(struct signatures *signatures, const char *path)
{
	const char *file = arena_strdup(&signatures->given.arena, path);
	AUTO(buf) text = { 0 };

	TRY_ALLOC(file);
	TRY(vec_push(&signatures->files, file));
	TRY(io_read_file(AT_FDCWD, path, PROVIDER_FILE_MAX, &text));
	return providers_parse(&signatures->given, path, text.data, text.size);
}

struct sdt_error *signatures_load(const struct strings *paths, struct signatures **signatures)
{
	AUTO_PTR(signatures) loaded = calloc(1, sizeof(*loaded));

	TRY_ALLOC(loaded);
	for (size_t i = 0; paths && i < paths->count; i++)
		TRY(load_file(loaded, paths->items[i]));
	for (size_t i = 0; i < ARRAY_SIZE(built_in_files); i++)
		TRY(providers_parse(&loaded->built_in, "built-in", built_in_files[i],
				    strlen(built_in_files[i])));
	TRY(arrange(loaded));
	*signatures = TAKE(loaded);
	return NULL;
}

void signatures_free(struct signatures *signatures)
{
	if (!signatures)
		return;
	providers_release(&signatures->given);
	providers_release(&signatures->built_in);
	strings_release(&signatures->files);
	vec_free(&signatures->layers);
	vec_free(&signatures->presets);
	vec_free(&signatures->pairs);
	launchers_release(&signatures->launchers);
	buf_release(&signatures->secret_words);
	buf_release(&signatures->statements);
	free(signatures);
}

struct preset *signatures_preset(const struct signatures *signatures, size_t index)
{
	return index < signatures->presets.count ? signatures->presets.items[index] : NULL;
}

struct sdt_error *signatures_choose_preset(struct signatures *signatures, struct preset *preset)
{
	preset->is_chosen = true;
	return arrange(signatures);
}

static ERROR_RESULT no_such_preset(const struct signatures *signatures, const char *name)
{
	AUTO(buf) names = { 0 };

	vec_each(preset, &signatures->presets)
		buf_printf(&names, "%s%s", names.size ? ", " : "", (*preset)->name);
	return error_hint(error_new(ERROR_USAGE, "there is no preset or file '%s'", name),
			  "the presets are %s", buf_text(&names));
}

static struct sdt_error *choose_file(struct signatures *signatures, const char *path)
{
	size_t first = signatures->given.presets.count;
	AUTO_PTR(sdt_error) error = load_file(signatures, path);

	if (error)
		return error->errnum == ENOENT ? no_such_preset(signatures, path) : TAKE(error);
	if (signatures->given.presets.count == first)
		return error_hint(error_new(ERROR_USAGE, "'%s' declares no preset", path),
				  "give it with --signatures and -e, or end it with the lines "
				  "'#pragma sdt preset NAME' and '#pragma sdt record SPEC'");
	TRY(arrange(signatures));
	for (size_t i = first; i < signatures->given.presets.count; i++)
		find_preset(signatures, signatures->given.presets.items[i]->name)->is_chosen = true;
	return arrange(signatures);
}

struct sdt_error *signatures_choose(struct signatures *signatures, const char *name_or_file)
{
	struct preset *preset = find_preset(signatures, name_or_file);

	return preset ? signatures_choose_preset(signatures, preset)
		      : choose_file(signatures, name_or_file);
}

/* Lowers the index by the count of probes if it is past them. */
static const struct signature *probe_at(const struct declarations *declared, size_t *index)
{
	if (*index < declared->probes.count)
		return declared->probes.items[*index];
	*index -= declared->probes.count;
	return NULL;
}

const struct signature *signatures_probe(const struct signatures *signatures, size_t index)
{
	const struct signature *found = NULL;

	for (size_t i = 0; i < signatures->layers.count && !found; i++)
		found = probe_at(signatures->layers.items[i], &index);
	return found;
}

bool signatures_know(const struct signatures *signatures, const struct spec *spec)
{
	const struct signature *signature;

	for (size_t i = 0; (signature = signatures_probe(signatures, i)); i++)
		if (spec_matches(spec, signature->provider, signature->name))
			return true;
	return false;
}

const struct signature *signatures_built_in(const struct signatures *signatures, size_t index)
{
	const struct providers *providers = &signatures->built_in;
	const struct signature *found = probe_at(&providers->declared, &index);

	for (size_t i = 0; i < providers->presets.count && !found; i++)
		found = probe_at(&providers->presets.items[i]->declared, &index);
	return found;
}

const struct trace_pair *signatures_pair(const struct signatures *signatures, size_t index)
{
	return index < signatures->pairs.count ? signatures->pairs.items[index] : NULL;
}

const struct declarations *signatures_layer(const struct signatures *signatures, size_t index)
{
	return index < signatures->layers.count ? signatures->layers.items[index] : NULL;
}

const struct declarations *signatures_given_layer(const struct signatures *signatures, size_t index)
{
	return index < signatures->given_layers ? signatures->layers.items[index] : NULL;
}

const struct launchers *signatures_launchers(const struct signatures *signatures)
{
	return &signatures->launchers;
}

const char *signatures_secret_words(struct signatures *signatures)
{
	return buf_text(&signatures->secret_words);
}

const char *signatures_statements(struct signatures *signatures)
{
	return buf_text(&signatures->statements);
}

static bool glob_matches(struct word glob, struct word text)
{
	return wildcard_match(glob.text, glob.size, text.text, text.size);
}

const char *signatures_explain_missing(const struct signatures *signatures, const struct spec *spec,
				       const char *found_probe)
{
	vec_each(layer, &signatures->layers)
		vec_each(remark, &(*layer)->remarks)
			if (remark->kind == REMARK_MISSING &&
			    glob_matches(remark->probes, word_of(spec->key)) &&
			    !strncmp(found_probe, spec->key, strcspn(spec->key, ":") + 1))
				return remark->text;
	return NULL;
}

static bool file_is_unused(const struct signatures *signatures, const char *file,
			   probe_test *is_used, const void *context)
{
	bool has_probes = false;

	for (size_t i = 0; i < signatures->given_layers; i++) {
		vec_each(first, &signatures->layers.items[i]->probes) {
			for (const struct signature *each = *first; each; each = each->next) {
				if (strcmp(each->file, file) != 0)
					continue;
				if (is_used(context, each->provider, each->name))
					return false;
				has_probes = true;
			}
		}
	}
	return has_probes;
}

void signatures_warn_unused(const struct signatures *signatures, probe_test *is_used,
			    const void *context, const struct notifier *notifier)
{
	vec_each(file, &signatures->files)
		if (file_is_unused(signatures, *file, is_used, context))
			notify(notifier, NOTICE_WARNING,
			       "'%s' declares none of these probes; check its provider's name",
			       *file);
}

/* It goes with a spec of its provider, so that it is no error if a binary lacks the probe. */
static struct sdt_error *imply(const char *probe, struct specs *specs)
{
	size_t prefix = strcspn(probe, ":") + 1, after = 0;
	AUTO_FREE char *provider = strndup(probe, prefix - 1);
	struct spec added;

	TRY_ALLOC(provider);
	while (after < specs->count && strncmp(specs->items[after].key, probe, prefix) != 0)
		after++;
	if (after++ == specs->count || !probe[prefix - 1] || strchr(probe, ',') ||
	    specs_match(specs, provider, probe + prefix))
		return NULL;
	TRY(specs_parse(specs, probe));
	added = specs->items[specs->count - 1];
	added.goes_with_previous = added.is_implied = true;
	memmove(specs->items + after + 1, specs->items + after,
		(specs->count - 1 - after) * sizeof(added));
	specs->items[after] = added;
	return NULL;
}

struct sdt_error *signatures_imply_code(const struct signatures *signatures, struct specs *specs)
{
	vec_each(layer, &signatures->layers)
		vec_each(remark, &(*layer)->remarks)
			if (remark->kind == REMARK_CODE)
				TRY(imply(remark->probes.text, specs));
	return NULL;
}

/* The first of those that fit best. */
static const struct signature *best_overload(const struct signature *first,
					     const struct binary *binary, const struct site *site)
{
	const struct signature *best = NULL;

	for (const struct signature *each = first; each; each = each->next) {
		enum fit fit = signature_fit(each, binary, site);

		if (fit == FIT_EXACT)
			return each;
		if (fit == FIT_OTHER_WIDTHS && !best)
			best = each;
	}
	return best;
}

/* Fills in what `match` still lacks of the remarks and the further arguments. */
static void match_pragmas(const struct declarations *layer, struct word key,
			  const struct binary *binary, const struct site *site,
			  struct signature_match *match)
{
	vec_each(remark, &layer->remarks) {
		const struct remark **found = remark->kind == REMARK_WARNING ? &match->warning
					      : remark->kind == REMARK_CODE  ? &match->code
									     : &match->silence_hint;

		if (remark->kind != REMARK_MISSING && !*found &&
		    glob_matches(remark->probes, key) &&
		    glob_matches(remark->binaries, word_of(binary->path)) &&
		    binary_meets(binary, remark->symbol))
			*found = remark;
	}
	for (size_t i = 0; i < layer->further.count && !match->further; i++)
		if (spec_matches(&layer->further.items[i], site->provider, site->name) &&
		    binary_meets(binary, layer->further_symbols.items[i]))
			match->further = &layer->further.items[i];
}

static const struct spec *find_typed(const struct signatures *signatures, const struct site *site)
{
	vec_each(preset, &signatures->presets)
		vec_each(spec, &(*preset)->probes)
			if ((*preset)->is_chosen && spec->has_arguments &&
			    spec_matches(spec, site->provider, site->name))
				return spec;
	return NULL;
}

struct sdt_error *signatures_match(const struct signatures *signatures, const struct binary *binary,
				   const struct site *site, struct signature_match *match)
{
	struct signature *unfit = NULL;
	AUTO(buf) key = { 0 };

	*match = (struct signature_match){ .typed = find_typed(signatures, site) };
	probe_key(&key, site->provider, site->name);
	TRY(buf_check(&key));
	for (size_t i = 0; i < signatures->layers.count; i++) {
		const struct declarations *layer = signatures->layers.items[i];
		struct signature *first = strmap_get(&layer->by_key, key.data, key.size);

		match_pragmas(layer, (struct word){ key.data, key.size }, binary, site, match);
		if (match->signature || !first)
			continue;
		match->signature = best_overload(first, binary, site);
		if (i < signatures->given_layers)
			unfit = match->signature ? NULL : first;
	}
	if (unfit && !unfit->was_passed_over) {
		unfit->was_passed_over = true;
		match->passed_over = unfit;
	}
	return NULL;
}
