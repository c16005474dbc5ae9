#include <assert.h>

#include "select/signature/provider.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(providers) providers = { 0 };

	error_free(providers_parse(&providers, "fuzz.d", (const char *)data, size));
	vec_each(probe, &providers.declared.probes) {
		const struct signature *signature = *probe;

		assert(*signature->name && signature->parameter_count <= OPERANDS_MAX);
		for (int i = 0; i < signature->parameter_count; i++)
			assert(signature->parameters[i].length_position <
			       signature->parameter_count);
	}
	return 0;
}
