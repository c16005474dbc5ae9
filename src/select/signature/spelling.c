#include "select/signature/spelling.h"

#include <inttypes.h>

#include "select/signature/line.h"

#define SLIP_EDITS_MAX 2

struct spelling {
	const struct signatures *signatures;
	const struct probe_names *probes;
	struct strings arguments; /* of the wanted sites, and of all declarations */
};

static void spelling_release(struct spelling *spelling)
{
	strings_release(&spelling->arguments);
}

/* "put__start" is no slip for "get__start" if another line of its kind has that one. */
static void find_taken(const struct declarations *layer, const struct mention *mention,
		       struct specs *taken)
{
	vec_each(other, &layer->mentions)
		if (other->kind == MENTION_PROBE && strcmp(other->pragma, mention->pragma) == 0 &&
		    !strchr(other->name, '*'))
			error_free(specs_parse(taken, other->name));
}

static bool program_has(const struct spelling *spelling, const char *probes)
{
	AUTO(specs) specs = { 0 };

	error_free(specs_parse(&specs, probes));
	vec_each(probe, &spelling->probes->list)
		if (specs_match_probe(&specs, *probe))
			return true;
	return false;
}

static void find_probe_meant(const struct spelling *spelling, const struct declarations *layer,
			     const struct mention *mention, struct nearest *nearest)
{
	AUTO(specs) named = { 0 }, taken = { 0 };
	/* The glob of a hint need not be a spec. */
	AUTO_PTR(sdt_error) no_spec = specs_parse(&named, mention->name);

	if (no_spec || signatures_know(spelling->signatures, named.items) ||
	    program_has(spelling, mention->name))
		return;
	find_taken(layer, mention, &taken);
	vec_each(probe, &spelling->probes->list)
		if (!specs_match_probe(&taken, *probe))
			nearest_consider(nearest, mention->name, *probe);
}

static void find_argument_meant(const struct spelling *spelling, const struct mention *mention,
				struct nearest *nearest)
{
	if (argument_position(word_of(mention->name)) >= 0)
		return;
	vec_each(name, &spelling->arguments)
		if (strcmp(*name, mention->name) == 0)
			return;
	vec_each(name, &spelling->arguments)
		nearest_consider(nearest, mention->name, *name);
}

static ERROR_RESULT no_such(const struct mention *mention, const struct nearest *nearest)
{
	return with_nearest(error_new(ERROR_DAMAGED,
				      "%s:%" PRIu32 ": no %s '%s' is declared, or found in the "
				      "program",
				      mention->file, mention->line,
				      mention->kind == MENTION_PROBE ? "probe" : "argument",
				      mention->name),
			    nearest);
}

static struct sdt_error *check_mention(const struct spelling *spelling,
				       const struct declarations *layer,
				       const struct mention *mention)
{
	struct nearest nearest = { 0 };

	if (mention->kind == MENTION_PROBE)
		find_probe_meant(spelling, layer, mention, &nearest);
	else
		find_argument_meant(spelling, mention, &nearest);
	return nearest.count && nearest.score <= SLIP_EDITS_MAX ? no_such(mention, &nearest) : NULL;
}

/* A declaration that fits no probe, beside a probe of nearly its name that has no declaration. */
static struct sdt_error *check_declaration(const struct spelling *spelling,
					   const struct declarations *layer,
					   const struct signature *signature)
{
	struct nearest nearest = { 0 };
	AUTO(buf) key = { 0 };

	probe_key(&key, signature->provider, signature->name);
	if (strmap_get(&spelling->probes->set, buf_text(&key), key.size))
		return buf_check(&key);
	vec_each(mention, &layer->mentions)
		if (strcmp(mention->name, buf_text(&key)) == 0)
			return NULL;
	vec_each(probe, &spelling->probes->list) {
		struct spec spec = { .key = *probe };
		struct nearest tried = nearest;

		nearest_consider(&tried, buf_text(&key), *probe);
		if (tried.count && tried.score && tried.score <= SLIP_EDITS_MAX &&
		    !strncmp(*probe, buf_text(&key), strlen(signature->provider) + 1) &&
		    !signatures_know(spelling->signatures, &spec))
			nearest = tried;
	}
	if (!nearest.count)
		return NULL;
	return with_nearest(error_new(ERROR_DAMAGED,
				      "%s:%" PRIu32 ": the program has no probe '%s'",
				      signature->file, signature->line, buf_text(&key)),
			    &nearest);
}

/* A pair with only one side can make no call. The name that starts most alike is suggested. */
static struct sdt_error *check_side(const struct spelling *spelling,
				    const struct declarations *layer, const char *side,
				    const char *other_side)
{
	AUTO(specs) specs = { 0 };
	struct nearest nearest = { 0 };

	if (!*side || !*other_side || program_has(spelling, side) ||
	    !program_has(spelling, other_side))
		return NULL;
	TRY(specs_parse(&specs, side));
	vec_each(spec, &specs)
		if (signatures_know(spelling->signatures, spec))
			return NULL;
	vec_each(probe, &spelling->probes->list) {
		size_t shared = 0;

		while (side[shared] && side[shared] == (*probe)[shared])
			shared++;
		if (shared > MAX(nearest.score, strcspn(side, ":") + 1) &&
		    !strstr(other_side, *probe))
			nearest = (struct nearest){ { *probe }, 1, shared };
	}

	vec_each(mention, &layer->mentions)
		if (strcmp(mention->pragma, "pair") == 0 &&
		    strcmp(mention->name, specs.items->probe) == 0)
			return no_such(mention, &nearest);
	return NULL;
}

static struct sdt_error *list_arguments(struct spelling *spelling, const struct strings *wanted)
{
	static const char *const facts[] = { "probe", "site", "pid", "tid", "comm", "cpu" };
	const struct declarations *layer;

	for (size_t i = 0; i < ARRAY_SIZE(facts); i++)
		TRY(vec_push(&spelling->arguments, facts[i]));
	vec_each(name, wanted)
		TRY(vec_push(&spelling->arguments, *name));
	for (size_t i = 0; (layer = signatures_given_layer(spelling->signatures, i)); i++) {
		vec_each(first, &layer->probes)
			for (const struct signature *each = *first; each; each = each->next)
				for (uint8_t at = 0; at < each->parameter_count; at++)
					if (each->parameters[at].name)
						TRY(vec_push(&spelling->arguments,
							     each->parameters[at].name));
		vec_each(rule, &layer->rules)
			if ((*rule)->name)
				TRY(vec_push(&spelling->arguments, (*rule)->name));
		vec_each(spec, &layer->further)
			for (uint8_t at = 0; at < spec->further_count; at++)
				TRY(vec_push(&spelling->arguments, spec->further[at].name));
	}
	return NULL;
}

struct sdt_error *signatures_check_spelling(const struct signatures *signatures,
					    const struct probe_names *probes,
					    const struct strings *arguments)
{
	AUTO(spelling) spelling = { .signatures = signatures, .probes = probes };
	const struct declarations *layer;

	TRY(list_arguments(&spelling, arguments));
	for (size_t i = 0; (layer = signatures_given_layer(signatures, i)); i++) {
		vec_each(mention, &layer->mentions)
			TRY(check_mention(&spelling, layer, mention));
		vec_each(pair, &layer->pairs) {
			TRY(check_side(&spelling, layer, pair->begin, pair->ends));
			TRY(check_side(&spelling, layer, pair->ends, pair->begin));
		}
		vec_each(signature, &layer->probes)
			TRY(check_declaration(&spelling, layer, *signature));
	}
	return NULL;
}
