/* The input is a spec, a NUL, and a probe's name. */
#include <assert.h>

#include "select/spec/nearest.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(specs) specs = { 0 };
	AUTO(probe_names) names = { 0 };
	AUTO(buf) hint = { 0 };
	const char *text = arena_copy(&specs.arena, data, size);
	const char *name = text + MIN(strlen(text) + 1, size);

	error_free(specs_parse(&specs, text));
	error_free(probe_names_add(&names, "app", name));
	vec_each(spec, &specs) {
		AUTO(specs) again = { 0 };

		/* What a message quotes is the same spec. */
		assert(!specs_parse(&again, spec->text) && again.count == 1);
		assert(specs_match(&again, "app", name) == spec_matches(spec, "app", name));
		for (int i = 0; i < spec->argument_count; i++)
			assert(spec->arguments[i].length_position != i &&
			       spec->arguments[i].length_position < OPERANDS_MAX);
		for (int i = 0; i < spec->further_count; i++)
			assert(*spec->further[i].expression->root &&
			       spec->further[i].counter != &spec->further[i]);
		spec_allows_binary(spec, name);
		probe_names_suggest(&names, spec, &hint);
	}
	return 0;
}
