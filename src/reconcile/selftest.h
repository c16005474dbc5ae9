/* A real probe, fired in sdt itself. */
#pragma once

#include "kernel/tracefs.h"

/* Arms it under a lease, checks its semaphore and the value of its argument, and releases it. */
struct sdt_error *selftest_run(struct tracefs *tracefs);
