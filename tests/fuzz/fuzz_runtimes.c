/* The input is all that a traced process can make up: a perf map, Python frames, a C++ name. */
#include <assert.h>

#include "stack/demangle.h"
#include "stack/runtime/jit_names.h"
#include "stack/runtime/python_stack.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void read_perf_map(const uint8_t *data, size_t size)
{
	size_t bytes = 0;
	struct jit_names names = { .bytes = &bytes };

	error_free(jit_names_parse(&names, (struct word){ (const char *)data, size }));
	for (uint64_t address = 0; address < 256; address++) {
		const struct jit_function *found = jit_names_find(&names, address);

		assert(!found ||
		       (found->start <= address && address <= found->last && *found->name &&
			strlen(found->name) <= JIT_NAME_MAX + strlen("...")));
	}
	jit_names_release(&names);
	assert(!bytes && !names.tree);
}

static void read_python(const uint8_t *data, size_t size)
{
	AUTO(python_calls) calls = { 0 };

	error_free(python_calls_read(&calls, data, size));
	for (const struct python_call *call = calls.items; call < calls.items + calls.count; call++)
		assert(call->frame.line &&
		       strlen(call->frame.function) + strlen(call->frame.binary) < 2 * size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(arena) arena = { 0 };
	const char *name = arena_copy(&arena, data, size);

	read_perf_map(data, size);
	read_python(data, size);
	for (int is_type = 0; name && is_type <= 1; is_type++)
		assert(strlen(demangle(name, is_type, &arena)) <= MAX(size, (size_t)DEMANGLED_MAX));
	return 0;
}
