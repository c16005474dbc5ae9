/* Semaphores that the kernel raises in the wrong place, in binaries linked by lld or mold. */
#pragma once

#include "base/proc.h"
#include "process/launch.h"
#include "select/wanted.h"

struct semaphores;

struct sdt_error *semaphores_new(const struct notifier *notifier, struct semaphores **semaphores);
void semaphores_free(struct semaphores *semaphores);

/* Call it for each site that is about to be armed. */
struct sdt_error *semaphores_add(struct semaphores *semaphores, const struct wanted_site *wanted);
bool semaphores_any(const struct semaphores *semaphores);

/* Starts the held command, and raises its semaphores before it runs any code of its own. */
struct sdt_error *semaphores_launch(struct semaphores *semaphores, struct launch *launch);

/* A process has mapped some code. `recorded` says whether hits that it misses matter. */
struct sdt_error *semaphores_notice(struct semaphores *semaphores, int32_t pid,
				    const struct mapping *mapping, bool recorded);
/* Tries again where the data was not mapped yet. Says whether any such process is left. */
bool semaphores_retry(struct semaphores *semaphores);
/* Warns of the processes that ran for a moment with their semaphores down. */
void semaphores_report(const struct semaphores *semaphores);
