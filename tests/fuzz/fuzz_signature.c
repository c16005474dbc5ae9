#include <assert.h>

#include "select/signature/provider.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_parameter(const struct signature *signature, const struct parameter *parameter)
{
	const struct enumeration *enumeration = parameter->type.enumeration;

	assert(parameter->length_position < signature->parameter_count);
	assert(!enumeration || enumeration->labels.count <= LABELS_MAX);
	for (uint32_t i = 0; enumeration && i < enumeration->labels.count; i++)
		assert(word_is_identifier(word_of(enumeration->labels.items[i].name)));
}

static void check(const struct declarations *declared, bool is_whole)
{
	vec_each(probe, &declared->probes) {
		assert(*(*probe)->name && (*probe)->parameter_count <= OPERANDS_MAX);
		for (int i = 0; i < (*probe)->parameter_count; i++)
			check_parameter(*probe, &(*probe)->parameters[i]);
	}
	/* A trace's reader parses them again. */
	vec_each(pair, &declared->pairs) {
		AUTO(specs) specs = { 0 };
		struct sdt_error *error = specs_parse(&specs, pair->begin);

		assert(!error && (*pair->ends || *pair->done || *pair->until));
	}
	assert(!is_whole || declared->further.count == declared->further_symbols.count);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(providers) providers = { 0 };
	AUTO_PTR(sdt_error) error = providers_parse(&providers, "fuzz.d", (const char *)data, size);

	check(&providers.declared, !error);
	vec_each(preset, &providers.presets)
		check(&(*preset)->declared, !error);
	return 0;
}
