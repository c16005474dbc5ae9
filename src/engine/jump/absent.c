/* Stands in for the jump engine in a build without it. */
#include "engine/jump/jump.h"

static struct sdt_error *refuse(const struct engine_options *options, struct engine **engine)
{
	(void)options;
	(void)engine;
	return error_hint(
		error_new(ERROR_FAILED, "this sdt was built without the jump engine"),
		"record as root with another engine, or build sdt again with Zydis 4, as from "
		"'apt install libzydis-dev'");
}

const struct engine_type jump_engine = { .name = "jump", .open = refuse };
