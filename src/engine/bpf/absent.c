/* Stands in for the BPF engine in a build without it. */
#include "engine/uprobes.h"

static struct sdt_error *refuse(const struct engine_options *options, struct engine **engine)
{
	(void)options;
	(void)engine;
	return error_hint(
		error_new(ERROR_FAILED, "this sdt was built without libbpf and clang"),
		"install both, as with 'apt install libbpf-dev clang', and build it again");
}

const struct engine_type bpf_engine = { .name = "bpf", .open = refuse };
