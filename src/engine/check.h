/* For doctor: whether an engine can run here. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* Fails with what the build or the kernel lacks. `spares_others` is as in struct engine. */
struct sdt_error *bpf_engine_check(bool *spares_others);
/* Says why the jump engine could not record any command. */
struct sdt_error *jump_engine_check(void);
