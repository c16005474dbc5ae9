/* Whether the BPF engine can run here, for those who need no more of the engines than that. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* Fails with what the build or the kernel lacks. `spares_others` is as in struct engine. */
struct sdt_error *bpf_engine_check(bool *spares_others);
