#include "engine/check.h"

#include "engine/jump/jump.h"
#include "engine/uprobes.h"

/* Opening the engine loads its program, which tries each feature that it needs. */
struct sdt_error *bpf_engine_check(bool *spares_others)
{
	const struct engine_options options = { .stack = true, .buffer_size = 1 };
	struct engine *engine;

	TRY(bpf_engine.open(&options, &engine));
	*spares_others = engine->spares_others;
	return bpf_engine.close(engine);
}

struct sdt_error *jump_engine_check(void)
{
	struct engine *engine;

	TRY(jump_engine.open(&(struct engine_options){ 0 }, &engine));
	return jump_engine.close(engine);
}
